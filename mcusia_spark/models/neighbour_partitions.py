"""Bring users together with the training users whom they are compared with."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mcusia_spark.columns import USER
from mcusia_spark.data.blocks import KEY, Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.engine.session import cores
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import Array

T = TypeVar("T")

_USERS_IN_A_PART = 4_000
_USERS_WORTH_TWO_PARTS = 500
_MEMBERS, _ASKERS = 0, 1


@dataclass(frozen=True)
class Pools:
    """Users fall into cells, and each cell has a pool of training users of bounded size."""

    cell_of: Callable[[Users], Array]
    sizes: Array
    shares: Callable[[int], Array]
    """For a cell: the share of its users that each cell's pool takes."""

    @staticmethod
    def everyone(users: int) -> "Pools":
        return Pools(lambda some: np.zeros(len(some), int), np.array([users]), lambda _: np.ones(1))

    @staticmethod
    def own_cell(cell_of: Callable[[Users], Array], sizes: Array, most: int) -> "Pools":
        def shares(cell: int) -> Array:
            return (np.arange(len(sizes)) == cell) * min(1, most / max(sizes[cell], 1))

        return Pools(cell_of, sizes, shares)

    @staticmethod
    def nearest_cells(
        cell_of: Callable[[Users], Array], sizes: Array, affinities: Array, most: int
    ) -> "Pools":
        shares = np.zeros(affinities.shape)
        for cell, affinity in enumerate(affinities + np.eye(len(sizes))):
            order = np.argsort(-affinity, kind="stable")
            room = most - (np.cumsum(sizes[order]) - sizes[order])
            shares[cell, order] = (room / np.maximum(sizes[order], 1)).clip(0, 1)
        return Pools(cell_of, sizes, lambda cell: shares[:, cell])

    def meet(
        self,
        training: Dataset,
        askers: Partitioned[Users],
        seed: int,
        host: Callable[[int, Users], T],
    ) -> Partitioned[tuple[T, Users]]:
        """Pair the askers of each cell with what `host` makes of the cell and its pool."""
        # A large cell is answered in parts, each with a copy of the pool, and large cells go first.
        needed = np.maximum(
            self.sizes / _USERS_IN_A_PART, 1 + (self.sizes > _USERS_WORTH_TWO_PARTS)
        )
        parts = 1 << np.ceil(np.log2(needed)).astype(int)
        by_size = np.argsort(-self.sizes / parts, kind="stable")
        cell_of_part = np.repeat(by_size, parts[by_size])
        first_part = np.unique(cell_of_part, return_index=True)[1]

        def as_members(users: Users) -> Iterator[tuple[ShuffleKey, tuple[int, Users]]]:
            users = users.take(users.counts > 0)
            luck, pools = hash_to_unit(users.keys, seed), dict[int, list[Array]]()
            for home, rows in equal_runs(self.cell_of(users)):
                shares = self.shares(home)
                for cell in np.flatnonzero(shares).tolist():
                    pools.setdefault(cell, []).append(rows[luck[rows] < shares[cell]])
            for cell, chosen in pools.items():
                members = users.take(np.concatenate(chosen))
                for part in range(first_part[cell], first_part[cell] + parts[cell]):
                    yield (part, _MEMBERS), (_MEMBERS, members)

        def as_askers(users: Users) -> Iterator[tuple[ShuffleKey, tuple[int, Users]]]:
            cells = self.cell_of(users)
            places = first_part[cells] + (hash_to_unit(users.keys, seed + 1) * parts[cells]).astype(
                int
            )
            for part, rows in equal_runs(places):
                yield (part, _ASKERS), (_ASKERS, users.take(rows))

        def hosted(part: int, pieces: Iterable[tuple[int, Users]]) -> Iterator[tuple[T, Users]]:
            sides: tuple[list[Users], list[Users]] = ([], [])
            for side, users in pieces:
                sides[side].append(users)
            if sides[_ASKERS]:
                askers = Users.concatenate(sides[_ASKERS])
                nobody = Users(askers.table.select([USER, KEY]), askers.ratings).take(slice(0))
                yield (
                    host(cell_of_part[part], Users.concatenate(sides[_MEMBERS] or [nobody])),
                    askers,
                )

        sources = [training.users().flat_map(as_members), askers.flat_map(as_askers)]
        tasks = min(
            len(cell_of_part), max(2 * cores(training.blocks.spark), training.blocks.partitions)
        )
        return Partitioned.grouped(sources, tasks, hosted)
