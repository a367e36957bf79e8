"""What a caller asks about particular users and items: pairs to predict, and filters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, USER
from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import KEY, Block, Users, by_block, pack
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.io import ids, specs
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import Array, Sparse, from_rows, move_columns, stack

ASKED, EXCLUDED = "asked", "excluded"
Rows = Partitioned[pa.Table]


def open_checked(
    data: Dataset, source: Source, kind: specs.TableSpec, settings: InputSettings
) -> Table:
    return Table.open(data.blocks.spark, source, kind, settings).checked()


def rows_of(table: Table) -> Rows:
    return table.rows().map(lambda cleaned: cleaned[0])


def with_requests(
    data: Dataset, catalogue: Catalogue, whom: Rows | None, pairs: dict[str, Rows]
) -> Partitioned[Users]:
    """The users named in `whom`, known or not, or else all users of the data set.

    Each of `pairs` becomes a column that holds a list of item ids for each user.
    """
    requests = dict(pairs) | ({} if whom is None or whom is pairs.get(ASKED) else {USER: whom})
    if not requests:
        return data.users(catalogue)
    count, item_ids, names = data.schema.blocks, catalogue.ids, data.schema.profile_names
    columns, chooser = list(pairs), None if whom is None else USER if USER in requests else ASKED

    def addressed(name: str, rows: pa.Table) -> Iterator[tuple[ShuffleKey, tuple[str, pa.Table]]]:
        return ((address, (name, part)) for address, part in by_block(rows, count, 0))

    def attach(number: int, pieces: Iterable[Block | tuple[str, pa.Table]]) -> Iterator[Users]:
        block, parts = pack(number, None, None, names), defaultdict(list)
        for piece in pieces:
            if isinstance(piece, Block):
                block = piece
            else:
                parts[piece[0]].append(piece[1])
        users = block.users(item_ids)
        if chooser:
            users = _named(users, [part[USER] for part in parts[chooser]])
        table = users.table
        for name in columns:
            table = table.append_column(name, _item_lists(users.ids, parts[name]))
        yield Users(table, users.ratings)

    sources = [rows.flat_map(partial(addressed, name)) for name, rows in requests.items()]
    blocks = data.blocks.map(lambda block: ((block.number, 0), block))
    return Partitioned.grouped([blocks, *sources], data.blocks.partitions, attach)


def listed_items(users: Users, column: str) -> tuple[Array, pa.Array]:
    """A column of lists, as each entry's row and item id."""
    lists = ids.combine_chunks(users.table[column])
    return np.asarray(lists.value_parent_indices()), lists.flatten()


def excluded_items(users: Users, catalogue: Catalogue) -> Sparse:
    rows, item_ids = listed_items(users, EXCLUDED)
    lengths = np.bincount(rows, minlength=len(users))
    listed = from_rows(np.ones(len(rows), np.float32), np.arange(len(rows)), lengths, len(rows))
    return move_columns(listed, catalogue.find(item_ids), len(catalogue))


def _named(users: Users, id_columns: Sequence[pa.ChunkedArray]) -> Users:
    """These users, in order of id. Those who are unknown have no ratings and no attributes."""
    user_ids = ids.sorted_distinct(pa.array([]), *id_columns)
    places = ids.positions(user_ids, users.ids)
    table = users.table.take(pa.array(places, mask=places < 0))
    table = table.set_column(0, USER, user_ids).set_column(1, KEY, pa.array(ids.keys(user_ids)))
    nobody = Sparse((1, users.ratings.shape[1]), dtype=np.float32)
    return Users(table, stack([users.ratings, nobody])[places])


def _item_lists(user_ids: pa.Array, parts: list[pa.Table]) -> pa.ListArray:
    pairs = pack(0, pa.concat_tables(parts).select([USER, ITEM]) if parts else None, None, [])
    lists = pa.ListArray.from_arrays(
        pairs.ratings.indptr, pairs.item_ids.take(pairs.ratings.indices)
    )
    places = ids.positions(user_ids, ids.combine_chunks(pairs.table[USER]))
    return pa.concat_arrays([lists, pa.array([[]], lists.type)]).take(places % (len(lists) + 1))
