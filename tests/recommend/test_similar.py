from math import sqrt

import numpy as np
import pandas as pd
import pytest
from chispa import assert_approx_df_equality
from hypothesis import given, settings
from hypothesis import strategies as st

from mcusia_spark import fit
from mcusia_spark.kernels.similarity import Others, pearson
from mcusia_spark.models.mcusia.pearson_join import pearson_by_join
from mcusia_spark.recommend import similar_users
from tests.helpers import as_pandas, matrix, ratings

POPULAR = {"model.name": "popular"}


def test_similar_users_by_hand(spark):
    model = fit(ratings("u,a,5; u,b,3; u,c,1; v,a,5; v,b,2; v,d,5; w,a,1; w,c,3"), config=POPULAR)
    rows = [("u", "v", 1, 1 / sqrt(5), 2), ("u", "w", 2, -1.0, 2)]
    schema = "user_id string, similar_user_id string, rank int, similarity double, co_rated long"
    found = model.similar_users(for_users=pd.DataFrame({"user_id": ["u"]}))
    expected = spark.createDataFrame(rows, schema)
    assert_approx_df_equality(found.orderBy("rank"), expected, 1e-9, ignore_nullable=True)


def test_an_item_of_45_000_raters_is_sampled_and_rare_ones_are_not(spark, monkeypatch, caplog):
    monkeypatch.setattr(similar_users, "PAIRS_PER_ITEM", 900_000)
    users = np.arange(45_000)
    # All rate item 0, and each two share an item of their own.
    hit = pd.DataFrame({"user_id": users, "item_id": 0, "rating": 5})
    model = fit(pd.concat([hit, hit.assign(item_id=1 + users // 2, rating=1)]), config=POPULAR)
    found = as_pandas(model.similar_users(100).where("user_id < 50"))
    assert "not exact: 1 of the items" in caplog.text
    # Its partner, and about twenty of the 45,000.
    assert found.groupby("user_id").size().between(8, 40).all()
    assert (found.similar_user_id == found.user_id ^ 1).sum() == 50
    assert found.similarity.tolist() == pytest.approx([1] * len(found))

    caplog.clear()
    best = model.similar_users(1, for_users=[6]).collect()
    assert [(row.similar_user_id, row.co_rated) for row in best] == [(7, 2)]
    assert "not exact" not in caplog.text
    model.release()


def test_many_large_items_share_a_bound_on_all_pairs():
    assert similar_users._pairs_per_item(np.full(80, 5_000.0**2)) is None
    assert similar_users._pairs_per_item(np.full(81, 5_000.0**2)) == 12_500_000


@settings(max_examples=6)
@given(
    st.lists(
        st.dictionaries(st.integers(0, 5), st.integers(-1, 5), min_size=2), min_size=4, max_size=8
    )
)
def test_the_join_and_the_kernel_agree(spark, users):
    rated = matrix([[user.get(item) for item in range(6)] for user in users])
    rows = [(u, i, float(value)) for u, own in enumerate(users) for i, value in own.items()]
    joined = pearson_by_join(spark.createDataFrame(rows, ["user_id", "item_id", "rating"]))
    found = {(row.user_id, row.similar_user_id): row.similarity for row in joined.collect()}
    for u, similarities in enumerate(pearson(rated, Others(rated))):
        for v in set(range(len(users))) - {u}:
            assert found.get((u, v), 0) == pytest.approx(similarities[v], abs=1e-5)


def test_similar_items_follow_raters_and_place_cold_ones_by_attributes(spark):
    items = pd.DataFrame({"item_id": list("abcd"), "genres": ["x", "y", "z", "z"]})
    model = fit(ratings("u,a; u,b; v,a; v,b; w,c"), items, config=POPULAR)
    found = {
        row.item_id: (row.similar_item_id, row.similarity)
        for row in model.similar_items().collect()
    }
    # Two raters give their cosine a weight of 0.95 · 2/4, one a weight of 0.95 · 1/3.
    shared = pytest.approx(0.475 * 2 / (2 + 2))
    assert found == {
        "a": ("b", shared),
        "b": ("a", shared),
        "c": ("d", pytest.approx(1 - 0.95 / 3)),
        "d": ("c", pytest.approx(1)),
    }


def test_content_places_a_rare_item_and_raters_a_common_one(spark):
    items = pd.DataFrame({"item_id": list("abcdef"), "genres": list("xyxzwz")})
    log = ratings("u,a; u,b; " + "; ".join(f"v{n},d; v{n},e" for n in range(20)))
    found = fit(log, items, config=POPULAR).similar_items(1, for_items=["a", "d"]).collect()
    assert {row.item_id: row.similar_item_id for row in found} == {"a": "c", "d": "e"}
