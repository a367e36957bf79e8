"""Events: what users did and when, before it is merged into one value for a user and an item."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import BASKET, EVENT, ITEM, QUANTITY, RATING, TIME, WEIGHT
from mcusia_spark.linalg.sparse import Array

DETAILS = (TIME, EVENT, WEIGHT, QUANTITY, BASKET)
"""The optional columns that make a table's rows worth keeping one by one."""

# A dozen of something shows more interest than one, but far less than twelve visits do.
_QUANTITY_POWER = 0.1


@dataclass(frozen=True)
class Events:
    """Each user's events, oldest first. Events at one moment are in order of item id.

    Events without a time come before all others.
    """

    starts: Array
    """User u's events are the rows from `starts[u]` up to `starts[u + 1]`."""
    table: pa.Table
    """`item_id` as an index, and whichever of `rating` and `DETAILS` the input had.

    `weight` is the event type's weight, and `basket_id` a hash that is 0 without a basket.
    """

    def __len__(self) -> int:
        return len(self.table)

    @staticmethod
    def of_lengths(lengths: Array, table: pa.Table) -> "Events":
        return Events(np.append(0, np.cumsum(lengths)), table)

    @staticmethod
    def concatenate(parts: Sequence["Events"]) -> "Events":
        lengths = np.concatenate([part.lengths for part in parts])
        return Events.of_lengths(lengths, pa.concat_tables([part.table for part in parts]))

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        """The user's row, for each event."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), self.lengths)

    @property
    def items(self) -> Array:
        return self.column(ITEM)

    @property
    def times(self) -> Array:
        """Epoch seconds; -inf where the time is unknown."""
        if not self.has(TIME):
            return np.full(len(self), -np.inf)
        times = self.column(TIME)
        return np.where(np.isnan(times), -np.inf, times)

    @property
    def amounts(self) -> Array:
        """The type's weight times the quantity. A return cancels a purchase of equal amount."""
        weights, quantities = self._weights_and_quantities()
        return weights * quantities

    @property
    def weights(self) -> Array:
        """How much interest each event shows; negative for a return or a dislike."""
        weights, quantities = self._weights_and_quantities()
        return weights * quantities**_QUANTITY_POWER if self.has(QUANTITY) else weights

    @property
    def type_weights(self) -> Array:
        """Like `weights`, whatever the size of the quantity."""
        return self._weights_and_quantities()[0]

    def has(self, name: str) -> bool:
        return name in self.table.column_names

    def column(self, name: str) -> Array:
        return np.asarray(self.table[name])

    def take(self, rows: Array) -> "Events":
        """The events of some users. Row -1 is a user without any."""
        lengths = np.append(self.lengths, 0)[rows]
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        positions = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        return Events.of_lengths(lengths, self.table.take(positions))

    def keep(self, kept: Array) -> "Events":
        """The same users with only some of their events."""
        starts = np.searchsorted(np.flatnonzero(kept), self.starts)
        return Events(starts, self.table.filter(kept))

    def move_items(self, places: Array) -> "Events":
        """Send item j to `places[j]`, or drop its events where that is negative."""
        items = places.astype(np.int32, copy=False).take(self.items)
        moved = Events(self.starts, self.table.set_column(0, ITEM, pa.array(items)))
        return moved if (items >= 0).all() else moved.keep(items >= 0)

    def _weights_and_quantities(self) -> tuple[Array, Array]:
        """Signed weights, and quantities that are never negative."""
        weights = self.column(WEIGHT).astype(float) if self.has(WEIGHT) else np.ones(len(self))
        if not self.has(QUANTITY):
            return weights, np.ones(len(self))
        quantities = np.nan_to_num(self.column(QUANTITY).astype(float), nan=1)
        if self.has(WEIGHT):
            # Exports write a quantity of 0 beside views and other events that have none.
            quantities[quantities == 0] = 1
        return np.where(quantities < 0, -np.abs(weights), weights), np.abs(quantities)


def in_time_order(events: Events) -> Events:
    """Sort events that are grouped by user, and in order of item within each."""
    if not events.has(TIME):
        return events
    moments, ranks = np.unique(events.times, return_inverse=True)
    if len(moments) <= 1:
        return events
    order = np.argsort(events.owners.astype(np.int64) * len(moments) + ranks, kind="stable")
    return Events(events.starts, events.table.take(order))


def in_item_order(owners: Array, table: pa.Table, users: int) -> Events:
    """Rows in any order, grouped by user and sorted by item. The result is the same for all."""
    pairs = owners.astype(np.int64) << 32 | np.asarray(table[ITEM])
    order = np.argsort(pairs)
    names = [name for name in (RATING, WEIGHT, QUANTITY, BASKET) if name in table.column_names]
    if names and not np.diff(pairs[order]).all():
        order = np.lexsort([*(np.asarray(table[name]) for name in names), pairs])
    return Events.of_lengths(np.bincount(owners, minlength=users), table.take(order))
