"""Item content as terms, and what they say of items without ratings. No Spark."""

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from pytest import approx

from mcusia_spark import InputError
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.items import Items
from mcusia_spark.io.content import embeddings, word_lists
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import pairs_of
from mcusia_spark.linalg.ridge import ridge
from mcusia_spark.models.plus.content import unrated
from mcusia_spark.models.plus.content.demand import Demand
from mcusia_spark.models.plus.content.terms import item_terms
from mcusia_spark.models.plus.content.unrated import UnratedItems


def items_of(ids=None, title=None, category=None, text=None, price=None, vector=None):
    """As tasks hand the columns to the driver."""
    columns = {
        "title": title and pa.array(title, pa.string()),
        "@category": category and pa.array(category),
        "text:description": text and word_lists(pa.array(text, pa.string())),
        "number:price": price and pa.array(price, pa.string()),
        "embedding:vector": vector and embeddings(pa.array(vector))[0],
    }
    columns = {name: cells for name, cells in columns.items() if cells is not None}
    ids = ids or [f"{at:04}" for at in range(len(next(iter(columns.values()))))]
    return Items.of(pa.table({"item_id": ids, **columns}), None, "items")


def catalogue_of(items):
    return Catalogue.build(items.ids[:0], np.zeros(0, int), np.zeros(0), items)


def cosines(**columns):
    items = items_of(**columns)
    terms = item_terms(catalogue_of(items), items.content, ["attributes"])
    return (terms @ terms.T).toarray()


def test_words_are_weighted_by_their_rarity():
    found = cosines(title=["Red mug", "red JUG!", "Blue jug", "red, red", "Unique", None])
    red, jug = np.log(6 / 3), np.log(6 / 2)
    length = np.hypot(red, jug)
    assert found[1] == approx([red / length, 1, jug / length, red / length, 0, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Caf\u00e9", "CAFE\u0301"),
        ("<p>Soft&nbsp;wool</p>", "soft wool"),
        ("ＭＵＧ", "mug"),
        ("紅茶", "茶 紅"),
    ],
)
def test_spellings_of_the_same_words(one, other):
    assert cosines(text=[one, other, "p nbsp", None])[0] == approx([1, 1, 0, 0])


def test_only_the_start_of_a_long_text_is_read():
    (words,) = word_lists(pa.array([" ".join(map(str, range(100_000)))])).to_pylist()
    assert len(words) == 64


@pytest.mark.parametrize("step", [" > ", "/", "."])
def test_category_paths_are_the_nearer_the_more_levels_they_share(step):
    paths = ["home kitchen mugs", "home kitchen mugs", "home kitchen pans", "home bath", "toys"]
    found = cosines(category=[path.replace(" ", step) for path in paths])[0]
    assert approx(found[1]) == 1 and found[1] > found[2] > found[3] > found[4] == 0


def test_near_prices_are_alike_whatever_their_scale():
    found = cosines(price=[str(3**power) for power in range(32)])[0]
    assert found[1] == approx(1)
    assert 0 < found[2] < 1
    assert not found[4:].any()


@pytest.mark.parametrize(
    "cells",
    [
        ["2.5", "1200", "", "\uff17"],
        ["£2.50", "£1,200.00", "N/A", "£7"],
        ["2,50 €", "1.200,00 €", "ask us", "7 €"],
        ["2.50 USD", "1 200", None, "USD 7"],
    ],
)
def test_prices_as_people_write_them(cells):
    numbers = items_of(price=cells).content.numbers["price"]
    assert numbers == approx([2.5, 1200, np.nan, 7], nan_ok=True)


@pytest.mark.parametrize("length", [24, 768])
def test_embeddings_keep_their_neighbours(length):
    rng = np.random.default_rng(0)
    topics = np.arange(300) % 30
    vectors = 3 + rng.normal(size=(30, length))[topics] + 0.5 * rng.normal(size=(300, length))
    found = cosines(vector=[*vectors.tolist(), None])
    np.fill_diagonal(found, 0)
    assert (topics[found[:300].argmax(axis=1)] == topics).mean() > 0.98
    assert not found[300].any()


