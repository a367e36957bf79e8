"""What databases and programs write where a value is missing."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.io.counts import RowStatus
from mcusia_spark.io.ids import flags
from mcusia_spark.io.opened import STATUS, Opened
from mcusia_spark.linalg.sparse import Array


def _in_any_case(*markers: str) -> tuple[str, ...]:
    cases = (str, str.lower, str.upper, str.title)
    return tuple(sorted({case(marker) for marker in markers for case in cases}))


ALWAYS = ("\\N", *_in_any_case("(not set)", "(null)", "<null>", "(none)", "<NA>", "#N/A"))
"""Markers that are nobody's id."""
AMONG_NUMBERS = _in_any_case("null", "NaN", "None", "NA", "N/A", "nil", "undefined")
"""Markers that could also be a name, and so are missing only where all else is a number."""

PADDING = " \t\r\n\v\f\x00\xa0\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
"""Spaces, and the invisible characters that copying and fixed-width columns add."""
_NUMBER = r"[-+]?[0-9]+(\.[0-9]*)?"


def is_missing(text: pa.Array, among_numbers: bool) -> Array:
    """Which of these trimmed cells are null, empty or a marker."""
    markers = ("", *ALWAYS, *(AMONG_NUMBERS if among_numbers else ()))
    return flags(pc.or_(text.is_null(), pc.is_in(text, pa.array(markers))))


def holds_only_numbers(
    opened: Opened, at: int, id_columns: Sequence[int], guest_ids: Sequence[str]
) -> bool:
    """Whether a text column, over the whole table, is numbers but for markers and guests.

    A row that lacks another id, such as a line of totals, does not count.
    """
    if not isinstance(opened.type_of(at), T.StringType):
        return False
    neutral = {"", *ALWAYS, *AMONG_NUMBERS, *guest_ids}
    first = {cell.strip(PADDING) for cell in opened.first_cells(at)} - neutral
    # A few words among the first rows may be other files' headers, or malformed rows.
    if 2 * sum(bool(re.fullmatch(_NUMBER, cell)) for cell in first) < len(first) - 1:
        return False
    frame = opened.frame
    if STATUS in frame.columns:
        frame = frame.filter(F.col(STATUS) == RowStatus.USED.value)
    for other in id_columns:
        frame = frame.filter(opened.cell(other).isNotNull())
    cell = F.btrim(opened.cell(at), F.lit(PADDING))
    numeric = F.when(~cell.isin(*neutral), cell.rlike(f"^{_NUMBER}$"))
    return bool(frame.select(F.min(numeric)).collect()[0][0])
