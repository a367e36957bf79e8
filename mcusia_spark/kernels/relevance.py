"""Eq. 5 to 7 of the first paper."""

import numpy as np

from mcusia_spark.kernels.similarity import POSITIVE
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, divide, row_lengths


def relevance(similarities: Array, mates_by_item: Sparse) -> Array:
    """Eq. 5, over mates of positive similarity; NaN where none of them rated the item."""
    weights = np.ascontiguousarray(np.where(similarities > POSITIVE, similarities, 0).T)
    means = divide(mates_by_item @ weights, binarise(mates_by_item) @ weights, np.nan)
    # Mates who agree must give exactly their rating, so that ties stay ties.
    return np.ascontiguousarray(means.round(5, out=means).T)


def support(mates_by_item: Sparse) -> Array:
    """Eq. 6: the share of the cluster that rated each item."""
    return (row_lengths(mates_by_item) / max(mates_by_item.shape[1], 1)).astype(np.float32)


def prediction(relevance: Array, support: Array, alpha: float) -> Array:
    """Eq. 7."""
    return alpha * relevance + (1 - alpha) * support
