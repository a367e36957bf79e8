"""The one adapter between Spark and Python tasks.

Spark moves and groups serialised Python values, such as blocks of users, so the JVM never touches
single ratings. It rests on `repartition`, `sortWithinPartitions` and `mapInArrow`, which behave
alike on Spark 3.5, 4.x and Spark Connect. Steps between two shuffles are fused into one Python
call.
"""

import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from mcusia_spark.engine.closures import shipped
from mcusia_spark.engine.collecting import all_rows
from mcusia_spark.engine.serialising import serialised
from mcusia_spark.engine.session import cores
from mcusia_spark.linalg.hashing import murmur3
from mcusia_spark.linalg.sparse import spans

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
Batches = Iterator[pa.RecordBatch]
ShuffleKey = tuple[int, int]
"""A value's group, and its position in that group."""

_SERIALISED = pa.schema(
    [("route", pa.int32()), ("key", pa.int64()), ("position", pa.int64()), ("value", pa.binary())]
)
_PAIRS = pa.schema([("key", pa.int64()), ("value", pa.binary()), ("second", pa.binary())])
ROWS_AT_ONCE = 500_000
KEPT = StorageLevel.DISK_ONLY
"""The system's file cache is the memory. With MEMORY_AND_DISK, 300 million ratings overran a heap
of 4 GB."""
_PARTIALS_ON_DRIVER = 4
# So many hashed integers for each partition leave one unreached with a chance of about e^-40.
_ROUTES_TRIED = 40
_SPARK_SEED = 42


