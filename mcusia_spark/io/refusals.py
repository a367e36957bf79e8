"""The errors that a table's row counts call for."""

from typing import TYPE_CHECKING

from mcusia_spark.columns import RATING
from mcusia_spark.errors import InputError
from mcusia_spark.io.counts import FAULTS, NEVER_SKIPPED, RowCounts, RowStatus
from mcusia_spark.io.events import line_to_paste

if TYPE_CHECKING:
    from mcusia_spark.io.tables import Table

# Beside an event column, more empty ratings than this are events that would be lost, not gaps.
_MOST_UNRATED_SHARE = 0.05


def refuse_if_needed(table: "Table", counts: RowCounts) -> None:
    _refuse_unknown_events(table, counts)
    _refuse_lost_events(table)
    _refuse_bad_rows(table, counts)
    _refuse_no_rows(table)


def _refuse_unknown_events(table: "Table", counts: RowCounts) -> None:
    # A second header, or a misread file, would otherwise be reported as an event type.
    if not table.count(RowStatus.UNKNOWN_EVENT) or table.count(*NEVER_SKIPPED):
        return
    unknown = [name for name in counts.event_types if table.validator.weights.get(name) is None]
    raise InputError(
        f"{table.label}: {_rows(table.count(RowStatus.UNKNOWN_EVENT))} with an unknown event "
        "type. Add this line to the settings, with your own weights "
        "(a view is 1, a purchase 8, a refund -8, and 0 ignores a type):\n"
        + line_to_paste(unknown, table.stated_weights)
    )


def _refuse_lost_events(table: "Table") -> None:
    unrated = table.count(RowStatus.NO_RATING)
    share = unrated / max(unrated + table.count(RowStatus.USED), 1)
    if table.mapping.unused_event and share > _MOST_UNRATED_SHARE:
        rating = table.opened.names[table.mapping.roles[RATING]]
        raise InputError(
            f"{table.label} has both {table.mapping.unused_event!r} and {rating!r}, and "
            f"{_rows(unrated)} without a rating would be lost.\n"
            "Set input.implicit = true to read all rows as events, or "
            f'input.{table.spec.name}.columns.rating = "{rating}" to use the ratings alone'
        )


def _refuse_bad_rows(table: "Table", counts: RowCounts) -> None:
    faults = sorted(counts.statuses.keys() & FAULTS.keys())
    # To skip a row of an exclusion file would let its item through.
    skippable = NEVER_SKIPPED.isdisjoint(faults) and not table.spec.blocks
    if not faults or (table.skips_bad_rows and skippable and table.count(RowStatus.USED)):
        return
    lines = [f"{table.label}: {_rows(table.count(*faults))} cannot be used."]
    for status in faults:
        lines.append(f"{_rows(table.count(status))} with {FAULTS[status]}:")
        lines += [f"    {example!r}" for example in counts.examples[status]]
    if skippable and not table.skips_bad_rows:
        lines.append('Mend them, or set them aside with input.bad_rows = "skip".')
    raise InputError("\n".join(lines))


def _refuse_no_rows(table: "Table") -> None:
    if table.count(RowStatus.USED) or table.spec.may_be_empty:
        return
    causes = {
        "with a user: all are guests'": table.count(RowStatus.GUEST),
        "with a rating": table.count(RowStatus.NO_RATING),
        "with an item and an event weight other than 0": table.count(RowStatus.NO_SIGNAL),
        f"that pass input.{table.spec.name}.where": table.filtered,
    }
    cause = next((cause for cause, count in causes.items() if count), "of data")
    raise InputError(f"{table.label} has no rows {cause}")


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
