"""The one adapter between Spark and Python tasks.

Spark moves and groups opaque parcels, each a Python value such as a block of users, so the JVM
never touches single ratings. It rests on `repartition`, `sortWithinPartitions` and `mapInArrow`,
which behave alike on Spark 3.5, 4.x and Spark Connect. Steps between two shuffles are fused into
one Python call.
"""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain, groupby
from typing import Any, Generic, TypeVar

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from mcusia_spark.engine.failures import explained_failures

T = TypeVar("T")
U = TypeVar("U")
Batches = Iterator[pa.RecordBatch]
Address = tuple[int, int]
"""A parcel's group, and its place in that group."""

_SEALED = pa.schema(
    [("route", pa.int32()), ("key", pa.int64()), ("place", pa.int64()), ("payload", pa.binary())]
)
_ROWS_AT_ONCE = 500_000
_PARTIALS_ON_DRIVER = 8


@dataclass(frozen=True)
class Parcels(Generic[T]):
    """A lazy, distributed collection of Python values."""

    frame: DataFrame
    open: Callable[[Batches], Iterable[T]]
    partitions: int = 1

    @staticmethod
    def of(spark: SparkSession, values: Sequence[U], partitions: int) -> "Parcels[U]":
        def pick(batches: Batches) -> Iterator[U]:
            return (values[i] for batch in batches for i in batch.column(0).to_pylist())

        partitions = max(1, min(partitions, len(values)))
        return Parcels(spark.range(len(values), numPartitions=partitions), pick, partitions)

    @staticmethod
    def of_rows(frame: DataFrame) -> "Parcels[pa.Table]":
        return Parcels(frame, _tables)

    @staticmethod
    def grouped(
        sources: Sequence["Parcels[tuple[Address, Any]]"],
        partitions: int,
        combine: Callable[[int, Iterator[Any]], Iterable[U]],
    ) -> "Parcels[U]":
        """Bring together the values of each group, in order of place, and combine them."""

        def open_groups(batches: Batches) -> Iterator[U]:
            for key, group in groupby(_unsealed(batches), key=lambda parcel: parcel[0]):
                yield from combine(key, (value for _, value in group))

        sealed = reduce(DataFrame.union, (source._sealed(partitions) for source in sources))
        shuffled = sealed.repartition(partitions, F.col("route"))
        return Parcels(shuffled.sortWithinPartitions("key", "place"), open_groups, partitions)

    def pipe(self, step: Callable[[Iterable[T]], Iterable[U]]) -> "Parcels[U]":
        """Pass each task's values through `step`."""
        source = self.open
        return Parcels(self.frame, lambda batches: step(source(batches)), self.partitions)

    def map(self, step: Callable[[T], U]) -> "Parcels[U]":
        return self.pipe(lambda values: map(step, values))

    def flat_map(self, step: Callable[[T], Iterable[U]]) -> "Parcels[U]":
        return self.pipe(lambda values: chain.from_iterable(map(step, values)))

    def persist(self) -> "Parcels[T]":
        """Keep the values once computed. Unlike a checkpoint, this survives a lost executor."""
        # Spark would answer an equal plan from its cache, though the files may have changed.
        unique = (uuid.uuid4().int >> 65, 0)
        frame = self.map(lambda value: (unique, value))._sealed(1)
        return Parcels(frame.persist(StorageLevel.MEMORY_AND_DISK), _values, self.partitions)

    def unpersist(self) -> None:
        self.frame.unpersist()

    def collect(self) -> list[T]:
        frame = self.map(lambda value: ((0, 0), value))._sealed(1)
        with explained_failures():
            return [pickle.loads(row.payload) for row in frame.collect()]

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merge in the tasks, and in a second round if they are many; then on the driver."""

        def merged(values: Iterable[T]) -> Iterator[T]:
            rest = iter(values)
            return (reduce(merge, rest, first) for first in rest)

        def addressed(value: T) -> tuple[Address, T]:
            return (task_number() % _PARTIALS_ON_DRIVER, task_number()), value

        partials = self.pipe(merged)
        if self.partitions > 4 * _PARTIALS_ON_DRIVER:
            partials = Parcels.grouped(
                [partials.map(addressed)], _PARTIALS_ON_DRIVER, lambda _, values: merged(values)
            )
        return reduce(merge, partials.collect())

    def to_frame(self: "Parcels[pa.Table]", schema: pa.Schema) -> DataFrame:
        source = self.open

        def batches(incoming: Batches) -> Batches:
            for table in source(incoming):
                yield from table.cast(schema).to_batches(max_chunksize=_ROWS_AT_ONCE)
            _drain(incoming)

        return self.frame.mapInArrow(batches, from_arrow_schema(schema))

    def _sealed(self: "Parcels[tuple[Address, Any]]", partitions: int) -> DataFrame:
        routes = _routes(partitions)

        def seal(parcel: tuple[Address, Any]) -> pa.Table:
            (key, place), value = parcel
            payload = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            return pa.table([[routes[key % partitions]], [key], [place], [payload]], _SEALED.names)

        return self.map(seal).to_frame(_SEALED)


def task_number() -> int:
    context = TaskContext.get()
    return context.partitionId() if context else 0


def _tables(batches: Batches) -> Iterator[pa.Table]:
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        rows += batch.num_rows
        if rows >= _ROWS_AT_ONCE:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)


def _unsealed(batches: Batches) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, payload in zip(batch["key"].to_pylist(), batch["payload"], strict=True):
            yield key, pickle.loads(payload.as_buffer())


def _values(batches: Batches) -> Iterator[Any]:
    return (value for _, value in _unsealed(batches))


def _drain(batches: Batches) -> None:
    # Spark discards a worker that leaves input unread, and a new one takes a second to start.
    for _ in batches:
        pass


@cache
def _routes(partitions: int) -> list[int]:
    """For each partition, a number that Spark's hash sends there.

    With few groups, plain hashing would often put two on one task and leave another idle. Should
    Spark change its hash, only the balance suffers.
    """
    routes: dict[int, int] = {}
    candidate = 0
    while len(routes) < partitions:
        routes.setdefault(spark_hash(candidate) % partitions, candidate)
        candidate += 1
    return [routes[partition] for partition in range(partitions)]


def spark_hash(number: int) -> int:
    """Murmur3 of a 32-bit integer with seed 42, as Spark's `hash` computes it."""
    mask = 0xFFFFFFFF

    def rotated(value: int, bits: int) -> int:
        return (value << bits | value >> (32 - bits)) & mask

    state = 42 ^ (rotated(number * 0xCC9E2D51 & mask, 15) * 0x1B873593 & mask)
    state = (rotated(state, 13) * 5 + 0xE6546B64 & mask) ^ 4
    state = (state ^ state >> 16) * 0x85EBCA6B & mask
    state = (state ^ state >> 13) * 0xC2B2AE35 & mask
    state ^= state >> 16
    return state - (state >> 31 << 32)
