"""The neighbourhood model of the second paper, under any similarity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mcusia_spark.config.models import KnnSettings
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import (
    Array,
    column_counts,
    dense_product,
    row_means,
    select_columns,
)
from mcusia_spark.models.base import Scorer
from mcusia_spark.models.neighbour_pool import NeighbourPool, without_self
from mcusia_spark.models.smcug.neighbours import mean_deviations, nearest


@dataclass(frozen=True)
class NeighbourScorer(Scorer):
    """User-based k-NN, with n = `model.neighbours`:

        r̂(u, i)     = mean_u + Σ_v sim(u, v) · (r_vi − mean_v) / Σ_v sim(u, v)
        score(u, i) = Σ_w sim(u, w) · R_wi

    v runs over the n raters of i who are most similar to u, and w over the n most similar of all
    users. Only positive similarities count, and R is a rating scaled to [0, 1]. With no such
    neighbour a prediction falls back to the user's mean, and a list to popular items.

    Source of the prediction: Resnick et al., "GroupLens: an open architecture for collaborative
    filtering of netnews", CSCW 1994.
    """

    pool: NeighbourPool
    similarity: Callable[[Users], Array]
    """Users × members."""
    cluster_of: Callable[[Users], Array] | None = None
    similarity_for: Callable[[Users, int, Array], Array] | None = None
    """Users × some members, where similarity depends on the item to predict."""

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        members = self.pool.members
        items = np.flatnonzero(eligible.allowed & (column_counts(members.ratings) > 0))
        ratings = self.pool.context.scale.to_unit(select_columns(members.ratings, items))

        def sums(rows: slice) -> Array:
            weights = nearest(self._similarities(users.take(rows)), self._settings.neighbours)
            scores = dense_product(weights, ratings)
            scores[scores <= 0] = -np.inf
            return scores

        return eligible.best(items, sums, n, width=len(members))

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        return self.predict_for_sizes(users, rows, items, [self._settings.neighbours])[:, 0]

    def predict_for_sizes(
        self, users: Users, rows: Array, items: Array, sizes: Sequence[int]
    ) -> Array:
        """Pairs × sizes: the predictions for several n at the cost of one."""
        raters = self.pool.others.centred_by_item
        deviations = np.full((len(rows), len(sizes)), np.nan)
        for chunk, pairs, chunk_rows in self.pool.in_chunks(users, rows, 0):
            places = self.pool.places_of(chunk)
            similarity_to = self._similarity_to_raters(chunk)
            for item, asked in equal_runs(items[pairs]):
                entries = slice(raters.indptr[item], raters.indptr[item + 1])
                if len(members := raters.indices[entries]):
                    similarities = similarity_to(chunk_rows[asked], item, members)
                    similarities[places[chunk_rows[asked], None] == members] = 0
                    found = mean_deviations(similarities, raters.data[entries], sizes)
                    deviations[pairs[asked]] = found
        return row_means(users.ratings)[rows, None] + deviations

    def attribution(self, user: Users, items: Array) -> Array:
        weights = nearest(self._similarities(user), self._settings.neighbours)
        return self.pool.attribution(user, items, weights.toarray()[0])

    def clusters(self, users: Users) -> Array | None:
        return self.cluster_of(users) if self.cluster_of else None

    @property
    def _settings(self) -> KnnSettings:
        return self.pool.context.config.model

    def _similarities(self, users: Users) -> Array:
        return without_self(self.similarity(users), self.pool.places_of(users))

    def _similarity_to_raters(self, users: Users) -> Callable[[Array, int, Array], Array]:
        """The similarity of some of these users to some members, for predicting an item."""
        if for_item := self.similarity_for:
            return lambda rows, item, members: for_item(users.take(rows), item, members)
        similarities = self.similarity(users)
        return lambda rows, _, members: similarities[np.ix_(rows, members)]
