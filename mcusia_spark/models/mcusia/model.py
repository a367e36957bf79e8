"""The first paper's model, as printed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.config.models import McusiaSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.kernels.attributes import candidate_items, item_weights
from mcusia_spark.kernels.relevance import prediction, relevance, support
from mcusia_spark.kernels.similarity import POSITIVE, pearson
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, divide, row_lengths, row_sums
from mcusia_spark.models.base import Context, Model, Scorer
from mcusia_spark.models.mcusia.clusters import Clusters
from mcusia_spark.models.mcusia.tf_idf import with_tf_idf
from mcusia_spark.models.neighbour_partitions import NeighbourPartitions
from mcusia_spark.models.neighbour_pool import NeighbourPool, without_self


@dataclass(frozen=True)
class Mcusia(Model):
    """Users are clustered by k-means under Pearson similarity (Alg. 1). Within u's cluster C:

        Rele(u, i)  = Σ_v Sim(u, v) · R_vi / Σ_v Sim(u, v)          Eq. 5
        Supp(i)     = the share of C that rated i                    Eq. 6
        Pred(u, i)  = α · Rele(u, i) + (1 − α) · Supp(i)             Eq. 7
        score(u, i) = W(u, i) · Pred(u, i)                           Eq. 11

    v runs over the members of C who rated i and have a positive Sim, which is Pearson (Eq. 3). R is
    a rating scaled to [0, 1], and α is `model.alpha`. W is the share of the user's TF-IDF weights
    that falls on the item's attributes (Eq. 9 and 10). Lists hold the candidates of Alg. 3. Where
    there is no such v, Rele is 0 in a list, and a prediction falls back to the user's mean.

    Source: Han, Dong and Zuo, "A weighted recommendation algorithm based on multiview clustering
    of user", doi 10.3233/JIFS-179418.
    """

    clusters: Clusters

    needs_training_users = True

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls(Clusters.fit(data, config))

    def extended(self, context: Context, training: Dataset) -> Self:
        return replace(self, clusters=self.clusters.widened(len(context.catalogue)))

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        partitions = self.clusters.partitions(context.config.model)
        weighted = with_tf_idf(users, context.catalogue)
        scorers = cluster_scorers(context, partitions, training, weighted)
        return cast(Partitioned[tuple[Scorer, Users]], scorers)


def cluster_scorers(
    context: Context, partitions: NeighbourPartitions, training: Dataset, users: Partitioned[Users]
) -> Partitioned[tuple["ClusterScorer", Users]]:
    """Bring each cluster's users together with its members among the training users."""
    settings: McusiaSettings = context.config.model

    def make_scorer(cluster: int, members: Users) -> ClusterScorer:
        return ClusterScorer(context, settings.alpha, cluster, NeighbourPool(context, members))

    return partitions.join(training, users, context.config.seed, make_scorer)


@dataclass(frozen=True)
class ClusterScorer(Scorer):
    context: Context
    alpha: float
    cluster: int
    pool: NeighbourPool

    weighs_attributes = True

    @cached_property
    def candidates(self) -> Array:
        """Alg. 3: for each item, whether it is a candidate in this cluster."""
        return candidate_items(self.pool.members.ratings, self.context.catalogue.attributes)

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        attributes = self.context.catalogue.attributes
        items = self._items_to_score(eligible, n)
        ratings_by_item = self._ratings_by_item[items]
        supports = support(ratings_by_item)
        item_clusters = attributes[items].T.tocsr()
        not_candidates = np.flatnonzero(~self.candidates[items])
        weights = self.context.attribute_weights(users)
        has_weights = row_sums(weights, weights.data) > 0
        places = self.pool.places_of(users)

        def weighted_predictions(rows: slice) -> Array:
            similarities = self._similarities(users.ratings[rows], places[rows])
            relevances = relevance(similarities, ratings_by_item)
            np.fmax(relevances, 0, out=relevances)
            scores = item_weights(weights[rows], item_clusters)
            scores[~has_weights[rows]] = 1
            scores *= prediction(relevances, supports, self.alpha)
            scores[np.ix_(np.flatnonzero(has_weights[rows]), not_candidates)] = -np.inf
            return scores

        return eligible.best(items, weighted_predictions, n, width=len(self.pool.members))

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        relevances, supports = self.relevance_and_support(users, rows, items)
        return self.context.scale.from_unit(prediction(relevances, supports, self.alpha))

    def relevance_and_support(self, users: Users, rows: Array, items: Array) -> tuple[Array, Array]:
        """The relevance and the support of each pair."""
        relevances = np.full(len(rows), np.nan)
        for chunk, pairs, chunk_rows in self.pool.in_chunks(users, rows, len(np.unique(items))):
            asked, columns = np.unique(items[pairs], return_inverse=True)
            similarities = self._similarities(chunk.ratings, self.pool.places_of(chunk))
            table = relevance(similarities, self._ratings_by_item[asked])
            relevances[pairs] = table[chunk_rows, columns]
        return relevances, support(self._ratings_by_item)[items].astype(float)

    def attribution(self, user: Users, items: Array) -> Array:
        similarities = self._similarities(user.ratings, self.pool.places_of(user))[0]
        weights = np.where(similarities > POSITIVE, similarities, 0)
        totals = self.pool.others.raters[items] @ weights
        return divide(self.pool.attribution(user, items, weights), totals[:, None])

    def clusters(self, users: Users) -> Array:
        return np.full(len(users), self.cluster)

    def _items_to_score(self, eligible: Eligible, n: int) -> Array:
        """Those rated in the cluster. All others score 0, so only the most popular can win."""
        rated = np.flatnonzero(eligible.allowed & (row_lengths(self._ratings_by_item) > 0))
        popular = np.union1d(eligible.among(self.candidates).enough(n), eligible.enough(n))
        return np.union1d(rated, popular)

    @cached_property
    def _ratings_by_item(self) -> Sparse:
        """Items × members, scaled to [0, 1]."""
        return self.context.scale.to_unit(self.pool.others.by_item)

    def _similarities(self, ratings: Sparse, places: Array) -> Array:
        return without_self(pearson(ratings, self.pool.others), places)
