"""What a caller asks about particular users and items: pairs to predict, and filters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark import limits
from mcusia_spark.columns import ITEM, USER
from mcusia_spark.config import InputSettings
from mcusia_spark.data import ids, kinds
from mcusia_spark.data.blocks import KEY, Block, Users, by_block, pack
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sources import Source
from mcusia_spark.data.tables import Table
from mcusia_spark.engine.parcels import Address, Parcels
from mcusia_spark.engine.progress import log
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.kernels.sparse import Array, Sparse, from_rows, move_columns, stack

ASKED, EXCLUDED = "asked", "excluded"
Rows = Parcels[pa.Table]


@dataclass(frozen=True)
class Filters:
    whom: Rows | None = None
    exclude_pairs: Rows | None = None
    allowed: Array | None = None
    """For each item of the catalogue, whether lists may hold it."""
    tables: tuple[Table, ...] = ()

    @property
    def for_users(self) -> Table | None:
        return next((table for table in self.tables if table.kind is kinds.FOR_USERS), None)


def open_checked(data: Dataset, source: Source, kind: kinds.Kind, settings: InputSettings) -> Table:
    return Table.open(data.spark, source, kind, settings).checked()


def rows_of(table: Table) -> Rows:
    return table.rows().map(lambda cleaned: cleaned[0])


def read_filters(
    data: Dataset,
    catalogue: Catalogue,
    settings: InputSettings,
    for_users: Source | None = None,
    only_items: Source | None = None,
    exclude_items: Source | None = None,
    exclude_pairs: Source | None = None,
) -> Filters:
    def of_users(source: Source | None, kind: kinds.Kind) -> Table | None:
        return None if source is None else open_checked(data, source, kind, settings)

    def of_items(source: Source | None, kind: kinds.Kind) -> tuple[Table | None, Array]:
        named = np.zeros(len(catalogue), bool)
        if source is None:
            return None, named
        table, rows = Table.open(data.spark, source, kind, settings).collect(limits.ITEM_ROWS)
        places = catalogue.find(ids.sorted_distinct(pa.array([]) if rows is None else rows[ITEM]))
        named[places[places >= 0]] = True
        if not named.any() and not kind.may_be_empty:
            raise InputError(f"{table.label}: none of its item ids is in the catalogue")
        if unmatched := int((places < 0).sum()):
            log.warning("%s: %d of its ids are not in the catalogue", table.label, unmatched)
        return replace(table, unmatched=unmatched), named

    wanted, pairs, (only, inside), (without, outside) = together(
        partial(of_users, for_users, kinds.FOR_USERS),
        partial(of_users, exclude_pairs, kinds.EXCLUDE_PAIRS),
        partial(of_items, only_items, kinds.ONLY_ITEMS),
        partial(of_items, exclude_items, kinds.EXCLUDE_ITEMS),
    )
    return Filters(
        wanted and rows_of(wanted),
        pairs and rows_of(pairs),
        inside & ~outside if only else ~outside,
        tuple(table for table in (wanted, only, without, pairs) if table),
    )


def with_requests(
    data: Dataset, catalogue: Catalogue, whom: Rows | None, pairs: dict[str, Rows]
) -> Parcels[Users]:
    """The users named in `whom`, known or not, or else all users of the data set.

    Each of `pairs` becomes a column that holds a list of item ids for each user.
    """
    requests = dict(pairs) | ({} if whom is None or whom is pairs.get(ASKED) else {USER: whom})
    if not requests:
        return data.users(catalogue)
    count, item_ids, names = data.shape.blocks, catalogue.ids, data.shape.profile_names
    columns, chooser = list(pairs), None if whom is None else USER if USER in requests else ASKED

    def addressed(name: str, rows: pa.Table) -> Iterator[tuple[Address, tuple[str, pa.Table]]]:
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
    return Parcels.grouped([blocks, *sources], data.blocks.partitions, attach)


def listed_items(users: Users, column: str) -> tuple[Array, pa.Array]:
    """A column of lists, as each entry's row and item id."""
    lists = ids.whole(users.table[column])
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
    places = ids.positions(user_ids, ids.whole(pairs.table[USER]))
    return pa.concat_arrays([lists, pa.array([[]], lists.type)]).take(places % (len(lists) + 1))
