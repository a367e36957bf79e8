"""Bought together, and the filters and saved neighbours of both kinds of list for an item."""

from collections import Counter
from itertools import permutations
from math import sqrt

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import InputError, fit, load
from mcusia_spark.recommend.item_lists import similar
from tests.helpers import as_pandas, events, ratings

POPULAR = {"model.name": "popular"}
ITEMS = pd.DataFrame({"item_id": range(31)}).assign(
    category=lambda t: np.array(["x", "y", "z"])[t.item_id % 3],
    market=lambda t: np.array(["uk", "fr", "uk|fr", None])[t.item_id % 4],
)


@pytest.fixture(scope="module")
def orders():
    """Item 0 is in every basket, and item 30 in none. A fifth of the baskets are guests'."""
    rng, rows = np.random.default_rng(0), []
    for basket in range(300):
        near = (rng.integers(29) + rng.integers(9, size=rng.integers(1, 7))) % 29 + 1
        user = None if basket % 5 == 0 else f"u{basket % 70}"
        rows += [(user, item, basket) for item in {0, *near.tolist()}]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "basket_id"])


@pytest.fixture(scope="module")
def model(spark, orders):
    return fit(orders, ITEMS, config=POPULAR | {"model.saved_neighbours": 6})


def scores_of(frame):
    return {(row.item_id, row.similar_item_id): row.similarity for row in frame.collect()}


def best(table, n=3, by=()):
    """Each list's scores, which do not depend on how ties fall."""
    top = table.sort_values("similarity", ascending=False).groupby(["item_id", *by]).head(n)
    return top.sort_values(["item_id", *by, "similarity"]).similarity.tolist()


def test_together_is_the_excess_over_chance_in_all_baskets(model, orders):
    alone, both, times, total = Counter(), Counter(), Counter(), 0
    for _, items in orders.groupby("basket_id").item_id:
        weight = 1 / (len(items) - 1)
        total += weight
        alone.update(dict.fromkeys(items, weight))
        both.update(dict.fromkeys(permutations(items, 2), weight))
        times.update(permutations(items, 2))
    baskets = orders.item_id.value_counts()
    excess = {(i, j): n - alone[i] * alone[j] / total for (i, j), n in both.items()}
    expected = {
        (i, j): value / sqrt((baskets[i] + 10) * (baskets[j] + 10))
        for (i, j), value in excess.items()
        if times[i, j] > 1 and value > 1e-3 * both[i, j]
    }
    assert scores_of(model.similar_items(40, together=True)) == pytest.approx(expected, abs=1e-5)
    assert len(expected) > 100
    assert not any(0 in pair for pair in expected)


def test_without_baskets_closeness_in_time_counts_and_returns_do_not(spark):
    visits = [
        f"{user},{item},{1_700_000_000 + minute * 60},{quantity}"
        for user in "uv"
        for item, minute, quantity in zip(
            "abccd", (0, 20, 25, 900, 2_000), (1, 1, 1, -1, 1), strict=True
        )
    ]
    others = [f"w{n},e,{1_700_000_000 + n * 86_400},1" for n in range(4)]
    log = events("user_id,item_id,timestamp,quantity", ";".join(visits + others))
    found = scores_of(fit(log, config=POPULAR).similar_items(together=True))
    assert set(found) == set(permutations("ab"))
    found = fit(log, config=POPULAR | {"input.session_gap": "2d"}).similar_items(together=True)
    assert set(scores_of(found)) == set(permutations("abd", 2))
    with pytest.raises(InputError, match="needs a basket_id or a timestamp"):
        fit(ratings("u,a; u,b"), config=POPULAR).similar_items(together=True)


