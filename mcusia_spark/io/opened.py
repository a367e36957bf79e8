"""A source as every format's reader returns it: columns that have no role yet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io.dialect import Dialect, Row

MALFORMED = "_corrupt_record"
"""Spark's column for the text of a row that does not fit the table."""
STATUS = "_status"
"""The column in which Spark says what it could tell of each row."""
HEAD_ROWS = 1_000
"""So many rows settle a file's dialect, and what its columns might be."""

Scan = Callable[[list[str]], Partitioned[pa.Table]]
"""Some named columns of all rows, as tasks read them without Spark."""


@dataclass(frozen=True)
class Survey:
    """What one cheap pass over a source shows, before its rows are parsed."""

    rows: int
    """About how many rows there are."""
    empty_lines: int = 0
    """The lines that Spark passes over."""
    may_be_garbled: bool = False
    """Whether U+FFFD in a cell shows bytes in another encoding, and is not the source's text."""
    marked_columns: set[int] | None = None
    """Those in which a cell may be `NULL` or its like. None: any."""
    other_headers: list[Row] = field(default_factory=list)
    """Other files' spellings of the same header."""
    scan: Scan | None = None


@dataclass(frozen=True)
class Opened:
    format: str
    frame: DataFrame
    """A column for each name, called as `cell_name` says, and perhaps `MALFORMED` and `STATUS`."""
    names: list[str]
    head: Callable[[], list[Row]]
    """The first rows, as text."""
    survey: Callable[[list[int]], Survey]
    """Count the rows, and check that every file has the given columns."""
    dialect: Dialect | None = None
    folder_values: dict[str, list[str]] = field(default_factory=dict)
    """The values of the columns that only folders' names give, as in `dt=2024-03-15/`."""
    scan: Scan | None = None
    """That of the survey, while no row is to be left out."""

    def cell(self, at: int) -> Column:
        return F.col(cell_name(at))

    def type_of(self, at: int) -> T.DataType:
        return self.frame.schema[cell_name(at)].dataType

    def in_folder_names(self, at: int) -> bool:
        return self.names[at] in self.folder_values

    def first_cells(self, at: int) -> list[str]:
        """The filled cells of one column in the first rows."""
        if self.in_folder_names(at):
            return self.folder_values[self.names[at]]
        return [row[at] for row in self.head() if len(row) > at and row[at]]


def cell_name(at: int) -> str:
    """A source's own names may repeat or hold any character, so columns go by position."""
    return f"_cell{at}"


def from_frame(format_name: str, frame: DataFrame) -> Opened:
    """Any DataFrame whose columns have names and types."""
    names = [name for name in frame.columns if name != MALFORMED]
    cells = [cell_name(at) for at in range(len(names))]
    unused = iter(cells)
    frame = frame.toDF(*(name if name == MALFORMED else next(unused) for name in frame.columns))

    @cache
    def head() -> list[Row]:
        rows = frame.select(*(F.col(cell).cast(T.StringType()) for cell in cells)).take(HEAD_ROWS)
        return [[(cell or "").strip() for cell in row] for row in rows]

    return Opened(format_name, frame, names, head, lambda _: Survey(frame.count()))
