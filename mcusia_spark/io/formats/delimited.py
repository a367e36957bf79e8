"""Delimited text, such as CSV."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.io.dialect import Dialect, Row, find_dialect, header_in, quotes, split
from mcusia_spark.io.formats.lines import FileKey, Lines, file_named, lines_in_tasks, sum_over_lines
from mcusia_spark.io.formats.numeric_lines import NumericLines, numeric_lines
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.ids import flags
from mcusia_spark.io.listing import FILE_PATH
from mcusia_spark.io.missing import AMONG_NUMBERS
from mcusia_spark.io.opened import MALFORMED, Opened, Survey, cell_name
from mcusia_spark.io.specs import candidates, plain
from mcusia_spark.linalg.sparse import Array

_PROSE = re.compile(r"[^\W\d]\W*\s")
_MARKER = rf"(?i)\b({'|'.join(AMONG_NUMBERS)})\b"
_MARKED_LINES = 1_000


def open_delimited(request: Request) -> Opened:
    files = request.files
    head = request.first_text()
    dialect = find_dialect(head, request.spec, request.settings, files.label)
    frame = _parsed(request, dialect, head)

    names = dialect.names + [""] * (dialect.width - len(dialect.names))
    in_files = set(map(plain, names))
    folder_values = {k: v for k, v in files.folder_values.items() if plain(k) not in in_files}
    folder_columns = [
        files.folder_column(key, F.col(FILE_PATH)).cast(T.StringType()).alias(cell_name(at))
        for at, key in enumerate(folder_values, len(names))
    ]
    names += folder_values

    def survey(needed: list[int]) -> Survey:
        keys = [names[at] for at in needed if names[at] in folder_values]
        for file in files.names:
            if lacking := [key for key in keys if key not in files.folders_of(file)]:
                raise files.disagreement(file, f"is in no {lacking[0]}= folder, as others are")
        found = _survey(request, dialect)
        return replace(found, marked_columns=None) if keys else found

    frame = frame.select("*", *folder_columns)
    return Opened(str(dialect), frame, names, lambda: dialect.rows, survey, dialect, folder_values)


def _parsed(request: Request, dialect: Dialect, head: str) -> DataFrame:
    multiline = request.settings.multiline
    if multiline is None:
        # Quoted prose may break a line anywhere below the head. Ids, numbers and dates never do.
        prose = any(_PROSE.search(cell) for row in dialect.rows for cell in row)
        multiline = _is_wide(request) or (quotes(dialect.delimiter) and prose)
    reader = request.reader(
        sep=dialect.delimiter.replace("\\", "\\\\"),
        quote='"' if quotes(dialect.delimiter) else "",
        escape='"',
        encoding=request.charset,
        multiLine=multiline,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        mode="PERMISSIVE",
        columnNameOfCorruptRecord=MALFORMED,
        **({"lineSep": "\r" if "\r" in head and "\n" not in head else "\n"} if multiline else {}),
    )
    names = [*map(cell_name, range(dialect.width)), MALFORMED]
    schema = T.StructType([T.StructField(name, T.StringType()) for name in names])
    return reader.schema(schema).csv(request.files.paths)


@dataclass(frozen=True)
class _LineCounts:
    lines: int = 0
    empty: int = 0
    numeric: int = 0
    with_replacement: int = 0
    with_marker: tuple[bytes, ...] = ()
    """Up to `_MARKED_LINES` of them."""
    first: dict[FileKey, bytes] = field(default_factory=dict)
    """Each file's first line that is not empty."""

    @staticmethod
    def of(dialect: Dialect | None, some: Lines) -> "_LineCounts":
        """Without a dialect, numeric lines are not counted."""

        def matching(pattern: str) -> Array:
            return np.flatnonzero(flags(pc.match_substring_regex(some.lines, pattern)))

        filled = matching("[^ ]")
        starts = some.near_start and len(filled)
        return _LineCounts(
            lines=len(some.lines),
            empty=len(some.lines) - len(filled),
            numeric=len(numeric_lines(dialect, some.lines)) if dialect else 0,
            with_replacement=len(matching(r"\xef\xbf\xbd")),
            with_marker=tuple(some.lines.take(matching(_MARKER)[:_MARKED_LINES]).to_pylist()),
            first={some.file: some.lines[filled[0]].as_py()} if starts else {},
        )

    def __add__(self, later: "_LineCounts") -> "_LineCounts":
        return _LineCounts(
            self.lines + later.lines,
            self.empty + later.empty,
            self.numeric + later.numeric,
            self.with_replacement + later.with_replacement,
            (self.with_marker + later.with_marker)[:_MARKED_LINES],
            later.first | self.first,
        )


