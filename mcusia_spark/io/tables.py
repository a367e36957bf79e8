"""The one reader: any source, of any kind, as checked rows and an account of them."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from mcusia_spark.columns import BASKET, EVENT, RATING, TIME, TITLE, WEIGHT
from mcusia_spark.config import InputSettings, TableSettings
from mcusia_spark.engine.failures import explained_failures, secret_words
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.progress import log
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids, specs
from mcusia_spark.io.counts import FAULTS, NEVER_SKIPPED, RowCounts, RowStatus
from mcusia_spark.io.events import EventWeights, line_to_paste
from mcusia_spark.io.formats import open_source
from mcusia_spark.io.mapping import ColumnMapping, map_columns
from mcusia_spark.io.missing import holds_only_numbers
from mcusia_spark.io.opened import Opened, Survey
from mcusia_spark.io.projection import TIME_TYPES, raw_rows, with_status
from mcusia_spark.io.sources import Source, label_of
from mcusia_spark.io.specs import TableSpec
from mcusia_spark.io.times import ISO, find_time_format
from mcusia_spark.io.validation import RowValidator
from mcusia_spark.io.where import Filtered, apply_where, columns_in

SET_ASIDE = pa.schema([("table", pa.string()), ("problem", pa.string()), ("row", pa.string())])
_INTEGERS = {"tinyint": "int8", "smallint": "int16", "int": "int32"}
# Beside an event column, more empty ratings than this are events that would be lost, not gaps.
_MOST_UNRATED_SHARE = 0.05


@dataclass(frozen=True)
class Table:
    kind: TableSpec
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
        url = source if isinstance(source, str) else ""
        with explained_failures(reading=label, withheld=secret_words(url, own.options)):
            opened = open_source(spark, source, kind, own, own.encoding or settings.encoding)
            mapping = map_columns(opened, kind, settings, label)
            survey = opened.survey(_needed_columns(opened, mapping, own))
            if not survey.rows and not opened.dialect and not kind.may_be_empty:
                raise InputError(f"{label} has no rows of data")
            opened = with_status(opened, mapping, survey.other_headers)
            validator = _validator(opened, survey, kind, mapping, settings, label)
            passed = Filtered(opened, kept=survey.rows, dropped=0)
            if own.where:
                passed = apply_where(opened, own.where, f"input.{kind.name}.where")
        if opened.dialect and not opened.dialect.above and not own.names:
            log.warning("%s has no header, and is read as %s", label, ", ".join(opened.names))
        return Table(
            kind,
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
        counts = counts or self.tally
        if counts is None:
            counts = self.rows().map(operator.itemgetter(1)).reduce(operator.add, RowCounts())
        table = replace(self, tally=counts)
        table._refuse_unknown_events(counts)
        table._refuse_lost_events()
        table._refuse_bad_rows(counts)
        table._refuse_no_rows()
        return table

    def collect(self, most_rows: int) -> tuple["Table", pa.Table | None]:
        """All rows on the driver, for tables of the catalogue's size."""
        if self.size > most_rows:
            raise InputError(f"{self.label} has {self.size:,} rows; the limit is {most_rows:,}")
        parts = self.rows().collect()
        table = self.checked(sum((counts for _, counts in parts), RowCounts()))
        return table, pa.concat_tables([rows for rows, _ in parts]) if parts else None

    def count(self, *statuses: RowStatus) -> int:
        return sum(self.tally.statuses[status] for status in statuses) if self.tally else 0

    def has(self, role: str) -> bool:
        return (EVENT if role == WEIGHT else role) in self.mapping.roles

    @property
    def attribute_names(self) -> list[str]:
        return [self.opened.names[at].strip() for at in self.mapping.attributes]

    def needed_type(self, role: str) -> str:
        """The narrowest type that holds this table's ids."""
        return self.tally.id_types.get(role, "int8") if self.tally else "int8"

    def given_type(self, role: str) -> str:
        """The type in which this table's ids came."""
        given = self.opened.type_of(self.mapping.roles[role])
        numeric = _INTEGERS.get(given.simpleString(), "int64")
        declared = numeric if isinstance(given, T.NumericType) else "string"
        return ids.widest_type([declared, self.needed_type(role)])

    def account(self, merged: int = 0) -> dict[str, Any]:
        """What was understood, and what became of each row."""
        names = self.opened.names
        taken = {*self.mapping.roles.values(), *self.mapping.attributes}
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
            "ignored": [name for at, name in enumerate(names) if name and at not in taken],
            "rows": sum(rows.values()),
            **rows,
        }
        if self.tally and self.kind.holds_interactions:
            by_count = sorted(self.tally.event_types.items(), key=lambda pair: (-pair[1], pair[0]))
            account["event_types"] = dict(by_count)
        if self.unmatched is not None:
            account["unmatched"] = self.unmatched
        return account

    def set_aside(self) -> Partitioned[pa.Table]:
        """The bad rows, whole, each with its problem."""
        validator = self.validator
        name = self.kind.name

        def bad_rows(raw: pa.Table) -> pa.Table:
            _, statuses = validator.validate(raw)
            bad = np.isin(statuses, list(FAULTS))
            problems = [FAULTS[status] for status in statuses[bad]]
            columns = [[name] * len(problems), problems, validator.row_texts(raw.filter(bad))]
            return pa.table(columns, schema=SET_ASIDE)

        return raw_rows(self.opened, self.mapping, whole_lines=True).map(bad_rows)

    def _refuse_unknown_events(self, counts: RowCounts) -> None:
        # A second header, or a misread file, would otherwise be reported as an event type.
        if not self.count(RowStatus.UNKNOWN_EVENT) or self.count(*NEVER_SKIPPED):
            return
        unknown = [name for name in counts.event_types if self.validator.weights.get(name) is None]
        raise InputError(
            f"{self.label}: {_rows(self.count(RowStatus.UNKNOWN_EVENT))} with an unknown event "
            "type. Add this line to the settings, with your own weights "
            "(a view is 1, a purchase 8, a refund -8, and 0 ignores a type):\n"
            + line_to_paste(unknown, self.stated_weights)
        )

    def _refuse_lost_events(self) -> None:
        unrated = self.count(RowStatus.NO_RATING)
        share = unrated / max(unrated + self.count(RowStatus.USED), 1)
        if self.mapping.unused_event and share > _MOST_UNRATED_SHARE:
            rating = self.opened.names[self.mapping.roles[RATING]]
            raise InputError(
                f"{self.label} has both {self.mapping.unused_event!r} and {rating!r}, and "
                f"{_rows(unrated)} without a rating would be lost.\n"
                "Set input.implicit = true to read all rows as events, or "
                f'input.{self.kind.name}.columns.rating = "{rating}" to use the ratings alone'
            )

    def _refuse_bad_rows(self, counts: RowCounts) -> None:
        faults = sorted(counts.statuses.keys() & FAULTS.keys())
        # To skip a row of an exclusion file would let its item through.
        skippable = NEVER_SKIPPED.isdisjoint(faults) and not self.kind.blocks
        if not faults or (self.skips_bad_rows and skippable and self.count(RowStatus.USED)):
            return
        lines = [f"{self.label}: {_rows(self.count(*faults))} cannot be used."]
        for status in faults:
            lines.append(f"{_rows(self.count(status))} with {FAULTS[status]}:")
            lines += [f"    {example!r}" for example in counts.examples[status]]
        if skippable and not self.skips_bad_rows:
            lines.append('Mend them, or set them aside with input.bad_rows = "skip".')
        raise InputError("\n".join(lines))

    def _refuse_no_rows(self) -> None:
        if self.count(RowStatus.USED) or self.kind.may_be_empty:
            return
        causes = {
            "with a user: all are guests'": self.count(RowStatus.GUEST),
            "with a rating": self.count(RowStatus.NO_RATING),
            "with an item and an event weight other than 0": self.count(RowStatus.NO_SIGNAL),
            f"that pass input.{self.kind.name}.where": self.filtered,
        }
        cause = next((cause for cause, count in causes.items() if count), "of data")
        raise InputError(f"{self.label} has no rows {cause}")


def _needed_columns(opened: Opened, mapping: ColumnMapping, settings: TableSettings) -> list[int]:
    """The columns that every file must have."""
    roles = [at for role, at in mapping.roles.items() if role not in (TITLE, BASKET)]
    return sorted({*roles, *mapping.attributes, *columns_in(settings.where or "", opened.names)})


def _validator(
    opened: Opened,
    survey: Survey,
    kind: TableSpec,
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
        time_format = find_time_format(opened.first_cells(at), label)
    guest_ids = tuple(settings.guests) if kind.holds_interactions else ()
    # In an exclusion file `NA` stays an id, since the catalogue may have one.
    with_markers = kind.ids if survey.may_have_markers and not kind.blocks else ()
    return RowValidator(
        delimited=opened.dialect is not None,
        keyed=opened.format == "json",
        may_be_garbled=survey.may_be_garbled,
        scale=settings.scale,
        time_format=time_format,
        weights=EventWeights.of(settings.event_weights),
        numeric_ids=tuple(
            role
            for role in with_markers
            if holds_only_numbers(opened, mapping.roles[role], guest_ids)
        ),
        guest_ids=guest_ids,
        events=kind.holds_interactions and RATING not in mapping.roles,
        personal=kind is specs.USERS,
    )


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
