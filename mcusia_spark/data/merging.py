"""From events to one value for each user and item.

Of several ratings the latest wins, and of those equally late the mean. Other events add up to a
strength, log2(1 + the sum of their weights), so one plain event has strength 1. Returns and
dislikes cancel their share of it, and a pair that is wholly cancelled has no value.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, RATING
from mcusia_spark.data.events import Events
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    divide,
    from_rows,
    keep_entries,
    row_lengths,
    with_values,
)

# A share this small is what rounding leaves of amounts that cancel.
_NOTHING_LEFT = 1e-6


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs of a user and an item among some events."""

    matrix: Sparse
    """Users × items, with a 1 for each pair."""
    of_event: Array
    """For each event, its pair's entry in the matrix."""

    @staticmethod
    def of(events: Events, width: int) -> "Pairs":
        cells = events.owners.astype(np.int64) << 32 | events.items
        if (np.diff(cells) > 0).all():
            of_event = np.arange(len(cells))
        else:
            cells, of_event = np.unique(cells, return_inverse=True)
        lengths = np.bincount(cells >> 32, minlength=len(events.lengths))
        ones = np.ones(len(cells), np.float32)
        return Pairs(from_rows(ones, cells & 0xFFFFFFFF, lengths, width), of_event)

    def sums(self, values: Array) -> Array:
        """For each pair, the sum of its events' values."""
        return np.bincount(self.of_event, values, self.matrix.nnz)

    def with_any(self, chosen: Array) -> Sparse:
        """The pairs that have one of the chosen events."""
        return keep_entries(self.matrix, self.sums(chosen) > 0)

    def uncancelled_weights(self, events: Events) -> Array:
        """Each event's weight, less the share of its pair that was returned; never negative."""
        weights = events.weights
        if (weights >= 0).all():
            return weights
        amounts = events.amounts
        kept = divide(self.sums(amounts), self.sums(amounts.clip(0)))
        kept[kept < _NOTHING_LEFT] = 0
        return weights.clip(0) * kept[self.of_event]


def merge(events: Events, width: int) -> Sparse:
    """Users × items: ratings if the events have them, else strengths."""
    pairs = Pairs.of(events, width)
    if events.has(RATING):
        return with_values(pairs.matrix, _latest_ratings(events, pairs).astype(np.float32))
    strengths = np.log2(1 + pairs.sums(pairs.uncancelled_weights(events))).astype(np.float32)
    return keep_entries(with_values(pairs.matrix, strengths), strengths > 0)


def unmerge(matrix: Sparse, implicit: bool) -> Events:
    """Events that merge into this matrix, for input that had no details to keep."""
    table = pa.table({ITEM: matrix.indices.astype(np.int32, copy=False)})
    if not implicit:
        rated = table.append_column(RATING, pa.array(matrix.data))
        return Events.of_lengths(row_lengths(matrix), rated)
    counts = event_counts(matrix.data)
    starts = np.append(0, np.cumsum(counts))[matrix.indptr]
    return Events(starts, table.take(np.repeat(np.arange(matrix.nnz), counts)))


def event_counts(strengths: Array) -> Array:
    """How many plain events give each strength."""
    return np.rint(np.exp2(strengths, dtype=float) - 1).astype(np.int64)


def _latest_ratings(events: Events, pairs: Pairs) -> Array:
    ratings = events.column(RATING)
    if pairs.matrix.nnz == len(events):
        return pairs.sums(ratings)
    times = events.times
    latest = np.full(pairs.matrix.nnz, -np.inf)
    np.maximum.at(latest, pairs.of_event, times)
    counted = times == latest[pairs.of_event]
    return pairs.sums(ratings * counted) / pairs.sums(counted)
