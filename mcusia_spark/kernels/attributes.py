"""Item attributes in the first paper: candidates (Alg. 3) and TF-IDF weights (Eq. 9 and 10).

`attributes` is always the items × attributes matrix of Eq. 2. Its columns are the item clusters
of Alg. 2.
"""

import numpy as np

from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_counts,
    dense_product,
    divide,
    row_lengths,
    row_sums,
    with_values,
)


def candidate_items(cluster_ratings: Sparse, attributes: Sparse) -> Array:
    """Eq. 4: whether each item shares an attribute with something rated in the cluster."""
    rated = column_counts(cluster_ratings) > 0
    return attributes @ (attributes.T @ rated.astype(np.float32)) > 0


def inverse_frequency(attributes: Sparse) -> Array:
    return np.log(attributes.shape[0] / np.maximum(column_counts(attributes), 1))


def attribute_weights(ratings: Sparse, attributes: Sparse, idf: Array) -> Sparse:
    """Eq. 9: the share of a user's items that have each attribute, times its rarity."""
    counts = binarise(ratings) @ attributes
    shares = counts.data / np.repeat(row_lengths(ratings), row_lengths(counts))
    return with_values(counts, shares * idf[counts.indices])


def weight_shares(weights: Sparse) -> Sparse:
    """Each weight over the sum of its user's weights."""
    totals = np.repeat(row_sums(weights, weights.data), row_lengths(weights))
    return with_values(weights, divide(weights.data, totals).astype(np.float32))


def item_weights(weights: Sparse, item_clusters: Sparse) -> Array:
    """Eq. 10, for the items that are the columns of `item_clusters` (attributes × items)."""
    return dense_product(weight_shares(weights), item_clusters)
