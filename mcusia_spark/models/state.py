"""Dataclasses of arrays, as JSON that points to Parquet files."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np
import pyarrow as pa
from scipy.sparse import issparse

from mcusia_spark.data.ids import whole
from mcusia_spark.engine.storage import Location
from mcusia_spark.kernels.sparse import Sparse

_VALUE = "value"


def write_state(value: Any, folder: Location, name: str) -> Any:
    """Write the arrays inside `value`, and return all the rest as JSON."""
    if issparse(value):
        parts = {part: getattr(value, part) for part in ("data", "indices", "indptr")}
        return {"$sparse": write_state(parts, folder, name), "shape": list(map(int, value.shape))}
    if isinstance(value, np.ndarray | pa.Array):
        dense = isinstance(value, np.ndarray)
        (folder / f"{name}.parquet").write_parquet(
            pa.table({_VALUE: value.ravel() if dense else value})
        )
        return {"$array": f"{name}.parquet", "shape": list(value.shape) if dense else None}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: write_state(part, folder, f"{name}.{key}") for key, part in value.items()}
    if isinstance(value, list):
        return [write_state(part, folder, f"{name}.{at}") for at, part in enumerate(value)]
    return value


def read_state(kind: Any, saved: Any, folder: Location) -> Any:
    """The inverse of `write_state`, for a value whose annotation is `kind`."""
    if isinstance(saved, list):
        return [read_state(next(iter(get_args(kind)), None), part, folder) for part in saved]
    if not isinstance(saved, dict):
        return saved
    for option in (kind, *get_args(kind)):
        if isinstance(option, type) and is_dataclass(option):
            hints = get_type_hints(option)
            return option(
                **{key: read_state(hints[key], part, folder) for key, part in saved.items()}
            )
    if isinstance(saved.get("$sparse"), dict):
        parts = tuple(read_state(None, part, folder) for part in saved["$sparse"].values())
        return Sparse(parts, tuple(saved["shape"]))
    if isinstance(saved.get("$array"), str):
        values = whole((folder / saved["$array"]).read_parquet()[_VALUE])
        if saved["shape"] is None:
            return values
        return values.to_numpy(zero_copy_only=False, writable=True).reshape(saved["shape"])
    return saved
