from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mcusia_spark.linalg.attribution import factor_terms, largest_terms, link_terms
from mcusia_spark.linalg.sparse import Sparse
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.reasons import attributions
from tests.helpers import matrix


def test_an_unrelated_item_is_no_reason_though_it_contributes_most():
    """The user had item 0. Item 1 is like it, 2 often follows it, and 3 only seldom does."""
    factors = np.array([[1, 0], [1, 1], [0.1, 1], [0.1, 1]], np.float32)
    snapshot = SimpleNamespace(
        factors=factors.__getitem__,
        factor_table=(np.arange(4), factors),
        factor_lengths=np.linalg.norm(factors, axis=1),
        taste_weights=np.ones(4),
        transitions=matrix([[None, None, 1, 0.1]]),
        strongest_transitions=np.ones(4),
    )
    user = History(np.array([0, 1]), np.array([0]), np.zeros(1), np.ones(1), np.zeros(1), 4)
    terms = attributions(snapshot, np.zeros(4, bool), user, user.confidence, np.array([[1, 2, 3]]))
    assert (terms[0] > 0).tolist() == [True, True, False]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_the_largest_terms_of_a_batch_are_those_of_each_pair_alone(seed):
    rng = np.random.default_rng(seed)
    history = Sparse(rng.random((6, 9)) < rng.random((6, 1)), dtype=np.float32)
    factors = rng.integers(-2, 3, (9, 3)).astype(np.float32)
    links = rng.integers(0, 3, (9, 9)).astype(np.float32)
    listed = np.array([rng.permutation(np.arange(-1, 9))[:4] for _ in range(6)])

    terms = factor_terms(history, factors, history.indices, factors[listed])
    terms += link_terms(history, Sparse(links), listed)
    items, values = largest_terms(history, terms, 2)

    whole = factors @ factors.T + links
    for user, place in zip(*np.nonzero(listed >= 0), strict=True):
        own = [(item, whole[item, listed[user, place]]) for item in history[[user]].indices]
        best = sorted((pair for pair in own if pair[1] > 0), key=lambda pair: -pair[1])[:2]
        found = zip(items[user, place], values[user, place], strict=True)
        assert [pair for pair in found if pair[0] >= 0] == best
