"""Open anything that Spark can read, or a DataFrame, as columns that have no meaning yet."""

import codecs
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.config import TableSettings
from mcusia_spark.engine.failures import without_secrets
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.session import cores, start_session
from mcusia_spark.errors import InputError
from mcusia_spark.io.dialect import Dialect, find_dialect, quotes
from mcusia_spark.io.specs import TableSpec

Source: TypeAlias = str | Path | DataFrame | pd.DataFrame
MALFORMED = "_corrupt_record"
"""Spark's column for the text of a row that does not fit the table."""

_HEAD_ROWS = 1_000
_HEAD_BYTES_A_LINE = 1 << 20
_TEXT_FORMATS = ("csv", "tsv", "text")
_BY_SUFFIX = {"parquet": "parquet", "orc": "orc", "avro": "avro"}
_BY_START = {b"PAR1": "parquet", b"ORC\x00": "orc", b"ORC\x11": "orc", b"Obj\x01": "avro"}


@dataclass(frozen=True)
class Opened:
    format: str
    frame: DataFrame
    """Columns `c0`, `c1` and so on, and perhaps `MALFORMED`."""
    names: list[str]
    head: Callable[[], list[list[str]]]
    """The first rows, as text."""
    count: Callable[[], tuple[int, int]]
    """About how many rows there are, and how many empty lines Spark passes over."""
    dialect: Dialect | None = None

    def cell(self, at: int) -> Column:
        return F.col(cell_name(at))

    def first_cells(self, at: int) -> list[str]:
        """The filled cells of one column in the first rows."""
        return [row[at] for row in self.head() if len(row) > at and row[at]]

    def type_of(self, at: int) -> T.DataType:
        return self.frame.schema[cell_name(at)].dataType


def cell_name(at: int) -> str:
    return f"_cell{at}"


def label_of(source: Source, kind: TableSpec) -> str:
    if isinstance(source, str | Path):
        return without_secrets(str(source))
    return f"the {kind.name} DataFrame"


def session_of(source: Source) -> SparkSession:
    """A Spark DataFrame's own session; for anything else the running one, or a new local one."""
    return start_session() if isinstance(source, str | Path | pd.DataFrame) else source.sparkSession


def open_source(
    spark: SparkSession, source: Source, kind: TableSpec, settings: TableSettings, encoding: str
) -> Opened:
    if isinstance(source, pd.DataFrame):
        return _from_pandas(spark, source, kind)
    if not isinstance(source, str | Path):
        return _typed("DataFrame", source)
    path, label = str(source), label_of(source, kind)
    reader = spark.read.options(**settings.options)
    form = (settings.format or "").lower().replace("jsonl", "json")
    if form == "table" or path.startswith("table:"):
        return _typed("catalog table", reader.table(path.removeprefix("table:")))
    if path.startswith("jdbc:"):
        return _typed("jdbc", reader.format("jdbc").option("url", path).load())
    if os.path.exists(path):  # noqa: PTH110 (unlike Path's, it takes any text)
        path = re.sub(r"[][{}*?\\]", r"\\\g<0>", path)  # A file's own name is no pattern.
    form = form or _format_by_name(spark, path, label)
    if form and form not in (*_TEXT_FORMATS, "json"):
        return _typed(form, reader.format(form).load(None if path == "-" else path))
    start = _first_bytes(spark, path)
    if not form and start[:4] in _BY_START:
        return _typed(_BY_START[start[:4]], reader.format(_BY_START[start[:4]]).load(path))
    head = _decoded(start, encoding, label, kind)
    charset = re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(encoding).name)
    if form == "json" or (not form and re.match(r'\s*(\[\s*)?\{\s*"', head)):
        spread = head.lstrip().startswith("[")
        if charset != "utf-8":
            reader.options(encoding=charset, lineSep="\n")
        return _typed("json", reader.json(path, multiLine=spread))
    dialect = find_dialect(head, kind, settings, label)
    return _delimited(spark, path, head, dialect, settings, charset)


def _format_by_name(spark: SparkSession, path: str, label: str) -> str:
    try:
        files = spark.read.text(path).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            raise InputError(f"{label}: no such file or folder") from None
        raise
    if not files:
        raise InputError(f"{label} is empty, or holds only files whose names start with _ or .")
    suffixes = {file.rpartition(".")[2].lower() for file in files}
    form = _BY_SUFFIX.get(suffixes.pop(), "") if len(suffixes) == 1 else ""
    # A Delta table's folder also holds the Parquet files of rows that were deleted.
    return "delta" if form == "parquet" and _has_delta_log(spark, path, files) else form


def _has_delta_log(spark: SparkSession, path: str, files: list[str]) -> bool:
    if not any("/part-" in file for file in files) or path.endswith(".parquet"):
        return False
    try:
        return bool(spark.read.text(f"{path}/_delta_log/*.json").inputFiles())
    except AnalysisException:
        return False


