"""Each rule against whole lists that are boosted, filtered and cut here."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcusia_spark import GateError, InputError, fit, limits, load
from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Origin, Ranked
from mcusia_spark.recommend.attribute_cap import capped
from tests.helpers import as_pandas, lists_of, matrix, ratings, shop_log

ITEMS = pd.DataFrame({"item_id": range(80)}).assign(
    category=lambda t: np.array(["Tea", "Mugs", "Tea|Gifts", None])[t.item_id % 4],
    ships_to=lambda t: np.array(["UK", "uk, FR", "UK", "DE", None])[t.item_id % 5],
    price=lambda t: t.item_id / 2,
)
USERS = pd.DataFrame({"user_id": range(102)}).assign(
    country=lambda t: np.array(["UK", " fr", "DE", "Peru", None])[t.user_id % 5]
)
CATEGORIES = [["tea"], ["mugs"], ["tea", "gifts"], []]
MARKETS = [["uk"], ["uk, fr"], ["uk"], ["de"], []]
SHELVES = ITEMS.assign(shelf=ITEMS.item_id % 3)
POPULAR = {"model.name": "popular"}
SIX = "u,a; u,b; u,c; u,d; v,a; v,b; v,c; w,a; w,b; x,a; y,e; z,f"


@pytest.fixture(scope="module", params=["timed", "timeless", "als"])
def shop(request, spark):
    """A model, and the score of every pair that it may list."""
    log = shop_log(users=100)
    log = log if request.param == "timed" else log.drop(columns="timestamp")
    name = "als" if request.param == "als" else "mcusia-plus"
    config = {"model.name": name, "input.items.attributes": ["category", "ships_to", "price"]}
    model = fit(log, ITEMS, USERS, config | {"model.iterations": 3}, snapshot=False)
    everything = USERS[["user_id"]].merge(ITEMS[["item_id"]], how="cross")
    scores = as_pandas(model.recommend(80, candidates=everything))
    yield model, scores[scores.user_id < 100]
    model.release()


def agreement(found, expected, by=("user_id",)):
    """The share of the five best of `expected` that were found; the lists must be as long."""
    best = expected.sort_values("score", ascending=False).groupby(list(by)).head(5)
    found = found[found.user_id < 100]
    assert found.groupby(list(by)).size().equals(best.groupby(list(by)).size())
    keys = [*by, "item_id"]
    same = found.merge(expected, on=keys)
    assert len(same) == len(found)
    assert same.score_x.to_numpy() == pytest.approx(same.score_y.to_numpy(), rel=1e-3, abs=2e-3)
    return len(found.merge(best, on=keys)) / len(best)


def boosted(model, scores, factors):
    if model.config.model.name == "mcusia-plus":
        return scores.assign(score=scores.score + np.log(factors))
    return scores.assign(score=scores.score * np.where(scores.score < 0, 1 / factors, factors))


def test_a_list_is_made_from_its_users_own_candidates(shop):
    model, scores = shop
    own = scores[(scores.user_id + scores.item_id) % 7 == 0].query("user_id < 50")
    others = pd.DataFrame({"user_id": [0, 999, 999], "item_id": [12345, 3, 4]})
    found = as_pandas(model.recommend(5, candidates=pd.concat([own[others.columns], others])))
    assert agreement(found, own) > 0.99
    assert sorted(lists_of(found)[999]) == [3, 4]


def test_boosts_and_demotions_apply_before_the_cut(shop):
    model, scores = shop
    factors = pd.Series(1.0, ITEMS.item_id)
    factors[[70, 71]], factors[10:30], factors[5] = 50, 0.2, 0
    shown = scores.query("rank <= 3")[["user_id", "item_id"]]
    boost = pd.DataFrame({"item_id": factors.index, "factor": factors.to_numpy()})
    found = as_pandas(model.recommend(5, boost=boost, shown=shown, shown_factor=0.5))
    scores = scores.query("item_id != 5")
    both = scores.item_id.map(factors) * np.where(scores["rank"] <= 3, 0.5, 1)
    assert agreement(found, boosted(model, scores, both)) > 0.97
    assert not found.item_id.eq(5).any()


def test_a_user_gets_the_items_of_their_country_and_those_of_none(shop):
    model, scores = shop
    found = as_pandas(model.recommend(5, match="country=ships_to"))
    opens = {0: (0, 1, 2, 4), 1: (1, 4), 2: (3, 4), 3: (4,), 4: (4,)}

    def is_open(table):
        return [i % 5 in opens[u % 5] for u, i in zip(table.user_id, table.item_id, strict=True)]

    assert agreement(found, scores[is_open(scores)]) > 0.97
    assert all(is_open(found))
    assert len(found.query("user_id >= 100")) == 10


def test_many_categories_keep_their_boosts_and_matches(shop):
    model, scores = shop
    shelves = ITEMS.assign(shelf=ITEMS.item_id % 26)
    boost = pd.DataFrame({"item_id": range(0, 80, 3), "factor": 3.0})
    rules = {"boost": boost, "match": "country=ships_to", "items": shelves}
    found = as_pandas(model.recommend(5, per="shelf", **rules))
    whole = as_pandas(model.recommend(80, candidates=scores[["user_id", "item_id"]], **rules))
    whole["category"] = (whole.item_id % 26).astype(str)
    assert agreement(found, whole, ("user_id", "category")) == 1


def test_each_category_gets_a_list_with_the_items_columns(shop):
    model, scores = shop
    found = as_pandas(model.recommend(5, per="category", item_columns=["price", "category"]))
    categories = ITEMS.assign(category=ITEMS.category.str.split("|")).explode("category")
    assert agreement(found, scores.merge(categories), ("user_id", "category")) > 0.97
    assert found.price.equals(found.item_id / 2)
    assert set(found.query("category == 'Gifts'").item_category) == {"Tea|Gifts"}
    assert set(found.groupby(["user_id", "category"])["rank"].agg(tuple)) == {(1, 2, 3, 4, 5)}


@pytest.mark.parametrize("rule", ["candidates", "only_rated"])
def test_categories_are_cut_from_each_users_own_pairs(shop, rule):
    model, scores = shop
    own = scores[(scores.user_id + scores.item_id) % 2 == 0][["user_id", "item_id"]]
    asked = {rule: own if rule == "candidates" else True}
    whole = as_pandas(model.recommend(80, **asked))
    whole["category"] = (whole.item_id % 3).astype(str)
    found = as_pandas(model.recommend(5, per="shelf", items=SHELVES, **asked))
    assert agreement(found, whole, ("user_id", "category")) > 0.9


def test_each_categorys_list_is_capped(shop):
    model, scores = shop
    found = as_pandas(model.recommend(5, per="shelf", items=SHELVES, max_per_attribute=2))
    found = found[found.user_id < 100].groupby(["user_id", "category"]).item_id.agg(list)
    expected = scores.groupby(["user_id", scores.item_id % 3]).item_id.agg(two_alike)
    assert found.map(two_alike).equals(found)
    assert np.mean([own == best for own, best in zip(found, expected, strict=True)]) > 0.95


def two_alike(ranked):
    """Down a list, the first five that share no category or market with two before them."""
    used, kept = Counter(), []
    for item in ranked:
        values = [*CATEGORIES[item % 4], *MARKETS[item % 5]]
        if all(used[value] < 2 for value in values):
            used.update(values)
            kept.append(item)
    return kept[:5]


def test_each_category_keeps_its_places_for_new_items(shop):
    model, _ = shop
    new = pd.DataFrame({"item_id": range(80, 92), "category": "Tea", "shelf": np.arange(12) % 3})
    items = pd.concat([SHELVES, new])
    found = as_pandas(model.recommend(5, per="shelf", items=items, cold_item_slots=2))
    lists = found.groupby(["user_id", "category"]).item_id
    assert set(lists.nunique()) == {5}
    assert (found.query("rank > 3").item_id >= 80).all()


def test_a_cap_on_the_category_itself_ends_the_search():
    asked = []

    def rank(rows, depth):
        asked.append(depth)
        return Ranked.of(np.arange(500), np.tile(np.arange(500.0), (len(rows), 1)), depth)

    found = capped(rank, Ranked.empty(1, 0), 4, 2, matrix([[1]] * 500), np.ones(500, bool))
    assert found.items.tolist() == [[499, 498, -1, -1]]
    assert len(asked) == 1


def test_rules_hold_for_the_users_own_items(shop):
    model, _ = shop
    boost = pd.DataFrame({"item_id": [4], "factor": [1e6]})
    plain = as_pandas(model.recommend(80, only_rated=True))
    found = as_pandas(model.recommend(3, only_rated=True, boost=boost, match="country=ships_to"))
    assert len(found.merge(plain, on=["user_id", "item_id"])) == len(found)
    assert set(found.query("rank == 1 and item_id == 4").user_id) == set(
        plain.query("item_id == 4").user_id
    )
    assert (found[found.user_id % 5 >= 3].item_id % 5 == 4).all()


@given(
    st.lists(st.integers(-9, 9), min_size=6, max_size=6),
    st.lists(st.sampled_from([0.25, 1, 4]), min_size=6, max_size=6),
    st.lists(st.booleans(), min_size=6, max_size=6),
)
def test_one_order_for_all_is_boosted_like_any_other(scores, factors, shown):
    pairs = matrix([[1 if each else None for each in shown]])
    boosts = Boosts(np.array(factors, float), pairs, 0.125)
    eligible = Eligible(np.ones(6, bool), matrix([[None] * 6]), boosts=boosts)
    found = eligible.best_for_all(np.array(scores, float), 2, Origin.MODEL)
    both = np.array(factors) * np.where(shown, 0.125, 1)
    expected = [s * f if s > 0 else s / f for s, f in zip(scores, both, strict=True)]
    assert found.scores[0].tolist() == sorted(expected, reverse=True)[:2]


def test_a_boost_lifts_an_item_that_no_retriever_would_offer(spark):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user_id": rng.integers(150, size=6_000), "item_id": rng.zipf(1.3, 6_000)})
    items = pd.DataFrame({"item_id": range(1, 900), "genres": "any"})
    model = fit(log.query("item_id < 600"), items, snapshot=False)
    plain = as_pandas(model.recommend(5))
    for lifted in (range(590, 600), range(400, 600), range(600, 900)):
        boost = pd.DataFrame({"item_id": lifted, "factor": 1e9})
        assert as_pandas(model.recommend(5, boost=boost)).item_id.isin(lifted).all()
    slight = as_pandas(model.recommend(5, boost=boost.assign(factor=2)))
    assert slight.item_id.ge(600).mean() < plain.item_id.ge(600).mean() + 0.1
    model.release()


def test_runs_leave_out_or_demote_what_the_last_ones_showed(mcusia, write, tmp_path):
    log = write("user_id,item_id\n" + SIX.replace("; ", "\n"))

    def tonight(run_id, *more):
        options = ["--model", "popular", "--top-n", 1, "--run-id", run_id, "--shown-runs", 2]
        run = mcusia("run", "--events", log, "--output", tmp_path / "out", *options, *more)
        return lists_of(run.out["recommendations"])["z"]

    assert [tonight(day) for day in ("mon", "tue", "wed")] == [["a"], ["b"], ["c"]]
    assert tonight("wed", "--force") == ["c"]
    mcusia("rollback", tmp_path / "out")
    # a has four users and c two, and the run that showed c was rolled back.
    assert tonight("thu", "--shown-factor", 0.4) == ["c"]
    assert tonight("fri", "--shown-factor", 0.9) == ["a"]


def test_a_saved_model_keeps_the_columns_that_rules_named(spark, tmp_path):
    config = POPULAR | {"lists.match": "country=ships_to", "lists.item_columns": "price"}
    model = fit(shop_log(users=20), ITEMS, USERS, config)
    model.save(tmp_path)
    saved = load(tmp_path)
    assert as_pandas(saved.recommend(per="category")).equals(
        as_pandas(model.recommend(per="category"))
    )
    with pytest.raises(InputError, match="'colour', but the items have no such column"):
        saved.recommend(item_columns="colour")
    with pytest.raises(InputError, match="'tier', but the users have no such column"):
        saved.recommend(match="tier=price")
    with pytest.raises(GateError, match="no user's country is one of the items'"):
        saved.recommend(match="country=category")


def test_too_many_categories_are_refused(spark, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    with pytest.raises(InputError, match="category has 3 values; the limit is 2"):
        fit(shop_log(users=5), ITEMS, config=POPULAR).recommend(per="category")


@pytest.fixture(scope="module")
def six(spark):
    return fit(ratings(SIX), config=POPULAR)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item_id,factor\na,-1\n", "not a plain, finite number of at least 0"),
        ("item_id,factor\na,\nb,2\n", "not a plain, finite number of at least 0"),
        ("item_id,factor\na,2\na,3\n", "two factors"),
        ("item_id,uplift\na,2\n", "no column is factor"),
        ("item_id,factor,expires\na,2,2020-01-01\n", "'expires' looks as if"),
        ("user_id,item_id,factor\nu,a,2\n", "the same for all users"),
    ],
)
def test_a_boost_that_is_in_doubt_is_refused(six, write, text, cause):
    with pytest.raises(InputError, match=cause):
        six.recommend(boost=write(text))


@pytest.mark.parametrize(
    ("text", "first"),
    [("SKU;Boost\r\nc;2,5\r\n", "c"), ("c,2.5\nd,1\n", "c"), ("item_id,factor\n", "a")],
)
def test_a_boost_is_read_as_people_save_it(six, write, text, first):
    assert lists_of(six.recommend(1, boost=write(text)))["z"] == [first]


def test_candidates_of_which_none_is_known_are_refused(six):
    with pytest.raises(InputError, match="none of its item ids is in the catalogue"):
        six.recommend(candidates=[("u", "nothing")])


def test_a_question_about_one_user_reads_only_their_block(spark, tmp_path):
    log = pd.DataFrame({"user_id": np.arange(70_000) // 7, "item_id": np.arange(70_000) % 31})
    model = fit(log, config=POPULAR, snapshot=False)
    model.save(tmp_path)
    expected = lists_of(model.recommend())[5]
    saved = load(tmp_path)
    files = list(tmp_path.glob("*/users-*.parquet"))
    others = [file for file in files if "5" not in set(pd.read_parquet(file).user_id)]
    assert len(others) == 3
    for file in others:
        file.unlink()
    found = saved.recommend(for_users=[5], exclude_items=expected[:1])
    assert lists_of(found)[5][:-1] == expected[1:]
    assert saved.explain(5, 20).first().user_ratings == 7
    model.release()


def test_recommend_takes_todays_items_and_their_columns(mcusia, write, tmp_path):
    log = write("user_id,item_id\n" + SIX.replace("; ", "\n"))
    items = write("item_id,title,category\na,Ale,drink\nb,Bun,food\n", "items.csv")
    today = write("item_id,title,category,url\nb,Bap,food,/b\nn,Nog,drink,/n\n", "today.csv")
    model = ["--model-dir", tmp_path / "model"]
    mcusia("fit", "--events", log, "--items", items, "--model", "popular", *model)
    options = ["--items", today, "--per", "category", "--item-columns", "title,url"]
    run = mcusia("recommend", *model, *options, "--output", tmp_path / "out").out
    found = pd.read_parquet(run["recommendations"]).query("user_id == 'z'").fillna("")
    assert found[["category", "rank", "title", "url"]].to_numpy().tolist() == [
        ["drink", 1, "Ale", ""],
        ["drink", 2, "Nog", "/n"],
        ["food", 1, "Bap", "/b"],
    ]
    assert run["inputs"]["items"]["new_since_fit"] == 1
    assert (
        mcusia("explain", *model, "--items", today, "--user", "z", "--item", "n").out["title"]
        == "Nog"
    )
