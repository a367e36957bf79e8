"""PySpark's daemon, with this package imported once, before it forks its workers."""

import gc
from importlib import import_module

from mcusia_spark.engine.submitter import prefer_compiled_pyspark

if __name__ == "__main__":
    gc.disable()
    prefer_compiled_pyspark()
    import_module(import_module("mcusia_spark.engine.session").EVERYTHING)
    # A worker collects garbage after every task, and need not go through the modules each time.
    gc.freeze()
    gc.enable()
    import_module("pyspark.daemon").manager()
