"""Numbers as people write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.linalg.sparse import Array

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def numbers_from_text(cells: pa.Array) -> Array:
    """NaN where a cell is no number. `4,5` is 4.5, but `1,234` could be two numbers and is none."""
    text = pc.utf8_ltrim(pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-"), "+")
    unclear = pc.match_substring_regex(text, r"^-?[1-9]\d{0,2},\d{3}$")
    text = pc.replace_substring(text, ",", ".")
    clear = pc.match_substring_regex(text, r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$")
    numbers = pc.if_else(pc.and_not(clear, unclear), text, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def thousands_mark(cells: pa.Array) -> str:
    """A point if some cell shows that the comma is the decimal mark; else a comma."""
    decimal_comma = pc.match_substring_regex(cells, r"^[-+\d. ]*\d,(\d{1,2}|\d{4,})$|\.\d{3}[.,]\d")
    return "." if pc.any(decimal_comma).as_py() else ","


def amounts_from_text(cells: pa.Array, thousands: str) -> Array:
    """Numbers whose digits may be grouped, by `thousands`, spaces or apostrophes."""
    mark = f"[{thousands} \xa0\u202f']"
    grouped = pc.match_substring_regex(cells, rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]\d+)?$")
    return numbers_from_text(
        pc.if_else(grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    )
