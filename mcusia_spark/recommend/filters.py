"""Which users get a list, and which items it may hold."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark import limits
from mcusia_spark.columns import ITEM
from mcusia_spark.config import InputSettings
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.requests import Rows, open_checked, rows_of
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.engine.progress import log
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import Array


@dataclass(frozen=True)
class Filters:
    whom: Rows | None = None
    exclude_pairs: Rows | None = None
    allowed: Array | None = None
    """For each item of the catalogue, whether lists may hold it."""
    tables: tuple[Table, ...] = ()

    @property
    def report(self) -> ValidationReport:
        return ValidationReport(self.tables, {t.kind.name: t.account() for t in self.tables})

    @property
    def objections(self) -> list[str]:
        """Signs that a filter does not do what it was given for."""
        return []

    @property
    def for_users(self) -> Table | None:
        return next((table for table in self.tables if table.kind is specs.FOR_USERS), None)


def read_filters(
    data: Dataset,
    catalogue: Catalogue,
    settings: InputSettings,
    for_users: Source | None = None,
    only_items: Source | None = None,
    exclude_items: Source | None = None,
    exclude_pairs: Source | None = None,
) -> Filters:
    def of_users(source: Source | None, kind: specs.TableSpec) -> Table | None:
        return None if source is None else open_checked(data, source, kind, settings)

    def of_items(source: Source | None, kind: specs.TableSpec) -> tuple[Table | None, Array]:
        named = np.zeros(len(catalogue), bool)
        if source is None:
            return None, named
        table, rows = Table.open(data.blocks.spark, source, kind, settings).collect(
            limits.ITEM_ROWS
        )
        places = catalogue.find(ids.sorted_distinct(pa.array([]) if rows is None else rows[ITEM]))
        named[places[places >= 0]] = True
        if not named.any() and not kind.may_be_empty:
            raise InputError(f"{table.label}: none of its item ids is in the catalogue")
        if unmatched := int((places < 0).sum()):
            log.warning("%s: %d of its ids are not in the catalogue", table.label, unmatched)
        return replace(table, unmatched=unmatched), named

    wanted, pairs, (only, inside), (without, outside) = together(
        partial(of_users, for_users, specs.FOR_USERS),
        partial(of_users, exclude_pairs, specs.EXCLUDE_PAIRS),
        partial(of_items, only_items, specs.ONLY_ITEMS),
        partial(of_items, exclude_items, specs.EXCLUDE_ITEMS),
    )
    return Filters(
        wanted and rows_of(wanted),
        pairs and rows_of(pairs),
        inside & ~outside if only else ~outside,
        tuple(table for table in (wanted, only, without, pairs) if table),
    )


def read_pairs(
    data: Dataset, catalogue: Catalogue, settings: InputSettings, source: Source
) -> tuple[Table, ValidationReport]:
    """The pairs to predict."""
    table = open_checked(data, source, specs.PAIRS, settings)
    return table, ValidationReport((table,), {specs.PAIRS.name: table.account()})
