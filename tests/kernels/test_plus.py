import numpy as np
import pytest
import scipy.sparse as sp
from pytest import approx

from mcusia_spark.linalg.svd import Spectrum
from mcusia_spark.models.plus.item_neighbours import find_links, source_chunks
from mcusia_spark.models.plus.variational import Prior, Side, step


def random_ratings(users, items, density):
    rng = np.random.default_rng(0)
    return (rng.random((users, items)) * (rng.random((users, items)) < density)).astype("f4")


def test_the_spectrum_is_the_svd():
    dense = random_ratings(60, 18, 0.4)
    _, values, vectors = np.linalg.svd(dense)
    found = Spectrum.of(sp.csr_array(dense), rank=3, sweeps=4, seed=0)
    assert found.squares == approx(values[:3] ** 2, rel=1e-3)
    assert np.abs(vectors[:3] @ found.vectors) == approx(np.eye(3), abs=1e-2)


@pytest.mark.parametrize("density", [0.01, 0.3])
def test_links_are_what_the_vectors_miss_in_the_head_and_plain_beyond(density):
    dense, head = random_ratings(80, 600, density), 20
    _, values, vectors = np.linalg.svd(dense[:, :head])
    expected = dense.T @ dense
    expected[:head, :head] -= vectors[:2].T * values[:2] ** 2 @ vectors[:2]
    np.fill_diagonal(expected, 0)
    tail = expected[:, head:]
    tail[tail < np.sort(tail, axis=1)[:, [-4]]] = 0
    found = sp.vstack(find_links(sp.csr_array(dense), vectors[:2].T, source_chunks(600)))
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-4)


@pytest.mark.parametrize("density", [0.1, 0.4, 1.0])
def test_without_doubt_a_step_is_a_ridge_regression(density):
    rng, z = np.random.default_rng(1), random_ratings(3, 50, density)
    known, mean = rng.normal(size=(50, 30)).astype("f4"), rng.normal(size=(50, 3)).astype("f4")
    prior = Prior(np.zeros((1, 32)), np.full(32, 4.0))
    side, _ = step(sp.csr_array(z), np.ones((3, 1), "f4"), Side(known, mean, 0 * mean), prior, 0.5)
    for row, weights in zip(z, side.mean, strict=True):
        features = np.hstack([mean[:, :2], known])[row > 0]
        targets = (row - mean[:, 2])[row > 0]
        expected = np.linalg.solve(features.T @ features + 2 * np.eye(32), features.T @ targets)
        assert weights == approx(expected, abs=1e-3)
