"""The one reader: any source, of any kind, as checked rows and an account of them."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from mcusia_spark.columns import BASKET, EVENT, QUANTITY, RATING, TIME, TITLE, WEIGHT
from mcusia_spark.config import InputSettings, TableSettings
from mcusia_spark.engine.failures import explained_failures, secret_words
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.progress import log
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.counts import FAULTS, RowCounts, RowStatus
from mcusia_spark.io.events import EventWeights
from mcusia_spark.io.formats import open_source
from mcusia_spark.io.mapping import ColumnMapping, map_columns
from mcusia_spark.io.missing import holds_only_numbers
from mcusia_spark.io.numbers import thousands_mark
from mcusia_spark.io.opened import Opened, Survey
from mcusia_spark.io.projection import TIME_TYPES, raw_rows, with_status
from mcusia_spark.io.refusals import refuse_if_needed
from mcusia_spark.io.sources import Source, label_of
from mcusia_spark.io.specs import TableSpec
from mcusia_spark.io.times import ISO, find_time_format
from mcusia_spark.io.validation import RowValidator
from mcusia_spark.io.where import Filtered, apply_where, columns_in

SET_ASIDE = pa.schema([("table", pa.string()), ("problem", pa.string()), ("row", pa.string())])
_INTEGERS = {"tinyint": "int8", "smallint": "int16", "int": "int32"}


@dataclass(frozen=True)
class Table:
    spec: TableSpec
    label: str
    opened: Opened
    mapping: ColumnMapping
    validator: RowValidator
    stated_weights: dict[str, float]
    skips_bad_rows: bool
    size: int
    """About how many rows there are."""
    empty_lines: int
    filtered: int
    """The rows that `where` dropped."""
    counts: RowCounts | None = None
    """What became of the rows, once a pass over them has been made."""

    @staticmethod
    def open(
        spark: SparkSession, source: Source, spec: TableSpec, settings: InputSettings
    ) -> "Table":
        own: TableSettings = getattr(settings, spec.name)
        label = label_of(source, spec)
        url = source if isinstance(source, str) else ""
        with explained_failures(reading=label, withheld=secret_words(url, own.options)):
            opened = open_source(spark, source, spec, own, own.encoding or settings.encoding)
            mapping = map_columns(opened, spec, settings, label)
            survey = opened.survey(_needed_columns(opened, mapping, own))
            if not survey.rows and not opened.dialect and not spec.may_be_empty:
                raise InputError(f"{label} has no rows of data")
            opened = with_status(replace(opened, scan=survey.scan), mapping, survey.other_headers)
            validator = _validator(opened, survey, spec, mapping, settings, label)
            passed = Filtered(opened, kept=survey.rows, dropped=0)
            if own.where:
                passed = apply_where(opened, own.where, f"input.{spec.name}.where")
        if opened.dialect and not opened.dialect.above and not own.names:
            log.warning("%s has no header, and is read as %s", label, ", ".join(opened.names))
        return Table(
            spec,
            label,
            passed.opened,
            mapping,
            validator,
            settings.event_weights,
            skips_bad_rows=settings.bad_rows == "skip",
            size=passed.kept,
            empty_lines=survey.empty_lines,
            filtered=passed.dropped,
        )

    def rows(self) -> Partitioned[tuple[pa.Table, RowCounts]]:
        """The usable rows, with a column for each role and attribute. A guest's user is null."""
        return raw_rows(self.opened, self.mapping).map(self.validator.clean)

    def checked(self, counts: RowCounts | None = None) -> "Table":
        """This table with the counts of a pass over it, or the error that they call for."""
        counts = counts or self.counts
        if counts is None:
            counts = self.rows().map(operator.itemgetter(1)).reduce(operator.add, RowCounts())
        table = replace(self, counts=counts)
        refuse_if_needed(table, counts)
        return table

    def collect(self, most_rows: int) -> tuple["Table", pa.Table | None]:
        """All rows on the driver, for tables of the catalogue's size."""
        if self.size > most_rows:
            raise InputError(f"{self.label} has {self.size:,} rows; the limit is {most_rows:,}")
        parts = self.rows().collect()
        table = self.checked(sum((counts for _, counts in parts), RowCounts()))
        return table, pa.concat_tables([rows for rows, _ in parts]) if parts else None

    def count(self, *statuses: RowStatus) -> int:
        return sum(self.counts.statuses[status] for status in statuses) if self.counts else 0

    def has(self, role: str) -> bool:
        return (EVENT if role == WEIGHT else role) in self.mapping.roles

    @property
    def attribute_names(self) -> list[str]:
        return [self.opened.names[at].strip() for at in self.mapping.attributes]

    def needed_type(self, role: str) -> str:
        """The narrowest type that holds this table's ids."""
        return self.counts.id_types.get(role, "int8") if self.counts else "int8"

    def given_type(self, role: str) -> str:
        """The type in which this table's ids came."""
        given = self.opened.type_of(self.mapping.roles[role])
        numeric = _INTEGERS.get(given.simpleString(), "int64")
        declared = numeric if isinstance(given, T.NumericType) else "string"
        return ids.widest_type([declared, self.needed_type(role)])

    def account(self, merged: int = 0) -> dict[str, Any]:
        """What was understood, and what became of each row."""
        names = self.opened.names
        described_by = self.mapping.described_by
        taken = {*self.mapping.roles.values(), *self.mapping.attributes}
        taken = taken.union(*described_by.values())
        rows = {
            "used": self.count(RowStatus.USED) - merged,
            "merged": merged,
            "guests": self.count(RowStatus.GUEST),
            "filtered": self.filtered,
            "blank": self.count(RowStatus.BLANK) + self.empty_lines,
            "without_rating": self.count(RowStatus.NO_RATING),
            "without_signal": self.count(RowStatus.NO_SIGNAL),
            "set_aside": self.count(*FAULTS),
        }
        account = {
            "source": self.label,
            "format": self.opened.format,
            "columns": {role: names[at] for role, at in self.mapping.roles.items()},
            "attributes": self.attribute_names,
            **{kind.setting: [names[at] for at in some] for kind, some in described_by.items()},
            "ignored": [name for at, name in enumerate(names) if name and at not in taken],
            "rows": sum(rows.values()),
            **rows,
        }
        if self.counts and self.spec.holds_interactions:
            by_count = sorted(self.counts.event_types.items(), key=lambda pair: (-pair[1], pair[0]))
            account["event_types"] = dict(by_count)
        return account

    def set_aside(self) -> Partitioned[pa.Table]:
        """The bad rows, whole, each with its problem."""
        validator = self.validator
        name = self.spec.name

        def bad_rows(raw: pa.Table) -> pa.Table:
            _, statuses = validator.validate(raw)
            bad = np.isin(statuses, list(FAULTS))
            problems = [FAULTS[status] for status in statuses[bad]]
            columns = [[name] * len(problems), problems, validator.row_texts(raw.filter(bad))]
            return pa.table(columns, schema=SET_ASIDE)

        return raw_rows(self.opened, self.mapping, whole_lines=True).map(bad_rows)


