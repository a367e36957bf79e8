"""Read one filter's table, and count how many of its ids are known."""

import operator
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import limits
from mcusia_spark.columns import FACTOR, ITEM, USER
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.requests import Rows, distinct_pairs, join_by_user, rows_of
from mcusia_spark.data.validation_report import ValidationReport, matching
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.counts import RowCounts
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import Array, Sparse

# A few exclusions may well name only items that are gone. This many without a match are a mistake.
_IDS_THAT_MUST_MATCH = 20
_OWN = "own"


@dataclass(frozen=True)
class Matched:
    """A table of ids, and how many of them are known."""

    table: Table
    listed: int
    matched: int
    alike: tuple[str, str] | None = None
    """One of its ids, and a known one that differs only in case or in leading zeros."""

    @property
    def report(self) -> ValidationReport:
        account = self.table.account() | matching(self.listed, self.matched)
        return ValidationReport((self.table,), {self.table.spec.name: account})

    @property
    def objections(self) -> list[str]:
        if self.matched or (self.listed < _IDS_THAT_MUST_MATCH and not self.alike):
            return []
        verb = "boosts" if self.table.spec is specs.BOOST else "excludes"
        objection = f"{self.table.label} {verb} nothing: none of its {self.listed:,} ids is known"
        if self.alike:
            objection += " (it has {!r} where the catalogue has {!r})".format(*self.alike)
        return [objection]


def match_items(catalogue: Catalogue, table: Table) -> tuple[Matched, Array]:
    """Also gives, for each item of the catalogue, whether the table names it."""
    table, rows = table.collect(limits.ITEM_ROWS)
    item_ids = ids.sorted_distinct(pa.array([]) if rows is None else rows[ITEM])
    return _matched_items(catalogue, table, item_ids), ids.positions(catalogue.ids, item_ids) >= 0


def match_boosts(catalogue: Catalogue, table: Table) -> tuple[Matched, Array]:
    """Also gives each item's factor."""
    table, rows = table.collect(limits.ITEM_ROWS)
    if rows is None:
        return Matched(table, 0, 0), np.ones(len(catalogue))
    item_ids, owners = ids.indexed(rows[ITEM])
    given = np.asarray(rows[FACTOR])
    factors = np.ones(len(item_ids) + 1)
    factors[owners] = given
    if (differs := factors[owners] != given).any():
        row = differs.argmax()
        raise InputError(
            f"{table.label} gives item {item_ids[owners[row]]} two factors, "
            f"{given[row]:g} and {factors[owners[row]]:g}. Keep one"
        )
    places = ids.positions(catalogue.ids, item_ids)
    return _matched_items(catalogue, table, item_ids), factors[places]


def _matched_items(catalogue: Catalogue, table: Table, item_ids: pa.Array) -> Matched:
    matched = int((catalogue.find(item_ids) >= 0).sum())
    alike = None if matched else _nearly_equal(item_ids, catalogue.ids)
    return Matched(table, len(item_ids), matched, alike)


def _nearly_equal(unknown: pa.Array, known: pa.Array) -> tuple[str, str] | None:
    """Spreadsheets drop leading zeros, and people change case."""

    def loosely(some: pa.Array) -> pa.Array:
        return pc.utf8_ltrim(pc.utf8_lower(ids.canonical(some)), "0")

    places = ids.positions(loosely(unknown), loosely(known))
    found = np.flatnonzero(places >= 0)
    return (unknown[found[0]].as_py(), known[places[found[0]]].as_py()) if len(found) else None


def match_users(data: Dataset, table: Table, whom: Rows) -> Matched:
    def counted(block: Block, rows: dict[str, pa.Table]) -> Counter[str]:
        if _OWN not in rows:
            return Counter()
        places = ids.positions(ids.sorted_distinct(rows[_OWN][USER]), block.table[USER])
        return Counter(listed=len(places), matched=int((places >= 0).sum()))

    counts = join_by_user(_without_histories(data), {_OWN: whom}, counted).reduce(operator.add)
    return Matched(table, counts["listed"], counts["matched"])


def match_pairs(
    data: Dataset, catalogue: Catalogue, table: Table, for_users: Table | None
) -> Matched:
    """A pair matches if its item is in the catalogue, and its user is known or asked for."""
    index = catalogue.index

    def counted(block: Block, rows: dict[str, pa.Table]) -> Counter[str]:
        if _OWN not in rows:
            return Counter()
        named = ids.sorted_distinct(rows[_OWN][USER].unique())
        known = ids.positions(named, block.table[USER]) >= 0
        if USER in rows:
            known |= ids.positions(named, rows[USER][USER]) >= 0
        users, items = distinct_pairs(named, rows[_OWN])
        matched = known[users] & (index.positions(items) >= 0)
        return Counter(listed=len(users), matched=int(matched.sum()))

    tables = {_OWN: rows_of(table)} | ({USER: rows_of(for_users)} if for_users else {})
    counts = join_by_user(_without_histories(data), tables, counted).reduce(operator.add, Counter())
    return Matched(table, counts["listed"], counts["matched"])


def _without_histories(data: Dataset) -> Dataset:
    """A join shuffles the blocks, and to count users it needs only their ids."""

    def ids_alone(block: Block) -> Block:
        nothing = Sparse((len(block.table), 0), dtype=np.float32)
        return Block(block.number, block.table.select([USER]), nothing, block.item_ids[:0])

    return replace(data, blocks=data.blocks.map(ids_alone))


def match_items_of_pairs(catalogue: Catalogue, table: Table) -> Matched:
    """Check the rows and count those whose item is known, in one pass and without the users."""
    index = catalogue.index

    def counted(checked: tuple[pa.Table, RowCounts]) -> tuple[RowCounts, int, int]:
        rows, counts = checked
        named, places = ids.indexed(rows[ITEM])
        return counts, len(rows), int((index.positions(named) >= 0)[places].sum())

    def add(
        a: tuple[RowCounts, int, int], b: tuple[RowCounts, int, int]
    ) -> tuple[RowCounts, int, int]:
        return a[0] + b[0], a[1] + b[1], a[2] + b[2]

    counts, listed, matched = table.rows().map(counted).reduce(add, (RowCounts(), 0, 0))
    return Matched(table.checked(counts), listed, matched)
