"""The `mcusia` command: a thin layer over the Python API, which loads only once a command runs."""

from importlib import import_module

from mcusia_spark.cli.libraries import exit_on_missing_libraries
from mcusia_spark.engine.submitter import prefer_compiled_pyspark

__all__ = ["app", "main"]

# Each module registers its command, and `--help` lists them in this order.
_COMMANDS = (
    "demo", "fetch", "check",
    "run", "fit", "recommend", "predict", "audience",
    "explain", "similar_users", "similar_items",
    "evaluate", "score", "tune", "reproduce",
    "runs", "rollback", "report", "export", "forget",
)  # fmt: skip
prefer_compiled_pyspark()
with exit_on_missing_libraries():
    from mcusia_spark.cli.app import app, main

    for _name in _COMMANDS:
        import_module(f"{__name__}.commands.{_name}")
