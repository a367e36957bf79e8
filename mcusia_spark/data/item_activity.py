"""When items were active, counted over all events, guests' too."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array


def decay(times: Array, now: float, half_life: float) -> Array:
    """What is left at `now` of an event of weight 1. An unknown or later time leaves nothing."""
    return np.exp2(np.where(times <= now, times - now, -np.inf) / half_life)


def decayed_counts(events: Events, now: float, half_life: float | None, width: int) -> Array:
    """For each item, the sum of its events' decayed weights. Without a half-life, none decays."""
    left = 1 if half_life is None else decay(events.times, now, half_life)
    return np.bincount(events.items, events.weights * left, width)


def item_trends(data: Dataset, item_ids: pa.Array, half_life: float | None) -> Array:
    """`decayed_counts` as of now. Returns count against an item, down to 0."""
    timeline = data.timeline
    counts = partial(
        decayed_counts,
        now=timeline.now if timeline else 0,
        half_life=half_life if timeline else None,
        width=len(item_ids),
    )
    index = ids.Index(item_ids)
    implicit = data.schema.implicit
    of_blocks = data.blocks.flat_map(lambda block: _events_of(block, index, implicit)).map(counts)
    return of_blocks.reduce(np.add).clip(0).astype(np.float32)


def item_spans(data: Dataset) -> tuple[Array, Array]:
    """The time of each item's first and last event; inf and -inf for an item without any."""
    spans = data.blocks.map(Spans.in_blocks_of(data)).reduce(operator.add)
    return spans.first, spans.last


@dataclass(frozen=True)
class Spans:
    first: Array
    last: Array

    @staticmethod
    def in_blocks_of(data: Dataset) -> Callable[[Block], "Spans"]:
        index = data.catalogue.index
        implicit = data.schema.implicit
        now = data.timeline.now if data.timeline else np.inf

        def of_block(block: Block) -> Spans:
            spans = Spans(np.full(len(index), np.inf), np.full(len(index), -np.inf))
            for events in _events_of(block, index, implicit):
                times = np.where(events.times <= now, events.times, -np.inf)
                np.minimum.at(spans.first, events.items, times)
                np.maximum.at(spans.last, events.items, times)
            return spans

        return of_block

    def __add__(self, other: "Spans") -> "Spans":
        return Spans(np.minimum(self.first, other.first), np.maximum(self.last, other.last))


def _events_of(block: Block, index: ids.Index, implicit: bool) -> Iterator[Events]:
    places = index.positions(block.item_ids)
    yield block.all_events(implicit).move_items(places)
    if block.guests is not None:
        yield block.guests.move_items(places)
