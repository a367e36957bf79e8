"""Additive logistic regression: the log-odds are a sum of one broken line for each feature."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import expit

from mcusia_spark.linalg.sparse import Array, divide

# The lines bend at these quantiles. They are dense at the top, where most positives are.
_KNOTS = (0, 0.15, 0.4, 0.65, 0.85, 0.96, 1)
# The ridge on a line's rise between two knots, against a loss in which a positive weighs 1.
_RIDGE = 1.0
# The same on the intercept. It only matters where all labels are alike.
_INTERCEPT_RIDGE = 0.1


@dataclass(frozen=True)
class AdditiveLogistic:
    """logit P(y = 1 | x) = intercept + Σ_f line_f(x_f). A line is flat beyond its knots."""

    intercept: float
    knots: Array
    """Features × knots, ascending."""
    heights: Array
    """Each line's value at each of its knots."""

    def log_odds(self, features: Array) -> Array:
        """`features` is features × examples. NaN counts as the lowest value."""
        total = np.full(features.shape[1], self.intercept)
        for values, knots, heights in zip(features, self.knots, self.heights, strict=True):
            total += np.interp(np.fmax(values, knots[0]), knots, heights)
        return total

    @staticmethod
    def fit(features: Array, labels: Array, weights: Array, prior: float) -> "AdditiveLogistic":
        """`prior` is the intercept to expect where the examples say nothing."""
        knots = np.array([_knots(values) for values in features])
        rises = [_ramps(values, some) for values, some in zip(features, knots, strict=True)]
        design = np.vstack([np.ones((1, len(labels))), *rises]).T
        if labels.any():
            weights = weights / weights[labels].mean()
        ridge = np.append(_INTERCEPT_RIDGE, np.full(design.shape[1] - 1, _RIDGE))
        start = np.append(prior, np.zeros(design.shape[1] - 1))

        def loss_and_gradient(coefficients: Array) -> tuple[float, Array]:
            log_odds = design @ coefficients
            moved = coefficients - start
            loss = weights @ (np.logaddexp(0, log_odds) - labels * log_odds) + ridge @ moved**2 / 2
            return loss, (weights * (expit(log_odds) - labels)) @ design + ridge * moved

        def hessian(coefficients: Array) -> Array:
            chances = expit(design @ coefficients)
            scaled = design * np.sqrt(weights * chances * (1 - chances))[:, None]
            return scaled.T @ scaled + np.diag(ridge)

        best = scipy.optimize.minimize(
            loss_and_gradient, start, jac=True, hess=hessian, method="trust-exact"
        ).x
        heights = np.pad(best[1:].reshape(len(knots), -1).cumsum(axis=1), ((0, 0), (1, 0)))
        return AdditiveLogistic(float(best[0]), knots, heights)


def _knots(values: Array) -> Array:
    known = values[~np.isnan(values)].astype(float)
    return np.quantile(known, _KNOTS, method="lower") if len(known) else np.zeros(len(_KNOTS))


def _ramps(values: Array, knots: Array) -> Array:
    """Segments × examples: how far along each segment the value lies, from 0 to 1."""
    beyond = np.fmax(values, knots[0]) - knots[:-1, None]
    return divide(beyond, np.diff(knots)[:, None]).clip(0, 1)
