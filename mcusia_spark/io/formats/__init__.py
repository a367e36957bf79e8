"""Open anything that Spark can read, or a table in memory, as columns that have no role yet.

To add a file format, write a module here with a function like `columnar.open_columnar`, and give
it a line in `FILE_FORMATS`. Column mapping, `where` and validation then apply to it unchanged.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from mcusia_spark.config import TableSettings
from mcusia_spark.engine.failures import without_secrets
from mcusia_spark.engine.session import activate
from mcusia_spark.errors import InputError
from mcusia_spark.io import listing
from mcusia_spark.io.formats.columnar import open_columnar
from mcusia_spark.io.formats.delimited import open_delimited
from mcusia_spark.io.formats.jdbc import open_jdbc
from mcusia_spark.io.formats.json import open_json
from mcusia_spark.io.formats.memory import open_in_memory
from mcusia_spark.io.formats.parquet import open_parquet
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.opened import Opened, from_frame
from mcusia_spark.io.sources import Source, is_spark_frame, label_of
from mcusia_spark.io.specs import TableSpec


@dataclass(frozen=True)
class FileFormat:
    open: Callable[[Request], Opened]
    names: tuple[str, ...]
    """What the `format` setting and a file's suffix may call it."""
    start: bytes
    """A pattern for the first bytes, for files whose suffix does not tell."""


FILE_FORMATS = (
    FileFormat(open_parquet, ("parquet",), rb"PAR1"),
    FileFormat(partial(open_columnar, "orc"), ("orc",), rb"ORC[\x00\x11]"),
    FileFormat(partial(open_columnar, "avro"), ("avro",), rb"Obj\x01"),
    FileFormat(
        open_json,
        ("json", "jsonl", "ndjson"),
        rb'[\xef\xbb\xbf\xff\xfe\x00\s]*(\{[\x00\s]*"|\[[\x00\s]*(["{[]|\d+\s*,))',
    ),
    FileFormat(open_delimited, ("csv", "tsv", "text", "txt"), rb""),
)
_BY_NAME = {name: file_format for file_format in FILE_FORMATS for name in file_format.names}


def open_source(
    spark: SparkSession, source: Source, spec: TableSpec, settings: TableSettings, encoding: str
) -> Opened:
    label = label_of(source, spec)
    if is_spark_frame(source):
        return from_frame("DataFrame", cast(DataFrame, source))
    if not isinstance(source, str | Path):
        return open_in_memory(spark, source, spec, label)

    activate(spark)
    path = str(source)
    stated = (settings.format or "").lower()
    reader = spark.read.options(**settings.options)
    if stated == "table" or path.startswith("table:"):
        return from_frame("catalog table", reader.table(path.removeprefix("table:")))
    if path.startswith("jdbc:") or stated == "jdbc":
        return open_jdbc(spark, path, spec, settings)
    if stated and stated not in _BY_NAME:
        return from_frame(stated, reader.format(stated).load(None if path == "-" else path))

    files = listing.list_files(spark, path, settings.options, label)
    if table := listing.table_format_of(files):
        return _open_table_format(files, settings, *table)
    listing.refuse_hidden_files(files)
    request = Request(files, spec, settings, encoding)
    return (_BY_NAME.get(stated) or _detected(request)).open(request)


def _detected(request: Request) -> FileFormat:
    files = request.files
    examples = {_BY_NAME.get(listing.suffix_of(name)): name for name in files.names}
    named = [file_format for file_format in examples if file_format]
    if len(named) > 1:
        both = " and ".join(without_secrets(examples[file_format]) for file_format in named[:2])
        raise InputError(f"{files.label}: {both} differ in format. Name one kind, as in DIR/*.csv")
    # Anything may be called `.csv` or `.txt`.
    if named and named[0].start:
        return named[0]
    return next(found for found in FILE_FORMATS if re.match(found.start, request.first_bytes))


def _open_table_format(
    files: listing.Files, settings: TableSettings, format_name: str, folder: str
) -> Opened:
    refusal = (
        f"{files.label} holds files of the {format_name.title()} table {without_secrets(folder)}, "
        "and these may include deleted rows."
    )
    if Path(files.given).name != Path(folder).name:
        raise InputError(f"{refusal} Name the table's own folder")
    try:
        reader = files.spark.read.options(**settings.options)
        return from_frame(format_name, reader.format(format_name).load(files.given))
    except (PySparkException, Py4JError) as error:
        if not re.search("DATA_SOURCE_NOT_FOUND|Failed to find (the )?data source", str(error)):
            raise
    raise InputError(f"{refusal} Give Spark the {format_name.title()} package, or export the table")
