"""Run work that needs many users in one task on a seeded sample of them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.linalg.hashing import hash_to_unit

T = TypeVar("T")
# A hashed sample that is expected to hold this many users is never empty in practice.
_FEWEST_RATERS = 30


def sample_share(data: Dataset, ratings: float, raters: float) -> float:
    """The largest share of the users with ratings that has no more than these, but has some."""
    sizes = data.sizes
    share = min(ratings / sizes.ratings, raters / sizes.raters)
    return min(1.0, max(share, _FEWEST_RATERS / sizes.raters))


def on_sample(
    data: Dataset,
    share: float,
    seed: int,
    jobs: int,
    work: Callable[[int, Users], T],
    cold: int = 0,
    with_events: bool = False,
) -> list[T]:
    """`work` gets its job's number and the sample of `samples`."""
    return samples(data, share, seed, jobs, cold, with_events).map(lambda job: work(*job)).collect()


def samples(
    data: Dataset, share: float, seed: int, jobs: int, cold: int = 0, with_events: bool = False
) -> Partitioned[tuple[int, Users]]:
    """For each of several tasks in order, the same seeded share of the users with ratings.

    About `cold` of the users without any join them.
    """
    index = data.catalogue.index
    cold_share = cold / max(data.sizes.users - data.sizes.raters, 1)

    def sampled(block: Block) -> Iterable[tuple[ShuffleKey, Users]]:
        users = (block if with_events else replace(block, events=None)).users(index)
        shares = np.where(users.counts, share, cold_share)
        chosen = users.take(hash_to_unit(users.keys, seed) < shares)
        return (((job, block.number), chosen) for job in range(jobs))

    def joined(job: int, parts: Iterable[Users]) -> list[tuple[int, Users]]:
        return [(job, Users.concatenate(list(parts)))]

    return Partitioned.grouped([data.blocks.flat_map(sampled)], jobs, joined)


def subsample(sample: Users, share: float, seed: int) -> Users:
    """What `on_sample` would have given for a smaller share."""
    return sample.take(hash_to_unit(sample.keys, seed) < share)
