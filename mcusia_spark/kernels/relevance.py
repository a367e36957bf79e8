"""Eq. 5 to 7 of the first paper. `ratings_by_item` is items × the members of one cluster."""

import numpy as np

from mcusia_spark.kernels.similarity import POSITIVE
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, divide, row_lengths

# Neighbours who agree must give exactly their rating, so that ties stay ties.
_DECIMALS = 5


def relevance(similarities: Array, ratings_by_item: Sparse) -> Array:
    """Eq. 5, over neighbours of positive similarity; NaN where none of them rated the item."""
    weights = np.ascontiguousarray(np.where(similarities > POSITIVE, similarities, 0).T)
    means = divide(ratings_by_item @ weights, binarise(ratings_by_item) @ weights, np.nan)
    return np.ascontiguousarray(means.round(_DECIMALS, out=means).T)


def support(ratings_by_item: Sparse) -> Array:
    """Eq. 6: the share of the cluster that rated each item."""
    return (row_lengths(ratings_by_item) / max(ratings_by_item.shape[1], 1)).astype(np.float32)


def prediction(relevance: Array, support: Array, alpha: float) -> Array:
    """Eq. 7."""
    return alpha * relevance + (1 - alpha) * support
