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
from mcusia_spark.data.blocks import Block, by_block, pack
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.io import ids
from mcusia_spark.io.sources import Source
from mcusia_spark.io.specs import TableSpec
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import Array, Sparse, from_rows, move_columns

T = TypeVar("T")
Rows = Partitioned[pa.Table]
ASKED = "asked"
EXCLUDED = "excluded"


def open_checked(data: Dataset, source: Source, spec: TableSpec, settings: InputSettings) -> Table:
    return Table.open(data.blocks.spark, source, spec, settings).checked()


def rows_of(table: Table) -> Rows:
    return table.rows().map(operator.itemgetter(0))


def join_by_user(
    data: Dataset, tables: Mapping[str, Rows], combine: Callable[[Block, dict[str, pa.Table]], T]
) -> Partitioned[T]:
    """Combine each block with its users' rows of each table that has any for it."""
    schema = data.schema

    def keyed(name: str, rows: pa.Table) -> Iterator[tuple[ShuffleKey, tuple[str, pa.Table]]]:
        return ((key, (name, part)) for key, part in by_block(rows, schema.blocks, 0))

    def joined(number: int, pieces: Iterable[Any]) -> Iterator[T]:
        block, parts = None, defaultdict(list)
        for piece in pieces:
            if isinstance(piece, Block):
                block = piece
            else:
                parts[piece[0]].append(piece[1])
        rows = {name: pa.concat_tables(some) for name, some in parts.items()}
        yield combine(block or pack(number, None, None, schema), rows)

    blocks = data.blocks.map(lambda block: ((block.number, 0), block))
    sources = [rows.flat_map(partial(keyed, name)) for name, rows in tables.items()]
    return Partitioned.grouped([blocks, *sources], data.blocks.partitions, joined)


def with_requests(
    data: Dataset, catalogue: Catalogue, whom: Rows | None, pairs: dict[str, Rows]
) -> Partitioned[Users]:
    """The users named in `whom`, known or not, or else all users of the data set.

    Each of `pairs` becomes a column that holds a list of item ids for each user.
    """
    if whom is None and not pairs:
        return data.users(catalogue)
    tables, chooser = dict(pairs), None
    if whom is not None:
        chooser = ASKED if whom is pairs.get(ASKED) else USER
        tables[chooser] = whom
    item_ids, columns, user_type = catalogue.ids, list(pairs), data.schema.user_type

    def attach(block: Block, rows: dict[str, pa.Table]) -> Users:
        users = block.users(item_ids)
        if chooser:
            named = rows[chooser][USER].unique() if chooser in rows else pa.array([])
            users = users.named(ids.in_type(ids.sorted_distinct(named), user_type))
        table = users.table
        for name in columns:
            table = table.append_column(name, _item_lists(users.ids, rows.get(name)))
        return replace(users, table=table)

    return join_by_user(data, tables, attach)


def listed_items(users: Users, column: str) -> tuple[Array, pa.Array]:
    """A column of lists, as each entry's row and item id."""
    lists = ids.combine_chunks(users.table[column])
    return np.asarray(lists.value_parent_indices()), lists.flatten()


def excluded_items(users: Users, catalogue: Catalogue) -> Sparse:
    rows, item_ids = listed_items(users, EXCLUDED)
    lengths = np.bincount(rows, minlength=len(users))
    listed = from_rows(np.ones(len(rows), np.float32), np.arange(len(rows)), lengths, len(rows))
    return move_columns(listed, catalogue.find(item_ids), len(catalogue))


def distinct_pairs(user_ids: pa.Array, pairs: pa.Table) -> tuple[Array, pa.Array]:
    """Each pair of one of these users once, in order: the user's row, and the item's id."""
    distinct_users, owners = ids.indexed(pairs[USER])
    item_ids, items = ids.indexed(pairs[ITEM])
    rows = ids.positions(distinct_users, user_ids)[owners].astype(np.int64)
    cells = np.unique((rows << 32 | items)[rows >= 0])
    return cells >> 32, item_ids.take(cells & 0xFFFFFFFF)


def _item_lists(user_ids: pa.Array, pairs: pa.Table | None) -> pa.ListArray:
    rows, item_ids = np.zeros(0, int), pa.array([], pa.string())
    if pairs is not None:
        rows, item_ids = distinct_pairs(user_ids, pairs)
    starts = np.searchsorted(rows, np.arange(len(user_ids) + 1))
    return pa.ListArray.from_arrays(starts.astype(np.int32), item_ids)
