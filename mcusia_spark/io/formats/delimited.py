"""Delimited text, such as CSV."""

import operator
import re
from dataclasses import replace
from functools import partial, reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.io.dialect import Dialect, Row, find_dialect, header_in, quotes, split
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.listing import FILE_PATH, name_of
from mcusia_spark.io.missing import AMONG_NUMBERS
from mcusia_spark.io.opened import MALFORMED, Opened, Survey, cell_name
from mcusia_spark.io.specs import candidates, plain

_PROSE = re.compile(r"[^\W\d]\W*\s")


def open_delimited(request: Request) -> Opened:
    files = request.files
    head = request.first_text()
    dialect = find_dialect(head, request.spec, request.settings, files.label)
    frame = _parsed(request, dialect, head)

    names = dialect.names + [""] * (dialect.width - len(dialect.names))
    in_files = set(map(plain, names))
    folder_values = {k: v for k, v in files.folder_values.items() if plain(k) not in in_files}
    folder_columns = [
        files.folder_column(key, F.col(FILE_PATH)).cast("string").alias(cell_name(at))
        for at, key in enumerate(folder_values, len(names))
    ]
    names += folder_values

    def survey(needed: list[int]) -> Survey:
        keys = [names[at] for at in needed if names[at] in folder_values]
        for file in files.names:
            if lacking := [key for key in keys if key not in files.folders_of(file)]:
                raise files.disagreement(file, f"is in no {lacking[0]}= folder, as others are")
        found = _survey(request, dialect)
        return replace(found, may_have_markers=True) if keys else found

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


def _survey(request: Request, dialect: Dialect) -> Survey:
    """One pass over the lines, which are not yet split."""
    line = F.col("value")
    empty = F.length(F.trim(line)) == 0
    several = len(request.files.names) > 1
    # A hash stands for a file's first line, because Spark would sort the lines to aggregate text.
    starts_file = ~empty & (F.col("_metadata.file_block_start") == 0)
    first_line = F.first(F.when(starts_file, F.xxhash64(line)), ignorenulls=True)
    per_file = request.lines().groupBy(*([F.col(FILE_PATH).alias("file")] if several else []))
    parts = per_file.agg(
        F.count("*").alias("lines"),
        F.count_if(empty).alias("empty"),
        F.max(line.contains("\ufffd")).alias("replacement"),
        F.max(_mentions_a_marker(line)).alias("marker"),
        *([first_line.alias("first")] if several else []),
    ).collect()

    lines = sum(part.lines for part in parts)
    if _is_wide(request):
        return Survey(lines // 2, may_be_garbled=True)
    empty_lines = sum(part.empty for part in parts)
    starts = {part.first: name_of(part.file) for part in parts if several and part.first}
    return Survey(
        rows=lines - empty_lines - len(dialect.above),
        empty_lines=empty_lines,
        may_be_garbled=request.may_be_garbled(any(part.replacement for part in parts)),
        may_have_markers=any(part.marker for part in parts),
        other_headers=_other_headers(request, dialect, starts) if len(starts) > 1 else [],
    )


def _other_headers(request: Request, dialect: Dialect, starts: dict[int, str]) -> list[Row]:
    """The headers that files start with. A file whose columns might differ is refused."""
    spec = request.spec
    roles_of = partial(candidates, spec, stated=dict[str, str](request.settings.columns.items()))
    hashed = request.lines().select(
        F.xxhash64("value").alias("hash"), F.col("value").cast("binary")
    )
    headers = []
    for hash_, content in hashed.filter(F.col("hash").isin(list(starts))).distinct().collect():
        line = bytes(content).decode(request.encoding, "replace").removeprefix("\ufeff")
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
            raise request.files.disagreement(starts[hash_], problem)
    return headers


def _other_names(names: Row, roles: dict[str, list[int]]) -> list[str]:
    taken = {at for columns in roles.values() for at in columns}
    return [plain(name) for at, name in enumerate(names) if at not in taken]


def _mentions_a_marker(line: Column) -> Column:
    """Each test is slower than the one before, and sees only the lines that passed it."""
    markers = sorted({marker.lower() for marker in AMONG_NUMBERS})
    has_n = line.contains("n") | line.contains("N")
    has_text = reduce(operator.or_, (F.lower(line).contains(marker) for marker in markers))
    return has_n & has_text & line.rlike(rf"(?i)\b({'|'.join(markers)})\b")


def _is_wide(request: Request) -> bool:
    """Whether a character is several bytes, so that Spark cannot find the lines' ends."""
    return request.charset.startswith(("utf-16", "utf-32"))
