"""One half-step of variational Bayesian matrix factorisation, for users or for items.

A standardised rating is `p·q + s·x + y·t` plus Gaussian noise, where y are the user's side
features and x the item's. The user's weights are [p, s] and the item's are [q, t]; p and q are the
free factors. The code speaks of rows and columns, because users and items swap places.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from mcusia_spark.linalg.batching import equally_long_rows
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, row_lengths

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
    squared_error: float
    degrees_of_freedom: float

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


def half_step(
    ratings: Sparse, features: Array, columns: Posterior, prior: Prior, noise: float
) -> tuple[Posterior, SufficientStatistics]:
    """The posterior of each row of standardised ratings, given the posteriors of the columns."""
    factors = columns.mean.shape[1] - features.shape[1]
    regressors = np.hstack([columns.mean[:, :factors], columns.features])
    column_weights = columns.mean[:, factors:].copy()
    column_variance = binarise(ratings) @ columns.variance
    prior_mean = features @ prior.coefficients

    # Uncertainty about the columns' factors acts as a further ridge on the row's.
    ridge = np.tile(noise * prior.precision, (len(features), 1)).astype(np.float32)
    ridge[:, :factors] += column_variance[:, :factors]
    mean = (prior_mean * noise * prior.precision / ridge).astype(np.float32)
    variance = 1 / ridge

    squared_error = 0.0
    for rows, entries in equally_long_rows(ratings, regressors.shape[1]):
        if not entries.size:
            continue
        rated = ratings.indices[entries]
        design = regressors[rated]
        residuals = ratings.data[entries, None] - column_weights[rated] @ features[rows, :, None]
        residuals -= design @ mean[rows, :, None]
        if entries.shape[1] < _DUAL_BELOW * regressors.shape[1]:
            change, variance[rows] = _solve_dual(design, residuals, variance[rows])
        else:
            change, variance[rows] = _solve_primal(design, residuals, ridge[rows])
        mean[rows] += change[..., 0]
        squared_error += np.square(residuals - design @ change).sum(dtype=float)
    degrees_of_freedom = ratings.nnz - (1 - variance * ridge).sum(dtype=float)
    variance *= noise

    second_moments = np.hstack([mean[:, :factors] ** 2 + variance[:, :factors], features**2])
    observed = row_lengths(ratings) > 0
    observed_features = features[observed].astype(float)
    statistics = SufficientStatistics(
        feature_gram=observed_features.T @ observed_features,
        feature_weight_products=observed_features.T @ mean[observed],
        effective_parameters=(1 - variance * prior.precision)[observed].sum(axis=0, dtype=float),
        squared_deviations=np.square(mean - prior_mean)[observed].sum(axis=0, dtype=float),
        squared_error=squared_error + (column_variance * second_moments).sum(dtype=float),
        degrees_of_freedom=degrees_of_freedom,
    )
    return Posterior(features, mean, variance), statistics


def _solve_primal(design: Array, targets: Array, ridge: Array) -> tuple[Array, Array]:
    """A batch of ridge regressions: the solutions, and the diagonals of the inverse matrices."""
    root = _inverse_roots(_transposed(design) @ design, ridge)
    solution = _transposed(root) @ (root @ (_transposed(design) @ targets))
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
    for gram in grams:
        cholesky, failed = lapack.spotrf(gram.T, lower=1)
        if failed:  # Rounding has made an eigenvalue negative.
            eigenvalues, eigenvectors = np.linalg.eigh(gram.astype(float))
            gram[:] = (eigenvectors / np.sqrt(eigenvalues.clip(diagonals.min()))).T
        else:
            gram[:] = lapack.strtri(cholesky, lower=1, overwrite_c=1)[0]
    return grams
