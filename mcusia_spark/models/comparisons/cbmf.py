"""CBMF as clustering-based matrix factorisation, reconstructed."""

from dataclasses import dataclass

import numpy as np
import scipy
from typing_extensions import Self

from mcusia_spark.config import ModelSettings
from mcusia_spark.kernels.clustering import RatingSums
from mcusia_spark.linalg.sparse import Array, Sparse, with_values
from mcusia_spark.models.baselines.least_squares import LeastSquares
from mcusia_spark.models.comparisons.base import Comparison, cluster_count
from mcusia_spark.models.comparisons.training import Queries, Training

_DEFAULT_RANK = 50
_RANK_OF_CLUSTERS = 10
_ROUNDS = 10
_INITIAL_DEVIATION = 0.1


@dataclass(frozen=True)
class Factorisation:
    """r̂ = μ + b_u + b_i + p_u·q_i, by alternating least squares. A vector begins with its bias.

    The penalty is λ times a vector's squared norm for each of its ratings, as under SGD.
    """

    mean: float
    item_vectors: Array
    regularisation: float

    @staticmethod
    def fit(ratings: Sparse, rank: int, regularisation: float, seed: int) -> "Factorisation":
        mean, by_item = float(ratings.data.mean()), ratings.T.tocsr()
        shape = (ratings.shape[1], 1 + rank)
        items = np.random.default_rng(seed).normal(0, _INITIAL_DEVIATION, shape)
        for _ in range(_ROUNDS):
            users = Factorisation(mean, items, regularisation).solve(ratings)
            items = Factorisation(mean, users, regularisation).solve(by_item)
        return Factorisation(mean, items, regularisation)

    def solve(self, ratings: Sparse) -> Array:
        """The vector of each row."""
        residuals = ratings.data - self.mean - self.item_vectors[ratings.indices, 0]
        design = self._design()
        solver = LeastSquares(self.regularisation, confidence=None)
        return solver.solve(with_values(ratings, residuals), design, solver.gram(design))

    def table(self, user_vectors: Array, items: Array | slice) -> Array:
        return self.mean + self.item_vectors[items, 0] + user_vectors @ self._design()[items].T

    def _design(self) -> Array:
        design = self.item_vectors.copy()
        design[:, 0] = 1
        return design


@dataclass(frozen=True)
class Cbmf(Comparison):
    """K-means clusters the users' and the items' factors of a biased factorisation r̂.

    The mean ratings between user clusters and item clusters are factorised in turn, which gives ĉ.

        prediction = (1 − w) · r̂(u, i) + w · ĉ(u's cluster, i's cluster)

    w is `model.cluster_weight`. After Mirbakhsh and Ling, arXiv:1301.6659.
    """

    base: Factorisation
    user_centres: Array
    item_clusters: Array
    cluster_ratings: Array
    cluster_weight: float

    @classmethod
    def learn(cls, training: Training, settings: ModelSettings) -> Self:
        penalty = settings.regularisation
        base, user_vectors = training.once(_factorised, settings.rank or _DEFAULT_RANK, penalty)
        user_centres = _centres(user_vectors, settings, training.seed)
        item_centres = _centres(base.item_vectors, settings, training.seed)
        user_clusters = _nearest(user_vectors, user_centres)
        item_clusters = _nearest(base.item_vectors, item_centres)

        ratings = training.ratings
        shape = (ratings.shape[0], len(item_centres))
        by_cluster = Sparse((ratings.data, item_clusters[ratings.indices], ratings.indptr), shape)
        means = RatingSums.of(by_cluster, user_clusters, len(user_centres)).means()
        coarse = Factorisation.fit(means, _RANK_OF_CLUSTERS, penalty, training.seed)
        cluster_ratings = coarse.table(coarse.solve(means), slice(None))
        return cls(base, user_centres, item_clusters, cluster_ratings, settings.cluster_weight)

    def scores(self, queries: Queries, items: Array) -> Array:
        vectors = self.base.solve(queries.ratings)
        cells = np.ix_(_nearest(vectors, self.user_centres), self.item_clusters[items])
        weight = self.cluster_weight
        return (1 - weight) * self.base.table(vectors, items) + weight * self.cluster_ratings[cells]


def _factorised(training: Training, rank: int, penalty: float) -> tuple[Factorisation, Array]:
    base = Factorisation.fit(training.ratings, rank, penalty, training.seed)
    return base, base.solve(training.ratings)


def _centres(vectors: Array, settings: ModelSettings, seed: int) -> Array:
    from sklearn.cluster import KMeans

    factors = vectors[:, 1:].astype(float)
    count = cluster_count(settings, len(np.unique(factors, axis=0)))
    return KMeans(count, n_init=1, random_state=seed).fit(factors).cluster_centers_


def _nearest(vectors: Array, centres: Array) -> Array:
    return scipy.spatial.distance.cdist(vectors[:, 1:], centres).argmin(axis=1)
