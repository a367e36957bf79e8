"""An iteration of a factorisation as one Spark job: users by block, then items by shard."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.io.ids import Index
from mcusia_spark.linalg.batching import column_shards
from mcusia_spark.linalg.sparse import Array, Sparse

U = TypeVar("U")
R = TypeVar("R")


@dataclass(frozen=True)
class SolvedUsers(Generic[U]):
    """The user step's result for one block."""

    ratings: Sparse
    select: Callable[[Array], U]
    """From the rows of the users who rated a shard's items to what that shard needs of them."""


def even_shards(wanted: float, items: int) -> int:
    """An even number, so that even the smallest data uses two cores."""
    return min(items, 2 * int(np.ceil(wanted / 2)))


def alternate(
    data: Dataset,
    items: int,
    shards: int,
    user_step: Callable[[Users], SolvedUsers[U]],
    item_step: Callable[[slice, Iterator[tuple[Sparse, U]]], R],
) -> tuple[list[R], Array]:
    """Solve for the first `items` items.

    `item_step` gets a shard's items, and block by block their ratings as users × items with those
    users. Returned are its results, and the order that takes their joined rows to the catalogue's.
    """
    index = Index(data.catalogue.ids[:items])

    def to_shards(block: Block) -> Iterator[tuple[ShuffleKey, tuple[Sparse, U]]]:
        solved = user_step(block.users(index))
        for shard, (raters, part) in enumerate(column_shards(solved.ratings, shards)):
            yield (shard, block.number), (part, solved.select(raters))

    def solve_shard(shard: int, pieces: Iterator[tuple[Sparse, U]]) -> Iterator[R]:
        yield item_step(slice(shard, items, shards), pieces)

    results = Partitioned.grouped([data.blocks.flat_map(to_shards)], shards, solve_shard).collect()
    joined = np.concatenate([np.arange(shard, items, shards) for shard in range(shards)])
    return results, np.argsort(joined)
