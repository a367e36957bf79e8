"""What databases and programs write where a value is missing."""

import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.io.ids import flags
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


def is_missing(text: pa.Array, among_numbers: bool) -> Array:
    """Which of these trimmed cells are null, empty or a marker."""
    markers = ("", *ALWAYS, *(AMONG_NUMBERS if among_numbers else ()))
    return flags(pc.or_(text.is_null(), pc.is_in(text, pa.array(markers))))
