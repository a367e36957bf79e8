"""Nested fields as JSON, in which each array is a reference to a Parquet file."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import issparse

from mcusia_spark.io.ids import combine_chunks
from mcusia_spark.io.storage import Location
from mcusia_spark.linalg.sparse import Sparse

Fields = dict[str, Any]
"""Named values: plain ones, arrays (NumPy, SciPy or Arrow), and lists and dicts of those."""

_COLUMN = "value"
_CSR_PARTS = ("data", "indices", "indptr")


def write_arrays(value: Any, folder: Location, name: str) -> Any:
    """Write the arrays inside `value`, and return all the rest as JSON."""
    if issparse(value):
        parts = {part: getattr(value, part) for part in _CSR_PARTS}
        return {"$sparse": write_arrays(parts, folder, name), "shape": list(map(int, value.shape))}
    if isinstance(value, np.ndarray):
        return write_arrays(pa.array(value.ravel()), folder, name) | {"shape": list(value.shape)}
    if isinstance(value, pa.Array):
        file = f"{name}.parquet"
        (folder / file).write_parquet(pa.table({_COLUMN: value}))
        return {"$array": file, "shape": None}
    if isinstance(value, dict):
        return {key: write_arrays(part, folder, f"{name}.{key}") for key, part in value.items()}
    if isinstance(value, list):
        return [write_arrays(part, folder, f"{name}.{at}") for at, part in enumerate(value)]
    return value


def read_arrays(saved: Any, folder: Location) -> Any:
    """The inverse of `write_arrays`."""
    if isinstance(saved, list):
        return [read_arrays(part, folder) for part in saved]
    if not isinstance(saved, dict):
        return saved
    if isinstance(saved.get("$sparse"), dict):
        parts = read_arrays(saved["$sparse"], folder)
        return Sparse(tuple(parts[part] for part in _CSR_PARTS), tuple(saved["shape"]))
    if isinstance(saved.get("$array"), str):
        values = combine_chunks((folder / saved["$array"]).read_parquet()[_COLUMN])
        if saved["shape"] is None:
            return values
        return values.to_numpy(zero_copy_only=False, writable=True).reshape(saved["shape"])
    return {key: read_arrays(part, folder) for key, part in saved.items()}
