"""The lines of text files, as bytes, for what must be known before they are parsed.

A job costs seconds, so the driver reads small files itself where it can.
"""

import gzip
import io
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar
from zlib import error as ZlibError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.session import cores, many_short_rows
from mcusia_spark.errors import InputError
from mcusia_spark.io.ids import combine_chunks
from mcusia_spark.io.listing import COMPRESSED, FILE_PATH, Files, name_of

T = TypeVar("T")
FileKey = str | int
"""A file's name, or Spark's hash of it."""

_BYTES_FOR_THE_DRIVER = 1 << 27
_GZIP_RATIO = 5
_BYTES_AT_ONCE = 1 << 23
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Lines:
    """Some lines that follow each other in one file."""

    file: FileKey
    lines: pa.Array
    near_start: bool
    """If so, one task gets these and all lines before them, in order."""


def sum_over_lines(files: Files, measure: Callable[[Lines], T], zero: T) -> T:
    if paths := _small_files(files):
        return reduce(operator.add, map(measure, chain.from_iterable(map(_read, paths))), zero)
    near_start = F.col("_metadata.file_block_start") == 0
    frame = _text(files).select(F.xxhash64(FILE_PATH), F.col("value").cast("binary"), near_start)
    frame = frame.toDF("file", "line", "near_start")
    with many_short_rows(files.spark):
        return Partitioned.of_rows(frame).flat_map(_by_file).map(measure).reduce(operator.add, zero)


def first_lines(files: Files, count: int, longest: int) -> Iterable[bytes]:
    """Only a line feed ends one, and each is cut at `longest` bytes."""
    if paths := _small_files(files):
        return islice(chain.from_iterable(_cut_lines(path, longest) for path in paths), count)
    lines = files.reader().text(files.paths, lineSep="\n")
    rows = lines.select(F.substring(F.col("value").cast("binary"), 1, longest)).take(count)
    return [bytes(row[0]) for row in rows]


def lines_in_tasks(files: Files) -> Partitioned[pa.Array] | None:
    """None unless the files are small and on a local disk. Tasks take a file's chunks in turn."""

    def read(part: tuple[str, int, int]) -> Iterator[pa.Array]:
        path, first, step = part
        return (some.lines for some in islice(_read(path), first, None, step))

    most = cores(files.spark)
    parts = []
    for path in _small_files(files):
        step = min(most, Path(path).stat().st_size // _BYTES_AT_ONCE + 1)
        parts += [(path, first, step) for first in range(step)]
    return Partitioned.of(files.spark, parts, most).flat_map(read) if parts else None


def file_named(files: Files, key: FileKey) -> str:
    if isinstance(key, str):
        return key
    return name_of(_text(files).where(F.xxhash64(FILE_PATH) == key).select(FILE_PATH).take(1)[0][0])


def _text(files: Files) -> DataFrame:
    return files.reader().text(files.paths)


def _by_file(rows: pa.Table) -> Iterator[Lines]:
    keys, near_start = np.asarray(rows[0]), np.asarray(rows[2])
    starts = [0, *(1 + np.flatnonzero(np.diff(keys) | np.diff(near_start)))]
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        yield Lines(int(keys[start]), combine_chunks(rows[1][start:end]), bool(near_start[start]))


def _small_files(files: Files) -> list[str]:
    """Largest first, as Spark reads them. None of them, unless the driver may read them all."""
    sizes = {path: Path(path).stat().st_size for path in files.on_disk}
    unpacked = sum(
        size * (_GZIP_RATIO if path.endswith(".gz") else 1) for path, size in sizes.items()
    )
    plain = not any(COMPRESSED.search(path.removesuffix(".gz").lower()) for path in sizes)
    if not plain or unpacked > _BYTES_FOR_THE_DRIVER:
        return []
    return sorted(sizes, key=lambda path: -sizes[path])


@contextmanager
def _opened(path: str, newline: str | None) -> Iterator[io.TextIOWrapper]:
    """Latin-1 stands for the bytes themselves. Like Spark, it passes over a byte order mark."""
    try:
        with gzip.open(path) if path.endswith(".gz") else Path(path).open("rb") as stream:
            if stream.read(len(_BOM)) != _BOM:
                stream.seek(0)
            yield io.TextIOWrapper(stream, "latin-1", newline=newline)
    except (EOFError, ZlibError, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _read(path: str) -> Iterator[Lines]:
    with _opened(path, newline=None) as text:
        while chunk := text.read(_BYTES_AT_ONCE) + text.readline():
            content = pa.array([chunk.removesuffix("\n").encode("latin-1")])
            yield Lines(f"file:{path}", pc.split_pattern(content, "\n").flatten(), near_start=True)


def _cut_lines(path: str, longest: int) -> Iterator[bytes]:
    with _opened(path, newline="\n") as text:
        while line := text.readline(longest):
            yield line.removesuffix("\n").encode("latin-1")
