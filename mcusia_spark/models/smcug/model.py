"""The second paper's model, reconstructed from its prose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError
from mcusia_spark.kernels.similarity import pearson
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.base import Context, Model, Scorer
from mcusia_spark.models.neighbour_partitions import Pools
from mcusia_spark.models.neighbour_pool import Pool
from mcusia_spark.models.smcug.knn import NeighbourScorer


@dataclass(frozen=True)
class Smcug(Model):
    """Neighbours under Pearson(u, v) · (1 − D(centre of u's group, centre of v's group)).

    Up to `model.pool` users this is exact. Beyond, neighbours come from the nearest groups.
    """

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls()

    @classmethod
    def check(cls, data: Dataset, config: Config, described: bool) -> None:
        if not described:
            raise InputError(
                "smcug groups users by their attributes. Give --users a table with user_id and "
                "at least one attribute, such as age or occupation"
            )

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        demographics, most = context.demographics, context.config.model.pool
        assert demographics is not None
        group_of, affinities = demographics.assign, demographics.groups.affinities()

        def host(_: int, members: Users) -> Scorer:
            pool = Pool(context, members)
            to_members = affinities[:, group_of(members)].astype(np.float32)

            def similarity(some: Users) -> Array:
                return pearson(some.ratings, pool.others) * to_members[group_of(some)]

            return NeighbourScorer(pool, similarity, group_of)

        pools = Pools.everyone(training.sizes.raters)
        if training.sizes.raters > most:
            pools = Pools.nearest_cells(group_of, demographics.sizes, affinities, most)
        return pools.meet(training, users, context.config.seed, host)
