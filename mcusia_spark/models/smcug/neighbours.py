"""Answers from a user's nearest neighbours, under any similarity."""

from collections.abc import Sequence

import numpy as np

from mcusia_spark.kernels.similarity import POSITIVE
from mcusia_spark.linalg.sparse import Array, Sparse, divide, from_rows, keep_entries
from mcusia_spark.linalg.topk import ranked_columns, top_columns

# Similarities that agree to this many places are tied, whatever single precision made of them.
_DECIMALS = 5


def nearest(similarities: Array, n: int) -> Sparse:
    """Each user's n highest positive similarities."""
    columns = top_columns(similarities.round(_DECIMALS), n)
    values = np.take_along_axis(similarities, columns, 1).ravel()
    lengths = np.full(len(columns), columns.shape[1])
    weights = from_rows(values, columns.ravel(), lengths, similarities.shape[1])
    return keep_entries(weights, values > POSITIVE)


def mean_deviations(similarities: Array, deviations: Array, sizes: Sequence[int]) -> Array:
    """The weighted mean deviation of one item's n most similar positive raters, for each n.

    `similarities` is users × raters. The result is users × sizes, NaN without such a rater.
    """
    columns = ranked_columns(similarities.round(_DECIMALS), max(sizes))
    weights = np.take_along_axis(similarities, columns, 1).astype(float)
    weights[weights <= POSITIVE] = 0
    last = np.minimum(sizes, columns.shape[1]) - 1
    sums = (weights * deviations[columns]).cumsum(axis=1)
    return divide(sums[:, last], weights.cumsum(axis=1)[:, last], np.nan)


def attribute_to_items(contributions: Array, shared: Sparse) -> Array:
    """Spread each neighbour's part in a score evenly over the items shared with the user.

    `contributions` is targets × neighbours, and `shared` is neighbours × the user's items.
    """
    per_item = divide(contributions, shared.sum(axis=1))
    return per_item @ shared
