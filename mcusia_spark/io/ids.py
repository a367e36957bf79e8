"""The one rule for when two ids are the same.

Ids are text, and keep their spelling. Two are the same if they differ only in padding, or in the
`.0` that pandas gives whole numbers: the number 1 and the texts `1` and `1.0` are one id, and `01`
is another. Every comparison of ids goes through this module.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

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

# For one id in so many, Arrow hashes them all sooner than pandas looks these up.
_MANY_IN = 4


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_text(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    return combine_chunks(ids).cast(pa.string())


def flags(condition: pa.Array | pa.ChunkedArray) -> Array:
    """An Arrow condition as NumPy booleans, false where it is null."""
    return np.asarray(combine_chunks(condition).fill_null(False).to_numpy(zero_copy_only=False))


def canonical(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One text for all spellings of an id."""
    if pa.types.is_integer(ids.type):
        return as_text(ids)
    text = pc.utf8_trim_whitespace(as_text(ids))
    if not pc.any(pc.match_substring(text, ".0")).as_py():
        return text
    return pc.replace_substring_regex(text, r"^(-?[0-9]+)\.0+$", r"\1")


def positions(ids: pa.Array | pa.ChunkedArray, among: pa.Array | pa.ChunkedArray) -> Array:
    """Where each id stands in `among`, or -1."""
    return np.asarray(pc.index_in(canonical(ids), canonical(among)).fill_null(-1))


@dataclass(frozen=True)
class Index:
    """For many calls of `positions` among the same ids. Each costs no more than its own ids do."""

    ids: pa.Array

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, ids: pa.Array) -> Array:
        if ids.equals(self.ids[: len(ids)]):
            return np.arange(len(ids), dtype=np.int32)
        if len(ids) * _MANY_IN >= len(self):
            return positions(ids, self.ids)
        distinct, places = self._table
        return places[distinct.get_indexer(canonical(ids).to_numpy(zero_copy_only=False))]

    @cached_property
    def _table(self) -> tuple[pd.Index, Array]:
        """The distinct ids, and their places followed by -1."""
        distinct = canonical(self.ids).unique()
        places = np.append(positions(distinct, self.ids), np.int32(-1))
        return pd.Index(distinct.to_numpy(zero_copy_only=False), object), places


def sorted_distinct(*columns: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Each id once, as the first column that has it spells it, and there in its shortest form."""
    spellings = pa.concat_arrays([pc.unique(as_text(column)).sort() for column in columns])
    forms = canonical(spellings)
    return spellings.take(pc.index_in(pc.unique(forms).sort(), forms))


def indexed(
    ids: pa.Array | pa.ChunkedArray, *others: pa.Array | pa.ChunkedArray
) -> tuple[pa.Array, Array]:
    """The distinct ids of all these columns, and where each row of the first stands among them."""
    encoded = combine_chunks(ids).dictionary_encode()
    distinct = sorted_distinct(encoded.dictionary, *others)
    return distinct, positions(encoded.dictionary, distinct)[np.asarray(encoded.indices)]


def in_type(ids: pa.Array | pa.ChunkedArray, type_name: str) -> pa.Array:
    """Spelt so that they can be cast to one of `TYPES`."""
    return as_text(ids) if type_name == "string" else canonical(ids)


def keys(ids: pa.Array | pa.ChunkedArray) -> Array:
    """A stable 64-bit hash. It picks an id's block and samples, and never stands in for the id."""
    if pa.types.is_integer(ids.type):
        return mix(combine_chunks(ids).to_numpy())
    encoded = as_text(ids).dictionary_encode()
    distinct = canonical(encoded.dictionary)
    numeric = _are_numbers(distinct)
    hashed = np.empty(len(distinct), np.uint64)
    hashed[numeric] = keys(pc.filter(distinct, numeric).cast(pa.int64()))
    text = pc.filter(distinct, ~numeric).to_numpy(zero_copy_only=False)
    hashed[~numeric] = pd.util.hash_array(text, categorize=False)
    return hashed[np.asarray(encoded.indices)]


def natural_ranks(ids: pa.Array) -> Array:
    """Each id's place in ascending order: by value if all are whole numbers, else as text."""
    forms = canonical(ids)
    comparable = forms.cast(pa.int64()) if _are_numbers(forms).all() else forms
    return np.asarray(pc.rank(comparable, tiebreaker="first")).astype(np.int64) - 1


def narrowest_type(ids: pa.Array) -> str:
    """The first of `TYPES` that can hold these ids."""
    if not pa.types.is_integer(ids.type):
        ids = canonical(ids.drop_null())
        if not _are_numbers(ids).all():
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
