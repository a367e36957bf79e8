"""One half-step of variational Bayesian matrix factorisation, for users or for items.

A standardised rating is `p·q + s·x + y·t` plus Gaussian noise, where y are the user's side
features and x the item's. The user's weights are [p, s] and the item's are [q, t]; p and q are the
free factors. The code speaks of rows and columns, because users and items swap places.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, lapack

from mcusia_spark.linalg.batching import equally_long_rows
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, row_lengths, with_values

INITIAL_NOISE = 0.6
"""The noise variance before any is learned, as a share of the ratings' variance."""

# The first precisions. Free factors are expected to be larger than the weights of side features.
_FACTOR_PRECISION = 10.0
_FEATURE_PRECISION = 50.0
# How many observations the first values count as, which steadies them on tiny data.
_PRECISION_PRIOR_STRENGTH = 2.0
_NOISE_PRIOR_STRENGTH = 10
# Ratings are never fitted exactly.
_LEAST_NOISE = 0.05
# Of the regression from side features to prior means.
_COEFFICIENT_RIDGE = 3.0
# With fewer ratings than this share of its weights, a row is solved faster in the dual form.
_DUAL_BELOW = 0.7


@dataclass(frozen=True)
class Posterior:
    """Some users or items: their side features, and a diagonal Gaussian over their weights."""

    features: Array
    mean: Array
    variance: Array

    def take(self, rows: Array | slice) -> "Posterior":
        return Posterior(self.features[rows], self.mean[rows], self.variance[rows])

    def regressors(self, factors: int) -> Array:
        """What the weights of the other side multiply: the free factors, and the features."""
        return np.hstack([self.mean[:, :factors], self.features])

    @staticmethod
    def concatenate(parts: list["Posterior"]) -> "Posterior":
        return Posterior(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.mean for part in parts]),
            np.concatenate([part.variance for part in parts]),
        )


@dataclass(frozen=True)
class Prior:
    coefficients: Array
    """From a row's side features to the prior mean of its weights."""
    precision: Array

    @staticmethod
    def initial(row_features: int, column_features: int, factors: int) -> "Prior":
        coefficients = np.zeros((row_features, factors + column_features))
        precision = np.repeat([_FACTOR_PRECISION, _FEATURE_PRECISION], [factors, column_features])
        return Prior(coefficients, precision)


@dataclass(frozen=True)
class SufficientStatistics:
    """What a half-step says about the prior and the noise. They add up over rows."""

    feature_gram: Array
    feature_weight_products: Array
    effective_parameters: Array
    """For each weight, how many rows' values the data decided, as against the prior."""
    squared_deviations: Array
    """Of each weight from its prior mean."""
    squared_error: float = 0
    degrees_of_freedom: float = 0

    @staticmethod
    def of(rows: Posterior, prior: Prior) -> "SufficientStatistics":
        """What rows that have ratings say about the prior."""
        features = rows.features.astype(float)
        deviations = rows.mean - rows.features @ prior.coefficients
        return SufficientStatistics(
            feature_gram=features.T @ features,
            feature_weight_products=features.T @ rows.mean,
            effective_parameters=(1 - rows.variance * prior.precision).sum(axis=0, dtype=float),
            squared_deviations=np.square(deviations).sum(axis=0, dtype=float),
        )

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return SufficientStatistics(*(mine + theirs for mine, theirs in pairs))

    def prior(self) -> Prior:
        """Regress the weights on the side features, and set the precisions by MacKay's rule."""
        gram = self.feature_gram + _COEFFICIENT_RIDGE * np.eye(len(self.feature_gram))
        coefficients = np.linalg.solve(gram, self.feature_weight_products)
        count = self.effective_parameters + _PRECISION_PRIOR_STRENGTH
        squares = self.squared_deviations + _PRECISION_PRIOR_STRENGTH / _FEATURE_PRECISION
        return Prior(coefficients.astype(np.float32), (count / squares).astype(np.float32))

    def noise(self) -> float:
        squares = self.squared_error + _NOISE_PRIOR_STRENGTH * INITIAL_NOISE
        count = self.degrees_of_freedom + _NOISE_PRIOR_STRENGTH
        return float(np.float32(max(squares / count, _LEAST_NOISE)))


@dataclass(frozen=True)
class HalfStep:
    posterior: Posterior
    statistics: SufficientStatistics
    errors: Sparse
    """Each rating less its prediction."""


