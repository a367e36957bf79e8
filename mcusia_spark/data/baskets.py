"""Events as baskets: those that the log names, or else each user's sessions."""

import numpy as np

from mcusia_spark.columns import BASKET, TIME
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.merging import Pairs
from mcusia_spark.io.ids import Index
from mcusia_spark.linalg.sparse import Array, Sparse, cells_of, distinct, from_cells, stack


def has_baskets(data: Dataset) -> bool:
    return BASKET in data.schema.details


def has_sessions(data: Dataset) -> bool:
    return TIME in data.schema.details and data.timeline is not None


def baskets_of(block: Block, index: Index, session_gap: float | None) -> Sparse:
    """Baskets × items, with a 1 for each item of a basket. What was returned is in none.

    With a `session_gap`, a basket is a user's events with no longer pause between them. Guests
    cannot be told apart, and so have no sessions.
    """
    width = len(index)
    events = block.users(index).events
    assert events is not None
    kept = events.weights > 0
    if (events.weights < 0).any():
        kept = Pairs.of(events, width).uncancelled_weights(events) > 0
    if session_gap is not None:
        return _sessions(events.keep(kept & np.isfinite(events.times)), session_gap, width)
    parts = [_named(events.keep(kept), width)]
    if (guests := block.guest_events(index)) is not None:
        parts.append(_named(guests.keep(guests.weights > 0), width))
    return stack(parts)


def _named(events: Events, width: int) -> Sparse:
    """Two users' baskets of one name are two baskets."""
    events = events.keep(events.column(BASKET) > 0)
    names = np.unique(events.column(BASKET), return_inverse=True)[1]
    baskets = np.unique(cells_of(events.owners, names), return_inverse=True)[1]
    return _matrix(baskets, events.items, width)


def _sessions(events: Events, gap: float, width: int) -> Sparse:
    starts = np.diff(events.times, prepend=-np.inf) > gap
    starts |= np.diff(events.owners, prepend=-1) > 0
    return _matrix(np.cumsum(starts) - 1, events.items, width)


def _matrix(baskets: Array, items: Array, width: int) -> Sparse:
    shape = (int(baskets.max(initial=-1)) + 1, width)
    return from_cells(distinct(cells_of(baskets, items)), shape)
