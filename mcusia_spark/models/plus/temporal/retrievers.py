"""The first stage: each source puts forward a few candidates for each user."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.eligible import rule_out
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_rows,
    keep_entries,
    product_terms,
    row_chunks,
    row_lengths,
    row_range,
    select_columns,
    with_values,
)
from mcusia_spark.linalg.topk import keep_clear_top, padded, ranks_in_rows, top_columns
from mcusia_spark.models.plus.temporal.snapshot import Profiles, Snapshot

# How many candidates each source gives.
_FROM_TRANSITIONS = 24
_FROM_CONTENT = 12
_FROM_TRENDS = 16
_FROM_TRENDING_TASTE = 32
_FROM_TASTE = 24
_FROM_HABITS = 64
USUAL_CANDIDATES = _FROM_TRANSITIONS + _FROM_TRENDS + _FROM_TRENDING_TASTE + _FROM_TASTE
# With more categories than this, each still gets as many as with this number.
_MOST_SHARING = 4

# Few enough to stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 18
# The affinity that everyone is taken to have for a trending item, against 2 for their best.
_COMMON_AFFINITY = 0.3


@dataclass(frozen=True)
class _Part:
    """One category's items in the pool."""

    places: Array
    hottest: Array
    """Indices of `places`, by their share of the very latest events."""
    liveliness: Array


@dataclass(frozen=True)
class Retriever:
    """For the allowed items of one category or several. Several share out what one would get."""

    allowed: Array
    pool: Array
    parts: list[_Part]
    factors: Array
    """Directions × the pool."""
    transitions: Sparse
    """Items × the pool."""

    @staticmethod
    def of(snapshot: Snapshot, categories: Array, size: int, n: int) -> "Retriever":
        """From categories × items. The pool holds about `size` of the liveliest."""
        trends = snapshot.trends
        shares = trends.shares(1 / 32, 1 / 2, 2, 8, 32, np.inf)
        heat = trends.shares(1 / 128, 1 / 32, 1 / 8, 1 / 2)

        def liveliest(allowed: Array) -> Array:
            few = np.count_nonzero(allowed) <= _FROM_TRENDING_TASTE
            items = np.flatnonzero(allowed if few else allowed & (trends.counts > 0))
            return items[top_columns(shares[None, items], size // len(categories) + n)[0]]

        def part_of(items: Array) -> _Part:
            hottest = np.argsort(-heat[items], kind="stable")
            liveliness = np.sqrt(snapshot.trend[items]) + np.float32(1e-12)
            return _Part(np.searchsorted(pool, items), hottest, liveliness)

        parts = list(map(liveliest, categories))
        pool = np.unique(np.concatenate(parts))
        return Retriever(
            allowed=np.logical_or.reduce(categories),
            pool=pool,
            parts=[part_of(items) for items in parts if len(items)],
            factors=np.ascontiguousarray(snapshot.factors(pool).T),
            transitions=select_columns(snapshot.transitions, pool),
        )

    def new_items(self, users: Profiles, blocked: Sparse, n: int) -> Array:
        """Users × at least n distinct items of each category, none `blocked`, or `EMPTY`."""
        linked = self._linked(users, blocked)
        linked_items, _ = padded(linked, row_lengths(linked).max(initial=0), EMPTY)
        return np.hstack([linked_items, self._pooled(users, blocked, linked, n)])

    def own_items(self, users: Profiles, blocked: Sparse, n: int) -> Array:
        """Users × their strongest habits that are not `blocked`, or `EMPTY`."""
        habits = self.open_pairs(users.habits.strengths, blocked)
        # Ties are common among the items of one basket, and go to the livelier item.
        strengths = habits.data * (1 + users.snapshot.trend[habits.indices])
        best = keep_entries(habits, ranks_in_rows(habits, strengths) < max(n, _FROM_HABITS))
        return padded(best, row_lengths(best).max(initial=0), EMPTY)[0]

    def open_pairs(self, pairs: Sparse, blocked: Sparse) -> Sparse:
        """Those of some positive entries that may be listed."""
        left = pairs - with_values(blocked, np.full(blocked.nnz, np.inf, np.float32))
        return keep_entries(left, (left.data > 0) & self.allowed[left.indices])

    def _linked(self, users: Profiles, blocked: Sparse) -> Sparse:
        """From the whole catalogue: what follows the user's recent items, or is like their last."""
        snapshot = users.snapshot
        followers = self.open_pairs(users.readings["recent"] @ snapshot.transitions, blocked)
        followers = keep_clear_top(followers, _FROM_TRANSITIONS)
        if not snapshot.terms.nnz:
            return followers
        alike = users.readings["last"] @ snapshot.terms @ snapshot.best_of_terms
        alike = self.open_pairs(self.open_pairs(alike, blocked), followers)
        return followers + keep_clear_top(alike, _FROM_CONTENT)

    def _pooled(self, users: Profiles, blocked: Sparse, linked: Sparse, n: int) -> Array:
        """Trends, trending taste and taste each take their best of what is left of the pool."""
        blocked = select_columns(blocked, self.pool)
        linked = select_columns(linked, self.pool)
        followers = product_terms(users.readings["long"], self.transitions)
        tastes = users.tastes["all"] + users.tastes["long"] + users.tastes["recent"]
        most_closed = (row_lengths(blocked) + row_lengths(linked)).max()
        chosen = []
        for rows in row_chunks(len(users), len(self.pool) // len(self.parts), _CELLS_AT_ONCE):
            closed = row_range(blocked, rows)
            affinity = _peaking_at_one(tastes[rows] @ self.factors, closed)
            affinity += _peaking_at_one(row_range(followers, rows).toarray(), closed)
            rule_out(rule_out(affinity, closed), row_range(linked, rows))
            found = [self._from_part(affinity, part, most_closed, n) for part in self.parts]
            chosen.append(np.hstack(found))
        return np.vstack(chosen)

    def _from_part(self, affinity: Array, part: _Part, most_closed: int, n: int) -> Array:
        """What it takes is ruled out in `affinity`."""
        sharing = min(len(self.parts), _MOST_SHARING)
        left = affinity if len(self.parts) == 1 else affinity.take(part.places, axis=1)
        users = np.arange(len(left))[:, None]

        def take(columns: Array) -> Array:
            places = part.places[columns]
            items = np.where(left[users, columns] > -np.inf, self.pool[places], EMPTY)
            left[users, columns] = affinity[users, places] = -np.inf
            return items

        hottest = part.hottest[: _FROM_TRENDS + most_closed]
        open_first = np.argsort(left[:, hottest] == -np.inf, axis=1, kind="stable")
        trending = take(hottest[open_first[:, : _FROM_TRENDS // sharing]])
        trending_taste = (left + _COMMON_AFFINITY) * part.liveliness
        liked = take(top_columns(trending_taste, max(n, _FROM_TRENDING_TASTE // sharing)))
        return np.hstack([trending, liked, take(top_columns(left, _FROM_TASTE // sharing))])


def _peaking_at_one(scores: Array, blocked: Sparse) -> Array:
    scores[entry_rows(blocked), blocked.indices] = 0
    scores *= 1 / scores.max(axis=1, keepdims=True, initial=1e-9)
    return scores
