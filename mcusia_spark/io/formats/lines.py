"""The lines of text files, as bytes, for what must be known before they are parsed.

A job costs seconds, so the driver reads small files itself where it can.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.session import many_short_rows
from mcusia_spark.io.formats.local_text import Split, cut_lines, splits_of
from mcusia_spark.io.ids import combine_chunks
from mcusia_spark.io.listing import FILE_PATH, Files, name_of

T = TypeVar("T")
FileKey = str | int
"""A file's name, or Spark's hash of it."""

_BYTES_FOR_THE_DRIVER = 1 << 27
_BYTES_IN_A_TASK = 1 << 28


@dataclass(frozen=True)
class Lines:
    """Some lines that follow each other in one file."""

    file: FileKey
    lines: pa.Array
    near_start: bool
    """If so, one task gets these and all lines before them, in order."""


def sum_over_lines(files: Files, measure: Callable[[Lines], T], zero: T) -> T:
    splits = splits_of(files)
    if _are_small(splits):
        return reduce(operator.add, map(measure, chain.from_iterable(map(_read, splits))), zero)
    if splits:
        return _in_tasks(files, splits).flat_map(_read).map(measure).reduce(operator.add, zero)
    near_start = F.col("_metadata.file_block_start") == 0
    frame = _text(files).select(F.xxhash64(FILE_PATH), F.col("value").cast("binary"), near_start)
    frame = frame.toDF("file", "line", "near_start")
    with many_short_rows(files.spark):
        return Partitioned.of_rows(frame).flat_map(_by_file).map(measure).reduce(operator.add, zero)


def first_lines(files: Files, count: int, longest: int) -> Iterable[bytes]:
    """Only a line feed ends one, and each is cut at `longest` bytes."""
    if paths := [split.path for split in splits_of(files) if not split.start]:
        return islice(chain.from_iterable(cut_lines(path, longest) for path in paths), count)
    lines = files.reader().text(files.paths, lineSep="\n")
    rows = lines.select(F.substring(F.col("value").cast("binary"), 1, longest)).take(count)
    return [bytes(row[0]) for row in rows]


def lines_in_tasks(files: Files) -> Partitioned[pa.Array] | None:
    """None unless the files are on a local disk."""
    splits = splits_of(files)
    return _in_tasks(files, splits).flat_map(Split.lines) if splits else None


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


def _are_small(splits: list[Split]) -> bool:
    return bool(splits) and sum(split.size for split in splits) <= _BYTES_FOR_THE_DRIVER


def _in_tasks(files: Files, splits: list[Split]) -> Partitioned[Split]:
    sizes = [split.size for split in splits]
    return Partitioned.balanced(files.spark, splits, sizes, _BYTES_IN_A_TASK)


def _read(split: Split) -> Iterator[Lines]:
    return (Lines(f"file:{split.path}", lines, not split.start) for lines in split.lines())
