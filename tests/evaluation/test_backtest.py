from math import log2, sqrt

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import InputError, evaluate
from tests.helpers import events, shop_log

DAY = 86_400
COLUMNS = "user_id,item_id,timestamp"


def ndcg(row, segment=None):
    return (row["segments"][segment] if segment else row["metrics"])["ndcg"]


@pytest.mark.parametrize("repeats", [[], ["--allow-rated"]], ids=["new", "again"])
def test_a_models_figure_is_that_of_its_published_lists(mcusia, tmp_path, repeats):
    log = shop_log()
    cutoff = int(log.timestamp.max()) - 7 * DAY
    sides = {"all": log, "past": log[log.timestamp < cutoff], "next": log[log.timestamp >= cutoff]}
    for name, rows in sides.items():
        rows.to_parquet(tmp_path / name, index=False)
    settings = ["--set", "model.horizon=8d", *repeats]
    run = mcusia("run", "--ratings", tmp_path / "past", *settings, "--output", tmp_path / "out").out
    given = ["--ratings", tmp_path / "past", "--test", tmp_path / "next"]
    outside = mcusia("evaluate", *given, "--lists", run["recommendations"], *settings).out
    cut = ["--set", f"evaluation.cutoff={cutoff}"]
    own = mcusia("evaluate", "--ratings", tmp_path / "all", *cut, *settings).out
    later = mcusia("score", tmp_path / "out", "--events", tmp_path / "all").out

    assert own["split"] == "backtest"
    expected = own["models"]["mcusia-plus"]
    assert ndcg(expected)["value"] > 0.1
    for found in (
        outside["models"][run["recommendations"]],
        later["models"]["published mcusia-plus"],
    ):
        assert found["metrics"] == expected["metrics"]
        assert found["segments"]["repeated"] == expected["segments"]["repeated"]


def test_a_backtest_by_hand(spark):
    # Popularity orders a, b, c, d at both cut-offs. x has no history in the first round.
    log = events(
        COLUMNS,
        "p,a,0; p,b,1; p,c,2; p,d,3; q,a,4; q,b,5; q,c,6; r,a,7; r,b,8; u,a,9; s,a,9; s,b,9;"
        "u,a,3700; u,c,3800; x,b,3900; x,a,7300; u,d,7400",
    )
    settings = {"model.horizon": "1h", "evaluation": {"cutoff": "3600", "k": 2}}
    found = evaluate(log, config=settings, models=["popular"])
    assert [fold["cutoff"][11:19] for fold in found["folds"]] == ["01:00:00", "02:00:00"]
    row, second = found["models"]["popular"], 1 / log2(3)
    assert ndcg(row)["value"] == pytest.approx((second + 1 + second) / 3, abs=1e-6)
    assert ndcg(row)["users"] == 2
    assert ndcg(row, "cold")["value"] == pytest.approx(second, abs=1e-6)
    assert ndcg(row, "repeated")["value"] == 0
    assert found["item_ages"]["consumed"] == [0, 1, 0, 0, 0, 0, 0]


def test_the_difference_from_the_best_baseline_is_paired(spark):
    train = events("user_id,item_id", "p,a; p,b; q,a; u,z; v,z; w,z")
    test = events("user_id,item_id", "u,a; v,b; w,b")
    theirs = events("user_id,item_id,rank", "u,a,1; v,b,1; w,b,1")
    found = evaluate(train, config={"evaluation.k": 1}, test=test, lists={"theirs": theirs})
    lead = found["models"]["theirs"]["difference"]["hit_rate"]
    assert found["best_baseline"] == "popular"
    margin = 1.96 * np.std([0, 1, 1], ddof=1) / sqrt(3)
    assert [lead["value"], lead["interval"][0]] == pytest.approx([2 / 3, 2 / 3 - margin], abs=1e-4)


@pytest.mark.parametrize(
    ("test", "trained_on"),
    [
        (events(COLUMNS, "u,a,30"), 3),
        (events(COLUMNS, "u,b,20; u,a,30"), 2),
        (events("user_id,item_id", "u,a; u,b"), 3),
    ],
    ids=["bought again", "the same event", "no times"],
)
def test_only_the_same_event_is_taken_out_of_training(spark, test, trained_on):
    found = evaluate(events(COLUMNS, "u,a,10; u,b,20; v,c,5"), test=test, models=["popular"])
    assert found["folds"][0]["train"] == trained_on


@pytest.mark.parametrize(("test", "trained_on"), [("u,a; u,b", 2), ("u,b; u,c", 3)])
def test_without_times_a_test_file_is_taken_out_if_it_was_cut_from_the_log(spark, test, trained_on):
    log, test = (events("user_id,item_id", rows) for rows in ("u,a; u,a; u,b; v,c", test))
    assert evaluate(log, test=test, models=["popular"])["folds"][0]["train"] == trained_on


def test_only_the_named_event_types_are_hits(spark):
    columns = "user_id,item_id,event"
    train, test = events(columns, "p,a,view; u,z,view"), events(columns, "u,a,view; u,b,purchase")
    for types, recall in {(): 0.5, ("purchase",): 0}.items():
        config = {"evaluation.events": list(types)}
        found = evaluate(train, config=config, test=test, models=["popular"])
        assert found["models"]["popular"]["metrics"]["recall"]["value"] == recall


def test_times_that_are_all_equal_give_a_random_split(spark, demo):
    assert evaluate(demo.ratings.assign(timestamp=0), models=["popular"])["split"] == "random"


def test_a_horizon_longer_than_the_log_is_refused(spark):
    log = pd.DataFrame({"user_id": "u", "item_id": list("abc"), "timestamp": [1, 2, 3]})
    with pytest.raises(InputError, match=r"shorter model\.horizon"):
        evaluate(log, config={"model.horizon": "7d"})
