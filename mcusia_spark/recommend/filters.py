"""Read the filters: which users get a list, and which items it may hold."""

import operator
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import limits
from mcusia_spark.columns import ITEM, USER
from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.requests import Rows, distinct_pairs, join_by_user, open_checked, rows_of
from mcusia_spark.data.validation_report import ValidationReport, matching
from mcusia_spark.engine.progress import log
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import Array

# A few exclusions may well name only items that are gone. This many without a match are a mistake.
_IDS_THAT_MUST_MATCH = 20
_OWN = "own"


@dataclass(frozen=True)
class Filters:
    for_users: Table | None = None
    whom: Rows | None = None
    """The users to answer for. None: everyone."""
    exclude_pairs: Rows | None = None
    allowed: Array | None = None
    """For each item of the catalogue, whether lists may hold it."""
    report: ValidationReport = field(default_factory=ValidationReport)
    objections: list[str] = field(default_factory=list)
    """Signs that a filter does not do what it was given for."""


@dataclass(frozen=True)
class _Matched:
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
        objection = f"{self.table.label} excludes nothing: none of its {self.listed:,} ids is known"
        if self.alike:
            objection += " (it has {!r} where the catalogue has {!r})".format(*self.alike)
        return [objection]


def read_filters(
    data: Dataset,
    catalogue: Catalogue,
    settings: InputSettings,
    for_users: Source | None = None,
    only_items: Source | None = None,
    exclude_items: Source | None = None,
    exclude_pairs: Source | None = None,
) -> Filters:
    def of_users() -> tuple[_Matched | None, _Matched | None]:
        wanted = pairs = None
        if for_users is not None:
            table = open_checked(data, for_users, specs.FOR_USERS, settings)
            wanted = _match_users(data, table)
        if exclude_pairs is not None:
            table = open_checked(data, exclude_pairs, specs.EXCLUDE_PAIRS, settings)
            pairs = _match_pairs(data, catalogue, table, wanted.table if wanted else None)
        return wanted, pairs

    def of_items(source: Source | None, spec: specs.TableSpec) -> tuple[_Matched | None, Array]:
        if source is None:
            return None, np.zeros(len(catalogue), bool)
        return _match_items(catalogue, Table.open(data.blocks.spark, source, spec, settings))

    (wanted, pairs), (only, inside), (without, outside) = together(
        of_users,
        partial(of_items, only_items, specs.ONLY_ITEMS),
        partial(of_items, exclude_items, specs.EXCLUDE_ITEMS),
    )
    if only and not only.matched:
        raise InputError(f"{only.table.label}: none of its item ids is in the catalogue")
    given = [each for each in (wanted, only, without, pairs) if each]
    for each in given:
        if unknown := each.listed - each.matched:
            log.warning("%s: %d of its %d ids are unknown", each.table.label, unknown, each.listed)
    return Filters(
        for_users=wanted and wanted.table,
        whom=wanted and rows_of(wanted.table),
        exclude_pairs=pairs and rows_of(pairs.table),
        allowed=inside & ~outside if only else ~outside,
        report=sum((each.report for each in given), ValidationReport()),
        objections=[text for each in (without, pairs) if each for text in each.objections],
    )


def read_pairs(
    data: Dataset, catalogue: Catalogue, settings: InputSettings, source: Source
) -> tuple[Table, ValidationReport]:
    """The pairs to predict."""
    table = open_checked(data, source, specs.PAIRS, settings)
    return table, _match_pairs(data, catalogue, table, None).report


def _match_items(catalogue: Catalogue, table: Table) -> tuple[_Matched, Array]:
    """Also gives, for each item of the catalogue, whether the table names it."""
    table, rows = table.collect(limits.ITEM_ROWS)
    item_ids = ids.sorted_distinct(pa.array([]) if rows is None else rows[ITEM])
    named = ids.positions(catalogue.ids, item_ids) >= 0
    matched = int((catalogue.find(item_ids) >= 0).sum())
    alike = None if matched else _nearly_equal(item_ids, catalogue.ids)
    return _Matched(table, len(item_ids), matched, alike), named


def _nearly_equal(unknown: pa.Array, known: pa.Array) -> tuple[str, str] | None:
    """Spreadsheets drop leading zeros, and people change case."""

    def loosely(some: pa.Array) -> pa.Array:
        return pc.utf8_ltrim(pc.utf8_lower(ids.canonical(some)), "0")

    places = ids.positions(loosely(unknown), loosely(known))
    found = np.flatnonzero(places >= 0)
    return (unknown[found[0]].as_py(), known[places[found[0]]].as_py()) if len(found) else None


def _match_users(data: Dataset, table: Table) -> _Matched:
    def counted(block: Block, rows: dict[str, pa.Table]) -> Counter[str]:
        if _OWN not in rows:
            return Counter()
        places = ids.positions(ids.sorted_distinct(rows[_OWN][USER]), block.table[USER])
        return Counter(listed=len(places), matched=int((places >= 0).sum()))

    counts = join_by_user(data, {_OWN: rows_of(table)}, counted).reduce(operator.add)
    return _Matched(table, counts["listed"], counts["matched"])


def _match_pairs(
    data: Dataset, catalogue: Catalogue, table: Table, for_users: Table | None
) -> _Matched:
    """A pair matches if its item is in the catalogue, and its user is known or asked for."""
    item_ids = catalogue.ids

    def counted(block: Block, rows: dict[str, pa.Table]) -> Counter[str]:
        if _OWN not in rows:
            return Counter()
        named = ids.sorted_distinct(rows[_OWN][USER].unique())
        known = ids.positions(named, block.table[USER]) >= 0
        if USER in rows:
            known |= ids.positions(named, rows[USER][USER]) >= 0
        users, items = distinct_pairs(named, rows[_OWN])
        matched = known[users] & (ids.positions(items, item_ids) >= 0)
        return Counter(listed=len(users), matched=int(matched.sum()))

    tables = {_OWN: rows_of(table)} | ({USER: rows_of(for_users)} if for_users else {})
    counts = join_by_user(data, tables, counted).reduce(operator.add)
    return _Matched(table, counts["listed"], counts["matched"])
