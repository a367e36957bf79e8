"""Users' events as plain arrays: what every source of the time-aware model reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcusia_spark.columns import RATING, WEIGHT
from mcusia_spark.data.events import Events
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.sparse import Array, Sparse, from_rows, with_values

# A rating just short of a like is worth this much of one, and the lowest rating nothing.
_RELEVANCE_OF_NEAR_LIKE = 0.3
# Choosing to rate an item at all says something, however low the rating.
_LEAST_INTEREST = 0.02


@dataclass(frozen=True)
class History:
    """The events that show interest, user by user and oldest first."""

    starts: Array
    items: Array
    times: Array
    """Epoch seconds; -inf where the time is unknown."""
    relevance: Array
    """What it is worth to foresee each event: its type's weight, or up to 1 for a rating."""
    keys: Array
    """Each user's hash."""
    width: int
    """The size of the catalogue."""

    def __len__(self) -> int:
        return len(self.keys)

    @staticmethod
    def of(users: Users, scale: Scale) -> "History":
        events = users.all_events(scale.implicit)
        return History.of_events(events, users.keys, users.ratings.shape[1], scale)

    @staticmethod
    def of_events(events: Events, keys: Array, width: int, scale: Scale) -> "History":
        relevance = _relevance(events, scale)
        history = History(events.starts, events.items, events.times, relevance, keys, width)
        return history if events.has(RATING) else history.keep(events.weights > 0)

    @staticmethod
    def of_guests(events: Events, width: int, scale: Scale) -> "History":
        """Each event is taken for another visitor's."""
        apart = Events(np.arange(len(events) + 1), events.table)
        return History.of_events(apart, np.zeros(len(events), np.uint64), width, scale)

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def later_events(self) -> Array:
        """For each event, how many of its user's come after it."""
        return np.repeat(self.starts[1:] - 1, self.lengths) - np.arange(len(self.items))

    @cached_property
    def moments(self) -> Array:
        """For each event, a number that it shares with its user's events of the same time."""
        begins = np.ones(len(self.items), bool)
        begins[1:] = (self.times[1:] != self.times[:-1]) | (self.owners[1:] != self.owners[:-1])
        return np.cumsum(begins) - 1

    @cached_property
    def pair_order(self) -> tuple[Array, Array]:
        """The events by user, item and time, and whether each is then the first of its pair."""
        cells = self.owners.astype(np.int64) * self.width + self.items
        order = np.argsort(cells, kind="stable")
        return order, np.diff(cells[order], prepend=-1) != 0

    @cached_property
    def confidence(self) -> Sparse:
        """Users × items, with one entry for each pair. It grows slowly with the pair's events."""
        pairs = self.matrix(self.relevance + _LEAST_INTEREST).copy()
        pairs.sum_duplicates()
        return with_values(pairs, np.sqrt(np.log2(1 + pairs.data)))

    def ages(self, now: float) -> Array:
        """Seconds before now. A stray in the future is infinitely old, as is an unknown time."""
        return np.where(self.times <= now, now - self.times, np.inf).astype(np.float32)

    def matrix(self, values: Array) -> Sparse:
        """Users × items, with an entry for each event. Products add up those of one pair."""
        return from_rows(values.astype(np.float32), self.items, self.lengths, self.width)

    def user_sums(self, values: Array) -> Array:
        return np.bincount(self.owners, values, len(self))

    def keep(self, kept: Array) -> "History":
        """The same users with only some of their events."""
        if kept.all():
            return self
        positions = np.flatnonzero(kept)
        return self._at(positions, np.searchsorted(positions, self.starts), self.keys)

    def latest(self, counts: Array | int) -> "History":
        """Each user's last events."""
        return self._runs(self.starts[1:], np.minimum(self.lengths, counts), self.keys)

    def take(self, rows: Array | slice) -> "History":
        return self._runs(self.starts[1:][rows], self.lengths[rows], self.keys[rows])

    def narrowed(self) -> tuple[Array, "History"]:
        """The items that occur, and the same events with their places among those."""
        occurs = np.zeros(self.width, bool)
        occurs[self.items] = True
        places = np.cumsum(occurs, dtype=np.int32) - 1
        items = np.flatnonzero(occurs)
        return items, replace(self, items=places[self.items], width=len(items))

    def with_ties_shuffled(self) -> "History":
        """Events of one moment have no order, so give them one that favours no item."""
        if not len(self.items) or self.moments[-1] == len(self.items) - 1:
            return self
        luck = mix(self.keys[self.owners] + self.items.astype(np.uint64)) >> np.uint64(32)
        order = np.argsort(self.moments << 32 | luck.astype(np.int64), kind="stable")
        return self._at(order, self.starts, self.keys)

    def _runs(self, ends: Array, lengths: Array, keys: Array) -> "History":
        starts = np.append(0, np.cumsum(lengths))
        positions = np.arange(starts[-1]) + np.repeat(ends - starts[1:], lengths)
        return self._at(positions, starts, keys)

    def _at(self, positions: Array, starts: Array, keys: Array) -> "History":
        return replace(
            self,
            starts=starts,
            items=self.items[positions],
            times=self.times[positions],
            relevance=self.relevance[positions],
            keys=keys,
        )


def _relevance(events: Events, scale: Scale) -> Array:
    if events.has(RATING):
        ratings = events.column(RATING)
        nearness = (ratings - scale.low).clip(0) / max(scale.liked - scale.low, 1e-9)
        return np.where(scale.likes(ratings), 1, _RELEVANCE_OF_NEAR_LIKE * nearness).astype("f4")
    if events.has(WEIGHT):
        return events.column(WEIGHT)
    return np.ones(len(events), np.float32)