def _needed_columns(opened: Opened, mapping: ColumnMapping, settings: TableSettings) -> list[int]:
    """The columns that every file must have."""
    roles = [at for role, at in mapping.roles.items() if role not in (TITLE, BASKET)]
    return sorted({*roles, *mapping.attributes, *columns_in(settings.where or "", opened.names)})


def _validator(
    opened: Opened,
    survey: Survey,
    spec: TableSpec,
    mapping: ColumnMapping,
    settings: InputSettings,
    label: str,
) -> RowValidator:
    time_format = settings.time_format or ISO
    at = mapping.roles.get(TIME)
    if (
        at is not None
        and not settings.time_format
        and not isinstance(opened.type_of(at), TIME_TYPES)
    ):
        time_format = find_time_format(opened.names[at], opened.first_cells(at), label)
    guest_ids = tuple(settings.guests) if spec.holds_interactions else ()
    # In an exclusion file `NA` stays an id, since the catalogue may have one.
    marked = survey.marked_columns
    with_markers = [
        role
        for role in spec.ids
        if not spec.blocks and (marked is None or mapping.roles[role] in marked)
    ]
    id_columns = [mapping.roles[role] for role in spec.ids]
    return RowValidator(
        delimited=opened.dialect is not None,
        # A JSON row, or a row of an exclusion file, may have its id under another name.
        skips_null_rows=opened.format != "json" and not (spec.blocks and len(opened.names) > 1),
        thousands=_thousands(opened, mapping.roles.get(QUANTITY)),
        may_be_garbled=survey.may_be_garbled,
        scale=settings.scale,
        time_format=time_format,
        weights=EventWeights.of(settings.event_weights),
        numeric_ids=tuple(
            role
            for role in with_markers
            if holds_only_numbers(opened, mapping.roles[role], id_columns, guest_ids)
        ),
        guest_ids=guest_ids,
        events=spec.holds_interactions and RATING not in mapping.roles,
        personal=spec is specs.USERS,
    )


def _thousands(opened: Opened, at: int | None) -> str:
    if at is None or not isinstance(opened.type_of(at), T.StringType):
        return ""
    mark = thousands_mark(pa.array(opened.first_cells(at), pa.string()))
    # Where commas do not split the cells, `1,200` might also be 1.2, and stays a bad row.
    in_doubt = mark == "," and opened.dialect and opened.dialect.delimiter != ","
    return "" if in_doubt else mark
