"""Alg. 1 of the first paper: k-means over users, under Pearson similarity."""

import numpy as np

from mcusia_spark.kernels.similarity import Others, pearson
from mcusia_spark.linalg.kmeans import k_means
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    from_rows,
    row_chunks,
    row_lengths,
    stack,
    with_values,
)

# Similarities that agree to this many places are tied.
_DECIMALS = 9


def fit_centres(ratings: Sparse, clusters: int, rounds: int) -> Sparse:
    """Start from the most active users, and move the centres until nobody changes cluster."""
    most_active = np.argsort(-row_lengths(ratings), kind="stable")[:clusters]
    return k_means(
        _precise(ratings[most_active]),
        assign=lambda centres: nearest_centres(ratings, centres),
        update=lambda labels, centres: moved_centres(ratings, labels, centres),
        rounds=rounds,
    )


def nearest_centres(ratings: Sparse, centres: Sparse) -> Array:
    """Each user's most similar centre; ties go to the lowest."""
    others = Others(centres)
    nearest = np.zeros(ratings.shape[0], np.int32)
    for rows in row_chunks(ratings.shape[0], centres.shape[0]):
        similarities = pearson(_precise(ratings[rows]), others)
        nearest[rows] = similarities.round(_DECIMALS).argmax(axis=1)
    return nearest


def moved_centres(ratings: Sparse, labels: Array, centres: Sparse) -> Sparse:
    """For each item, the mean over the members who rated it. An empty cluster keeps its centre."""
    moved = []
    for cluster in range(centres.shape[0]):
        own = ratings[np.flatnonzero(labels == cluster)]
        if not own.nnz:
            moved.append(centres[[cluster]])
            continue
        raters = np.bincount(own.indices)
        items = np.flatnonzero(raters)
        means = np.bincount(own.indices, own.data)[items] / raters[items]
        moved.append(from_rows(means, items, np.array([len(items)]), ratings.shape[1]))
    return stack(moved)


def _precise(ratings: Sparse) -> Sparse:
    # Exact ties are common, and single precision would break them at random.
    return with_values(ratings, ratings.data.astype(float))
