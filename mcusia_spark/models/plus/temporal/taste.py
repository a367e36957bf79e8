"""Taste: a truncated SVD of who had what, and the taste of each item's recent audience."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    column_counts,
    row_lengths,
    select_columns,
    unit_rows,
    with_values,
)
from mcusia_spark.linalg.svd import TruncatedSvd
from mcusia_spark.linalg.topk import top_columns
from mcusia_spark.models.plus.config import PSEUDO_COUNT, Hyperparameters
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.trends import Trends

# An item of a single user says nothing of shared taste.
_FEWEST_USERS = 2
# One fewer than without times, since the SVD is fitted for every cut-off.
_POWER_ITERATIONS = 3
# The ridge is the squared singular value at this place.
_RIDGE_AT = 15
# A pair's weight falls with this power of its user's count, so heavy users do not dominate.
_ACTIVITY_POWER = 0.35

AUDIENCE_RANK = 48
"""The leading directions of taste, in which audiences are described."""
# In horizons.
_AUDIENCE_HALF_LIFE = 2
# In half-lives.
_AUDIENCE_MEMORY = 6
# An audience starts with this many users of average taste.
_PRIOR_AUDIENCE = 3


@dataclass(frozen=True)
class Taste:
    items: Array
    """Those that have factors, ascending."""
    factors: Array
    """A row for each, scaled so that their products are the ridge-shrunk projection."""
    weights: Array
    """How much each says of a user: less if it is popular."""

    @staticmethod
    def fit(confidence: Sparse, hyper: Hyperparameters) -> "Taste":
        counts = column_counts(confidence)
        items = _largest(np.where(counts >= _FEWEST_USERS, counts, 0), hyper.caps.factor_items)
        weights = ((counts[items] + PSEUDO_COUNT) ** -hyper.damping).astype(np.float32)
        if not len(items):
            return Taste(items, np.zeros((0, 0), np.float32), weights)
        matrix = select_columns(confidence, items)
        of_user = (row_lengths(confidence) + PSEUDO_COUNT) ** -_ACTIVITY_POWER
        values = matrix.data * weights[matrix.indices] * np.repeat(of_user, row_lengths(matrix))
        matrix = with_values(matrix, values.astype(np.float32))
        svd = TruncatedSvd.fit(matrix, hyper.rank, _POWER_ITERATIONS, hyper.seed)
        squares = svd.eigenvalues
        ridge = hyper.shrinkage * squares[min(_RIDGE_AT, len(squares) // 2)] if len(squares) else 0
        return Taste(items, svd.vectors * np.sqrt(squares / (squares + ridge)), weights)

    def fold_in(self, weights: Sparse) -> Array:
        """A unit vector for each row of weights over the catalogue."""
        return unit_rows(select_columns(weights, self.items) @ self.weighted_factors)

    @cached_property
    def weighted_factors(self) -> Array:
        return self.factors * self.weights[:, None]


@dataclass(frozen=True)
class Audiences:
    """Who has lately had each trending item: its trend among users of any one taste."""

    items: Array
    sums: Array
    """A row for each item: its users' taste vectors and a 1, summed with decay."""

    def __add__(self, other: "Audiences") -> "Audiences":
        return replace(self, sums=self.sums + other.sums)

    @staticmethod
    def trending_items(trends: Trends, most: int) -> Array:
        return _largest(trends.shares(1 / 32, 1 / 2, 2, 8), most)

    @staticmethod
    def count(
        history: History, taste: Taste, items: Array, now: float, horizon: float
    ) -> "Audiences":
        half_lives = history.ages(now) / np.float32(_AUDIENCE_HALF_LIFE * horizon)
        remembered = half_lives < _AUDIENCE_MEMORY
        recent = history.keep(remembered)
        active = np.flatnonzero(recent.lengths)
        by_user = select_columns(recent.matrix(np.exp2(-half_lives[remembered]))[active], items)
        by_user.sum_duplicates()
        by_user.data = by_user.data.clip(max=1)
        tastes = unit_rows(taste.fold_in(history.take(active).confidence)[:, :AUDIENCE_RANK])
        terms = np.pad(tastes.astype(float), ((0, 0), (0, 1)), constant_values=1)
        return Audiences(items, by_user.T @ terms)

    def rounded(self) -> "Audiences":
        """In single precision, where the order in which blocks were added leaves no trace."""
        return replace(self, sums=self.sums.astype(np.float32))

    @cached_property
    def leanings(self) -> Array:
        """How each item's audience differs from that of all items."""
        tastes = self.sums[:, :-1]
        sizes = self.sums[:, -1:]
        overall = tastes.sum(axis=0) / (sizes.sum() + 1e-9)
        return ((tastes - sizes * overall) / (sizes + _PRIOR_AUDIENCE)).astype(np.float32)


def _largest(values: Array, count: int) -> Array:
    """The places of the largest positive values, ascending."""
    places = top_columns(values[None], count)[0]
    return places[values[places] > 0]
