"""Ranked lists, as arrays with a row for each user."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mcusia_spark.linalg.batching import padded_rows
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    from_rows,
    with_values,
)
from mcusia_spark.linalg.topk import ranked_columns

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
    def in_each(
        categories: Array, items: Array, scores: Array, n: int, origin: Origin = Origin.MODEL
    ) -> "Ranked":
        """Like `of`, for each row of categories × all items in turn, side by side."""
        if items.ndim == 1:
            parts = (_columns(own[items], items, scores) for own in categories)
            return Ranked.beside(*(Ranked.of(*part, n, origin) for part in parts))
        if len(categories) == 1:
            return Ranked.of(items, np.where(categories[0][items], scores, -np.inf), n, origin)
        in_order = Ranked.of(items, scores, items.shape[1], origin)
        return Ranked.beside(*(in_order.first(n, own[in_order.items]) for own in categories))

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

    def without(self, items: Array, n: int) -> "Ranked":
        """The first n of each row that are not among a few items of that row."""
        return self.first(n, (self.items[:, :, None] != items[:, None, :]).all(axis=2))

    def first(self, n: int, keep: Array | bool = True) -> "Ranked":
        """The first n filled places of each row that are to be kept."""
        kept = np.flatnonzero((self.items != EMPTY) & keep)
        users, width = self.items.shape
        rows = kept // max(width, 1)
        places = np.arange(len(kept)) - np.searchsorted(rows, np.arange(users))[rows]
        kept, to = kept[places < n], (rows * n + places)[places < n]
        ranked = Ranked.empty(users, n)
        for part, whole in zip(vars(ranked).values(), vars(self).values(), strict=True):
            part.put(to, whole.take(kept))
        return ranked


def _columns(kept: Array, items: Array, scores: Array) -> tuple[Array, Array]:
    return (items, scores) if kept.all() else (items[kept], scores.compress(kept, axis=1))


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
