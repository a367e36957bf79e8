"""Attribute weights that Spark has aggregated, carried in a column of their users' table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ATTRIBUTE, USER, WEIGHT
from mcusia_spark.data.blocks import by_block
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.io import ids
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.sparse import Sparse

_COLUMN = "attribute_weights"
# Rows that `by_block` keys come first in their group.
_AFTER_THE_WEIGHTS = 1
_NO_ROWS = pa.schema({USER: pa.string(), ATTRIBUTE: pa.int32(), WEIGHT: pa.float64()}).empty_table()


def with_weights(
    users: Partitioned[Users], weights: Partitioned[pa.Table], attributes: int
) -> Partitioned[Users]:
    """`weights` has `user_id, attribute, weight`, with each attribute as its index."""
    groups = 1 << (users.partitions - 1).bit_length()

    def keyed(some: Users) -> Iterator[tuple[ShuffleKey, Users]]:
        for group, rows in equal_runs(some.keys % np.uint64(groups)):
            yield (group, _AFTER_THE_WEIGHTS), some if len(rows) == len(some) else some.take(rows)

    def joined(_: int, pieces: Iterable[Any]) -> Iterator[Users]:
        pieces, tables = iter(pieces), [_NO_ROWS]
        for piece in pieces:
            if isinstance(piece, Users):
                yield from _attached(chain([piece], pieces), pa.concat_tables(tables), attributes)
            else:
                tables.append(piece.cast(_NO_ROWS.schema))

    keyed_weights = weights.flat_map(partial(by_block, blocks=groups))
    return Partitioned.grouped([keyed_weights, users.flat_map(keyed)], users.partitions, joined)


def carried_weights(users: Users, attributes: int) -> Sparse | None:
    """Users × attributes, if these users carry weights."""
    if _COLUMN not in users.table.column_names:
        return None
    lists = ids.combine_chunks(users.table[_COLUMN])
    columns, values = (np.array(field) for field in lists.flatten().flatten())
    starts = np.asarray(lists.offsets)
    return Sparse((values, columns, starts - starts[0]), (len(users), attributes))


def _attached(batches: Iterable[Users], weights: pa.Table, attributes: int) -> Iterator[Users]:
    owners, rows = ids.indexed(weights[USER])
    # The last row is empty, for those without weights.
    cells = (rows, np.asarray(weights[ATTRIBUTE]))
    matrix = Sparse((np.asarray(weights[WEIGHT]), cells), (len(owners) + 1, attributes))
    for users in batches:
        own = matrix[ids.positions(users.ids, owners)]
        entries = pa.StructArray.from_arrays([own.indices, own.data], [ATTRIBUTE, WEIGHT])
        lists = pa.ListArray.from_arrays(own.indptr.astype(np.int32), entries)
        yield replace(users, table=users.table.append_column(_COLUMN, lists))
