"""Parquet. Where the files are on a disk that all machines have, tasks read them with Arrow.

Spark hands Python its rows one at a time, which takes far longer than reading them. It still
says what the columns are, and reads any files that are not all alike.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from mcusia_spark.engine.partitioned import ROWS_AT_ONCE, Partitioned, rebatched
from mcusia_spark.errors import InputError
from mcusia_spark.io.formats.columnar import open_columnar
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.opened import Opened, Survey

Footers = dict[str, pq.FileMetaData]
RowGroup = tuple[str, int]

# About as many as Spark gives one task.
_ROWS_IN_A_TASK = 16_000_000


def open_parquet(request: Request) -> Opened:
    opened = open_columnar("parquet", request)
    files = request.files
    if not files.on_disk or files.folder_values or request.settings.options:
        return opened
    try:
        footers = {path: pq.read_metadata(path) for path in files.on_disk}
    except (OSError, pa.ArrowException):
        return opened
    first, *others = (footer.schema for footer in footers.values())
    if not all(map(first.equals, others)) or first.to_arrow_schema().names != opened.names:
        return opened
    rows = sum(footer.num_rows for footer in footers.values())
    scan = partial(_scan, files.spark, footers)
    return replace(opened, survey=lambda _: Survey(rows, scan=scan))


def _scan(spark: SparkSession, footers: Footers, names: list[str]) -> Partitioned[pa.Table]:
    sizes = {
        (path, number): footer.row_group(number).num_rows
        for path, footer in footers.items()
        for number in range(footer.num_row_groups)
    }
    return (
        Partitioned.balanced(spark, list(sizes), list(sizes.values()), _ROWS_IN_A_TASK)
        .flat_map(partial(_read, names))
        .pipe(partial(rebatched, rows=ROWS_AT_ONCE))
    )


def _read(names: list[str], group: RowGroup) -> Iterator[pa.Table]:
    path, number = group
    try:
        with pq.ParquetFile(
            path, coerce_int96_timestamp_unit="us", page_checksum_verification=True
        ) as file:
            for batch in file.iter_batches(ROWS_AT_ONCE, [number], names, use_threads=False):
                yield pa.Table.from_batches([batch])
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None
