from math import log

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcusia_spark import fit
from tests import oracle
from tests.helpers import ratings

ITEMS = range(8)


def test_eq_11_by_hand(spark):
    rated = ratings("u,a,5; u,b,1; v,a,4; v,b,2; v,c,5; v,d,1; w,a,1; w,b,5; w,c,1")
    items = pd.DataFrame({"item_id": list("abcde"), "genres": ["x", "y", "x", "x|y", ""]})
    model = fit(rated, items, config={"model": {"name": "mcusia", "clusters": 1, "rounds": 100}})
    x, y = log(5 / 3) / 2, log(5 / 2) / 2
    found = [tuple(row)[1:] for row in model.recommend().where("user_id = 'u'").collect()]
    assert found == [
        ("c", 1, pytest.approx(x / (x + y) * (0.9 * 1.0 + 0.1 * 2 / 3)), "mcusia"),
        ("d", 2, pytest.approx(0.9 * 0.2 + 0.1 / 3), "mcusia"),
        ("e", 3, 0, "item-attributes"),
    ]
    weights = model.attribute_weights().where("user_id = 'u'").collect()
    assert {row.attribute: row.weight for row in weights} == pytest.approx({"x": x, "y": y})
    explained = {row.name: row.contribution for row in model.explain("u", "c").collect()}
    assert explained == pytest.approx({"a": 0.5, "b": 0.5, "x": x / (x + y)})


@settings(max_examples=8)
@given(
    users=st.lists(
        st.dictionaries(st.sampled_from(ITEMS), st.integers(1, 5), min_size=2, max_size=6),
        min_size=5,
        max_size=12,
    ),
    genres=st.lists(st.sets(st.sampled_from("pqr")), min_size=8, max_size=8),
    k=st.integers(1, 3),
    alpha=st.sampled_from([0.5, 0.9]),
)
def test_it_agrees_with_the_paper_in_loops(spark, users, genres, k, alpha):
    rated, attributes = dict(enumerate(users)), dict(enumerate(genres))
    rows = [(user, *entry) for user, own in rated.items() for entry in own.items()]
    model = fit(
        pd.DataFrame(rows, columns=["user_id", "item_id", "rating"]),
        pd.DataFrame({"item_id": ITEMS, "genres": ["|".join(own) for own in genres]}),
        config={"input.scale": [1, 5], "model": {"name": "mcusia", "clusters": k, "alpha": alpha}},
    )
    members = oracle.clusters(rated, k)
    assert dict(model.user_clusters().collect()) == members
    listed = model.recommend().where("source = 'mcusia'").collect()
    pairs = pd.DataFrame([(u, i) for u in rated for i in ITEMS], columns=["user_id", "item_id"])
    predicted = {
        (row.user_id, row.item_id): row.prediction for row in model.predict(pairs).collect()
    }
    for user, own in rated.items():
        cluster = [member for member in rated if members[member] == members[user]]
        scores = {row.item_id: row.score for row in listed if row.user_id == user}
        assert scores == pytest.approx(
            oracle.list_scores(rated, attributes, cluster, user, alpha), abs=1e-4
        )
        for item in ITEMS:
            relevance, support = oracle.relevance_and_support(rated, cluster, user, item)
            expected = sum(own.values()) / len(own)
            if relevance is not None:
                expected = max(1, 5 * (alpha * relevance + (1 - alpha) * support))
            assert predicted[user, item] == pytest.approx(expected, abs=1e-4)
    model.release()
