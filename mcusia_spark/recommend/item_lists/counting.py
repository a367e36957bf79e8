"""What both kinds of neighbour are made from: totals for each item, and counts for each pair."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.cooccurrence import Sampling, Shard, item_shards
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.item_activity import Spans
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    column_counts,
    column_sums,
    row_lengths,
    row_sums,
)

# Chance alone often leaves a live item silent for as long as this many events would take.
_USUAL_SILENCE = 5

RowsOf = Callable[[Block], Sparse]
"""A block's users or baskets × items."""


class Similarities(Protocol):
    """Of a few items to all others."""

    @property
    def items(self) -> Array: ...

    def best(self, rows: Array, eligible: Eligible, n: int) -> Ranked:
        """For the items at these rows, for which `eligible` has a row each."""


@dataclass(frozen=True)
class SparseSimilarities:
    items: Array
    scores: Sparse

    def best(self, rows: Array, eligible: Eligible, n: int) -> Ranked:
        return eligible.best_entries(self.scores[rows], n)


@dataclass(frozen=True)
class Totals:
    counts: Array
    """For each item, the rows that have it."""
    squares: Array
    """For each item, the sum of its squared values."""
    weight: float
    """The sum over the rows of their mean squared value."""
    lengths: Array
    """Those of the first block's rows."""
    spans: Spans | None

    @staticmethod
    def of(number: int, rows: Sparse, spans: Spans | None) -> "Totals":
        squares, lengths = rows.data.astype(float) ** 2, row_lengths(rows)
        weight = float((row_sums(rows, squares) / lengths.clip(1)).sum())
        sample = lengths if number == 0 else lengths[:0]
        return Totals(column_counts(rows), column_sums(rows, squares), weight, sample, spans)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.counts + other.counts,
            self.squares + other.squares,
            self.weight + other.weight,
            np.append(self.lengths, other.lengths),
            self.spans and other.spans and self.spans + other.spans,
        )


@dataclass(frozen=True)
class Counted:
    totals: Totals
    liveness: Array
    shards: Partitioned[Shard]
    """Of the wanted items that any row has."""
    caps: list[str]


@dataclass(frozen=True)
class Measured:
    parts: list[Partitioned[Similarities]]
    caps: list[str]
    """The settings whose limits were reached."""


def count(data: Dataset, rows_of: RowsOf, wanted: Array, config: Config) -> Counted:
    rows = data.blocks.map(lambda block: (block.number, rows_of(block)))
    spans_of = Spans.in_blocks_of(data) if data.usable_timeline else None

    def of_block(block: Block) -> Totals:
        return Totals.of(block.number, rows_of(block), spans_of(block) if spans_of else None)

    totals = data.blocks.map(of_block).reduce(operator.add)
    sampling = Sampling.within(config.model.similar_pairs, totals.counts, totals.lengths, wanted)
    is_exact = sampling.counts_all and sampling.longest_row >= totals.lengths.max(initial=0)
    return Counted(
        totals,
        _liveness(data, totals.counts, totals.spans),
        item_shards(rows, sampling, config.seed),
        [] if is_exact else ["model.similar_pairs"],
    )


def _liveness(data: Dataset, counts: Array, spans: Spans | None) -> Array:
    """1 for a live item. It falls with the events that a silent item should have had by now."""
    if spans is None or data.timeline is None:
        return np.ones(len(counts), np.float32)
    first, last = spans.first, spans.last
    quantiles = data.timeline.quantiles
    # Time is measured in the share of all events so far, so that a quiet season kills nothing.
    born = np.searchsorted(quantiles, first)
    silent_from = np.searchsorted(quantiles, last, side="right")
    silence = (len(quantiles) - silent_from) * np.isfinite(last)
    missed = (counts - 1).clip(0) * silence / (silent_from - born).clip(1)
    return (_USUAL_SILENCE / missed.clip(_USUAL_SILENCE)).astype(np.float32)
