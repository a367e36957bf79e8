"""What the models that compare users with a pool of other users have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.io import ids
from mcusia_spark.kernels.similarity import Others
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.sparse import Array, binarise
from mcusia_spark.models.base import Context
from mcusia_spark.models.smcug.neighbours import attribute_to_items

# Bounds the dense matrix of similarities that a task holds.
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class NeighbourPool:
    """The training users among whom some users' neighbours are sought."""

    context: Context
    members: Users

    @cached_property
    def others(self) -> Others:
        return Others(self.members.ratings)

    def places_of(self, users: Users) -> Array:
        """Each user's row among the members, or -1."""
        return ids.positions(users.ids, self.members.ids)

    def in_chunks(
        self, users: Users, rows: Array, width: int
    ) -> Iterator[tuple[Users, Array, Array]]:
        """Pairs by chunks of users: the users, the pairs' places, and their rows in the chunk."""
        step = max(1, _CELLS_AT_ONCE // max(len(self.members), width, 1))
        query_users, places = np.unique(rows, return_inverse=True)
        for chunk, pairs in equal_runs(places // step):
            yield users.take(query_users[chunk * step :][:step]), pairs, places[pairs] % step

    def attribution(self, user: Users, items: Array, weights: Array) -> Array:
        """Attribute a weighted sum of the members' ratings to the items shared with them."""
        ratings = self.context.scale.to_unit(self.others.by_item[items]).toarray()
        shared = binarise(self.others.by_item[user.ratings.indices]).T
        return attribute_to_items(ratings * weights, shared)


def without_self(similarities: Array, places: Array) -> Array:
    rows = np.flatnonzero(places >= 0)
    similarities[rows, places[rows]] = 0
    return similarities
