"""From ratings to the two weighted matrices that the model factorises."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.scale import Scale
from mcusia_spark.linalg.sparse import Array, Sparse, row_lengths, with_values
from mcusia_spark.models.plus.config import PSEUDO_COUNT

USER_DAMPING = 0.25
"""A rating's weight falls with this power of its user's count, so heavy users do not dominate."""


@dataclass(frozen=True)
class WeightedRatings:
    """Three matrices of users × items, with the same entries."""

    ratings: Sparse
    binary: Sparse
    """1 for every rating, divided by the damping of its user and of its item."""
    confidence: Sparse
    """`binary`, times the confidence weight of the rating's value."""

    @staticmethod
    def of(ratings: Sparse, damping: Array, scale: Scale) -> "WeightedRatings":
        counts = row_lengths(ratings)
        user_weights = ((counts + PSEUDO_COUNT) ** -USER_DAMPING).astype(np.float32)
        binary = np.repeat(user_weights, counts) / damping[ratings.indices]
        confidence = scale.confidence(ratings.data) * binary
        return WeightedRatings(
            ratings, with_values(ratings, binary), with_values(ratings, confidence)
        )

    def take(self, rows: slice) -> "WeightedRatings":
        ratings = self.ratings[rows]
        entries = slice(self.ratings.indptr[rows.start], self.ratings.indptr[rows.stop])
        return WeightedRatings(
            ratings,
            with_values(ratings, self.binary.data[entries]),
            with_values(ratings, self.confidence.data[entries]),
        )


def item_damping(counts: Array, exponent: float) -> Array:
    """What the weights of each item's ratings are divided by."""
    return ((counts + PSEUDO_COUNT) ** exponent).astype(np.float32)
