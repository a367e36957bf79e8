"""`mcusia-plus` on logs whose times matter."""

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import fit, load
from mcusia_spark.data import blocks
from mcusia_spark.models.plus.temporal import counting, sources, training
from tests.helpers import as_pandas, lists_of, ratings, shop_log

DAY = 86_400
START = 1_700_000_000
WEEKLY = {"model.horizon": "7d"}
PAIR = ["user_id", "item_id"]


@pytest.fixture(scope="module")
def log():
    return shop_log(users=400)


@pytest.fixture(scope="module")
def past(log):
    return log[log.timestamp < START + 63 * DAY]


@pytest.fixture(scope="module")
def model(spark, past):
    return fit(past, config=WEEKLY)


def hits(lists, later):
    return len(as_pandas(lists).merge(later[PAIR].drop_duplicates()))


def test_times_make_the_lists_much_better(model, log, past):
    later = log.drop(past.index)
    timeless = fit(past[PAIR])
    assert not timeless._fitted.model.follows_time
    assert hits(model.recommend(5), later) > 1.5 * hits(timeless.recommend(5), later)


def test_one_model_lists_new_items_or_habits_or_both(model, past):
    counts = past.groupby(PAIR).size()
    assert as_pandas(model.recommend()).merge(past).empty
    own = as_pandas(model.recommend(3, only_rated=True))
    assert pd.MultiIndex.from_frame(own[PAIR]).isin(counts.index).all()
    both = lists_of(model.recommend(allow_rated=True))
    habits = counts[counts >= 6].index
    assert np.mean([item in both[user][:3] for user, item in habits]) > 0.9


def test_a_narrow_filter_keeps_the_order_and_fills_the_lists(model):
    allowed = list(range(0, 80, 3))
    narrow = as_pandas(model.recommend(5, only_items=pd.DataFrame({"item_id": allowed})))
    whole = lists_of(model.recommend(80))
    assert set(narrow.source) == {"mcusia-plus"}
    for user, listed in lists_of(narrow).items():
        assert listed == [item for item in whole[user] if item in allowed][:5]


def test_a_saved_model_lists_an_item_that_rose_after_the_fit(model, log, past, tmp_path):
    times = START + 69 * DAY + np.arange(150) * 500
    hit = pd.DataFrame({"user_id": range(150), "item_id": 999, "timestamp": times})
    model.save(tmp_path / "model")
    fresh = pd.concat([log, hit])
    lists = as_pandas(load(tmp_path / "model").recommend(ratings=fresh, reasons=True))
    listed = lists[lists.item_id == 999]
    assert len(listed) > 200
    assert listed.reason.str.contains("new this week").all()


def test_one_users_late_event_does_not_age_the_trends(model, past):
    own = past[past.user_id == 1]
    before, after = (
        lists_of(model.recommend(ratings=pd.concat([own, own[:1].assign(timestamp=time)])))[1]
        for time in (past.timestamp.max(), past.timestamp.max() + 30 * DAY)
    )
    assert len(set(before) & set(after)) >= 9


def test_guests_make_a_trend(spark, past):
    times = past.timestamp.max() - np.arange(300) * 500
    guests = pd.DataFrame({"user_id": None, "item_id": 999, "timestamp": times})
    lists = as_pandas(
        fit(pd.concat([past.astype({"user_id": str}), guests]), config=WEEKLY).recommend()
    )
    assert (lists.item_id == 999).sum() > 0.5 * lists.user_id.nunique()


def test_a_monthly_purchase_is_a_reason(spark, past):
    times = past.timestamp.max() - DAY * np.array([88, 59, 29])
    monthly = pd.DataFrame({"user_id": 9_000, "item_id": 5, "timestamp": times})
    model = fit(pd.concat([past, monthly]).assign(event="purchase"), config=WEEKLY)
    lists = as_pandas(model.recommend(only_rated=True, reasons=True))
    assert "you buy this every month" in lists.query("user_id == 9000").reason.item()


def test_next_learns_what_follows_what(spark):
    rng = np.random.default_rng(0)
    firsts = rng.integers(60, size=300)
    rows = [
        (user, (first + step) % 60, START + (user + step) * DAY)
        for user, first in enumerate(firsts)
        for step in range(6)
    ]
    model = fit(pd.DataFrame(rows, columns=[*PAIR, "timestamp"]), config={"model.horizon": "next"})
    lists = lists_of(model.recommend(1))
    assert np.mean([lists[user] == [(first + 6) % 60] for user, first in enumerate(firsts)]) > 0.85


@pytest.mark.parametrize("horizon", ["7d", "next"])
def test_dates_give_the_same_lists_in_any_order_and_blocks(spark, past, horizon, monkeypatch):
    dated = past.assign(timestamp=past.timestamp // DAY * DAY)
    config = {"model.horizon": horizon}
    expected = lists_of(fit(dated, config=config).recommend(allow_rated=True))
    monkeypatch.setattr(blocks, "_ROWS_IN_A_BLOCK", len(dated) / 3)
    monkeypatch.setattr(counting, "_PAIRS_IN_A_SHARD", 50_000)
    monkeypatch.setattr(sources, "_EVENTS_FOR_ONE_TASK", 0)
    shuffled = fit(dated.sample(frac=1, random_state=1), config=config)
    assert shuffled._fitted.training.schema.blocks == 4
    assert lists_of(shuffled.recommend(allow_rated=True)) == expected


@pytest.mark.parametrize("horizon", ["auto", "next", "52w"])
def test_with_too_little_to_learn_from_the_recent_item_leads(spark, horizon):
    now = START + 300 * DAY
    text = f"u,a,5,{now}; v,old,5,{START}; w,old,5,{START}; x,new,5,{now}; y,new,5,{now - 9}"
    model = fit(ratings(text), config={"model.horizon": horizon})
    assert model._fitted.model.temporal.ranker is None
    assert lists_of(model.recommend())["u"] == ["new", "old"]


def test_random_times_give_the_lists_without_times(spark, demo):
    with_times = fit(demo.ratings).recommend()
    assert lists_of(with_times) == lists_of(fit(demo.ratings.drop(columns="timestamp")).recommend())


def test_an_item_without_events_is_reached_by_its_attributes(spark, past):
    cold = np.arange(1_000, 3_000)
    items = pd.DataFrame({"item_id": [*range(80), *cold], "genres": "common"})
    items.loc[items.item_id.isin([7, cold[-1]]), "genres"] = "rare"
    fan = pd.DataFrame({"user_id": [9_000], "item_id": 7, "timestamp": past.timestamp.max()})
    model = fit(pd.concat([past, fan]), items, config=WEEKLY)
    whom = fan[["user_id"]]
    assert cold[-1] in lists_of(model.recommend(80, for_users=whom))[9_000]
    assert lists_of(model.recommend(3, for_users=whom, cold_item_slots=1))[9_000][-1] == cold[-1]


def test_a_wide_catalogue_takes_the_earlier_trends_from_the_sample(model, log, past, monkeypatch):
    monkeypatch.setattr(training, "_WIDE_CATALOGUE", 10)
    wide = fit(past, config={**WEEKLY, "model.ranker_events": 3_000})
    later = log.drop(past.index)
    assert wide._fitted.model.temporal.ranker is not None
    assert hits(wide.recommend(5), later) > 0.9 * hits(model.recommend(5), later)
