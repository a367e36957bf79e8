from math import log2

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import fit, load
from mcusia_spark.data.blocks import Block
from tests.helpers import as_pandas, events, lists_of

POPULAR = {"model.name": "popular"}
SHOP = events(
    "user_id,item_id,event,quantity,basket_id,timestamp",
    """
    u,milk,purchase,1,b1,100; u,milk,view,,,300; u,milk,purchase,16,b2,200;
    u,hat,purchase,2,b1,100; u,hat,refund,2,,400; u,mug,view,,,50;
    v,pen,purchase,4,b3,150; v,pen,purchase,-1,b4,250; v,egg,dislike,,,260;
    w,hat,view,,,10; w,egg,view,,,20; ,toy,purchase,1,b5,500
    """,
)


def strengths(data):
    rows = pd.concat(table.to_pandas() for table in data.blocks.map(Block.rows).collect())
    return rows.set_index(["user_id", "item_id"]).rating.to_dict()


@pytest.mark.core
def test_repeats_add_up_and_returns_cancel(dataset):
    data = dataset(SHOP)
    assert strengths(data) == pytest.approx(
        {
            ("u", "milk"): log2(1 + 8 + 1 + 8 * 16**0.1),
            ("u", "mug"): 1,
            ("v", "pen"): log2(1 + 8 * 4**0.1 * 3 / 4),
            ("w", "hat"): 1,
            ("w", "egg"): 1,
        }
    )
    found = data.describe()
    assert (found["events"], found["guest_events"], found["users"]) == (11, 1, 3)
    assert found["last_time"] == "1970-01-01T00:08:20+00:00"
    assert "toy" in data.catalogue.ids.to_pylist()


def test_events_keep_their_details_in_order_through_a_saved_model(spark, tmp_path):
    fit(SHOP[::-1], config=POPULAR).save(tmp_path)
    (block,) = load(tmp_path)._fitted.training.blocks.collect()
    rows = block.event_rows(implicit=True).to_pandas()
    own = rows.query("user_id == 'u'")
    assert own.item_id.tolist() == ["mug", "hat", "milk", "milk", "milk", "hat"]
    assert own.timestamp.tolist() == [50, 100, 100, 200, 300, 400]
    assert own.event.tolist() == ["view", "purchase", "purchase", "purchase", "view", "refund"]
    assert own.quantity.fillna(0).tolist() == [0, 2, 1, 16, 0, 2]
    assert pd.factorize(own.basket_id)[0].tolist() == [0, 1, 1, 2, 0, 0]
    assert rows[rows.user_id.isna()].item_id.tolist() == ["toy"]


def test_input_without_details_keeps_no_events(dataset):
    (block,) = dataset(SHOP[["user_id", "item_id"]].dropna()).blocks.collect()
    assert block.events is None


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"egg", "pen", "toy"}),
        ({"allow_events": ["View"]}, {"egg", "pen", "toy", "mug"}),
        ({"allow_rated": True}, {"egg", "pen", "toy", "mug", "milk"}),
        ({"only_rated": True}, {"mug", "milk"}),
    ],
)
def test_what_a_user_has_met_is_listed_as_the_settings_say(spark, settings, expected):
    assert set(lists_of(fit(SHOP, config=POPULAR).recommend(**settings))["u"]) == expected


def test_an_item_with_any_return_is_no_reason(spark):
    others = "".join(f"{n},a,1; {n},b,1; {n},c,1;" for n in range(9)) + "x,d,1; x,e,1;"
    bought = events("user_id,item_id,quantity", others + "u,a,6; u,b,1")
    returned = pd.concat([bought, events("user_id,item_id,quantity", "u,a,-1")])
    reasons = [
        as_pandas(fit(rows).recommend(1, reasons=True)).query("user_id == 'u'").reason.item()
        for rows in (bought, returned)
    ]
    assert reasons == ["because of a; b", "because of b"]


def test_the_most_frequent_title_in_the_events_wins(dataset):
    rows = events("user_id,item_id,title", "u,a,Mug; v,a,damaged; w,a,Mug; u,b,; u,c,Pen")
    catalogue = dataset(rows).catalogue
    assert [catalogue.label(at) for at in range(3)] == ["Mug", "b", "Pen"]


DAY = 86_400


@pytest.mark.parametrize("count", [40, 3_000, 60_000])
def test_strays_far_in_the_future_do_not_move_now(dataset, count):
    times = 1.7e9 + np.linspace(0, 60 * DAY, count)
    rows = pd.DataFrame({"user_id": np.arange(count + 3) % 30, "item_id": "a"})
    data = dataset(rows.assign(timestamp=np.append(times, [2e9, 4e9, 9e9])))
    assert data.timeline.now == times[-1]


def test_the_first_events_after_a_weekend_are_no_strays(dataset):
    times = 1.7e9 + np.append(np.linspace(0, 60 * DAY, 20_000), 62.5 * DAY)
    rows = pd.DataFrame({"user_id": "u", "item_id": "a", "timestamp": times})
    assert dataset(rows).timeline.now == times[-1]
