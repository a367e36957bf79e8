"""Users packed into sparse blocks, once, for every later pass to reuse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ATTRIBUTE_MARK, ITEM, RATING, TIME, USER
from mcusia_spark.data.items import least_by_owner
from mcusia_spark.engine.partitioned import ShuffleKey
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    column_counts,
    entry_rows,
    from_rows,
    keep_entries,
    move_columns,
    row_lengths,
    select_columns,
    stack,
)

KEY = "key"
_ROWS_IN_A_BLOCK = 500_000
_ROWS_WORTH_A_BLOCK = 30_000


@dataclass(frozen=True)
class Users:
    """Some users, and their ratings over a catalogue."""

    table: pa.Table
    """A row for each: the id, its key, their attributes, and whatever was asked about them."""
    ratings: Sparse

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ids(self) -> pa.Array:
        return ids.combine_chunks(self.table[USER])

    @property
    def keys(self) -> Array:
        return np.asarray(self.table[KEY])

    @property
    def counts(self) -> Array:
        return row_lengths(self.ratings)

    def take(self, rows: Array | slice | list[int]) -> "Users":
        places = np.arange(len(self))[rows]
        return Users(self.table.take(places), self.ratings[places])

    @staticmethod
    def concatenate(parts: Sequence["Users"]) -> "Users":
        """In ascending order of id, so that a tie goes to the lower one."""
        table = pa.concat_tables([part.table for part in parts])
        users = Users(table, stack([part.ratings for part in parts]))
        return users.take(np.argsort(ids.natural_ranks(users.ids)))


@dataclass(frozen=True)
class Block:
    """All that is known of the users whose keys fall to one number.

    Its columns are its own items, so that a block serves any model's catalogue.
    """

    number: int
    table: pa.Table
    ratings: Sparse
    item_ids: pa.Array
    times: Array | None = None

    def users(self, catalogue_ids: pa.Array) -> Users:
        """Ratings of items outside the catalogue are left out."""
        places = ids.positions(self.item_ids, catalogue_ids)
        return Users(self.table, move_columns(self.ratings, places, len(catalogue_ids)))

    def keep(self, entries: Array) -> "Block":
        """The same users with only some of their ratings, and only the items of those."""
        ratings = keep_entries(self.ratings, entries)
        items = np.flatnonzero(column_counts(ratings))
        times = None if self.times is None else self.times[entries]
        kept = select_columns(ratings, items)
        return replace(self, ratings=kept, item_ids=self.item_ids.take(items), times=times)

    def rows(self) -> pa.Table:
        users = self.table[USER].take(entry_rows(self.ratings))
        items = self.item_ids.take(self.ratings.indices)
        return pa.table({USER: users, ITEM: items, RATING: self.ratings.data.astype(float)})


def block_count(rows: int) -> int:
    """It depends on the data alone, so sums are formed alike on any cluster."""
    wanted = max(rows / _ROWS_IN_A_BLOCK, min(rows / _ROWS_WORTH_A_BLOCK, 4), 1)
    return 1 << int(np.ceil(np.log2(wanted)))


def by_block(rows: pa.Table, blocks: int, place: int) -> Iterator[tuple[ShuffleKey, pa.Table]]:
    """Rows, addressed to the blocks of their users."""
    users = ids.combine_chunks(rows[USER])
    if pa.types.is_integer(users.type):
        keys = ids.keys(users)
    else:
        encoded = users.dictionary_encode()
        keys = ids.keys(encoded.dictionary)[np.asarray(encoded.indices)]
    numbers = (keys & np.uint64(blocks - 1)).astype(np.min_scalar_type(blocks - 1))
    order = np.argsort(numbers, kind="stable")
    ends = np.cumsum(np.bincount(numbers, minlength=blocks))
    for number, places in enumerate(np.split(order, ends[:-1])):
        if len(places):
            yield (number, place), rows.take(places)


def pack(number: int, ratings: pa.Table | None, people: pa.Table | None, names: list[str]) -> Block:
    """A block from rows of ratings and rows of the users table, with duplicates merged."""
    nothing = pa.array([], pa.string())
    ratings = pa.table({USER: nothing, ITEM: nothing}) if ratings is None else ratings
    raters = ids.combine_chunks(ratings[USER]).dictionary_encode()
    items = ids.combine_chunks(ratings[ITEM]).dictionary_encode()
    user_ids = ids.sorted_distinct(raters.dictionary, nothing if people is None else people[USER])
    item_ids = ids.sorted_distinct(items.dictionary)
    rows = ids.positions(raters.dictionary, user_ids)[np.asarray(raters.indices)]
    columns = ids.positions(items.dictionary, item_ids)[np.asarray(items.indices)]
    values = np.asarray(ratings[RATING]) if RATING in ratings.column_names else np.ones(len(rows))
    times = np.asarray(ratings[TIME]) if TIME in ratings.column_names else None
    cells, values, times = _merged(rows.astype(np.int64) << 32 | columns, values, times)
    lengths = np.bincount(cells >> 32, minlength=len(user_ids))
    matrix = from_rows(values.astype(np.float32), cells & 0xFFFFFFFF, lengths, len(item_ids))

    table = {USER: user_ids, KEY: pa.array(ids.keys(user_ids))}
    for name in (ATTRIBUTE_MARK + name for name in names):
        table[name] = pa.nulls(len(user_ids), pa.string())
        if people is not None:
            owners = ids.positions(people[USER], user_ids)
            table[name] = least_by_owner(people[name], owners, len(user_ids))
    return Block(number, pa.table(table), matrix, item_ids, times)


def _merged(cells: Array, values: Array, times: Array | None) -> tuple[Array, Array, Array | None]:
    """One rating for each cell, in order: the latest, or the mean of those equally late."""
    order = np.argsort(cells)
    cells, values = cells[order], values[order]
    times = None if times is None else times[order]
    first = np.diff(cells, prepend=-1) != 0
    if first.all():
        return cells, values, times
    group, counted = np.cumsum(first) - 1, np.ones(len(cells), bool)
    if times is not None:
        latest = np.fmax.reduceat(times, np.flatnonzero(first))
        counted, times = (times == latest[group]) | np.isnan(latest[group]), latest
    return cells[first], np.bincount(group, values * counted) / np.bincount(group, counted), times
