"""HMCoC, reconstructed."""

from dataclasses import dataclass

import numpy as np
import scipy
from typing_extensions import Self

from mcusia_spark.config import ModelSettings
from mcusia_spark.kernels.relevance import relevance
from mcusia_spark.linalg.sparse import Array, select_columns
from mcusia_spark.linalg.topk import top_columns
from mcusia_spark.models.comparisons.base import Comparison, cluster_count
from mcusia_spark.models.comparisons.spectral import Embedding
from mcusia_spark.models.comparisons.training import Queries, Training

_DEFAULT_RANK = 3
_ROUNDS = 100
# Keeps a point that lies on a centre from dividing by zero.
_LEAST_SQUARED_DISTANCE = 1e-30


@dataclass(frozen=True)
class Hmcoc(Comparison):
    """Users and items are embedded together, from ratings, trust and attributes (spectral.py).

    Fuzzy c-means then makes K groups, and each user and item stays in its ⌈log₂ K⌉ strongest.

        r̂(u, i) = Σ_v s_uv · r_vi / Σ_v s_uv

    s is Pearson, and v runs over the raters of i with s > 0 in u's strongest group that holds i.

    After Huang, Ma, Cheng and Wang, ACM TIST 6(2), doi 10.1145/2700465.
    """

    embedding: Embedding
    centres: Array

    @classmethod
    def learn(cls, training: Training, settings: ModelSettings) -> Self:
        rank = settings.rank or _DEFAULT_RANK
        embedding = training.once(Embedding.fit, rank, settings.graph_weight)
        points = np.vstack([training.once(embedding.members), embedding.items])
        count = cluster_count(settings, len(points))
        return cls(embedding, fuzzy_c_means(points, count, training.seed))

    def scores(self, queries: Queries, items: Array) -> Array:
        training = queries.training
        of_users = self._memberships(self.embedding.users(queries))
        of_members = self._memberships(training.once(self.embedding.members))
        of_items = self._memberships(self.embedding.items[items])
        means = np.full((len(of_users), len(items)), np.nan, np.float32)
        strongest = np.zeros(means.shape)
        for group in range(len(self.centres)):
            rows, members, columns = (
                np.flatnonzero(each[:, group]) for each in (of_users, of_members, of_items)
            )
            ratings = select_columns(training.others.by_item[items[columns]], members)
            found = relevance(queries.similarity[np.ix_(rows, members)], ratings)
            cells, strengths = np.ix_(rows, columns), of_users[rows, group, None]
            means[cells] = np.where(strengths > strongest[cells], found, means[cells])
            strongest[cells] = np.maximum(strengths, strongest[cells])
        return means

    def _memberships(self, points: Array) -> Array:
        """Points × groups, and 0 outside a point's strongest."""
        memberships = fuzzy_memberships(points, self.centres)
        strongest = top_columns(memberships, max(1, int(np.ceil(np.log2(len(self.centres))))))
        kept = np.zeros(memberships.shape, bool)
        np.put_along_axis(kept, strongest, True, axis=1)
        return memberships * kept


def fuzzy_c_means(points: Array, count: int, seed: int) -> Array:
    """The centres, at fuzziness 2."""
    centres = np.random.default_rng(seed).choice(points, count, replace=False)
    for _ in range(_ROUNDS):
        weights = fuzzy_memberships(points, centres) ** 2
        centres = weights.T @ points / weights.sum(axis=0)[:, None]
    return centres


def fuzzy_memberships(points: Array, centres: Array) -> Array:
    closeness = 1 / scipy.spatial.distance.cdist(points, centres, "sqeuclidean").clip(
        _LEAST_SQUARED_DISTANCE
    )
    return closeness / closeness.sum(axis=1, keepdims=True)
