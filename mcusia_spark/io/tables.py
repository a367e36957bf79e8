"""The one reader: any source, of any kind, as checked rows and an account of them."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from mcusia_spark.columns import TIME
from mcusia_spark.config import InputSettings, TableSettings
from mcusia_spark.engine.failures import explained_failures
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.progress import log
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.mapping import ColumnMapping, cells_of, map_columns
from mcusia_spark.io.projection import raw_rows
from mcusia_spark.io.sources import Opened, Source, label_of, open_source
from mcusia_spark.io.specs import TableSpec
from mcusia_spark.io.times import ISO, find_time_format
from mcusia_spark.io.validation import (
    FAULTS,
    NEVER_SKIPPED,
    RowCounts,
    RowStatus,
    RowValidator,
    row_texts,
)

SET_ASIDE = pa.schema([("table", pa.string()), ("problem", pa.string()), ("row", pa.string())])
_INTEGERS = {"tinyint": "int8", "smallint": "int16", "int": "int32"}


@dataclass(frozen=True)
class Table:
    kind: TableSpec
    label: str
    opened: Opened
    meaning: ColumnMapping
    cleaner: RowValidator
    skips_bad_rows: bool
    size: int
    """About how many rows there are."""
    empty_lines: int
    tally: RowCounts | None = None
    """What became of the rows, once a pass over them has been made."""
    unmatched: int | None = None
    """For a filter of items: how many of its ids are not in the catalogue."""

    @staticmethod
    def open(
        spark: SparkSession, source: Source, kind: TableSpec, settings: InputSettings
    ) -> "Table":
        own: TableSettings = getattr(settings, kind.name)
        label = label_of(source, kind)
        with explained_failures(reading=label):
            opened = open_source(spark, source, kind, own, own.encoding or settings.encoding)
            meaning = map_columns(opened, kind, own, settings.implicit, label)
            at, time_format = meaning.roles.get(TIME), settings.time_format or ISO
            if at is not None and not settings.time_format and opened.type_of(at) == T.StringType():
                time_format = find_time_format(cells_of(opened, at), label)
            size, empty_lines = opened.count()
        if not size and not opened.layout and not kind.may_be_empty:
            raise InputError(f"{label} has no rows of data")
        if opened.layout and not opened.layout.above and not own.names:
            log.warning("%s has no header, and is read as %s", label, ", ".join(opened.names))
        cleaner = RowValidator(opened.layout is not None, settings.scale, time_format)
        skips = settings.bad_rows == "skip"
        return Table(kind, label, opened, meaning, cleaner, skips, size, empty_lines)

    def rows(self) -> Partitioned[tuple[pa.Table, RowCounts]]:
        return raw_rows(self.opened, self.meaning).map(self.cleaner.clean)

    def checked(self, tally: RowCounts | None = None) -> "Table":
        """This table with the tally of a pass over it, or the error that the tally calls for."""
        if tally is None:
            tally = self.rows().map(operator.itemgetter(1)).reduce(operator.add, RowCounts())
        faults = {fate: count for fate, count in sorted(tally.fates.items()) if fate in FAULTS}
        skippable = not faults.keys() & set(NEVER_SKIPPED)
        if faults and not (self.skips_bad_rows and skippable and tally.fates[RowStatus.USED]):
            lines = [f"{self.label}: {_rows(sum(faults.values()))} cannot be used."]
            for fate, count in faults.items():
                lines.append(f"{_rows(count)} with {FAULTS[fate]}:")
                lines += [f"    {example!r}" for example in tally.examples[fate]]
            if skippable and not self.skips_bad_rows:
                lines.append('Mend them, or set them aside with input.bad_rows = "skip".')
            raise InputError("\n".join(lines))
        if not tally.fates[RowStatus.USED] and not self.kind.may_be_empty:
            only = " with a rating" if tally.fates[RowStatus.NO_RATING] else " of data"
            raise InputError(f"{self.label} has no rows{only}")
        return replace(self, tally=tally)

    def collect(self, most_rows: int) -> tuple["Table", pa.Table | None]:
        """All rows on the driver, for tables of the catalogue's size."""
        if self.size > most_rows:
            raise InputError(f"{self.label} has {self.size:,} rows; the limit is {most_rows:,}")
        parts = self.rows().collect()
        table = self.checked(sum((tally for _, tally in parts), RowCounts()))
        return table, pa.concat_tables([rows for rows, _ in parts]) if parts else None

    def count(self, *fates: RowStatus) -> int:
        return sum(self.tally.fates[fate] for fate in fates) if self.tally else 0

    def has(self, role: str) -> bool:
        return role in self.meaning.roles

    @property
    def attribute_names(self) -> list[str]:
        return [self.opened.names[at].strip() for at in self.meaning.attributes]

    def needed_type(self, role: str) -> str:
        """The narrowest type that holds this table's ids."""
        return self.tally.id_types.get(role, "int8") if self.tally else "int8"

    def given_type(self, role: str) -> str:
        """The type in which this table's ids came."""
        given = self.opened.type_of(self.meaning.roles[role])
        numeric = _INTEGERS.get(given.simpleString(), "int64")
        declared = numeric if isinstance(given, T.NumericType) else "string"
        return ids.widest_type([declared, self.needed_type(role)])

    def account(self, merged: int = 0) -> dict[str, Any]:
        """What was understood, and what became of each row."""
        names, roles = self.opened.names, self.meaning.roles
        taken = {*roles.values(), *self.meaning.attributes}
        fates = {
            "used": self.count(RowStatus.USED) - merged,
            "merged": merged,
            "blank": self.count(RowStatus.BLANK) + self.empty_lines,
            "without_rating": self.count(RowStatus.NO_RATING),
            "set_aside": self.count(*FAULTS),
        }
        return {
            "source": self.label,
            "format": self.opened.format,
            "columns": {role: names[at] for role, at in roles.items()},
            "attributes": self.attribute_names,
            "ignored": [name for at, name in enumerate(names) if at not in taken],
            "rows": sum(fates.values()),
            **fates,
            **({} if self.unmatched is None else {"unmatched": self.unmatched}),
        }

    def set_aside(self) -> Partitioned[pa.Table]:
        """The bad rows, whole, each with its problem."""
        cleaner, name = self.cleaner, self.kind.name

        def bad_rows(raw: pa.Table) -> pa.Table:
            _, fates = cleaner.judge(raw)
            bad = np.isin(fates, list(FAULTS))
            problems = [FAULTS[fate] for fate in fates[bad]]
            columns = [[name] * len(problems), problems, row_texts(raw.filter(bad))]
            return pa.table(columns, schema=SET_ASIDE)

        return raw_rows(self.opened, self.meaning, whole_lines=True).map(bad_rows)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
