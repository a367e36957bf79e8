import operator
import os

import pytest
from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark.sql import functions as F

from mcusia_spark import InputError
from mcusia_spark.engine.failures import explained_failures
from mcusia_spark.engine.partitioned import Partitioned, task_number
from mcusia_spark.errors import McusiaError

pytestmark = pytest.mark.core


def test_groups_arrive_whole_in_order_and_evenly_spread(spark):
    numbers = Partitioned.of(spark, range(12), 3).map(lambda n: ((n % 4, -n), n))
    found = Partitioned.grouped([numbers], 4, lambda key, some: [(task_number(), key, list(some))])
    assert found.collect() == [(key, key, [key + 8, key + 4, key]) for key in range(4)]


def test_many_partitions_reduce_in_two_rounds(spark):
    assert Partitioned.of(spark, range(100), 33).reduce(operator.add) == 4950


def test_a_module_that_executors_lack_is_named(spark):
    with pytest.raises(InputError, match="executors' Python lacks no_such_library"):
        Partitioned.of(spark, ["no_such_library"], 1).map(__import__).collect()


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (Py4JError("java.lang.OutOfMemoryError: Java heap space"), "ran out of memory"),
        (Py4JError("Job 9 cancelled because SparkContext was shut down"), "Spark stopped"),
        (Py4JNetworkError("Answer from Java side is empty"), "Spark stopped"),
    ],
)
def test_the_end_of_spark_is_told_in_a_line(error, told):
    with pytest.raises(McusiaError, match=told), explained_failures():
        raise error


@pytest.mark.parametrize("arrived", [0, 1, 2])
def test_a_result_that_is_cut_short_is_not_taken_for_whole(spark, monkeypatch, arrived):
    """As when the thread that hands the rows to Python runs out of heap."""
    numbers = Partitioned.of(spark, range(4), 2)
    frames = type(numbers.frame)
    collect = frames.collect
    monkeypatch.setattr(frames, "collect", lambda frame: collect(frame)[:arrived])
    with pytest.raises(McusiaError, match="only a part of a result"):
        numbers.reduce(operator.add, 0)


def test_the_sides_of_kept_pairs_are_computed_once_and_read_apart(spark):
    drawn = Partitioned.of(spark, range(4), 2).map(lambda _: os.urandom(8))
    firsts, seconds = drawn.map(lambda draw: (draw, draw.hex())).persist_apart()
    assert [draw.hex() for draw in firsts.collect()] == seconds.collect()
    firsts.unpersist()


@pytest.mark.parametrize("partitions", [3, 37])
def test_each_group_gets_its_own_partition(spark, partitions):
    numbers = Partitioned.of(spark, range(partitions), 1).map(lambda n: ((n, 0), n))
    frame = Partitioned.grouped([numbers], partitions, lambda key, _: [key]).frame
    found = frame.select("key", F.spark_partition_id()).collect()
    assert list(map(tuple, found)) == [(n, n) for n in range(partitions)]
