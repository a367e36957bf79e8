"""A column's cells as ids, numbers, times or text, with a flag for each cell that is empty."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import limits
from mcusia_spark.io.ids import flags
from mcusia_spark.io.missing import PADDING, is_missing
from mcusia_spark.io.numbers import amounts_from_text, numbers_from_text
from mcusia_spark.io.times import seconds_from_text, seconds_from_typed
from mcusia_spark.linalg.sparse import Array


def id_values(
    column: pa.Array, delimited: bool, among_numbers: bool
) -> tuple[pa.Array, Array, Array]:
    """The ids as integers or text, which are missing, and which are invalid."""
    missing = flags(column.is_null(nan_is_null=True))
    if pa.types.is_integer(column.type):
        return column, missing, np.zeros(len(column), bool)
    if pa.types.is_floating(column.type):
        floats = column.to_numpy(zero_copy_only=False)
        largest_exact = 2.0 ** (np.finfo(floats.dtype).nmant + 1)
        exact = (np.abs(floats) <= largest_exact) & (floats == np.floor(floats))
        whole = pa.array(np.where(exact, floats, 0).astype(np.int64))
        return whole, missing, ~exact & ~missing
    if delimited and mentions(column, '\ufeff"'):
        # After a BOM, a quotation mark is not the first character, and Spark keeps it.
        column = pc.replace_substring_regex(column, '^\ufeff"(.*)"$', r"\1")
    column = pc.utf8_trim(column, PADDING)
    lengths = pc.utf8_length(column)
    missing = missing | flags(pc.equal(lengths, 0))
    # Every marker has this letter, so a column of plain numbers is not searched for them.
    if mentions(column, "n", "N"):
        missing = is_missing(column, among_numbers)
    invalid = flags(pc.greater(lengths, limits.ID_LENGTH))
    if delimited and mentions(column, "\n", "\r"):
        invalid = invalid | flags(pc.match_substring_regex(column, "[\r\n]"))
    return column, missing, invalid


def numbers(column: pa.Array) -> tuple[Array, Array]:
    """Ratings, ranks or scores. `NaN` is a value, and a bad one."""
    if not pa.types.is_string(column.type):
        return column.to_numpy(zero_copy_only=False), flags(column.is_null())
    texts, places = encoded(column)
    return numbers_from_text(texts)[places], flags(pc.equal(texts, ""))[places]


def quantities(column: pa.Array, thousands: str) -> tuple[Array, Array]:
    if not pa.types.is_string(column.type):
        return column.to_numpy(zero_copy_only=False), flags(column.is_null(nan_is_null=True))
    texts, places = encoded(column)
    empty = is_missing(texts, among_numbers=True)
    return amounts_from_text(texts, thousands)[places], empty[places]


def seconds(column: pa.Array, time_format: str) -> tuple[Array, Array]:
    if not pa.types.is_string(column.type):
        return seconds_from_typed(column, time_format), flags(column.is_null(nan_is_null=True))
    texts, places = encoded(column)
    empty = is_missing(texts, among_numbers=True)
    return seconds_from_text(texts, time_format)[places], empty[places]


def text(column: pa.Array, among_numbers: bool) -> pa.Array:
    """Trimmed, and null where it is missing."""
    trimmed = pc.utf8_trim(column, PADDING)
    return without(trimmed, is_missing(trimmed, among_numbers))


def encoded(column: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct texts, so that each is parsed once, and each row's place among them."""
    coded = column.fill_null("").dictionary_encode()
    return pc.utf8_trim(coded.dictionary, PADDING), np.asarray(coded.indices)


def without(column: pa.Array, where: Array) -> pa.Array:
    return pc.if_else(where, None, column)


def mentions(column: pa.Array, *parts: str) -> bool:
    """Whether any of these might be in any cell: one fast scan of the column's bytes."""
    content = bytes(column.buffers()[2] or b"")
    return any(part.encode() in content for part in parts)
