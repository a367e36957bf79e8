"""What a caller may give as a table, and how it is named in messages."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from mcusia_spark.engine.failures import without_secrets
from mcusia_spark.engine.session import start_session
from mcusia_spark.io.specs import TableSpec

Source: TypeAlias = str | Path | DataFrame | pd.DataFrame | Collection[Any]
"""A path, URL or table name; a DataFrame; or a list, set, array or Series of ids or of pairs."""


def is_spark_frame(source: Source) -> bool:
    # On Spark 3.5 a Connect DataFrame is no subclass of DataFrame.
    return hasattr(type(source), "mapInArrow")


def label_of(source: Source, spec: TableSpec) -> str:
    if isinstance(source, str | Path):
        return without_secrets(str(source))
    is_frame = is_spark_frame(source) or isinstance(source, pd.DataFrame)
    return f"the {spec.name} {'DataFrame' if is_frame else type(source).__name__}"


def session_of(source: Any) -> SparkSession:
    """A Spark DataFrame's own session; for anything else the running one, or a new local one."""
    return source.sparkSession if is_spark_frame(source) else start_session()
