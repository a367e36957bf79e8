"""Each equation on an example worked by hand."""

from math import log, sqrt

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mcusia_spark.data.scale import Scale
from mcusia_spark.kernels import attributes, clustering, relevance
from mcusia_spark.kernels.similarity import Others, pearson
from tests import oracle
from tests.helpers import matrix

_ = None
GENRES = matrix([[1, _, _], [1, 1, _], [_, 1, _], [_, _, 1]])


def test_eq_1_divides_by_the_top_of_the_scale_and_shifts_only_negative_scales():
    assert Scale(1, 5, 4, 5, 3, 1).to_unit(matrix([[1, 5]])).data == approx([0.2, 1])
    assert Scale(-10, 10, 5, 10, 0, 1).to_unit(matrix([[-10, 0, 5]])).data == approx([0, 0.5, 0.75])


def test_eq_3_centres_on_all_ratings_and_sums_over_the_shared_ones():
    # Means 3 and 4. Shared deviations: (2, 0) and (1, -2).
    found = pearson(
        matrix([[5, 3, 1, _]]), Others(matrix([[5, 2, _, 5], [3, 3, _, _], [_, _, _, 1]]))
    )
    assert found[0] == approx([2 / (2 * sqrt(5)), 0, 0])


def test_alg_1_starts_from_the_most_active_and_keeps_an_empty_centre():
    rated = matrix([[5, 1, _], [1, 5, 3], [5, 1, 3], [4, 2, _], [5, 1, 3]])
    centres = clustering.fit_centres(rated, 3, 20)
    assert clustering.nearest_centres(rated, centres).tolist() == [1, 0, 1, 1, 1]
    assert centres.toarray().tolist() == [[1, 5, 3], [4.75, 1.25, 3], [5, 1, 3]]


@given(
    st.lists(
        st.dictionaries(st.integers(0, 6), st.integers(0, 5), min_size=1), min_size=1, max_size=12
    ),
    st.integers(1, 5),
    st.integers(1, 20),
)
def test_alg_1_agrees_with_the_loops(users, k, rounds):
    rated = matrix([[user.get(item) for item in range(7)] for user in users])
    found = clustering.nearest_centres(rated, clustering.fit_centres(rated, k, rounds))
    assert dict(enumerate(found)) == oracle.clusters(dict(enumerate(users)), k, rounds)


def test_eq_4_takes_items_that_share_an_attribute_with_a_rated_one():
    found = attributes.candidate_items(matrix([[0, _, _, _]]), GENRES)
    assert found.tolist() == [True, True, False, False]


def test_eq_5_to_7():
    ratings_by_item = matrix([[1.0, 0.4, 0.2, _], [_, _, 0.8, _]])
    relevant = relevance.relevance(np.array([[0.5, 0.25, -0.9, 0.1]]), ratings_by_item)[0]
    assert relevant[0] == approx((0.5 * 1.0 + 0.25 * 0.4) / 0.75)
    assert np.isnan(relevant[1])
    assert relevance.support(ratings_by_item) == approx([0.75, 0.25])
    assert relevance.prediction(0.8, 0.75, alpha=0.9) == approx(0.795)


def test_eq_9_and_10():
    idf = attributes.inverse_frequency(GENRES)
    weights = attributes.attribute_weights(matrix([[4, 0, _, 5]]), GENRES, idf)
    assert weights.toarray()[0] == approx([2 / 3 * log(2), 1 / 3 * log(2), 1 / 3 * log(4)])
    assert attributes.item_weights(weights, GENRES.T.tocsr())[0] == approx([0.4, 0.6, 0.2, 0.4])
