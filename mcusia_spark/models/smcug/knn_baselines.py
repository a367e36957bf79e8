"""The second paper's five baselines: its neighbourhood model under other similarities."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from mcusia_spark import limits
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError
from mcusia_spark.kernels.similarity import Others, closeness, cosine, pearson
from mcusia_spark.linalg.sparse import Array, row_chunks
from mcusia_spark.models.base import Context, Model, Scorer
from mcusia_spark.models.mcusia.clusters import Clusters
from mcusia_spark.models.neighbour_partitions import Pools
from mcusia_spark.models.neighbour_pool import Pool
from mcusia_spark.models.smcug.knn import NeighbourScorer


@dataclass(frozen=True)
class _AmongEveryone(Model):
    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls()

    @classmethod
    def check(cls, data: Dataset, config: Config, described: bool) -> None:
        _refuse_past(config, data.sizes.raters, limits.EXACT_NEIGHBOUR_USERS, "users")

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        pools, seed = Pools.everyone(training.sizes.raters), context.config.seed
        return pools.meet(training, users, seed, lambda _, some: self.scorer(Pool(context, some)))

    @abstractmethod
    def scorer(self, pool: Pool) -> Scorer: ...


class Cos(_AmongEveryone):
    """Cosine over co-rated items."""

    def scorer(self, pool: Pool) -> Scorer:
        return NeighbourScorer(pool, lambda users: cosine(users.ratings, pool.others))


class Pcc(_AmongEveryone):
    """Pearson, Eq. 3 of the first paper."""

    def scorer(self, pool: Pool) -> Scorer:
        return NeighbourScorer(pool, lambda users: pearson(users.ratings, pool.others))


class Ed(_AmongEveryone):
    """1 / (1 + Euclidean distance over co-rated items)."""

    def scorer(self, pool: Pool) -> Scorer:
        return NeighbourScorer(pool, lambda users: closeness(users.ratings, pool.others))


class CfPD(_AmongEveryone):
    """`Ed`, with each item weighed by its squared Pearson with the item to predict.

    A list has no one such item, so there each weight is its mean over all.
    """

    @classmethod
    def check(cls, data: Dataset, config: Config, described: bool) -> None:
        _refuse_past(config, data.sizes.ratings, limits.CF_P_D_RATINGS, "ratings")
        super().check(data, config, described)

    def scorer(self, pool: Pool) -> Scorer:
        by_item = pool.others.by_item
        items, count = Others(by_item), by_item.shape[0]

        @cache
        def mean_weights() -> Array:
            chunks = (pearson(by_item[rows], items) for rows in row_chunks(count, count))
            return np.concatenate([(chunk**2).mean(axis=1) for chunk in chunks])

        def for_item(users: Users, item: int, members: Array) -> Array:
            weights = pearson(by_item[[item]], items)[0].astype(float) ** 2
            return closeness(users.ratings, Others(pool.members.ratings[members]), weights)

        def for_lists(users: Users) -> Array:
            return closeness(users.ratings, pool.others, mean_weights())

        return NeighbourScorer(pool, for_lists, similarity_for=for_item)


@dataclass(frozen=True)
class Cbpcc(Model):
    """`Pcc`, with neighbours from the user's Alg. 1 cluster only."""

    clusters: Clusters

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls(Clusters.fit(data, config))

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        def host(cluster: int, mates: Users) -> Scorer:
            pool = Pool(context, mates)
            return NeighbourScorer(
                pool,
                lambda some: pearson(some.ratings, pool.others),
                lambda some: np.full(len(some), cluster),
            )

        return self.clusters.pools(context.config).meet(training, users, context.config.seed, host)


def _refuse_past(config: Config, size: int, limit: int, noun: str) -> None:
    if size > limit:
        raise InputError(
            f"{config.model.name} compares everyone with everyone, and takes at most {limit:,} "
            f"{noun}; there are {size:,}. smcug and cbpcc are its kind and have no such limit"
        )
