import operator

import pytest
from pyspark.sql import functions as F

from mcusia_spark import InputError
from mcusia_spark.engine.failures import without_secrets
from mcusia_spark.engine.parcels import Parcels, spark_hash, task_number

pytestmark = pytest.mark.core


def test_the_hash_is_sparks(spark):
    hashed = spark.range(50).select(F.hash(F.col("id").cast("int"))).collect()
    assert [row[0] for row in hashed] == [spark_hash(number) for number in range(50)]


def test_groups_arrive_whole_in_order_and_evenly_spread(spark):
    numbers = Parcels.of(spark, range(12), 3).map(lambda n: ((n % 4, -n), n))
    found = Parcels.grouped([numbers], 4, lambda key, some: [(task_number(), key, list(some))])
    assert found.collect() == [(key, key, [key + 8, key + 4, key]) for key in range(4)]


def test_many_partitions_reduce_in_two_rounds(spark):
    assert Parcels.of(spark, range(100), 33).reduce(operator.add) == 4950


def test_a_module_that_executors_lack_is_named(spark):
    with pytest.raises(InputError, match="executors' Python lacks no_such_library"):
        Parcels.of(spark, ["no_such_library"], 1).map(__import__).collect()


def test_passwords_in_uris_are_hidden():
    assert (
        without_secrets("jdbc:x://me:pw@db/a?user=me&password=pw")
        == "jdbc:x://me:***@db/a?user=me&password=***"
    )