def half_step(
    ratings: Sparse, features: Array, columns: Posterior, prior: Prior, noise: float
) -> HalfStep:
    """The posterior of each row of standardised ratings, given the posteriors of the columns."""
    factors = columns.mean.shape[1] - features.shape[1]
    regressors = columns.regressors(factors)
    column_weights = columns.mean[:, factors:].copy()
    column_variance = binarise(ratings) @ columns.variance
    mean, ridge = _without_ratings(features, column_variance[:, :factors], prior, noise)
    variance = 1 / ridge

    errors = np.empty(ratings.nnz, np.float32)
    for rows, entries in equally_long_rows(ratings, regressors.shape[1]):
        if not entries.size:
            continue
        rated = ratings.indices[entries]
        design = regressors.take(rated, axis=0)
        explained = column_weights.take(rated, axis=0) @ features[rows, :, None]
        residuals = ratings.data[entries, None] - explained - design @ mean[rows, :, None]
        if entries.shape[1] < _DUAL_BELOW * regressors.shape[1]:
            change, variance[rows] = _solve_dual(design, residuals, variance[rows])
        else:
            gram, moment = _transposed(design) @ design, _transposed(design) @ residuals
            change, variance[rows] = _solve_primal(gram, moment, ridge[rows])
        mean[rows] += change[..., 0]
        errors[entries] = (residuals - design @ change)[..., 0]
    degrees_of_freedom = ratings.nnz - (1 - variance * ridge).sum(dtype=float)
    variance *= noise

    posterior = Posterior(features, mean, variance)
    second_moments = np.hstack([mean[:, :factors] ** 2 + variance[:, :factors], features**2])
    uncertainty = (column_variance * second_moments).sum(dtype=float)
    statistics = replace(
        SufficientStatistics.of(posterior.take(row_lengths(ratings) > 0), prior),
        squared_error=np.square(errors).sum(dtype=float) + uncertainty,
        degrees_of_freedom=degrees_of_freedom,
    )
    return HalfStep(posterior, statistics, with_values(ratings, errors))


class NormalEquations:
    """A half-step for rows whose ratings come in pieces. Its memory follows the rows alone."""

    def __init__(self, rows: Posterior, factors: int) -> None:
        count, weights = rows.mean.shape
        self.rows = rows
        self.grams = np.zeros((count, weights, weights), np.float32)
        self.gradients = np.zeros((count, weights), np.float32)
        self.column_variance = np.zeros((count, factors), np.float32)

    def add(self, errors: Sparse, regressors: Array, factor_variance: Array) -> None:
        """`errors` are those that the rows' present means leave, for some more columns."""
        self.gradients += errors @ regressors
        self.column_variance += binarise(errors) @ factor_variance
        for rows, entries in equally_long_rows(errors, regressors.shape[1]):
            if entries.size:
                design = regressors.take(errors.indices[entries], axis=0)
                self.grams[rows] += _transposed(design) @ design

    def solved(self, prior: Prior, noise: float) -> Posterior:
        """It uses the equations up."""
        rows = self.rows
        start, ridge = _without_ratings(rows.features, self.column_variance, prior, noise)
        moments = self.gradients + ridge * (start - rows.mean)
        change, variance = _solve_primal(self.grams, moments[..., None], ridge)
        return Posterior(rows.features, rows.mean + change[..., 0], variance * np.float32(noise))


def _without_ratings(
    features: Array, factor_variance: Array, prior: Prior, noise: float
) -> tuple[Array, Array]:
    """The mean that each row's weights are drawn to, and the ridge that draws them."""
    ridge = np.tile(noise * prior.precision, (len(features), 1)).astype(np.float32)
    # Uncertainty about the columns' factors acts as a further ridge on the row's.
    ridge[:, : factor_variance.shape[1]] += factor_variance
    mean = features @ prior.coefficients * noise * prior.precision / ridge
    return mean.astype(np.float32), ridge


def _solve_primal(grams: Array, moments: Array, ridge: Array) -> tuple[Array, Array]:
    """A batch of ridge regressions: the solutions, and the diagonals of the inverse matrices."""
    root = _inverse_roots(grams, ridge)
    solution = _transposed(root) @ (root @ moments)
    return solution, np.einsum("rij,rij->rj", root, root)


def _solve_dual(design: Array, targets: Array, inverse_ridge: Array) -> tuple[Array, Array]:
    """The same by the Woodbury identity, which inverts ratings × ratings."""
    scaled = design * inverse_ridge[:, None]
    root = _inverse_roots(scaled @ _transposed(design), np.ones(design.shape[1], np.float32))
    gain = root @ scaled
    solution = _transposed(gain) @ (root @ targets)
    return solution, inverse_ridge - np.einsum("rij,rij->rj", gain, gain)


def _transposed(matrices: Array) -> Array:
    return matrices.swapaxes(1, 2)


def _inverse_roots(grams: Array, diagonals: Array) -> Array:
    """For each Gram matrix plus its diagonal, the R whose RᵀR is the inverse. Works in place."""
    np.einsum("rii->ri", grams)[:] += diagonals
    identity = np.eye(grams.shape[1], dtype=np.float32, order="F")
    for gram in grams:
        cholesky, failed = lapack.spotrf(gram.T, lower=1, clean=0)
        if failed:  # Rounding has made an eigenvalue negative.
            eigenvalues, eigenvectors = np.linalg.eigh(gram.astype(float))
            gram[:] = (eigenvectors / np.sqrt(eigenvalues.clip(diagonals.min()))).T
        else:
            # At these sizes, solving for the inverse is three times as fast as LAPACK's strtri.
            gram[:] = blas.strsm(1, cholesky, identity, side=1, lower=1, trans_a=1).T
    return grams