def _survey(request: Request, dialect: Dialect) -> Survey:
    """One pass over the lines, which are not yet split."""
    as_they_are = not (request.files.folder_values or request.settings.options)
    lines = lines_in_tasks(request.files) if as_they_are else None
    numeric = NumericLines(dialect, lines) if lines else None
    count = partial(_LineCounts.of, dialect if numeric else None)
    counts = sum_over_lines(request.files, count, _LineCounts())
    if _is_wide(request):
        return Survey(counts.lines // 2, may_be_garbled=True)
    starts = {line: file for file, line in counts.first.items()}
    others = counts.lines - counts.empty - counts.numeric
    return Survey(
        rows=counts.lines - counts.empty - len(dialect.above),
        empty_lines=counts.empty,
        may_be_garbled=request.may_be_garbled(counts.with_replacement > 0),
        marked_columns=_marked_columns(counts.with_marker, dialect.delimiter),
        other_headers=_other_headers(request, dialect, starts) if len(starts) > 1 else [],
        scan=numeric.scan if numeric and numeric.are_all(others, counts.first.values()) else None,
    )


def _other_headers(request: Request, dialect: Dialect, starts: dict[bytes, FileKey]) -> list[Row]:
    """The headers that files start with. A file whose columns might differ is refused."""
    spec = request.spec
    roles_of = partial(candidates, spec, stated=dict[str, str](request.settings.columns.items()))
    headers = []
    for content, file in starts.items():
        line = content.decode(request.encoding, "replace").removeprefix("\ufeff")
        row = next(iter(split(line, dialect.delimiter, request.files.label)), [])
        if not row or row in dialect.above:
            continue
        if header := header_in(line, spec, request.settings):
            same_split = header.names == row[: len(header.names)]
            agrees = same_split and roles_of(header.names) == roles_of(dialect.names)
            if dialect.above:
                agrees &= _other_names(header.names, roles_of(header.names)) == _other_names(
                    dialect.names, roles_of(dialect.names)
                )
            headers.append(row)
        elif spec.blocks and len(dialect.names) == 1:
            agrees = not any(mark in row[0] for mark in ",;\t")
        else:
            # Without its own header, nothing shows that a file's columns are in the same order.
            agrees = not (spec.blocks and dialect.above)
        if not agrees:
            problem = f"does not start with the columns {', '.join(dialect.names)}"
            raise request.files.disagreement(file_named(request.files, file), problem)
    return headers


def _other_names(names: Row, roles: dict[str, list[int]]) -> list[str]:
    taken = {at for columns in roles.values() for at in columns}
    return [plain(name) for at, name in enumerate(names) if at not in taken]


def _marked_columns(lines: tuple[bytes, ...], delimiter: str) -> set[int] | None:
    """None if these lines cannot tell."""
    if (
        len(lines) == _MARKED_LINES
        or not delimiter.isascii()
        or any(b'"' in line for line in lines)
    ):
        return None
    rows = (line.split(delimiter.encode()) for line in lines)
    return {at for row in rows for at, cell in enumerate(row) if re.search(_MARKER.encode(), cell)}


def _is_wide(request: Request) -> bool:
    """Whether a character is several bytes, so that Spark cannot find the lines' ends."""
    return request.charset.startswith(("utf-16", "utf-32"))
