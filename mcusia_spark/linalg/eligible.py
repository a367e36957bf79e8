"""Which items may stand in each list. Every model's top-N goes through here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.matches import Match, segments
from mcusia_spark.linalg.ranking import Origin, Ranked, pairs_of
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    entries_among,
    entry_rows,
    keep_entries,
    row_chunks,
    row_lengths,
    select_columns,
    with_values,
)
from mcusia_spark.linalg.topk import ranks_in_rows


@dataclass(frozen=True)
class Eligible:
    allowed: Array
    """For each item, whether any list may hold it."""
    blocked: Sparse
    """Users × items: pairs that may not appear."""
    candidates: Sparse | None = None
    """Users × items, with sorted indices. If given, no other pairs may appear."""
    matches: tuple[Match, ...] = ()
    """Each must open a pair for it to appear."""
    boosts: Boosts | None = None
    """The `best` methods apply them to the scores that they are given."""
    categories: Array | None = None
    """Categories × items. If given, the `best` methods put a list for each side by side."""

    @property
    def width(self) -> int:
        return len(self.allowed)

    def take(self, rows: Array | slice) -> "Eligible":
        return replace(
            self,
            blocked=self.blocked[rows],
            candidates=None if self.candidates is None else self.candidates[rows],
            matches=tuple(match.take(rows) for match in self.matches),
            boosts=self.boosts and self.boosts.take(rows),
        )

    def in_each(self, categories: Array) -> "Eligible":
        return replace(self.among(np.logical_or.reduce(categories)), categories=categories)

    def by_category(self) -> Iterator["Eligible"]:
        assert self.categories is not None
        return (replace(self.among(own), categories=None) for own in self.categories)

    def by_segment(self) -> Iterator[tuple[Array, "Eligible"]]:
        """Rows whose matches open the same items, and their part with only those allowed."""
        unmatched = replace(self, matches=())
        for rows, is_open in segments(self.matches):
            yield rows, unmatched.take(rows).among(is_open)

    def on_scale(self, log_scores: bool) -> "Eligible":
        """For scores that are logarithms, or are not."""
        return replace(self, boosts=self.boosts and replace(self.boosts, log_scores=log_scores))

    def among(self, items: Array) -> "Eligible":
        return replace(self, allowed=self.allowed & items)

    def open_entries(self, pairs: Sparse) -> Sparse:
        """Those of these pairs that may appear."""
        is_open = self.allowed[pairs.indices]
        if self.blocked.nnz:
            is_open &= ~entries_among(pairs, self.blocked)
        if self.candidates is not None and self.candidates is not pairs:
            is_open &= entries_among(pairs, self.candidates)
        for match in self.matches:
            is_open &= match.opens(entry_rows(pairs), pairs.indices)
        return keep_entries(pairs, is_open)

    def without(self, items: Array) -> "Eligible":
        return replace(self, blocked=binarise(self.blocked) + pairs_of(items, len(self.allowed)))

    def enough(self, n: int) -> Array:
        """The most popular allowed items: enough of them to leave n unblocked for every user."""
        if self.candidates is not None:
            return np.unique(self.open_entries(self.candidates).indices)
        if self.categories is not None:
            return np.unique(np.concatenate([own.enough(n) for own in self.by_category()]))
        if self.matches and self.blocked.shape[0]:
            return np.unique(np.concatenate([own.enough(n) for _, own in self.by_segment()]))
        return np.flatnonzero(self.allowed)[: n + row_lengths(self.blocked).max(initial=0)]

    def best(
        self,
        items: Array,
        score: Callable[[slice], Array],
        n: int,
        origin: Origin = Origin.MODEL,
        width: int = 0,
    ) -> Ranked:
        """Each user's n best of `items`, which ascend and are allowed.

        `score` gives a new array of a few users × `items`. Only that much is ever held. If it
        needs a wider one on the way, `width` says so.
        """
        categories = self.allowed[None] if self.categories is None else self.categories
        ranked = Ranked.empty(self.blocked.shape[0], n * len(categories))
        blocked = select_columns(self.blocked, items)
        candidates = None if self.candidates is None else select_columns(self.candidates, items)
        for rows in row_chunks(len(ranked.items) if len(items) else 0, max(len(items), width)):
            scores = rule_out(score(rows), blocked[rows])
            if candidates is not None:
                scores[binarise(candidates[rows]).toarray() == 0] = -np.inf
            for match in self.matches:
                scores[~match.take(rows).grid(items)] = -np.inf
            if self.boosts:
                scores = self.boosts.take(rows).on_columns(scores, items)
            ranked.put(rows, Ranked.in_each(categories, items, scores, n, origin))
        return ranked

    def best_candidates(
        self, score: Callable[[Sparse], Array], n: int, origin: Origin = Origin.MODEL
    ) -> Ranked:
        """Each user's n best of their own candidates. `score` gives a value for each entry."""
        assert self.candidates is not None
        pairs = self.open_entries(self.candidates)
        scores = score(pairs)
        scored = keep_entries(with_values(pairs, scores), scores > -np.inf)
        return self._best_in_rows(scored, n, origin)

    def best_entries(self, scores: Sparse, n: int) -> Ranked:
        """Each user's n best of the items that have an entry in their row of `scores`."""
        return self._best_in_rows(self.open_entries(scores), n, Origin.MODEL)

    def best_for_all(self, scores: Array, n: int, origin: Origin) -> Ranked:
        """The same order for every user: a score for each of the first items of the catalogue."""
        if self.candidates is not None:
            of_all = np.append(scores, np.full(len(self.allowed) - len(scores), -np.inf))
            return self.best_candidates(lambda pairs: of_all[pairs.indices], n, origin)
        if self.categories is not None:
            lists = (own.best_for_all(scores, n, origin) for own in self.by_category())
            return Ranked.beside(*lists)
        ranked = Ranked.empty(self.blocked.shape[0], n)
        if self.matches:
            for rows, own in self.by_segment():
                ranked.put(rows, own.best_for_all(scores, n, origin))
            return ranked
        allowed = np.flatnonzero(self.allowed[: len(scores)])
        merits = scores[allowed]
        lengths = row_lengths(self.blocked)
        if self.boosts:
            merits = self.boosts.applied(merits.astype(np.float32), self.boosts.of_items[allowed])
            lengths = lengths + row_lengths(self.boosts.pairs)
        order = allowed[np.argsort(-merits, kind="stable")]
        # Users of like activity go together, so that one long history widens no one else's search.
        bands = np.log2(n + lengths).astype(int)
        for band in np.unique(bands):
            rows = np.flatnonzero(bands == band)
            items = np.sort(order[: n + lengths[rows].max()])
            ranked.put(rows, self.take(rows).best(items, _repeating(scores[items]), n, origin))
        return ranked

    def _best_in_rows(self, scores: Sparse, n: int, origin: Origin) -> Ranked:
        if self.categories is not None:
            lists = (
                own._best_in_rows(keep_entries(scores, own.allowed[scores.indices]), n, origin)
                for own in self.by_category()
            )
            return Ranked.beside(*lists)
        values = self.boosts.on_entries(scores) if self.boosts else scores.data
        places = ranks_in_rows(scores, values)
        kept = places < n
        at = (entry_rows(scores)[kept], places[kept])
        ranked = Ranked.empty(scores.shape[0], n)
        ranked.items[at] = scores.indices[kept]
        ranked.scores[at] = values[kept]
        ranked.origins[:] = origin
        return ranked


def _repeating(scores: Array) -> Callable[[slice], Array]:
    return lambda rows: np.tile(scores.astype(np.float32), (rows.stop - rows.start, 1))


def rule_out(scores: Array, blocked: Sparse) -> Array:
    scores[entry_rows(blocked), blocked.indices] = -np.inf
    return scores
