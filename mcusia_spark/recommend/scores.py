"""A scorer's lists and scores for any users, with or without ratings."""

from collections.abc import Callable

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, cells_of, entry_rows, from_cells
from mcusia_spark.models.base import Scorer


def pair_scores(scorer: Scorer, users: Users, pairs: Sparse) -> Array:
    """For each entry of users × items, whose items ascend in each row.

    -inf where the model has no score, as for a user without ratings.
    """
    raters = np.flatnonzero(users.counts)
    if len(raters) == len(users):
        return scorer.score(users, pairs) if pairs.nnz else np.zeros(0, np.float32)
    scores = np.full(pairs.nnz, -np.inf, np.float32)
    of_raters = users.counts[entry_rows(pairs)] > 0
    scores[of_raters] = pair_scores(scorer, users.take(raters), pairs[raters])
    return scores


def rank_raters(
    rank: Callable[[Users, Eligible, int], Ranked],
    users: Users,
    eligible: Eligible,
    n: int,
    lists: int = 1,
) -> Ranked:
    """A scorer's lists, and empty ones for the users without ratings."""
    raters = np.flatnonzero(users.counts)
    if len(raters) == len(users):
        return rank(users, eligible, n)
    ranked = Ranked.empty(len(users), n * lists)
    if len(raters):
        ranked.put(raters, rank(users.take(raters), eligible.take(raters), n))
    return ranked


def as_pairs(users: Users, rows: Array, items: Array) -> tuple[Sparse, Array]:
    """Pairs in any order as a matrix, and each one's entry in it."""
    cells, entries = np.unique(cells_of(rows, items), return_inverse=True)
    return from_cells(cells, users.ratings.shape), entries
