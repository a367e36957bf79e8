"""Ranked lists, and which items may stand in them. Every model's top-N goes through here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from mcusia_spark.linalg.batching import padded_rows
from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.matches import Match, segments
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    entries_among,
    entry_rows,
    from_rows,
    keep_entries,
    row_chunks,
    row_lengths,
    select_columns,
    with_values,
)
from mcusia_spark.linalg.topk import ranked_columns, ranks_in_rows

EMPTY = -1
"""The item in a place that is not filled."""


class Origin(IntEnum):
    """Where an item in a list, or a prediction, came from."""

    MODEL = 0
    GROUP = 1
    POPULAR = 2
    ATTRIBUTES = 3
    USER_MEAN = 4
    ITEM_MEAN = 5
    GLOBAL_MEAN = 6
    TRENDING = 7
    BASE_RATE = 8


@dataclass(frozen=True)
class Ranked:
    """A row for each user, best first, with its empty places last."""

    items: Array
    scores: Array
    origins: Array

    @staticmethod
    def empty(users: int, places: int) -> "Ranked":
        shape = (users, places)
        return Ranked(
            np.full(shape, EMPTY, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.int8)
        )

    @staticmethod
    def of(items: Array, scores: Array, n: int, origin: Origin = Origin.MODEL) -> "Ranked":
        """The n best of each row's items, which ascend. A score of -inf rules an item out."""
        best = ranked_columns(scores, n)
        top = np.take_along_axis(scores, best, 1)
        chosen = items[best] if items.ndim == 1 else np.take_along_axis(items, best, 1)
        ranked = Ranked.empty(len(scores), n)
        width = best.shape[1]
        ranked.items[:, :width] = np.where(top == -np.inf, EMPTY, chosen)
        ranked.scores[:, :width] = top
        ranked.origins[:] = origin
        return ranked

    @staticmethod
    def in_each(categories: Array, items: Array, scores: Array, n: int) -> "Ranked":
        """Like `of`, for each row of categories × all items in turn, side by side."""
        lists = (Ranked.of(items, np.where(own[items], scores, -np.inf), n) for own in categories)
        return Ranked.beside(*lists)

    def take(self, rows: Array | slice | list[int]) -> "Ranked":
        return Ranked(self.items[rows], self.scores[rows], self.origins[rows])

    def put(self, rows: Array | slice, other: "Ranked") -> None:
        self.items[rows] = other.items
        self.scores[rows] = other.scores
        self.origins[rows] = other.origins

    def matrix(self, width: int) -> Sparse:
        """Users × items: the scores."""
        return with_values(pairs_of(self.items, width), self.scores[self.items != EMPTY])

    def beside(self, *others: "Ranked") -> "Ranked":
        parts = [self, *others]
        return Ranked(
            np.hstack([part.items for part in parts]),
            np.hstack([part.scores for part in parts]),
            np.hstack([part.origins for part in parts]),
        )

    def split(self, lists: int) -> list["Ranked"]:
        """The reverse of `beside`, for lists of one length. They are views of these."""
        parts = (np.hsplit(part, lists) for part in vars(self).values())
        return [Ranked(*own) for own in zip(*parts, strict=True)]

    def merged(self, other: "Ranked", n: int) -> "Ranked":
        """The n best of both, whose scores are on one scale. A tie goes to this one."""
        both = self.beside(other)
        order = np.argsort(np.where(both.items == EMPTY, np.inf, -both.scores), 1, kind="stable")
        return Ranked(*(np.take_along_axis(part, order[:, :n], 1) for part in vars(both).values()))

    def first(self, n: int, keep: Array | bool = True) -> "Ranked":
        """The first n filled places of each row that are to be kept."""
        items = np.where(keep, self.items, EMPTY)
        order = np.argsort(items == EMPTY, axis=1, kind="stable")[:, :n]
        return Ranked(
            np.take_along_axis(items, order, 1),
            np.take_along_axis(self.scores, order, 1),
            np.take_along_axis(self.origins, order, 1),
        )


def pairs_of(items: Array, width: int) -> Sparse:
    """From users × places to users × items, with a 1 for each filled place."""
    filled = items != EMPTY
    return from_rows(np.ones(filled.sum(), np.float32), items[filled], filled.sum(axis=1), width)


def scored_in_batches(pairs: Sparse, score: Callable[[Array, Array], Array], cells: int) -> Array:
    """A score for each entry. `score` gets some rows, and their items after any `EMPTY`."""
    scores = np.empty(pairs.nnz, np.float32)
    for rows, places in padded_rows(pairs, cells):
        filled = places >= 0
        scores[places[filled]] = score(rows, np.where(filled, pairs.indices[places], EMPTY))[filled]
    return scores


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

    @property
    def width(self) -> int:
        return len(self.allowed)

    def take(self, rows: Array | slice) -> "Eligible":
        return Eligible(
            self.allowed,
            self.blocked[rows],
            None if self.candidates is None else self.candidates[rows],
            tuple(match.take(rows) for match in self.matches),
            self.boosts and self.boosts.take(rows),
        )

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
        ranked = Ranked.empty(self.blocked.shape[0], n)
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
            ranked.put(rows, Ranked.of(items, scores, n, origin))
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


def within_cap(items: Array, attributes: Sparse, cap: int, n: int) -> Array:
    """Walk each row and keep up to n items, passing over any whose attribute is used up."""
    users, depth = items.shape
    held = attributes[items.clip(0).ravel()]
    place = entry_rows(held)
    pairs = (place // depth).astype(np.int64) * attributes.shape[1] + held.indices
    counter = np.unique(pairs, return_inverse=True)[1]
    used = np.zeros(len(counter), np.int32)
    kept = np.zeros(items.shape, bool)
    available = items != EMPTY
    for _ in range(n):
        rows = np.flatnonzero(available.any(axis=1))
        if not len(rows):
            break
        chosen = np.zeros((users, depth), bool)
        chosen[rows, available[rows].argmax(axis=1)] = True
        used[counter[chosen.ravel()[place]]] += 1
        kept |= chosen
        available &= ~chosen
        available.ravel()[place[used[counter] >= cap]] = False
    return kept
