"""The one reader: any source, of any kind, as checked rows and an account of them."""

import operator
import re
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.columns import ITEM, RANK, RATING, SCORE, TIME, USER
from mcusia_spark.config import InputSettings, TableSettings
from mcusia_spark.data import ids
from mcusia_spark.data.cleaning import FATE, FAULTS, NEVER_SKIPPED, Cleaner, Fate, Tally, row_texts
from mcusia_spark.data.kinds import Kind, plain
from mcusia_spark.data.layout import Layout, is_number
from mcusia_spark.data.meaning import Meaning, cells_of, find_meaning
from mcusia_spark.data.sources import MISFIT, Opened, Source, label_of, open_source
from mcusia_spark.data.times import ISO, find_time_format
from mcusia_spark.engine.failures import explained_failures
from mcusia_spark.engine.parcels import Parcels
from mcusia_spark.errors import InputError

ATTRIBUTE_MARK = "@"
"""Starts the name of an attribute column, so that it can never clash with one of ours."""
LIST_MARK = "\x1f"
"""Ends each element of an array column once it is text."""
SET_ASIDE = pa.schema([("table", pa.string()), ("problem", pa.string()), ("row", pa.string())])
_INTEGERS = {T.ByteType: "int8", T.ShortType: "int16", T.IntegerType: "int32", T.LongType: "int64"}


