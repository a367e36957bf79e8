"""When items were active, counted over all events, guests' too."""

from collections.abc import Callable, Iterator
from functools import partial, reduce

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
    return _over_all_events(data, item_ids, counts, np.add).clip(0).astype(np.float32)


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
    index = ids.Index(item_ids)

    def of_block(block: Block) -> Array:
        return reduce(merge, map(statistic, _events_of(block, index, implicit)))

    return data.blocks.map(of_block).reduce(merge)


def _events_of(block: Block, index: ids.Index, implicit: bool) -> Iterator[Events]:
    places = index.positions(block.item_ids)
    yield block.all_events(implicit).move_items(places)
    if block.guests is not None:
        yield block.guests.move_items(places)
