"""One half-step of variational Bayesian matrix factorisation, for users or for items.

A standardised rating is `p·q + s·x + y·t`, where y is what is known of the user and x of the item.
The user's weights are [p, s] and the item's are [q, t]; p and q are the free factors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from mcusia_spark.linalg.batching import equally_long_rows
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, row_lengths

FIRST_NOISE = 0.6
_PRECISION, _FREE_PRECISION, _FAITH_IN_PRECISION, _SLOPE_RIDGE = 50.0, 10.0, 2.0, 3.0


@dataclass(frozen=True)
class Side:
    """Some users or items: what is known of them, and the posterior of their weights."""

    known: Array
    mean: Array
    variance: Array

    def take(self, rows: Array | slice) -> "Side":
        return Side(self.known[rows], self.mean[rows], self.variance[rows])

    @staticmethod
    def concatenate(parts: list["Side"]) -> "Side":
        names = ("known", "mean", "variance")
        return Side(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@dataclass(frozen=True)
class Prior:
    slopes: Array
    """From what is known of a row to the weights that are expected of it."""
    precision: Array

    @staticmethod
    def first(own: int, other: int, free: int) -> "Prior":
        return Prior(
            np.zeros((own, free + other)), np.repeat([_FREE_PRECISION, _PRECISION], [free, other])
        )


@dataclass(frozen=True)
class Evidence:
    """What a step says about the prior and the noise. It adds up over rows."""

    gram: Array
    cross: Array
    learned: Array
    squares: Array
    error: float
    freedom: float

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def prior(self) -> Prior:
        """Regress the weights on what is known; set the precisions by MacKay's rule."""
        slopes = np.linalg.solve(self.gram + _SLOPE_RIDGE * np.eye(len(self.gram)), self.cross)
        faith = _FAITH_IN_PRECISION
        precision = (self.learned + faith) / (self.squares + faith / _PRECISION)
        return Prior(slopes.astype(np.float32), precision.astype(np.float32))

    def noise(self) -> float:
        return float(np.float32(max((self.error + 10 * FIRST_NOISE) / (self.freedom + 10), 0.05)))


def step(z: Sparse, known: Array, other: Side, prior: Prior, noise: float) -> tuple[Side, Evidence]:
    """The posterior of each row of `z`, given the posteriors of its columns."""
    free = other.mean.shape[1] - known.shape[1]
    features, theirs = np.hstack([other.mean[:, :free], other.known]), other.mean[:, free:].copy()
    expected, doubt = known @ prior.slopes, binarise(z) @ other.variance
    ridge = np.tile(noise * prior.precision, (len(known), 1)).astype(np.float32)
    ridge[:, :free] += doubt[:, :free]
    mean, variance = (expected * noise * prior.precision / ridge).astype(np.float32), 1 / ridge
    width, error = features.shape[1], 0.0
    for rows, entries in equally_long_rows(z, width):
        if not (length := entries.shape[1]):
            continue
        own = features[z.indices[entries]]
        rest = z.data[entries, None] - theirs[z.indices[entries]] @ known[rows, :, None]
        rest -= own @ mean[rows, :, None]
        if length < 0.7 * width:  # The dual form inverts the smaller matrix.
            scaled = own * variance[rows, None]
            root = _inverse_roots(scaled @ _turned(own), np.ones(length, np.float32))
            gain = root @ scaled
            move = _turned(gain) @ (root @ rest)
            variance[rows] -= np.einsum("rij,rij->rj", gain, gain)
        else:
            root = _inverse_roots(_turned(own) @ own, ridge[rows])
            move = _turned(root) @ (root @ (_turned(own) @ rest))
            variance[rows] = np.einsum("rij,rij->rj", root, root)
        mean[rows] += move[..., 0]
        error += np.square(rest - own @ move).sum(dtype=float)
    freedom = z.nnz - (1 - variance * ridge).sum(dtype=float)
    variance *= noise
    second_moments = np.hstack([mean[:, :free] ** 2 + variance[:, :free], known**2])
    rated = row_lengths(z) > 0
    facts = known[rated].astype(float)
    evidence = Evidence(
        facts.T @ facts,
        facts.T @ mean[rated],
        (1 - variance * prior.precision)[rated].sum(axis=0, dtype=float),
        np.square(mean - expected)[rated].sum(axis=0, dtype=float),
        error + (doubt * second_moments).sum(dtype=float),
        freedom,
    )
    return Side(known, mean, variance), evidence


def _turned(matrices: Array) -> Array:
    return matrices.swapaxes(1, 2)


def _inverse_roots(grams: Array, diagonals: Array) -> Array:
    """For each Gram matrix plus its diagonal, the R whose RᵀR is the inverse. Works in place."""
    np.einsum("rii->ri", grams)[:] += diagonals
    for gram in grams:
        factor, failed = lapack.spotrf(gram.T, lower=1)
        if failed:  # Rounding has made a direction negative.
            squares, turn = np.linalg.eigh(gram.astype(float))
            gram[:] = (turn / np.sqrt(squares.clip(diagonals.min()))).T
        else:
            gram[:] = lapack.strtri(factor, lower=1, overwrite_c=1)[0]
    return grams
