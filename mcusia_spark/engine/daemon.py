"""PySpark's daemon, with this package imported once, before it forks its workers."""

from importlib import import_module

from pyspark import daemon

from mcusia_spark.engine.session import EVERYTHING

if __name__ == "__main__":
    import_module(EVERYTHING)
    daemon.manager()
