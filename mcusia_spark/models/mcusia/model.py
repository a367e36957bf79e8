"""The first paper's model, as printed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.kernels.attributes import candidate_items, item_weights
from mcusia_spark.kernels.relevance import prediction, relevance, support
from mcusia_spark.kernels.similarity import POSITIVE, pearson
from mcusia_spark.linalg.ranking import Eligible, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, divide, row_lengths, row_sums
from mcusia_spark.models.base import Context, Model, Scorer
from mcusia_spark.models.mcusia.clusters import Clusters
from mcusia_spark.models.neighbour_pool import Pool, without_self


@dataclass(frozen=True)
class Mcusia(Model):
    """Pred = α · relevance + (1 − α) · support, within the user's cluster (Eq. 5 to 7).

    Lists order the candidates of Alg. 3 by W · Pred (Eq. 11). Where no like-minded mate rated the
    item, relevance is 0 in a list, and a prediction falls back to the user's mean.
    """

    clusters: Clusters

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls(Clusters.fit(data, config))

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        def host(cluster: int, mates: Users) -> Scorer:
            return ClusterScorer(context, cluster, Pool(context, mates))

        return self.clusters.pools(context.config).meet(training, users, context.config.seed, host)


@dataclass(frozen=True)
class ClusterScorer(Scorer):
    context: Context
    cluster: int
    pool: Pool

    weighs_attributes = True

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        attributes, alpha = self.context.catalogue.attributes, self.context.config.model.alpha
        candidates = candidate_items(self.pool.members.ratings, attributes)
        # Whatever no mate rated scores 0, and among those the most popular win.
        zeros = np.union1d(eligible.among(candidates).enough(n), eligible.enough(n))
        items = np.union1d(np.flatnonzero(eligible.allowed & (row_lengths(self._mates) > 0)), zeros)
        mates, clusters = self._mates[items], attributes[items].T.tocsr()
        supported, outside = support(mates), np.flatnonzero(~candidates[items])
        weights, places = self.context.attribute_weights(users), self.pool.places_of(users)
        weighed = row_sums(weights, weights.data) > 0

        def weighted_predictions(rows: slice) -> Array:
            relevant = relevance(self._similarities(users.ratings[rows], places[rows]), mates)
            factors = item_weights(weights[rows], clusters)
            factors[~weighed[rows]] = 1
            factors *= prediction(np.fmax(relevant, 0, out=relevant), supported, alpha)
            factors[np.ix_(weighed[rows], outside)] = -np.inf
            return factors

        return eligible.best(items, weighted_predictions, n, width=len(self.pool.members))

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        alpha = self.context.config.model.alpha
        return self.context.scale.from_unit(prediction(*self.evidence(users, rows, items), alpha))

    def evidence(self, users: Users, rows: Array, items: Array) -> tuple[Array, Array]:
        """The relevance and the support of each pair."""
        relevant = np.full(len(rows), np.nan)
        for some, pairs, among in self.pool.in_chunks(users, rows, len(np.unique(items))):
            asked, columns = np.unique(items[pairs], return_inverse=True)
            similarities = self._similarities(some.ratings, self.pool.places_of(some))
            relevant[pairs] = relevance(similarities, self._mates[asked])[among, columns]
        return relevant, support(self._mates)[items].astype(float)

    def attribution(self, user: Users, items: Array) -> Array:
        similarities = self._similarities(user.ratings, self.pool.places_of(user))[0]
        weights = np.where(similarities > POSITIVE, similarities, 0)
        totals = self.pool.others.raters[items] @ weights
        return divide(self.pool.attribution(user, items, weights), totals[:, None])

    def clusters(self, users: Users) -> Array:
        return np.full(len(users), self.cluster)

    @cached_property
    def _mates(self) -> Sparse:
        return self.context.scale.to_unit(self.pool.others.by_item)

    def _similarities(self, ratings: Sparse, places: Array) -> Array:
        return without_self(pearson(ratings, self.pool.others), places)