def _first_bytes(spark: SparkSession, path: str) -> bytes:
    lines = spark.read.text(path, lineSep="\n")
    raw = F.substring(F.col("value").cast("binary"), 1, _HEAD_BYTES_A_LINE)
    found = [bytes(row[0]) for row in lines.select(raw).take(_HEAD_ROWS)]
    cut = next((at for at, line in enumerate(found) if len(line) == _HEAD_BYTES_A_LINE), len(found))
    return b"\n".join(found[: cut + 1])


def _decoded(start: bytes, encoding: str, label: str, kind: TableSpec) -> str:
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{label} is a workbook or a zip archive. Save or unpack it as CSV")
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(start)
    except UnicodeError:
        text = "\x00"
    if "\x00" in text:
        raise InputError(
            f"{label} is not {encoding} text. Set input.encoding (or input.{kind.name}.encoding "
            'for this file alone), for example to "cp1252", "latin-1" or "utf-16"'
        )
    return text.removeprefix("\ufeff")


def _delimited(
    spark: SparkSession,
    path: str,
    head: str,
    dialect: Dialect,
    settings: TableSettings,
    charset: str,
) -> Opened:
    wide = charset.startswith(("utf-16", "utf-32"))
    multiline = settings.multiline
    if multiline is None:
        # Quoted prose may break a line anywhere below the head. Ids, numbers and dates never do.
        prose = any(re.search(r"[^\W\d]\W*\s", cell) for row in dialect.rows for cell in row)
        multiline = wide or (quotes(dialect.delimiter) and prose)
    names = [cell_name(at) for at in range(dialect.width)] + [MALFORMED]
    reader = spark.read.schema(
        T.StructType([T.StructField(name, T.StringType()) for name in names])
    )
    reader.options(
        sep=dialect.delimiter.replace("\\", "\\\\"),
        quote='"' if quotes(dialect.delimiter) else "",
        escape='"',
        encoding=charset,
        multiLine=multiline,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        mode="PERMISSIVE",
        columnNameOfCorruptRecord=MALFORMED,
    )
    if multiline:
        reader.option("lineSep", "\n" if "\n" in head else "\r")
    frame = reader.options(**settings.options).csv(path)

    def count() -> tuple[int, int]:
        empty: Column = F.length(F.trim("value")) == 0
        lines, blank = spark.read.text(path).select(F.count("*"), F.count_if(empty)).collect()[0]
        return (lines // 2, 0) if wide else (lines - blank - len(dialect.above), blank)

    return Opened(str(dialect), frame, dialect.names, lambda: dialect.rows, count, dialect)


def _typed(form: str, frame: DataFrame) -> Opened:
    names = [name for name in frame.columns if name != MALFORMED]
    renamed = iter(cell_name(at) for at in range(len(names)))
    frame = frame.toDF(*(name if name == MALFORMED else next(renamed) for name in frame.columns))

    @cache
    def head() -> list[list[str]]:
        cells = frame.select(*(F.col(cell_name(at)).cast("string") for at in range(len(names))))
        return [[(cell or "").strip() for cell in row] for row in cells.take(_HEAD_ROWS)]

    return Opened(form, frame, names, head, lambda: (frame.count(), 0))


def _from_pandas(spark: SparkSession, frame: pd.DataFrame, kind: TableSpec) -> Opened:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if not len(frame.columns):
        raise InputError(f"{label_of(frame, kind)} has no columns")
    columns = [_from_series(series) for _, series in frame.items()]
    table = pa.table(columns, names=[cell_name(at) for at in range(len(columns))])
    chunks = [pa.Table.from_batches([batch]) for batch in table.to_batches(1 << 18)]
    compact = [chunk.take(pa.array(range(len(chunk)), pa.int32())) for chunk in chunks]
    rows = Partitioned.of(spark, compact, cores(spark)).to_frame(table.schema)
    start = frame.head(_HEAD_ROWS)
    head = start.astype(str).where(start.notna(), "").to_numpy().tolist()
    names = list(map(str, frame.columns))
    return Opened("pandas DataFrame", rows, names, lambda: head, lambda: (len(table), 0))


def _from_series(series: pd.Series) -> pa.Array:
    """A column in a type that every Spark version takes; text if its values are mixed."""
    if pd.api.types.is_datetime64_any_dtype(series):
        return pa.array(series).cast(pa.timestamp("us", "UTC"), safe=False)
    try:
        column = pa.array(series, from_pandas=True)
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_unsigned_integer(column.type):
            return column.cast(pa.int64())
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            return column.cast(pa.list_(pa.string()))
        if pa.types.is_primitive(column.type) and not pa.types.is_null(column.type):
            return column
        return column.cast(pa.string())
    except (pa.ArrowException, OverflowError):
        return pa.array(series.astype(str).where(series.notna(), None), pa.string())
