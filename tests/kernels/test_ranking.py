import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mcusia_spark.linalg.sparse import dense_product, product_at
from mcusia_spark.linalg.topk import keep_top, ranked_columns, top_columns
from mcusia_spark.recommend.attribute_cap import within_cap
from tests.helpers import matrix

_ = None
SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.sampled_from([1, 5, 300, 3001]), st.integers(1, 11))
def test_top_k_is_a_stable_sort_cut_short(seed, width, k):
    rng = np.random.default_rng(seed)
    scores = rng.choice([-np.inf, 0, 1, 2, 3], (4, width), p=[0.5, 0.48, 0.015, 0.004, 0.001])
    assert ranked_columns(scores, k).tolist() == np.argsort(-scores, kind="stable")[:, :k].tolist()


@given(SEEDS, st.sampled_from([0.002, 0.03, 0.4]))
def test_the_product_is_right_with_or_without_crowded_columns(seed, density):
    rng = np.random.default_rng(seed)
    left, right = (rng.normal(size=s) * (rng.random(s) < density) for s in ((40, 90), (90, 50)))
    left[:, 3], right[3] = 1, 2
    assert dense_product(sp.csr_array(left), sp.csr_array(right)) == approx(left @ right)


def test_sparse_rows_keep_their_largest():
    kept = keep_top(matrix([[1, 9, 4, _], [_, _, _, 2]]), 2)
    assert kept.toarray().tolist() == [[0, 9, 4, 0], [0, 0, 0, 2]]


def test_a_cap_passes_over_items_with_any_attribute_used_up():
    genres = matrix([[1, _], [1, 1], [_, 1], [_, _], [_, 1]])
    kept = within_cap(np.array([[0, 1, 2, 4, 3], [1, 0, 2, -1, -1]]), genres, cap=1, n=3)
    assert kept.astype(int).tolist() == [[1, 0, 1, 0, 1], [1, 0, 0, 0, 0]]


@pytest.mark.parametrize("levels", [2, 40, 10_000])
def test_the_best_of_wide_rows_are_those_of_a_stable_sort(levels):
    scores = np.random.default_rng(levels).integers(levels, size=(20, 1_003)).astype(np.float32)
    scores[0, -1] = levels
    scores[scores == 0] = -np.inf
    expected = np.sort(np.argsort(-scores, axis=1, kind="stable")[:, :5], axis=1)
    assert np.array_equal(top_columns(scores, 5), expected)


def test_some_cells_of_a_product():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(30, 128)), rng.normal(size=(40, 128))
    rows, columns = rng.integers(30, size=2_000), rng.integers(40, size=2_000)
    assert product_at(left, right, rows, columns) == approx((left @ right.T)[rows, columns])
