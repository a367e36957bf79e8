"""Ids are opaque text inside the product. The number 1 and the text `1` are one id; `01` is not."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.sparse import Array

TYPES = {
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "string": pa.string(),
}
"""The types in which ids come out, each able to hold all before it."""


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_text(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    return combine_chunks(ids).cast(pa.string())


def flags(condition: pa.Array | pa.ChunkedArray) -> Array:
    """An Arrow condition as NumPy booleans, false where it is null."""
    return np.asarray(combine_chunks(condition).fill_null(False).to_numpy(zero_copy_only=False))


def positions(ids: pa.Array | pa.ChunkedArray, among: pa.Array) -> Array:
    """Where each id stands in `among`, or -1."""
    return np.asarray(pc.index_in(as_text(ids), among).fill_null(-1))


def sorted_distinct(*columns: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pc.unique(pa.chunked_array([as_text(column) for column in columns])).sort()


def keys(ids: pa.Array) -> Array:
    """A stable 64-bit hash. It picks an id's block and samples, and never stands in for the id."""
    if pa.types.is_integer(ids.type):
        return mix(ids.to_numpy())
    numeric = _are_numbers(ids)
    hashed = np.empty(len(ids), np.uint64)
    hashed[numeric] = keys(ids.filter(numeric).cast(pa.int64()))
    text = ids.filter(~numeric).to_numpy(zero_copy_only=False)
    hashed[~numeric] = pd.util.hash_array(text, categorize=False)
    return hashed


def natural_ranks(ids: pa.Array) -> Array:
    """Each id's place in ascending order: by value if all are whole numbers, else as text."""
    comparable = ids.cast(pa.int64()) if _are_numbers(ids).all() else ids
    return np.asarray(pc.rank(comparable, tiebreaker="first")).astype(np.int64) - 1


def narrowest_type(ids: pa.Array) -> str:
    """The first of `TYPES` that holds these ids unchanged."""
    if not pa.types.is_integer(ids.type) and not _are_numbers(ids).all():
        return "string"
    ends = pc.min_max(ids.cast(pa.int64())).as_py()
    low, high = ends["min"] or 0, ends["max"] or 0
    return next(name for name in TYPES if np.iinfo(name).min <= low <= high <= np.iinfo(name).max)


def widest_type(names: Iterable[str]) -> str:
    return max(names, key=list(TYPES).index, default="int8")


def _are_numbers(ids: pa.Array) -> Array:
    """Whether each text is exactly how some 64-bit integer prints."""
    plain = flags(pc.match_substring_regex(ids, r"^(0|-?[1-9][0-9]{0,18})$"))
    digits = pc.utf8_ltrim(ids, "-")
    too_large = pc.and_(pc.equal(pc.binary_length(digits), 19), pc.greater(digits, str(2**63 - 1)))
    return plain & ~flags(too_large)
