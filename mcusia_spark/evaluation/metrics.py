"""Each user's term of each metric, for one block of users.

A metric is the sum of its terms' totals over the sum of their weights, so one formula gives every
mean and every confidence interval.
"""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, divide, row_lengths, row_sums, with_values

RANKING = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")
ERRORS = ("mae", "rmse")
SERVED = "served"
"""Whether a user with a liked test item has a list at all."""


@dataclass(frozen=True)
class Terms:
    """For each user. A weight of 0 means that the metric does not bear on them."""

    totals: Array
    weights: Array


def ranking_terms(owners: Array, ranks: Array, wanted: Array, k: int) -> dict[str, Terms]:
    """`owners` and `ranks` are those of the hits, in order. `wanted` counts each user's truth."""

    def by_user(values: Array | None) -> Array:
        return np.bincount(owners, values, len(wanted)).astype(float)

    hits = by_user(None)
    hits_so_far = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
    possible = np.minimum(wanted, k)
    ideals = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
    totals = {
        "ndcg": divide(by_user(1 / np.log2(ranks + 1)), ideals[possible]),
        "precision": hits / k,
        "recall": divide(hits, wanted),
        "map": divide(by_user(hits_so_far / ranks), possible),
        "mrr": by_user((hits_so_far == 1) / ranks),
        "hit_rate": np.sign(hits),
    }
    return {name: Terms(values, np.sign(wanted)) for name, values in totals.items()}


def error_terms(owners: Array, errors: Array, users: int) -> dict[str, Terms]:
    """The term of `rmse` is the sum of squares; the root is taken of the mean."""
    counts = np.bincount(owners, minlength=users)
    return {
        "mae": Terms(np.bincount(owners, np.abs(errors), users), counts),
        "rmse": Terms(np.bincount(owners, errors**2, users), counts),
    }


def variety_terms(lists: Sparse, novelties: Array, attributes: Sparse) -> dict[str, Terms]:
    """Novelty, and diversity: 1 less the mean cosine between the attributes of two listed items.

    `lists` is users × items, with a 1 for each listed item.
    """
    lengths, sizes = row_lengths(lists), row_lengths(attributes)
    unit_vectors = with_values(attributes, np.repeat(sizes, sizes) ** -0.5)
    described = lists @ np.sign(sizes)
    # The squared length of a sum of unit vectors is the sum of all their cosines.
    sums = lists @ unit_vectors
    pairs = described * (described - 1)
    cosines = divide(row_sums(sums, sums.data**2) - described, pairs)
    return {
        "novelty": Terms(divide(lists @ novelties, lengths), np.sign(lengths)),
        "diversity": Terms((1 - cosines) * (pairs > 0), np.sign(pairs)),
    }
