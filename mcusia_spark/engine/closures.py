"""Get a task's function, with the model in it, to the executors.

Classic Spark broadcasts a large one, once for each job. Spark Connect puts it into the plan, and
refuses a plan of over 128 MB, so there it goes ahead as a file, once for each session.
"""

import hashlib
import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pyspark import cloudpickle
from pyspark.sql import SparkSession

from mcusia_spark.engine.session import is_connect

A = TypeVar("A")
T = TypeVar("T")

# A plan may hold several functions.
_LARGEST_IN_A_PLAN = 1 << 24


def shipped(spark: SparkSession, function: Callable[[A], T]) -> Callable[[A], T]:
    if not is_connect(spark):
        return function
    content = cloudpickle.dumps(function)
    if len(content) <= _LARGEST_IN_A_PLAN:
        return function
    name = f"mcusia-{hashlib.sha256(content).hexdigest()}.pickle"
    sent = vars(spark).setdefault("_mcusia_files", set())
    if name not in sent:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            spark.addArtifact(str(Path(folder, name)), file=True)
        sent.add(name)
    return partial(_call_from_file, name)


def _call_from_file(name: str, argument: Any) -> Any:
    from pyspark import SparkFiles

    return pickle.loads(Path(SparkFiles.get(name)).read_bytes())(argument)
