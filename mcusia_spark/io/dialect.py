"""The shape of a delimited file, settled from its first lines."""

import csv
import io
from collections import Counter
from dataclasses import dataclass

from mcusia_spark.columns import GENRES, ITEM, RANK, RATING, TIME, TITLE, USER
from mcusia_spark.config import TableSettings
from mcusia_spark.errors import InputError
from mcusia_spark.io import specs
from mcusia_spark.io.numbers import is_number
from mcusia_spark.io.specs import TableSpec

Row = list[str]

_DELIMITERS = ("::", "\t", ";", ",", "|")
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


def find_dialect(head: str, kind: TableSpec, settings: TableSettings, label: str) -> Dialect:
    stated = settings.delimiter
    readings = {mark: _split(head, mark, label) for mark in ([stated] if stated else _DELIMITERS)}
    if not any(readings.values()):
        raise InputError(f"{label} is empty")
    dialect = _with_header(readings, kind, settings)
    if not dialect and not stated and len(kind.ids) > 1 and _most_regular(readings) is None:
        readings = {" ": _split(head, " ", label)} | readings
        dialect = _with_header(readings, kind, settings)
    if dialect:
        return dialect
    delimiter = _most_regular(readings) or stated or ","
    rows = readings[delimiter]
    if settings.names:
        headed = list(map(specs.plain, rows[0])) == list(map(specs.plain, settings.names))
        return Dialect(delimiter, settings.names, rows[:headed], rows[headed:])
    if not settings.columns and (names := _names_by_position(rows, kind)):
        return Dialect(delimiter, names, [], rows)
    header = max(range(min(len(rows), _HEADER_WITHIN)), key=lambda at: _filled(rows[at]))
    return Dialect(delimiter, rows[header], rows[: header + 1], rows[header + 1 :])


def _split(head: str, delimiter: str, label: str) -> list[Row]:
    # The csv module splits at one character only.
    mark = delimiter if len(delimiter) == 1 else "\x1f"
    reader = csv.reader(
        io.StringIO(head.replace(delimiter, mark), newline=""),
        delimiter=mark,
        skipinitialspace=mark != " ",
        quoting=csv.QUOTE_MINIMAL if quotes(delimiter) else csv.QUOTE_NONE,
    )
    try:
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"{label} is not a table: {error}. Is a quotation left open?") from None
    return [row for row in rows if any(row)]


def _with_header(
    readings: dict[str, list[Row]], kind: TableSpec, stated: TableSettings
) -> Dialect | None:
    """The reading in which some early row names the columns that this kind of table needs."""
    found = []
    for delimiter, rows in readings.items():
        for at, row in enumerate(rows[:_HEADER_WITHIN]):
            claims = specs.candidates(kind, row, dict[str, str](stated.columns.items()))
            roles = sum(map(bool, claims.values()))
            below_data = any(_filled(earlier) >= _filled(row) > 1 for earlier in rows[:at])
            named = all(claims[role] for role in kind.ids) and not is_number(row[0])
            if named and (roles > 1 or not below_data):
                found.append(((roles, _filled(row), -at), delimiter, at))
    if not found:
        return None
    _, delimiter, at = max(found, key=lambda option: option[0])
    rows = readings[delimiter]
    names = rows[at][: max(at for at, name in enumerate(rows[at]) if name) + 1]
    return Dialect(delimiter, names, rows[: at + 1], rows[at + 1 :])


def _most_regular(readings: dict[str, list[Row]]) -> str | None:
    """The delimiter that splits the most rows into the same number of cells."""

    def regularity(delimiter: str) -> tuple[float, int]:
        rows = readings[delimiter]
        width = _usual_width(rows)
        return round(sum(len(row) == width for row in rows) / len(rows), 1), width

    splitting = [delimiter for delimiter, rows in readings.items() if _usual_width(rows) > 1]
    return max(splitting, key=regularity, default=None)


def _names_by_position(rows: list[Row], kind: TableSpec) -> Row | None:
    """The documented column order, if the first row is data and the cells bear that order out."""
    full = [row for row in rows if len(row) == _usual_width(rows)]
    columns = [list(cells) for cells in zip(*full, strict=True)]
    while len(columns) > 1 and not any(columns[-1]):
        columns.pop()
    rest = columns[len(kind.ids) :]
    if len(columns) < len(kind.ids):
        return None
    if not _starts_with_data(columns):
        return None
    if kind is specs.USERS:
        return [USER] + [f"column {number}" for number in range(2, len(columns) + 1)]
    if not rest:
        return list(kind.ids)
    if kind is specs.ITEMS:
        if len(rest) > 2 or any(_mostly_numbers(cells) for cells in rest):
            return None
        listed = any("|" in cell for cell in rest[0]) or 2 * len(set(rest[0])) <= len(full)
        if len(rest) == 1:
            return [ITEM, GENRES] if listed else None
        return None if listed else [ITEM, TITLE, GENRES]
    if len(kind.ids) == 1 or len(rest) > 2 or not _could_be_ratings(rest[0]):
        return None
    if kind is specs.LISTS:
        return [USER, ITEM, RANK] if len(rest) == 1 and {"1", "2"} <= set(rest[0]) else None
    if len(rest) == 2 and _could_be_ratings(rest[1]) and len(set(rest[1])) * 5 < len(full):
        return [USER, ITEM, RATING, TIME] if len(set(rest[1])) == 1 else None
    return [USER, ITEM, RATING, TIME][: len(columns)]


def _starts_with_data(columns: list[Row]) -> bool:
    """A header shows as words above numbers, or as cells that nothing below resembles."""

    def has_digit(cell: str) -> bool:
        return any(map(str.isdigit, cell))

    if any(
        not is_number(cells[0]) and cells[0] and _mostly_numbers(cells[1:]) for cells in columns
    ):
        return False
    if len(columns) == 1:
        first, *others = columns[0]
        return has_digit(first) or not others or not all(map(has_digit, others))
    return any(has_digit(cells[0]) or cells[0] in cells[1:] for cells in columns)


def _could_be_ratings(cells: Row) -> bool:
    sizes = [abs(float(cell.replace(",", "."))) for cell in cells if is_number(cell)]
    return _mostly_numbers(cells) and 2 * sum(size <= 100 for size in sizes) > len(sizes)


def _mostly_numbers(cells: Row) -> bool:
    return 2 * sum(map(is_number, cells)) > _filled(cells)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))