@dataclass(frozen=True)
class Table:
    kind: Kind
    label: str
    opened: Opened
    meaning: Meaning
    cleaner: Cleaner
    skips_bad_rows: bool
    size: int
    """About how many rows there are."""
    empty_lines: int
    tally: Tally | None = None
    """What became of the rows, once a pass over them has been made."""
    unmatched: int | None = None
    """For a filter of items: how many of its ids are not in the catalogue."""

    @staticmethod
    def open(spark: SparkSession, source: Source, kind: Kind, settings: InputSettings) -> "Table":
        own: TableSettings = getattr(settings, kind.name)
        label = label_of(source, kind)
        with explained_failures(reading=label):
            opened = open_source(spark, source, kind, own, own.encoding or settings.encoding)
            meaning = find_meaning(opened, kind, own, settings.implicit, label)
            at, time_format = meaning.roles.get(TIME), settings.time_format or ISO
            if at is not None and not settings.time_format and _is_text(opened, at):
                time_format = find_time_format(cells_of(opened, at), label)
            size, empty_lines = opened.count()
        if not size and not opened.layout and not kind.may_be_empty:
            raise InputError(f"{label} has no rows of data")
        cleaner = Cleaner(opened.layout is not None, settings.scale, time_format)
        skips = settings.bad_rows == "skip"
        return Table(kind, label, opened, meaning, cleaner, skips, size, empty_lines)

    def rows(self) -> Parcels[tuple[pa.Table, Tally]]:
        return self._raw().map(self.cleaner.clean)

    def checked(self, tally: Tally | None = None) -> "Table":
        """This table with the tally of a pass over it, or the error that the tally calls for."""
        if tally is None:
            tallies = self.rows().map(operator.itemgetter(1))
            tally = sum(tallies.pipe(lambda some: [sum(some, Tally())]).collect(), Tally())
        faults = {fate: count for fate, count in sorted(tally.fates.items()) if fate in FAULTS}
        skippable = not faults.keys() & set(NEVER_SKIPPED)
        if faults and not (self.skips_bad_rows and skippable and tally.fates[Fate.USED]):
            lines = [f"{self.label}: {_rows(sum(faults.values()))} cannot be used."]
            for fate, count in faults.items():
                lines.append(f"{_rows(count)} with {FAULTS[fate]}:")
                lines += [f"    {example!r}" for example in tally.examples[fate]]
            if skippable and not self.skips_bad_rows:
                lines.append('Mend them, or set them aside with input.bad_rows = "skip".')
            raise InputError("\n".join(lines))
        if not tally.fates[Fate.USED] and not self.kind.may_be_empty:
            only = " with a rating" if tally.fates[Fate.NO_RATING] else " of data"
            raise InputError(f"{self.label} has no rows{only}")
        return replace(self, tally=tally)

    def collect(self, most_rows: int) -> tuple["Table", pa.Table | None]:
        """All rows on the driver, for tables of the catalogue's size."""
        if self.size > most_rows:
            raise InputError(f"{self.label} has {self.size:,} rows; the limit is {most_rows:,}")
        parts = self.rows().collect()
        table = self.checked(sum((tally for _, tally in parts), Tally()))
        return table, pa.concat_tables([rows for rows, _ in parts]) if parts else None

    def count(self, *fates: Fate) -> int:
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
        given = _type(self.opened, self.meaning.roles[role])
        numeric = _INTEGERS.get(type(given), "int64")  # type: ignore[call-overload]
        declared = numeric if isinstance(given, T.NumericType) else "string"
        return ids.widest_type([declared, self.needed_type(role)])

    def account(self, merged: int = 0) -> dict[str, Any]:
        """What was understood, and what became of each row."""
        names, roles = self.opened.names, self.meaning.roles
        taken = {*roles.values(), *self.meaning.attributes}
        fates = {
            "used": self.count(Fate.USED) - merged,
            "merged": merged,
            "blank": self.count(Fate.BLANK) + self.empty_lines,
            "without_rating": self.count(Fate.NO_RATING),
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

    def set_aside(self) -> Parcels[pa.Table]:
        """The bad rows, whole, each with its problem."""
        cleaner, name = self.cleaner, self.kind.name
        cells = [F.coalesce(F.col(cell).cast("string"), F.lit("")) for cell in _cells(self.opened)]
        line = F.concat_ws(self.opened.layout.delimiter if self.opened.layout else ",", *cells)

        def bad_rows(raw: pa.Table) -> pa.Table:
            _, fates = cleaner.judge(raw)
            bad = np.isin(fates, list(FAULTS))
            problems = [FAULTS[fate] for fate in fates[bad]]
            columns = [[name] * len(problems), problems, row_texts(raw.filter(bad))]
            return pa.table(columns, schema=SET_ASIDE)

        return self._raw(text=line).map(bad_rows)

    def _raw(self, text: Column | None = None) -> Parcels[pa.Table]:
        opened = self.opened
        columns = [self._typed(role, at).alias(role) for role, at in self.meaning.roles.items()]
        for name, at in zip(self.attribute_names, self.meaning.attributes, strict=True):
            cells = F.col(f"c{at}")
            if isinstance(_type(opened, at), T.ArrayType):
                cells = F.array_join(cells.cast(T.ArrayType(T.StringType())), LIST_MARK, "")
                cells = F.concat(cells, F.lit(LIST_MARK))
            columns.append(cells.cast("string").alias(ATTRIBUTE_MARK + name))
        texts = [] if text is None else [text]
        if MISFIT in opened.frame.columns:
            fate = F.when(F.col(MISFIT).isNotNull(), Fate.MISFIT.value)
            if opened.layout:
                fate = _fate_of_line(opened.layout, self.meaning, _cells(opened))
            columns.append(fate.otherwise(Fate.USED.value).cast(T.ByteType()).alias(FATE))
            texts.insert(0, F.col(MISFIT))
        if texts:
            columns.append(F.coalesce(*texts).alias(MISFIT))
        return Parcels.of_rows(opened.frame.select(*columns))

    def _typed(self, role: str, at: int) -> Column:
        """The column as an integer, a float or text, which is all that tasks need to know."""
        column, given = F.col(f"c{at}"), _type(self.opened, at)
        if isinstance(given, T.ArrayType | T.MapType | T.StructType | T.BinaryType):
            name = self.opened.names[at]
            raise InputError(f"{self.label}: {name!r} holds {given.simpleString()}, not a {role}")
        if role == TIME and isinstance(given, T.DateType | T.TimestampType | T.TimestampNTZType):
            return column.cast("timestamp").cast("double")
        if role in (USER, ITEM) and isinstance(given, T.DecimalType):
            return F.regexp_replace(column.cast("string"), r"\.0*$", "")
        if role in (USER, ITEM) and isinstance(given, T.NumericType):
            return column
        numeric = isinstance(given, T.NumericType | T.BooleanType)
        return column.cast(
            "double" if numeric and role in (RATING, TIME, RANK, SCORE) else "string"
        )


def _fate_of_line(layout: Layout, meaning: Meaning, cells: list[str]) -> Column:
    """What can only be told from a whole line of delimited text.

    Using every cell also stops Spark from pruning columns, after which it would not count them.
    """
    line = F.concat_ws(LIST_MARK, *cells)
    above = [LIST_MARK.join(filter(None, row[: layout.width])) for row in layout.above]
    mark, named = re.escape(layout.delimiter), len(layout.names)
    padded = f"^(?:(?:(?!{mark}).)*{mark}){{{named - 1}}}(?:(?!{mark}).)*(?:{mark}|\\s)*$"
    misfit = F.col(MISFIT).isNotNull() & ~F.col(MISFIT).rlike(padded)
    for extra in cells[named:]:
        misfit |= F.col(extra).isNotNull()
    headers = [bom + text for text in above for bom in ("", "\ufeff")]
    fate = F.when(
        line.isin("", *headers), F.when(line == "", Fate.BLANK.value).otherwise(Fate.HEADER.value)
    )
    if layout.above:
        words = [name for name in layout.names if not is_number(name)]
        names = {form for name in words for form in (name, name.lower(), plain(name))}
        id_cells = [F.col(f"c{at}") for role, at in meaning.roles.items() if role in (USER, ITEM)]
        all_names = reduce(operator.and_, (cell.isin(*names) for cell in id_cells))
        fate = fate.when(all_names, Fate.OTHER_HEADER.value)
    return fate.when(misfit, Fate.MISFIT.value)


def _cells(opened: Opened) -> list[str]:
    return [name for name in opened.frame.columns if name != MISFIT]


def _type(opened: Opened, at: int) -> T.DataType:
    return opened.frame.schema[f"c{at}"].dataType


def _is_text(opened: Opened, at: int) -> bool:
    return isinstance(_type(opened, at), T.StringType)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
