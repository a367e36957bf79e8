"""The dialect of a delimited file, settled from its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from mcusia_spark.config import TableSettings
from mcusia_spark.errors import InputError
from mcusia_spark.io import specs
from mcusia_spark.io.headerless import names_by_position
from mcusia_spark.io.numbers import is_number
from mcusia_spark.io.specs import TableSpec

Row = list[str]
Readings = dict[str, list[Row]]
"""For each delimiter that is tried, the rows that it gives."""

_DELIMITERS = ("::", "\t", ";", ",", "|")
# A title above the header is a few rows long.
_HEADER_WITHIN = 50


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: Row
    above: list[Row]
    """The header and whatever stands above it; empty if there is no header."""
    rows: list[Row]
    """The first rows of data."""

    @property
    def width(self) -> int:
        """The cells in a row: more than the names if rows end in a delimiter."""
        return max(len(self.names), _usual_width(self.rows))

    def __str__(self) -> str:
        return f"text split by {self.delimiter!r}, {'with' if self.above else 'without'} a header"


def quotes(delimiter: str) -> bool:
    """Whether quotation marks enclose cells. In `::` files they are part of the text."""
    return delimiter != "::"


def find_dialect(head: str, spec: TableSpec, settings: TableSettings, label: str) -> Dialect:
    readings = _readings(head, spec, settings, label)
    if not any(readings.values()):
        raise InputError(f"{label} is empty")
    if dialect := _with_header(readings, spec, settings):
        return dialect
    delimiter = _most_regular(readings) or _one_column_delimiter(readings, spec)
    rows = readings[delimiter]
    if settings.names:
        headed = list(map(specs.plain, rows[0])) == list(map(specs.plain, settings.names))
        return Dialect(delimiter, settings.names, rows[:headed], rows[headed:])
    if not settings.columns and (names := names_by_position(_full_rows(rows), spec)):
        return Dialect(delimiter, names, [], rows)
    header = max(range(min(len(rows), _HEADER_WITHIN)), key=lambda at: _filled(rows[at]))
    return _headed(delimiter, rows, header, spec)


def header_in(line: str, spec: TableSpec, settings: TableSettings) -> Dialect | None:
    """This line as a header, if it names the columns that the table needs."""
    return _with_header(_readings(line, spec, settings, line), spec, settings)


def split(head: str, delimiter: str, label: str) -> list[Row]:
    """The rows that are not blank, as trimmed cells."""
    # The csv module splits at one character only.
    mark = delimiter if len(delimiter) == 1 else "\x1f"
    reader = csv.reader(
        io.StringIO(head.replace(delimiter, mark).replace("\n\ufeff", "\n"), newline=""),
        delimiter=mark,
        skipinitialspace=mark != " ",
        quoting=csv.QUOTE_MINIMAL if quotes(delimiter) else csv.QUOTE_NONE,
    )
    try:
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"{label} is not a table: {error}. Is a quotation left open?") from None
    return [row for row in rows if any(row)]


def _readings(head: str, spec: TableSpec, settings: TableSettings, label: str) -> Readings:
    if settings.delimiter:
        return {settings.delimiter: split(head, settings.delimiter, label)}
    readings = {mark: split(head, mark, label) for mark in _DELIMITERS}
    if len(spec.ids) > 1 and _most_regular(readings) is None:
        readings[" "] = split(head, " ", label)
    return readings


def _with_header(readings: Readings, spec: TableSpec, settings: TableSettings) -> Dialect | None:
    """The reading in which some early row names the columns that this kind of table needs."""
    stated = dict[str, str](settings.columns.items())
    found = []
    for delimiter, rows in readings.items():
        for at, row in enumerate(rows[:_HEADER_WITHIN]):
            claims = specs.candidates(spec, row, stated)
            if is_number(row[0]) or not all(claims[role] for role in spec.ids):
                continue
            roles = sum(map(bool, claims.values()))
            below_data = any(_filled(earlier) >= _filled(row) > 1 for earlier in rows[:at])
            # In a list of ids, a word such as `book` may be one of them.
            maybe_an_id = (
                _filled(row) == 1
                and not stated
                and not specs.surely_names_an_id("".join(row))
                and (spec.is_filter or not all(map(_is_title, rows[:at])))
            )
            if not maybe_an_id and (roles > 1 or not below_data):
                found.append(((roles, _filled(row), len(row), -at), delimiter, at))
    if not found:
        return None
    best = max(merit for merit, _, _ in found)
    tied = {delimiter: at for merit, delimiter, at in found if merit == best}
    delimiter = _one_column_delimiter({mark: readings[mark] for mark in tied}, spec)
    return _headed(delimiter, readings[delimiter], tied[delimiter], spec)


def _headed(delimiter: str, rows: list[Row], header_at: int, spec: TableSpec) -> Dialect:
    """Rows above the header are a title, unless they look like the data, as in a sorted file."""
    header = rows[header_at]
    below = rows[header_at + 1 :]
    width = max(at for at, name in enumerate(header) if name) + 1
    # A header that ends in a delimiter has a last column without a name, or none.
    if _usual_width(below) == len(header) and any(any(row[width:]) for row in below):
        width = len(header)
    shapes = set(map(_shape, below))

    def is_data(row: Row) -> bool:
        if spec.blocks:
            return len(row) >= width and _filled(row) >= len(spec.ids) and row[0] != "sep="
        return _shape(row) in shapes and not _is_title(row) if width > 1 else not _is_title(row)

    title = [row for row in rows[:header_at] if not is_data(row)]
    data = [row for row in rows[:header_at] if is_data(row)]
    return Dialect(delimiter, header[:width], [*title, header], data + below)


def _is_title(row: Row) -> bool:
    """Whether a row above the header starts with prose, or with a spreadsheet's `sep=`."""
    return bool(re.search(r"\w\W*\s+\W*\w|^sep=|^#|:$", row[0]))


def _shape(row: Row) -> tuple[tuple[bool, bool], ...]:
    return tuple((bool(cell), is_number(cell)) for cell in row)


def _one_column_delimiter(readings: Readings, spec: TableSpec) -> str:
    """Where no delimiter splits the header or most rows: a comma, which allows quoting.

    In an exclusion file it is one that splits some row, so that `A;recalled` is a bad row and
    not an id that blocks nothing.
    """
    usual = [mark for mark in ",;\t" if mark in readings] or list(readings)
    if spec.blocks:
        return max(usual, key=lambda mark: sum(map(len, readings[mark])))
    return usual[0]


def _most_regular(readings: Readings) -> str | None:
    """The delimiter that splits the most rows into the same number of cells."""

    def regularity(delimiter: str) -> tuple[float, int]:
        rows = readings[delimiter]
        width = _usual_width(rows)
        return round(sum(len(row) == width for row in rows) / len(rows), 1), width

    splitting = [delimiter for delimiter, rows in readings.items() if _usual_width(rows) > 1]
    return max(splitting, key=regularity, default=None)


def _full_rows(rows: list[Row]) -> list[Row]:
    width = _usual_width(rows)
    return [row for row in rows if len(row) == width]


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))
