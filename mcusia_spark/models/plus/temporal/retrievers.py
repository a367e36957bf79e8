"""The first stage: each source puts forward a few candidates for each user."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY, rule_out
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_rows,
    keep_entries,
    row_chunks,
    select_columns,
    with_values,
)
from mcusia_spark.linalg.topk import keep_clear_top, padded, ranks_in_rows, top_columns
from mcusia_spark.models.plus.temporal.snapshot import Profiles, Snapshot

# How many candidates each source gives.
FROM_TRANSITIONS = 24
FROM_CONTENT = 12
FROM_TRENDS = 16
FROM_TRENDING_TASTE = 32
FROM_TASTE = 24
FROM_HABITS = 64
USUAL_CANDIDATES = FROM_TRANSITIONS + FROM_TRENDS + FROM_TRENDING_TASTE + FROM_TASTE

# Taste is scored against this many of the liveliest allowed items.
_POOL = 3_072
_CELLS_AT_ONCE = 1 << 18
# The affinity that everyone is taken to have for a trending item, against 1 for their best.
_COMMON_AFFINITY = 0.15


@dataclass(frozen=True)
class Retriever:
    """For one set of allowed items. An item without events is never a candidate."""

    allowed: Array
    pool: Array
    factors: Array
    """Directions × the pool."""
    heat: Array
    """The pool's shares of the very latest events."""
    liveliness: Array

    @staticmethod
    def of(snapshot: Snapshot, allowed: Array, n: int) -> "Retriever":
        trends = snapshot.trends
        allowed = allowed & (trends.counts > 0)
        items = np.flatnonzero(allowed)
        shares = trends.shares(1 / 32, 1 / 2, 2, 8, 32, np.inf)[items]
        pool = items[top_columns(shares[None], _POOL + n)[0]]
        factors = np.ascontiguousarray(snapshot.factors(pool).T)
        heat = trends.shares(1 / 128, 1 / 32, 1 / 8, 1 / 2)[pool]
        liveliness = np.sqrt(trends.shares(1 / 8, 1 / 2, 2)[pool])
        return Retriever(allowed, pool, factors, heat, liveliness)

    def new_items(self, users: Profiles, blocked: Sparse, n: int) -> Array:
        """Users × at least n distinct items that are not `blocked`, or `EMPTY`."""
        readings = users.readings
        followers = readings["recent"] @ users.snapshot.transitions
        followers = keep_clear_top(self.open_pairs(followers, blocked), FROM_TRANSITIONS)
        alike = readings["last"] @ users.snapshot.terms @ users.snapshot.best_of_terms
        if FROM_CONTENT:
            followers += keep_clear_top(self.open_pairs(self.open_pairs(alike, blocked), followers), FROM_CONTENT)
        taken = [select_columns(part, self.pool) for part in (blocked, followers)]
        tastes = users.tastes["all"] + users.tastes["long"] + users.tastes["recent"]
        neighbours = select_columns(users.followers["long"], self.pool)
        counts = (FROM_TRENDS, max(n, FROM_TRENDING_TASTE), FROM_TASTE)
        chosen = []
        for rows in row_chunks(len(users), len(self.pool), _CELLS_AT_ONCE):
            affinity = _peaking_at_one(tastes[rows] @ self.factors, taken[0][rows])
            affinity += _peaking_at_one(neighbours[rows].toarray(), taken[0][rows])
            chosen.append(self._from_pool(affinity, [part[rows] for part in taken], counts))
        return np.hstack([padded(followers, FROM_TRANSITIONS + FROM_CONTENT, EMPTY)[0], np.vstack(chosen)])

    def open_pairs(self, pairs: Sparse, blocked: Sparse) -> Sparse:
        """Those of some positive entries that may be listed."""
        allowed = keep_entries(pairs, self.allowed[pairs.indices])
        left = allowed - with_values(blocked, np.full(blocked.nnz, np.inf, np.float32))
        return keep_entries(left, left.data > 0)

    def own_items(self, users: Profiles, blocked: Sparse, n: int) -> Array:
        """Users × their strongest habits that are not `blocked`, or `EMPTY`."""
        strengths = self.open_pairs(users.habits.strengths, blocked)
        # Ties are common among the items of one basket, and go to the livelier item.
        strengths.data *= 1 + users.snapshot.trend[strengths.indices]
        best = keep_entries(
            strengths, ranks_in_rows(strengths, strengths.data) < max(n, FROM_HABITS)
        )
        return padded(best, np.diff(best.indptr).max(initial=0), EMPTY)[0]

    def _from_pool(self, affinity: Array, taken: list[Sparse], counts: tuple[int, ...]) -> Array:
        """Each source in turn takes its best of what is left."""
        left = np.zeros(affinity.shape, np.float32)
        for part in taken:
            rule_out(left, part)
        trending_taste = (affinity + 2 * _COMMON_AFFINITY) * self.liveliness
        chosen = []
        for scores, count in zip((self.heat, trending_taste, affinity), counts, strict=True):
            best = top_columns(scores + left, count)
            chosen.append(np.where(np.take_along_axis(left, best, 1) == 0, self.pool[best], EMPTY))
            np.put_along_axis(left, best, -np.inf, 1)
        return np.hstack(chosen)


def _peaking_at_one(scores: Array, blocked: Sparse) -> Array:
    scores[entry_rows(blocked), blocked.indices] = 0
    scores /= scores.max(axis=1, keepdims=True, initial=1e-9)
    return scores
