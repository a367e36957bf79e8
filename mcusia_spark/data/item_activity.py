"""When items were active, counted over all events, guests' too."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa

from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array


def decay(times: Array, now: float, half_life: float) -> Array:
    """What is left at `now` of an event of weight 1. An unknown or later time leaves nothing."""
    if np.isinf(half_life):
        return np.ones(len(times))
    return np.exp2(np.where(times <= now, times - now, -np.inf) / half_life)


def item_trends(data: Dataset, item_ids: pa.Array, half_life: float) -> Array:
    """For each item, the sum of its events' decayed weights. Returns count against."""
    now = data.timeline.now if data.timeline else 0
    width = len(item_ids)

    def decayed(events: Events) -> Array:
        weights = events.weights * decay(events.times, now, half_life)
        return np.bincount(events.items, weights, width)

    sums = _over_all_events(data, item_ids, decayed, np.add)
    return sums.clip(0).astype(np.float32)


def item_spans(data: Dataset) -> tuple[Array, Array]:
    """The time of each item's first and last event; inf and -inf for an item without any."""
    width = len(data.catalogue)
    now = data.timeline.now if data.timeline else np.inf

    def spans(events: Events) -> Array:
        found = np.full((2, width), np.inf)
        times = np.where(events.times <= now, events.times, -np.inf)
        np.minimum.at(found[0], events.items, times)
        np.minimum.at(found[1], events.items, -times)
        return found

    found = _over_all_events(data, data.catalogue.ids, spans, np.minimum)
    return found[0], -found[1]


def _over_all_events(
    data: Dataset,
    item_ids: pa.Array,
    statistic: Callable[[Events], Array],
    merge: Callable[[Array, Array], Array],
) -> Array:
    implicit = data.schema.implicit

    def of_block(block: Block) -> Array:
        return reduce(merge, map(statistic, _events_of(block, item_ids, implicit)))

    return data.blocks.map(of_block).reduce(merge)


def _events_of(block: Block, item_ids: pa.Array, implicit: bool) -> Iterator[Events]:
    places = ids.positions(block.item_ids, item_ids)
    yield block.all_events(implicit).move_items(places)
    if block.guests is not None:
        yield block.guests.move_items(places)
