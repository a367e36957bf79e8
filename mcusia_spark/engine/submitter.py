"""The `spark-submit` that may have started this process. Importing this needs no PySpark."""

import os
import sys
from pathlib import Path
from typing import Any


def submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def prefer_compiled_pyspark() -> None:
    """Spark puts a zip of PySpark's sources first on the path, and each process compiles it anew.

    Where pip installed PySpark, that zip lies inside the same package, which is compiled already.
    """
    for entry in list(sys.path):
        site, found, _ = entry.partition(str(Path("/pyspark/python/lib/pyspark.zip")))
        if found and site in sys.path and "pyspark" not in sys.modules:
            sys.path.remove(entry)


def submitter_jvm() -> Any:
    from pyspark import SparkContext

    SparkContext._ensure_initialized()
    return SparkContext._jvm