def test_embeddings_as_text_equal_those_as_arrays():
    spellings = ["[0.5, -1e0, 2]", "0.5 -1 2", "[ 0.5 -1.\n 2. ]", "{0.5,-1,2}", "0.5|-1|2"]
    found, bad = embeddings(pa.array([*spellings, "", "NULL", "[]", "[1, nan]", "[1 ... 2]"]))
    (expected,) = embeddings(pa.array([[0.5, -1, 2]]))[0].to_pylist()
    assert found.to_pylist()[:8] == [expected] * 5 + [{"length": 0, "bytes": []}] * 3
    assert bad.tolist() == [False] * 8 + [True] * 2


def test_embeddings_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="2 numbers for item 0001 and 3 numbers for item 0000"):
        items_of(vector=[[1.0, 2, 3], [1.0, 2]])
    old, today = items_of(vector=[[1.0, 2, 3]]), items_of(vector=[[1.0, 2]])
    with pytest.raises(InputError, match="have 2 numbers, but the model's have 3"):
        old.content.updated(today.content, old.ids, "items")


def test_todays_table_replaces_only_what_it_gives():
    old = items_of(["a", "b", "c"], ["A", "B", "C"], ["p", "q", "q"], price=["1", "2", "3"])
    today = items_of(["d", "c", "b"], ["D", None, "B2"], ["r", "p", ""], price=["4", "", "9"])
    catalogue = catalogue_of(old).updated(today)
    assert (catalogue.ids.to_pylist(), catalogue.appended) == (["a", "b", "c", "d"], 1)
    assert catalogue.titles.to_pylist() == ["A", "B2", "C", "D"]
    assert [catalogue.attribute_names[at] for at in catalogue.attributes.indices] == list("pqpr")
    content = old.content.updated(today.content, catalogue.ids, "items")
    assert content.numbers["price"].tolist() == [1, 9, 3, 4]


def test_ridge_regression_solves_the_normal_equations():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(40, 8)) * (rng.random((40, 8)) < 0.4), rng.random((40, 3))
    expected = np.linalg.solve(inputs.T @ inputs + 2 * np.eye(8), inputs.T @ targets)
    assert ridge(sp.csr_array(inputs), targets, 2, 10) == approx(expected, abs=1e-6)


def shop(new_kinds):
    """60 rated items of 6 kinds, and a user for each kind. The unrated items are of these kinds."""
    rng = np.random.default_rng(0)
    kinds = np.append(np.arange(60) % 6, new_kinds)
    terms = np.hstack([np.eye(6)[kinds], 0.3 * np.eye(20)[rng.integers(20, size=len(kinds))]])
    terms = sp.csr_array((terms / np.linalg.norm(terms, axis=1, keepdims=True)).astype("f4"))
    counts, ones = np.where(np.arange(len(kinds)) < 60, 5, 0), np.ones(len(kinds), "f4")
    demand = Demand(np.arange(60), np.eye(6, dtype="f4")[kinds[:60]] / 4, ones[:60], counts, ones)
    confidence = sp.csr_array(np.eye(6, len(kinds), dtype="f4") + np.eye(6, len(kinds), 6, "f4"))
    found = UnratedItems.of(demand, terms, len(new_kinds))
    return found, demand.interests(confidence), Eligible(counts == 0, confidence), kinds


def test_a_search_of_many_unrated_items_finds_nearly_what_scoring_them_all_does(monkeypatch):
    new_kinds = np.random.default_rng(1).integers(6, size=3_000)
    monkeypatch.setattr(unrated, "_POOL", 3_000)
    found, users, eligible, kinds = shop(new_kinds)
    exact = found.best(users, eligible, 5)
    monkeypatch.setattr(unrated, "_POOL", 60)
    found = shop(new_kinds)[0]
    searched = found.best(users, eligible, 5)
    assert (kinds[searched.items] == np.arange(6)[:, None]).all()
    assert searched.scores.sum() > 0.95 * exact.scores.sum()
    pairs = pairs_of(searched.items, len(kinds))
    assert all(len(set(row)) == 5 for row in searched.items)
    assert found.shares(users, pairs) == approx(searched.scores.ravel(), rel=1e-4)


def test_many_new_items_of_one_kind_share_its_demand():
    def shares(new_kinds):
        found, users, _, kinds = shop(new_kinds)
        return found.shares(users.take(slice(2)), pairs_of(np.array([[60], [61]]), len(kinds)))

    few, crowded = shares([0, 1]), shares([0, 1] + [0] * 200)
    assert crowded[0] < few[0] / 10
    assert crowded[1] == approx(few[1], rel=0.2)
