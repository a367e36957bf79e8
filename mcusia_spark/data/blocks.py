"""Users packed into sparse blocks, once, for every later pass to reuse."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ATTRIBUTE_MARK, BASKET, ITEM, RATING, USER
from mcusia_spark.data.events import Events, in_item_order, in_time_order
from mcusia_spark.data.items import least_by_owner
from mcusia_spark.data.merging import merge
from mcusia_spark.data.schema import Schema
from mcusia_spark.data.users import KEY, Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey, rebatched
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array, Sparse, entry_rows, move_columns

# Large enough to hide the cost of a Python call, and small enough for a task's memory.
_ROWS_IN_A_BLOCK = 500_000
# Smaller input is still split into a few blocks, so that a laptop's cores share it.
_ROWS_WORTH_A_BLOCK = 30_000
_BLOCKS_FOR_A_LAPTOP = 4
_ROWS_IN_A_PIECE = 8_192
_NO_IDS = pa.array([], pa.string())


@dataclass(frozen=True)
class Block:
    """All that is known of the users whose keys fall to one number.

    Its columns are its own items, so that a block serves any model's catalogue.
    """

    number: int
    table: pa.Table
    ratings: Sparse
    item_ids: pa.Array
    events: Events | None = None
    guests: Events | None = None
    """Its share of the events without a user, as if they were one user's."""

    def users(self, index: ids.Index) -> Users:
        """Interactions with items outside the catalogue are left out."""
        places = index.positions(self.item_ids)
        ratings = move_columns(self.ratings, places, len(index))
        events = None if self.events is None else self.events.move_items(places)
        return Users(self.table, ratings, events)

    @property
    def _in_own_items(self) -> Users:
        return Users(self.table, self.ratings, self.events)

    def guest_events(self, index: ids.Index) -> Events | None:
        if self.guests is None:
            return None
        return self.guests.move_items(index.positions(self.item_ids))

    def all_events(self, implicit: bool) -> Events:
        return self._in_own_items.all_events(implicit)

    def with_events(self, events: Events) -> "Block":
        """The same users with other events, merged anew."""
        ratings = merge(events, len(self.item_ids))
        return replace(self, ratings=ratings, events=None if self.events is None else events)

    def take(self, rows: Array | list[int]) -> "Block":
        """Some of its users, and all its guests."""
        users = self._in_own_items.take(rows)
        return replace(self, table=users.table, ratings=users.ratings, events=users.events)

    def rows(self) -> pa.Table:
        """`user_id, item_id, rating`: a row for each pair."""
        users = self.table[USER].take(entry_rows(self.ratings))
        items = self.item_ids.take(self.ratings.indices)
        return pa.table({USER: users, ITEM: items, RATING: self.ratings.data.astype(float)})

    def event_rows(self, implicit: bool) -> pa.Table:
        """A row for each event, guests' too, from which `pack` makes this block again."""
        events = self.all_events(implicit)
        owners = [ids.combine_chunks(self.table[USER]).take(events.owners)]
        if self.guests is not None:
            owners.append(pa.nulls(len(self.guests), pa.string()))
            events = Events.concatenate([events, self.guests])
        table = events.table.set_column(0, ITEM, self.item_ids.take(events.items))
        return table.append_column(USER, pa.concat_arrays(owners))


@dataclass(frozen=True)
class StoredBlocks(Partitioned[Block]):
    """Blocks that are read from files."""

    only: Callable[[list[int]], Partitioned[Block]] = field(kw_only=True)
    """Those with these numbers."""


def blocks_numbered(blocks: Partitioned[Block], numbers: list[int]) -> Partitioned[Block]:
    """Of stored blocks, no other is read."""
    if isinstance(blocks, StoredBlocks):
        return blocks.only(numbers)
    return blocks.pipe(lambda some: (block for block in some if block.number in numbers))


def block_count(rows: int) -> int:
    """A power of two. It depends on the data alone, so sums are formed alike on any cluster."""
    for_cores = min(rows / _ROWS_WORTH_A_BLOCK, _BLOCKS_FOR_A_LAPTOP)
    wanted = max(rows / _ROWS_IN_A_BLOCK, for_cores, 1)
    return 1 << int(np.ceil(np.log2(wanted)))


def in_pieces(tables: Iterable[pa.Table], blocks: int) -> Iterator[tuple[ShuffleKey, pa.Table]]:
    """Like `by_block`. Rows wait for more, or the pieces would grow as tables × blocks."""
    for rows in rebatched(tables, blocks * _ROWS_IN_A_PIECE):
        yield from by_block(rows.combine_chunks(), blocks)


def by_block(rows: pa.Table, blocks: int) -> Iterator[tuple[ShuffleKey, pa.Table]]:
    """Rows, keyed by the blocks of their users. Guests are spread evenly, basket by basket."""
    if not rows[USER].null_count:
        return by_key(rows, ids.keys(rows[USER]), blocks)
    known = ids.flags(rows[USER].is_valid())
    keys = np.arange(len(rows), dtype=np.uint64)
    if BASKET in rows.column_names:
        baskets = np.asarray(rows[BASKET])
        keys = np.where(baskets > 0, baskets, keys)
    keys[known] = ids.keys(rows[USER].drop_null())
    return by_key(rows, keys, blocks)


def by_key(rows: pa.Table, keys: Array, blocks: int) -> Iterator[tuple[ShuffleKey, pa.Table]]:
    numbers = (keys & np.uint64(blocks - 1)).astype(np.min_scalar_type(blocks - 1))
    order = np.argsort(numbers, kind="stable")
    ends = np.cumsum(np.bincount(numbers, minlength=blocks))
    for number, places in enumerate(np.split(order, ends[:-1])):
        if len(places):
            yield (number, 0), rows.take(places)


def pack(number: int, rows: pa.Table | None, people: pa.Table | None, schema: Schema) -> Block:
    """A block from rows of ratings or events, and rows of the users table."""
    columns = schema.event_columns
    if rows is None:
        rows = columns.empty_table().append_column(USER, _NO_IDS)
    item_ids, items = ids.indexed(rows[ITEM])
    table = pa.table([items, *(rows[name] for name in columns.names[1:])], schema=columns)

    guests = None
    if rows[USER].null_count:
        anonymous = table.filter(rows[USER].is_null())
        guests = in_time_order(in_item_order(np.zeros(len(anonymous), int), anonymous, 1))
        table = table.filter(rows[USER].is_valid())

    user_ids, owners = ids.indexed(
        rows[USER].drop_null(), _NO_IDS if people is None else people[USER]
    )
    events = in_item_order(owners, table, len(user_ids))
    return Block(
        number,
        _user_table(user_ids, people, schema.profile_names),
        merge(events, len(item_ids)),
        item_ids,
        in_time_order(events) if schema.details else None,
        guests,
    )


def _user_table(user_ids: pa.Array, people: pa.Table | None, names: list[str]) -> pa.Table:
    table = {USER: user_ids, KEY: pa.array(ids.keys(user_ids))}
    owners = None if people is None else ids.positions(people[USER], user_ids)
    for name in (ATTRIBUTE_MARK + name for name in names):
        if people is None or owners is None:
            table[name] = pa.nulls(len(user_ids), pa.string())
        else:
            table[name] = least_by_owner(people[name], owners, len(user_ids))
    return pa.table(table)
