"""Bring rows to the driver, all of them or none."""

from pyspark.sql import DataFrame, Row

from mcusia_spark.engine.failures import explained_failures
from mcusia_spark.errors import McusiaError


def all_rows(frame: DataFrame) -> list[Row]:
    """The frame's first column must have no nulls.

    If the JVM runs out of memory while it hands rows over, PySpark takes the closed socket for
    their end. So a row of nulls is sent last.
    """
    end = frame.sparkSession.range(1, numPartitions=1).select()
    with explained_failures():
        rows = frame.unionByName(end, allowMissingColumns=True).collect()
    whole = [row for row in rows if row[0] is not None]
    if len(whole) == len(rows):
        raise McusiaError(
            "Spark's driver handed over only a part of a result, which is most often for want of "
            "memory. Raise --driver-memory (see docs/cluster.md)"
        )
    return whole
