"""Checks on the folder that tasks write into: before the work, and before it becomes current."""

import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from pyspark.sql import SparkSession

from mcusia_spark.artifacts.records import Record
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.session import cores, is_connect
from mcusia_spark.errors import InputError
from mcusia_spark.io.storage import Location

# Enough to reach several machines, and still one quick wave of tasks.
_MOST_PROBES = 32


class WrittenFile(Record):
    """What the writer of a file reported. Format 1 recorded neither."""

    bytes: int | None = None
    rows: int | None = None
    """Only for Parquet, whose footer can confirm it."""


Files = dict[str, WrittenFile]
"""By their paths, relative to one folder."""


def require_shared(spark: SparkSession, folder: Location) -> None:
    """Refuse a folder that the driver cannot write to, or that is another one for the tasks."""
    if is_connect(spark) and not folder.open_to_tasks:
        return  # Connect could not remove the probe.
    probe = folder / f".{uuid.uuid4().hex}.tmp"
    probe.write_text("")
    try:
        seen = _seen_by_tasks(spark, probe) if probe.open_to_tasks else []
    finally:
        probe.delete_file()
    if not all(seen):
        raise InputError(
            f"the executors do not see the driver's files in {folder}. "
            "Give a path that all machines share, or the URL of an object store"
        )


def _seen_by_tasks(spark: SparkSession, file: Location) -> list[bool]:
    count = min(cores(spark), _MOST_PROBES)
    return Partitioned.of(spark, [file] * count, count).map(Location.exists).collect()


def verify_files(folder: Location, files: Mapping[str, WrittenFile]) -> None:
    """Raise unless the driver finds every file as its writer reported it."""
    sizes = folder.file_sizes()

    def problem(name: str) -> str | None:
        file, written = folder / name, files[name]
        if name not in sizes:
            return f"{file} is missing"
        if written.bytes not in (None, sizes[name]):
            return f"{file} has {sizes[name]:,} bytes, but {written.bytes:,} were written"
        counted = written.rows is not None and file.reads_in_part
        if counted and (rows := file.parquet_rows()) != written.rows:
            return f"{file} has {rows:,} rows, but {written.rows:,} were written"
        return None

    with ThreadPoolExecutor() as threads:
        for found in filter(None, threads.map(problem, sorted(files))):
            raise InputError(f"{folder} is not whole: {found}")


@contextmanager
def removed_on_failure(folder: Location) -> Iterator[None]:
    """For a new folder that no other process writes to."""
    try:
        yield
    except BaseException:
        with suppress(InputError):
            folder.delete_folder()
        raise
