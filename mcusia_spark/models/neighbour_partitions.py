"""Bring query users together with the training users among whom their neighbours are sought."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mcusia_spark.columns import USER
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import KEY, Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.engine.session import cores
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import Array

T = TypeVar("T")
Tagged = tuple[int, Users]
"""Some users, after their role."""

# A large cluster is served in several partitions, so that no task runs far longer than the rest.
_USERS_PER_PARTITION = 4_000
# From this size, a second core saves more than a second copy of the pool costs.
_USERS_WORTH_TWO_PARTITIONS = 500
# The two roles.
_MEMBER = 0
_QUERY = 1


@dataclass(frozen=True)
class NeighbourPartitions:
    """Users fall into clusters, and each cluster has a pool of training users of bounded size."""

    cluster_of: Callable[[Users], Array]
    sizes: Array
    shares: Callable[[int], Array]
    """For a cluster: the share of its users that each cluster's pool takes."""

    @staticmethod
    def everyone(users: int) -> "NeighbourPartitions":
        return NeighbourPartitions(
            cluster_of=lambda some: np.zeros(len(some), int),
            sizes=np.array([users]),
            shares=lambda _: np.ones(1),
        )

    @staticmethod
    def own_cluster(
        cluster_of: Callable[[Users], Array], sizes: Array, pool_size: int
    ) -> "NeighbourPartitions":
        def shares(cluster: int) -> Array:
            return (np.arange(len(sizes)) == cluster) * min(1, pool_size / max(sizes[cluster], 1))

        return NeighbourPartitions(cluster_of, sizes, shares)

    @staticmethod
    def nearest_clusters(
        cluster_of: Callable[[Users], Array], sizes: Array, affinities: Array, pool_size: int
    ) -> "NeighbourPartitions":
        """Each pool is filled from its own cluster first, and then from the nearest."""
        shares = np.zeros(affinities.shape)
        for cluster, affinity in enumerate(affinities + np.eye(len(sizes))):
            order = np.argsort(-affinity, kind="stable")
            room = pool_size - (np.cumsum(sizes[order]) - sizes[order])
            shares[cluster, order] = (room / np.maximum(sizes[order], 1)).clip(0, 1)
        return NeighbourPartitions(cluster_of, sizes, lambda cluster: shares[:, cluster])

    def join(
        self,
        training: Dataset,
        queries: Partitioned[Users],
        seed: int,
        make_scorer: Callable[[int, Users], T],
    ) -> Partitioned[tuple[T, Users]]:
        """Pair the query users of each cluster with a scorer for that cluster and its pool."""
        counts = self._partition_counts()
        largest_first = np.argsort(-self.sizes / counts, kind="stable")
        cluster_of_partition = np.repeat(largest_first, counts[largest_first])
        first = np.unique(cluster_of_partition, return_index=True)[1]

        def route_members(users: Users) -> Iterator[tuple[ShuffleKey, Tagged]]:
            for cluster, members in self._pool_members(users.take(users.counts > 0), seed):
                for partition in range(first[cluster], first[cluster] + counts[cluster]):
                    yield (partition, _MEMBER), (_MEMBER, members)

        def route_queries(users: Users) -> Iterator[tuple[ShuffleKey, Tagged]]:
            clusters = self.cluster_of(users)
            offsets = (hash_to_unit(users.keys, seed + 1) * counts[clusters]).astype(int)
            for partition, rows in equal_runs(first[clusters] + offsets):
                yield (partition, _QUERY), (_QUERY, users.take(rows))

        def pair(partition: int, pieces: Iterable[Tagged]) -> Iterator[tuple[T, Users]]:
            by_role: dict[int, list[Users]] = {_MEMBER: [], _QUERY: []}
            for role, users in pieces:
                by_role[role].append(users)
            if by_role[_QUERY]:
                query_users = Users.concatenate(by_role[_QUERY])
                members = Users.concatenate(by_role[_MEMBER] or [_nobody(query_users)])
                yield make_scorer(int(cluster_of_partition[partition]), members), query_users

        sources = [training.users().flat_map(route_members), queries.flat_map(route_queries)]
        most_tasks = max(2 * cores(training.blocks.spark), training.blocks.partitions)
        return Partitioned.grouped(sources, min(len(cluster_of_partition), most_tasks), pair)

    def _partition_counts(self) -> Array:
        """For each cluster, a power of two."""
        fewest = 1 + (self.sizes > _USERS_WORTH_TWO_PARTITIONS)
        needed = np.maximum(self.sizes / _USERS_PER_PARTITION, fewest)
        return 1 << np.ceil(np.log2(needed)).astype(int)

    def _pool_members(self, users: Users, seed: int) -> Iterator[tuple[int, Users]]:
        """Each cluster, with those of these users that its pool takes."""
        draws = hash_to_unit(users.keys, seed)
        chosen: dict[int, list[Array]] = defaultdict(list)
        for own_cluster, rows in equal_runs(self.cluster_of(users)):
            shares = self.shares(own_cluster)
            for cluster in np.flatnonzero(shares).tolist():
                chosen[cluster].append(rows[draws[rows] < shares[cluster]])
        for cluster, parts in chosen.items():
            yield cluster, users.take(np.concatenate(parts))


def _nobody(like: Users) -> Users:
    return Users(like.table.select([USER, KEY]), like.ratings).take(slice(0))