@dataclass(frozen=True)
class Partitioned(Generic[T]):
    """A lazy, partitioned collection of Python values."""

    frame: DataFrame
    values_of: Callable[[Batches], Iterable[T]]
    """From one partition of `frame` to its values."""
    partitions: int = 1

    @property
    def spark(self) -> SparkSession:
        return self.frame.sparkSession

    @staticmethod
    def of(spark: SparkSession, values: Sequence[U], partitions: int) -> "Partitioned[U]":
        def pick(batches: Batches) -> Iterator[U]:
            return (values[i] for batch in batches for i in batch.column(0).to_pylist())

        partitions = max(1, min(partitions, len(values)))
        return Partitioned(spark.range(len(values), numPartitions=partitions), pick, partitions)

    @staticmethod
    def balanced(
        spark: SparkSession, values: Sequence[U], sizes: Sequence[int], most: int
    ) -> "Partitioned[U]":
        """Tasks of about one size, up to `most`, and as many for each core."""
        total = sum(sizes)
        count = cores(spark) * max(1, math.ceil(total / most / cores(spark)))
        tasks = [values[span] for span in spans(np.array(sizes), total // count + 1)]
        return Partitioned.of(spark, tasks, len(tasks)).flat_map(iter)

    @staticmethod
    def of_rows(frame: DataFrame) -> "Partitioned[pa.Table]":
        def tables(batches: Batches) -> Iterator[pa.Table]:
            return rebatched((pa.Table.from_batches([batch]) for batch in batches), ROWS_AT_ONCE)

        return Partitioned(frame, tables)

    @staticmethod
    def grouped(
        sources: Sequence["Partitioned[tuple[ShuffleKey, Any]]"],
        partitions: int,
        combine: Callable[[int, Iterator[Any]], Iterable[U]],
    ) -> "Partitioned[U]":
        """Bring together the values of each group, in order of position, and combine them."""

        def combined(batches: Batches) -> Iterator[U]:
            for key, group in groupby(_deserialised(batches), key=lambda pair: pair[0]):
                yield from combine(key, (value for _, value in group))

        routes = _routes(partitions)
        frame = reduce(DataFrame.union, (source._serialised(routes) for source in sources))
        shuffled = frame.repartition(partitions, F.col("route"))
        return Partitioned(shuffled.sortWithinPartitions("key", "position"), combined, partitions)

    def pipe(self, step: Callable[[Iterable[T]], Iterable[U]]) -> "Partitioned[U]":
        """Pass each task's values through `step`."""
        source = self.values_of
        return Partitioned(self.frame, lambda batches: step(source(batches)), self.partitions)

    def map(self, step: Callable[[T], U]) -> "Partitioned[U]":
        return self.pipe(lambda values: map(step, values))

    def flat_map(self, step: Callable[[T], Iterable[U]]) -> "Partitioned[U]":
        return self.pipe(lambda values: chain.from_iterable(map(step, values)))

    def persist(self) -> "Partitioned[T]":
        """Keep the values once computed. Unlike a checkpoint, this survives a lost executor."""
        frame = self._unshuffled().persist(KEPT)
        return Partitioned(frame, _values, self.partitions)

    def persist_apart(
        self: "Partitioned[tuple[U, V]]",
    ) -> tuple["Partitioned[U]", "Partitioned[V]"]:
        """Keep pairs, and give their two sides. Reading one does not move the other.

        Freeing the first frees both.
        """
        unique = _unique_key()

        def serialise(pair: tuple[U, V]) -> pa.Table:
            return pa.table([[unique], *map(_cell, pair)], _PAIRS.names)

        frame = self.map(serialise).to_frame(_PAIRS).persist(KEPT)
        seconds = frame.select("key", F.col("second").alias("value"))
        return Partitioned(frame, _values, self.partitions), Partitioned(
            seconds, _values, self.partitions
        )

    def unpersist(self) -> None:
        self.frame.unpersist()

    def collect(self) -> list[T]:
        return [pickle.loads(row.value) for row in all_rows(self._unshuffled())]

    def reduce(self, merge: Callable[[T, T], T], *zero: T) -> T:
        """Merge in the tasks, and in a second round if they are many; then on the driver.

        A `zero` is merged in once, and is the result if there are no values.
        """

        def merged(values: Iterable[T]) -> Iterator[T]:
            rest = iter(values)
            return (reduce(merge, rest, first) for first in rest)

        def keyed(value: T) -> tuple[ShuffleKey, T]:
            return (task_number() % _PARTIALS_ON_DRIVER, task_number()), value

        partials = self.pipe(merged)
        if self.partitions > 2 * _PARTIALS_ON_DRIVER:
            partials = Partitioned.grouped(
                [partials.map(keyed)], _PARTIALS_ON_DRIVER, lambda _, values: merged(values)
            )
        return reduce(merge, [*zero, *partials.collect()])

    def to_frame(self: "Partitioned[pa.Table]", schema: pa.Schema) -> DataFrame:
        source = shipped(self.spark, self.values_of)

        def batches(incoming: Batches) -> Batches:
            for table in source(incoming):
                yield from table.cast(schema).to_batches(max_chunksize=ROWS_AT_ONCE)
            _drain(incoming)

        return self.frame.mapInArrow(batches, from_arrow_schema(schema))

    def _unshuffled(self) -> DataFrame:
        unique = (_unique_key(), 0)
        return self.map(lambda value: (unique, value))._serialised([0])

    def _serialised(self: "Partitioned[tuple[ShuffleKey, Any]]", routes: list[int]) -> DataFrame:
        def serialise(pair: tuple[ShuffleKey, Any]) -> pa.Table:
            (key, position), value = pair
            route = routes[key % len(routes)]
            return pa.table([[route], [key], [position], _cell(value)], _SERIALISED.names)

        return self.map(serialise).to_frame(_SERIALISED)


def task_number() -> int:
    context = TaskContext.get()
    return context.partitionId() if context else 0


def rebatched(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of at least so many, but for the last."""
    held, count = [], 0
    for table in tables:
        held.append(table)
        count += len(table)
        if count >= rows:
            yield pa.concat_tables(held, promote_options="permissive")
            held, count = [], 0
    if count:
        yield pa.concat_tables(held, promote_options="permissive")


def _unique_key() -> int:
    """It keeps Spark from answering out of an equal plan's cache, which may be stale."""
    return uuid.uuid4().int >> 65


def _cell(value: Any) -> pa.Array:
    content = pa.py_buffer(serialised(value))
    ends = pa.array([0, content.size], pa.int32()).buffers()[1]
    return pa.Array.from_buffers(pa.binary(), 1, [None, ends, content])


def _deserialised(batches: Batches) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, content in zip(batch["key"].to_pylist(), batch["value"], strict=True):
            yield key, pickle.loads(content.as_buffer())


def _values(batches: Batches) -> Iterator[Any]:
    return (value for _, value in _deserialised(batches))


def _drain(batches: Batches) -> None:
    # Spark discards a worker that leaves input unread, and a new one takes a second to start.
    for _ in batches:
        pass


def _routes(partitions: int) -> list[int]:
    """For each partition, an integer that Spark's hash sends there.

    With few groups, plain hashing would often put two on one task and leave another idle.
    """
    destinations = murmur3(np.arange(_ROUTES_TRIED * partitions), _SPARK_SEED) % partitions
    return np.unique(destinations, return_index=True)[1].tolist()
