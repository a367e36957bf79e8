"""An iteration of a factorisation as one Spark job: users by block, then items by shard."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.linalg.sparse import Array, Sparse, row_lengths, select_columns, stack

U = TypeVar("U")
R = TypeVar("R")

# What one task holds, with the factors of the users who gave them.
_RATINGS_PER_SHARD = 3_000_000


@dataclass(frozen=True)
class SolvedUsers(Generic[U]):
    """The user step's result for one block."""

    ratings: Sparse
    select: Callable[[Array], U]
    """From the rows of the users who rated a shard's items to what that shard needs of them."""


def alternate(
    data: Dataset,
    items: int,
    ratings: float,
    user_step: Callable[[Users], SolvedUsers[U]],
    item_step: Callable[[slice, Sparse, list[U]], R],
) -> tuple[list[R], Array]:
    """Solve for the first `items` items, which have about this many `ratings` to be used.

    `item_step` gets a shard's items, their ratings as items × users, and those users block by
    block. Returned are its results, and the order that takes their joined rows to the catalogue's.
    """
    # An even number, so that even the smallest data uses two cores.
    shards = min(items, 2 * int(np.ceil(ratings / _RATINGS_PER_SHARD / 2)))
    item_ids = data.catalogue.ids[:items]

    def to_shards(block: Block) -> Iterator[tuple[ShuffleKey, tuple[Sparse, U]]]:
        solved = user_step(block.users(item_ids))
        for shard in range(shards):
            part = select_columns(solved.ratings, np.arange(shard, items, shards))
            raters = np.flatnonzero(row_lengths(part))
            yield (shard, block.number), (part[raters], solved.select(raters))

    def solve_shard(shard: int, pieces: Iterable[tuple[Sparse, U]]) -> Iterator[R]:
        parts, users = zip(*pieces, strict=True)
        yield item_step(slice(shard, items, shards), stack(list(parts)).T.tocsr(), list(users))

    results = Partitioned.grouped([data.blocks.flat_map(to_shards)], shards, solve_shard).collect()
    joined = np.concatenate([np.arange(shard, items, shards) for shard in range(shards)])
    return results, np.argsort(joined)