@pytest.mark.parametrize("together", [False, True])
def test_filters_apply_before_the_cut(model, together):
    whole = as_pandas(model.similar_items(40, together=together))
    boost = pd.DataFrame({"item_id": [7, 8], "factor": [9, 0.1]})
    rules = {"exclude_items": [5, 6], "boost": boost, "match": "market", "per": "category"}
    found = as_pandas(model.similar_items(3, together=together, items=ITEMS, **rules))
    assert (found.category == ITEMS.category[found.similar_item_id].to_numpy()).all()
    apart = (whole.item_id % 4 + whole.similar_item_id % 4) == 1
    expected = whole[~apart & ~whole.similar_item_id.isin([5, 6])].assign(
        similarity=lambda t: t.similarity * t.similar_item_id.map({7: 9, 8: 0.1}).fillna(1),
        category=lambda t: t.similar_item_id % 3,
    )
    assert best(found, by=["category"]) == pytest.approx(best(expected, by=["category"]), abs=1e-5)
    capped = as_pandas(model.similar_items(3, together=together, max_per_attribute=1))
    assert best(capped) == pytest.approx(
        best(whole.assign(c=whole.similar_item_id % 3).groupby(["item_id", "c"]).head(1))
    )


def test_an_item_outside_the_pool_is_reached_by_its_raters(model, monkeypatch):
    whole = as_pandas(model.similar_items(3)).query("item_id < 30")
    monkeypatch.setattr(similar, "_POOL_SIZES", (2, 2))
    assert best(as_pandas(model.similar_items(3)).query("item_id < 30")) == pytest.approx(
        best(whole)
    )


def test_the_manifest_names_the_caps_of_a_count_and_of_saved_neighbours(orders, model, tmp_path):
    assert model.publish_similar_items(tmp_path / "exact")["caps"] == []
    capped = fit(
        events=orders, config=POPULAR | {"model.similar_pairs": 9, "model.similar_pool": 5}
    )
    counted = capped.publish_similar_items(tmp_path / "counted", together=True)
    assert counted["caps"] == ["model.similar_pairs"]
    capped.save(tmp_path / "model")
    saved = load(tmp_path / "model").publish_similar_items(tmp_path / "saved")
    assert saved["caps"] == ["model.similar_pairs", "model.similar_pool"]


def test_one_items_list_comes_from_the_saved_neighbours_if_they_suffice(model, tmp_path):
    model.save(tmp_path)
    saved = load(tmp_path)
    far = {"for_items": [3, 12, 30], "only_items": range(10, 16)}
    assert scores_of(saved.similar_items(3, **far)) == pytest.approx(
        scores_of(model.similar_items(3, **far))
    )
    lifted = {"for_items": [3, 12], "boost": pd.DataFrame({"item_id": range(10, 16), "factor": 50})}
    assert scores_of(saved.similar_items(3, **lifted)) == pytest.approx(
        scores_of(model.similar_items(3, **lifted))
    )
    for file in tmp_path.glob("*/users-*.parquet"):
        file.unlink()
    for together in (False, True):
        call = {"together": together, "for_items": [3], "exclude_items": [4]}
        call["boost"] = pd.DataFrame({"item_id": [5], "factor": 1.001})
        expected = scores_of(model.similar_items(3, **call))
        assert len(expected) == 3
        assert scores_of(saved.similar_items(3, **call)) == pytest.approx(expected)


def test_lists_for_items_are_published_as_runs(mcusia, orders, write, tmp_path):
    call = ["similar-items", "--together", "--events", write(orders.to_csv(index=False))]
    shown = mcusia(*call, "--item", 3).out["rows"]
    call += ["--output", tmp_path / "out", "--run-id", "monday"]
    call += ["--set", "gates.min_ndcg=0.9"]  # A floor for users' lists does not apply.
    run = mcusia(*call, "--set", "output.formats=csv").out
    table = pd.read_parquet(run["similar_items"]).query("item_id == '3'")
    assert table.similar_item_id.tolist() == [row["similar_item_id"] for row in shown] != []
    assert mcusia("runs", tmp_path / "out").out["current"] == "monday"
    call.remove("--together")
    assert "together differs" in mcusia(*call, "--set", "output.formats=csv", status=2).err


def test_a_user_who_has_everything_counts_for_less(spark):
    log = pd.DataFrame({"user_id": ["bulk"] * 400 + ["u"] * 2, "item_id": [*range(400), 0, 1]})
    found = scores_of(fit(log, config=POPULAR).similar_items(1, for_items=[0]))
    assert found == {(0, 1): pytest.approx(0.95 * 2 / (2 + 2) * 1.5 / (1.5 + 2))}
