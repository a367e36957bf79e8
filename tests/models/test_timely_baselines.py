import pandas as pd
import pytest

from mcusia_spark import evaluate, fit, load
from tests.helpers import as_pandas, events, lists_of, shop_log

DAY = 86_400
HOURLY = {"model.horizon": "1h"}
COLUMNS = "user_id,item_id,timestamp"


def test_trending_halves_an_event_each_half_life_and_counts_guests(spark):
    log = events(COLUMNS, "p,old,0; q,old,0; r,old,0; ,new,7200; u,own,7200")
    found = as_pandas(fit(log, config=HOURLY | {"model.name": "trending"}).recommend())
    scores = found.query("user_id == 'u'").set_index("item_id").score
    assert scores.to_dict() == pytest.approx({"new": 1, "old": 3 / 4})


def test_history_adds_up_a_users_events_and_fills_up_with_the_trend(spark):
    log = events(COLUMNS, "u,milk,0; " * 16 + "u,hat,7200; v,pen,7200")
    model = fit(log, config=HOURLY | {"model.name": "history"})
    found = model.recommend(allow_rated=True).where("user_id = 'u'").collect()
    assert [(row.item_id, row.source, row.score) for row in found] == [
        ("milk", "history", 4),
        ("hat", "history", 1),
        ("pen", "trending", 1),
    ]
    assert lists_of(model.recommend(only_rated=True)) == {"u": ["milk", "hat"], "v": ["pen"]}


@pytest.mark.parametrize(("news", "first"), [(True, "today"), (False, "classic")])
def test_the_half_life_follows_the_data(spark, news, first):
    """Each evening a few readers try an item. With `news` everyone follows the next morning."""
    rows = [(f"reader {day} {n}", "front page", 0) for day in range(12) for n in range(40)]
    for day in range(1, 12):
        tried = "today" if day == 11 else f"item {day}"
        rows += [(f"early {day} {n}", tried, day * DAY) for n in range(3)]
        read = f"item {day - 1}" if news else "classic"
        rows += [(f"reader {day} {n}", read, day * DAY - DAY // 2) for n in range(40)]
    log = pd.DataFrame(rows, columns=COLUMNS.split(","))
    model = fit(log, config={"model": {"name": "trending", "horizon": "1d"}})
    assert lists_of(model.recommend(1))["reader 0 0"] == [first]


@pytest.mark.parametrize("name", ["trending", "history"])
def test_a_saved_model_lists_what_first_appeared_after_its_fit(spark, tmp_path, name):
    log = events(COLUMNS, "u,1,0; v,2,100; w,2,7200").astype({"item_id": int})
    fit(log, config=HOURLY | {"model.name": name}).save(tmp_path)
    fresh = pd.concat([log.astype({"item_id": str}), events(COLUMNS, "v,new,90000")])
    found = lists_of(load(tmp_path).recommend(1, ratings=fresh))
    assert (found["u"], found["v"]) == (["new"], ["1"])


def test_the_baselines_that_apply_are_always_in_the_table(spark):
    settings = {"model.horizon": "7d", "lists.allow_rated": True, "evaluation.rounds": 2}
    found = evaluate(shop_log(), config=settings, models=["popular"])
    ndcg = {name: row["metrics"]["ndcg"]["value"] for name, row in found["models"].items()}
    assert found["baselines"] == ["popular", "trending", "history"]
    assert min(ndcg["trending"], ndcg["history"]) > 1.5 * ndcg["popular"]


def test_dead_items_fade_from_similar_items(spark):
    rows = [
        (user, item, user * DAY)
        for user in range(100)
        for item in ("lamp", "dead")[: 1 + (user < 40)]
    ]
    rows += [(user, "alive", user * DAY) for user in range(0, 100, 5)]
    log = pd.DataFrame(rows, columns=COLUMNS.split(","))
    nearest = [
        fit(some, config={"model.name": "popular"})
        .similar_items(1)
        .where("item_id = 'lamp'")
        .first()
        for some in (log, log.drop(columns="timestamp"))
    ]
    assert [row.similar_item_id for row in nearest] == ["alive", "dead"]


def test_a_cold_user_gets_what_is_rising_in_their_group(spark):
    rows = []
    for user in range(120):
        group = "ab"[user % 2]
        rows.append((user, f"classic of {group}", user * DAY / 12))
        if user % 3 == 0:
            rows.append((user, f"hit of {group}", 60 * DAY + user * 3_600))
    log = pd.DataFrame(rows, columns=COLUMNS.split(","))
    users = pd.DataFrame({"user_id": range(122), "region": ["north", "south"] * 61})
    for some, kind in ((log, "hit"), (log.drop(columns="timestamp"), "classic")):
        found = lists_of(fit(some, users=users).recommend(1, for_users=[120, 121]))
        assert found == {120: [f"{kind} of a"], 121: [f"{kind} of b"]}
