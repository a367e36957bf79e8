"""Files that name and type their own columns, such as Parquet, and the check that they agree."""

import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.engine.failures import explained_failures, without_secrets
from mcusia_spark.engine.session import together
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.listing import FILE_PATH, Files, escaped, name_of
from mcusia_spark.io.opened import MALFORMED, Opened, Survey, from_frame

Load = Callable[[list[str]], DataFrame]
Spelling = Callable[[str], str]
"""Makes two names equal if Spark reads them as one column in this format."""
_FILE = "_file"
_WITH_STATISTICS = ("parquet", "orc")


def open_columnar(format_name: str, request: Request) -> Opened:
    def load(paths: list[str]) -> DataFrame:
        return request.reader(mergeSchema=True).format(format_name).load(paths)

    return open_parts(format_name, request.files, load)


def open_parts(
    format_name: str, files: Files, load: Load, spelling: Spelling = str.casefold
) -> Opened:
    """All the columns of all the files, and those of their folders' names."""
    if len(files.names) == 1 and not files.folder_values:
        return from_frame(format_name, load(files.paths))
    try:
        plain = _analysed(load(files.paths))
        frame = plain.withColumn(_FILE, F.col(FILE_PATH))
    except (PySparkException, Py4JError):
        frame = _with_common_types(files, load)
        plain = frame.drop(_FILE)

    in_files = {name.casefold(): name for name in frame.columns}
    folder_values = {}
    for key, values in files.folder_values.items():
        column = files.folder_column(key, F.col(_FILE))
        if name := in_files.get(key.casefold()):
            own_type = frame.schema[name].dataType
            frame = frame.withColumn(name, F.coalesce(_named(name), column.cast(own_type)))
        else:
            frame = frame.withColumn(key, column)
            folder_values[key] = values
    # Once a plan names a row's file, Spark computes all its metadata, even if it is dropped.
    opened = from_frame(format_name, frame.drop(_FILE) if files.folder_values else plain)

    def survey(needed: list[int]) -> Survey:
        names = [opened.names[at] for at in needed]
        quick = (
            _survey_of_footers(files, opened, needed) if format_name in _WITH_STATISTICS else None
        )
        return quick or _survey(files, load, frame, names, spelling)

    return replace(opened, survey=survey, folder_values=folder_values)


def _survey_of_footers(files: Files, opened: Opened, needed: list[int]) -> Survey | None:
    """None unless the files' own statistics show that each has bytes, and no null where needed."""
    frame = opened.frame
    gaps = frame.where(reduce(operator.or_, (opened.cell(at).isNull() for at in needed)))
    with_bytes = files.reader().format("binaryFile").load(files.paths)
    rows, complete, file_count = together(frame.count, gaps.isEmpty, with_bytes.count)
    return Survey(rows) if complete and file_count == len(files.names) else None


def _survey(
    files: Files, load: Load, frame: DataFrame, needed: list[str], spelling: Spelling
) -> Survey:
    """Spark fills a column that a file lacks with nulls, so a file of nulls is looked into."""
    filled = [F.count(_named(name)) for name in needed]
    counted = frame.groupBy(_FILE).agg(F.count("*"), *filled).collect()
    counts = {name_of(uri): rest for uri, *rest in counted}
    for file in files.names:
        if file not in counts:
            _load_one(load, file)  # It has no rows, which is a fault only if it is damaged.
            continue
        empty = [name for name, count in zip(needed, counts[file][1:], strict=True) if not count]
        columns = _load_one(load, file).columns if empty else []
        if columns == [MALFORMED]:
            continue  # Its rows are refused one by one, each with its own problem.
        for name in empty:
            if spelling(name) not in map(spelling, [*columns, *files.folders_of(file)]):
                raise files.disagreement(file, f"has no column {name!r}, as other files have")
    return Survey(sum(rows for rows, *_ in counts.values()))


def _with_common_types(files: Files, load: Load) -> DataFrame:
    """Read files whose types differ, as pandas writes integers as floats on a day with gaps."""
    by_schema = defaultdict(list)
    for file in files.names:
        by_schema[_load_one(load, file).schema.json()].append(escaped(file))
    frames = [load(paths).withColumn(_FILE, F.col(FILE_PATH)) for paths in by_schema.values()]
    types = defaultdict(set)
    for frame in frames:
        for field in frame.schema:
            types[field.name.casefold()].add(field.dataType)
    widened = [
        frame.select(*(_widened(field, types[field.name.casefold()]) for field in frame.schema))
        for frame in frames
    ]
    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), widened)


def _widened(field: T.StructField, types: set[T.DataType]) -> Column:
    """Numbers are left for the union to widen; any other mix of types becomes text."""
    column = _named(field.name)
    if len(types) == 1 or all(isinstance(found, T.NumericType) for found in types):
        return column
    text = column.cast("string")
    if isinstance(field.dataType, T.FloatType | T.DoubleType):
        # Large floats print with an exponent, as no id does.
        text = F.when(column % 1 == 0, F.format_string("%.0f", column)).otherwise(text)
    return text.alias(field.name)


def _load_one(load: Load, file: str) -> DataFrame:
    with explained_failures(reading=without_secrets(file)):
        return _analysed(load([escaped(file)]))


def _analysed(frame: DataFrame) -> DataFrame:
    frame.schema  # noqa: B018 (Spark Connect looks at the files only when asked)
    return frame


def _named(name: str) -> Column:
    return F.col(f"`{name.replace('`', '``')}`")
