"""Numbers as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.kernels.sparse import Array


def numbers_from_text(cells: pa.Array) -> Array:
    """NaN where a cell is no number. `4,5` is 4.5, but `1,234` could be two numbers and is none."""
    text = pc.utf8_ltrim(pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-"), "+")
    unclear = pc.match_substring_regex(text, r"^-?[1-9]\d{0,2},\d{3}$")
    text = pc.replace_substring(text, ",", ".")
    clear = pc.match_substring_regex(text, r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$")
    numbers = pc.if_else(pc.and_not(clear, unclear), text, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))
