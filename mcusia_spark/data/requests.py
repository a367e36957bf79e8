"""Bring what a caller asks about particular users, such as pairs to predict, to their blocks."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, USER
from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import Block, blocks_numbered, by_block, in_pieces, pack
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.io import ids
from mcusia_spark.io.sources import Source
from mcusia_spark.io.specs import TableSpec
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    cells_of,
    distinct,
    from_rows,
    rows_and_columns,
)

T = TypeVar("T")
Rows = Partitioned[pa.Table]
ASKED = "asked"
EXCLUDED = "excluded"
CANDIDATES = "candidates"
SHOWN = "shown"
SHOWN_BY_RUNS = "shown by runs"
# A table of up to so many rows is brought to the driver, to see which blocks hold its users.
_FEW_ROWS = 10_000
_NO_PAIRS = pa.table(dict.fromkeys((USER, ITEM), pa.array([], pa.string())))


def open_checked(data: Dataset, source: Source, spec: TableSpec, settings: InputSettings) -> Table:
    return Table.open(data.blocks.spark, source, spec, settings).checked()


def rows_of(table: Table) -> Rows:
    return table.rows().map(operator.itemgetter(0))


def with_few_users(table: Table) -> tuple[Table, pa.Array | None]:
    """The table once checked, and its users if it is small."""
    if table.size > _FEW_ROWS:
        return table.checked(), None
    table, rows = table.collect(_FEW_ROWS)
    return table, (rows or _NO_PAIRS)[USER].unique()


def around_users(data: Dataset, user_ids: pa.Array | None) -> Dataset:
    """The data set with only the blocks that these users fall to. None: with all."""
    if user_ids is None:
        return data
    numbers = [
        number for (number, _), _ in by_block(pa.table({USER: user_ids}), data.schema.blocks)
    ]
    return replace(data, blocks=blocks_numbered(data.blocks, numbers))


def join_by_user(
    data: Dataset, tables: Mapping[str, Rows], combine: Callable[[Block, dict[str, pa.Table]], T]
) -> Partitioned[T]:
    """Combine each block with its users' rows of each table that has any for it."""
    schema = data.schema

    def keyed(
        name: str, rows: Iterable[pa.Table]
    ) -> Iterator[tuple[ShuffleKey, tuple[str, pa.Table]]]:
        return ((key, (name, part)) for key, part in in_pieces(rows, schema.blocks))

    def joined(number: int, pieces: Iterable[Any]) -> Iterator[T]:
        block, parts = None, defaultdict(list)
        for piece in pieces:
            if isinstance(piece, Block):
                block = piece
            else:
                parts[piece[0]].append(piece[1])
        rows = {
            name: pa.concat_tables(some, promote_options="permissive")
            for name, some in parts.items()
        }
        yield combine(block or pack(number, None, None, schema), rows)

    blocks = data.blocks.map(lambda block: ((block.number, 0), block))
    sources = [rows.pipe(partial(keyed, name)) for name, rows in tables.items()]
    return Partitioned.grouped([blocks, *sources], data.blocks.partitions, joined)


def with_requests(
    data: Dataset, catalogue: Catalogue, whom: Rows | None, pairs: dict[str, Rows]
) -> Partitioned[Users]:
    """The users named in `whom`, known or not, or else all users of the data set.

    Each of `pairs` becomes a column that holds a list of items for each user: ids for `ASKED`,
    which may be unknown, and otherwise places in the catalogue.
    """
    if whom is None and not pairs:
        return data.users(catalogue)
    tables, chooser = dict(pairs), None
    if whom is not None:
        chooser = ASKED if whom is pairs.get(ASKED) else USER
        tables[chooser] = whom
    index, columns, user_type = catalogue.index, list(pairs), data.schema.user_type

    def attach(block: Block, rows: dict[str, pa.Table]) -> Users:
        users = block.users(index)
        if chooser:
            named = rows[chooser][USER].unique() if chooser in rows else pa.array([])
            users = users.named(ids.in_type(ids.sorted_distinct(named), user_type))
        table = users.table
        for name in columns:
            own = rows.get(name, _NO_PAIRS)
            found = (
                distinct_pairs(users.ids, own)
                if name == ASKED
                else _known_pairs(users.ids, index, own)
            )
            table = table.append_column(name, _item_lists(len(users), *found))
        return replace(users, table=table)

    return join_by_user(data, tables, attach)


def listed_items(users: Users, column: str) -> tuple[Array, pa.Array]:
    """A column of lists, as each entry's row and item id."""
    lists = ids.combine_chunks(users.table[column])
    return np.asarray(lists.value_parent_indices()), lists.flatten()


def requested_pairs(users: Users, column: str) -> Sparse | None:
    """A column of places in the catalogue as users × items; None if the users lack it."""
    if column not in users.table.column_names:
        return None
    lists = ids.combine_chunks(users.table[column])
    items, lengths = np.array(lists.flatten()), np.asarray(lists.value_lengths())
    return from_rows(np.ones(len(items), np.float32), items, lengths, users.ratings.shape[1])


def distinct_pairs(user_ids: pa.Array, pairs: pa.Table) -> tuple[Array, pa.Array]:
    """Each pair of one of these users once, in order: the user's row, and the item's id."""
    distinct_users, owners = ids.indexed(pairs[USER])
    item_ids, items = ids.indexed(pairs[ITEM])
    rows = ids.positions(distinct_users, user_ids)[owners]
    cells = distinct(cells_of(rows, items)[rows >= 0])
    rows, items = rows_and_columns(cells)
    return rows, item_ids.take(items)


def _known_pairs(user_ids: pa.Array, index: ids.Index, pairs: pa.Table) -> tuple[Array, Array]:
    """Like `distinct_pairs`, with each item's place in the index, and without the others."""
    distinct_users, owners = ids.indexed(pairs[USER])
    item_ids, of_pair = ids.indexed(pairs[ITEM])
    rows, items = (
        ids.positions(distinct_users, user_ids)[owners],
        index.positions(item_ids)[of_pair],
    )
    known = (rows >= 0) & (items >= 0)
    rows, items = rows_and_columns(distinct(cells_of(rows[known], items[known])))
    return rows, items.astype(np.int32)


def _item_lists(users: int, rows: Array, items: Array | pa.Array) -> pa.ListArray:
    starts = np.searchsorted(rows, np.arange(users + 1))
    return pa.ListArray.from_arrays(starts.astype(np.int32), items)
