"""What one pass over the blocks learns. Its size is that of the catalogue."""

from dataclasses import astuple, dataclass

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import RATING
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue_limit import check_catalogue_size
from mcusia_spark.data.events import Events
from mcusia_spark.data.merging import Pairs, event_counts
from mcusia_spark.data.timeline import TimeSample
from mcusia_spark.data.users import KEY
from mcusia_spark.io import ids
from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.sparse import Array, column_counts, column_sums, row_lengths

_DISTINCT_VALUES = 1_000
_STEPS_IN_AN_OCTAVE = 1_024
_HASHES = 2**64


@dataclass(frozen=True)
class Sizes:
    users: int
    raters: int
    """Users with at least one rating."""
    ratings: int
    """Pairs of a user and an item that have a value."""
    events: int = 0
    """The users' events, before merging."""
    positive_events: int = 0
    """Those that show interest in a pair which was not cancelled."""
    guest_events: int = 0

    def __add__(self, other: "Sizes") -> "Sizes":
        return Sizes(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class InputStatistics:
    sizes: Sizes
    item_ids: pa.Array
    """The items in which some user or guest showed interest."""
    item_counts: Array
    item_sums: Array
    values: Array
    """The ratings that occur, ascending. If they are many, all but the two ends are rounded."""
    value_counts: Array
    times: TimeSample
    fingerprint: int
    """A hash of the merged interactions, whatever their order."""

    @staticmethod
    def of(block: Block, implicit: bool) -> "InputStatistics":
        ratings = block.ratings
        counts = column_counts(ratings)
        wanted = counts > 0
        if block.guests is not None:
            wanted[block.guests.items[block.guests.weights > 0]] = True
        item_keys = ids.keys(block.item_ids)
        return InputStatistics(
            _sizes(block, implicit),
            block.item_ids.filter(pa.array(wanted)),
            counts[wanted],
            column_sums(ratings, ratings.data)[wanted],
            *_histogram(*np.unique(ratings.data, return_counts=True)),
            _times(block, item_keys),
            _fingerprint(block, item_keys),
        )

    def __add__(self, other: "InputStatistics") -> "InputStatistics":
        item_ids, items = ids.indexed(pa.concat_arrays([self.item_ids, other.item_ids]))
        check_catalogue_size(len(item_ids))

        def by_item(*parts: Array) -> Array:
            return np.bincount(items, np.concatenate(parts))

        return InputStatistics(
            self.sizes + other.sizes,
            item_ids,
            by_item(self.item_counts, other.item_counts).astype(np.int64),
            by_item(self.item_sums, other.item_sums),
            *_histogram(
                np.concatenate([self.values, other.values]),
                np.concatenate([self.value_counts, other.value_counts]),
            ),
            self.times + other.times,
            (self.fingerprint + other.fingerprint) % _HASHES,
        )


def _sizes(block: Block, implicit: bool) -> Sizes:
    ratings = block.ratings
    if block.events is None:
        events = positive = int(event_counts(ratings.data).sum()) if implicit else ratings.nnz
    else:
        events = len(block.events)
        positive = _positive_events(block.events, len(block.item_ids))
    raters = int(np.count_nonzero(row_lengths(ratings)))
    guests = 0 if block.guests is None else len(block.guests)
    return Sizes(ratings.shape[0], raters, ratings.nnz, events, positive, guests)


def _positive_events(events: Events, width: int) -> int:
    if events.has(RATING) or (events.weights > 0).all():
        return len(events)
    return int(np.count_nonzero(Pairs.of(events, width).uncancelled_weights(events)))


def _times(block: Block, item_keys: Array) -> TimeSample:
    sample = TimeSample.of(np.zeros(0), np.zeros(0, np.uint64))
    user_keys = np.asarray(block.table[KEY])
    for events, keys in ((block.events, user_keys), (block.guests, np.zeros(1, np.uint64))):
        if events is not None:
            pair_keys = np.repeat(keys, events.lengths) ^ item_keys[events.items]
            sample += TimeSample.of(events.times, pair_keys)
    return sample


def _fingerprint(block: Block, item_keys: Array) -> int:
    ratings = block.ratings
    user_keys = np.repeat(mix(np.asarray(block.table[KEY])), row_lengths(ratings))
    terms = (item_keys[ratings.indices] + ratings.data.view(np.uint32)) * user_keys
    return int(terms.sum(dtype=np.uint64))


def _histogram(values: Array, counts: Array) -> tuple[Array, Array]:
    if len(values) > _DISTINCT_VALUES:
        low, high = values.min(), values.max()
        fraction, exponent = np.frexp(values)
        fraction = (fraction * _STEPS_IN_AN_OCTAVE).round() / _STEPS_IN_AN_OCTAVE
        rounded = np.ldexp(fraction, exponent).clip(low, high)
        values = np.where((values == low) | (values == high), values, rounded)
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.int64)
