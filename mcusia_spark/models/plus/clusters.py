"""Clusters of like-minded users, by spherical k-means on their leading factors."""

from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.linalg.kmeans import k_means
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, unit_rows

LEADING_FACTORS = 32
"""The first factors hold a user's broad interests; later ones would only blur the clusters."""

# Few enough for a person to read about each in the report.
_MOST_CLUSTERS = 12
_FEWEST_USERS_PER_CLUSTER = 50
# The first assignment and ten updates, after which few users still move.
_ROUNDS = 11
# Ample for so few centres.
_SAMPLE_USERS = 10_000
# Added to the actual and the expected count, so that a rare item has no large lift.
_LIFT_PSEUDO_COUNT = 10


@dataclass(frozen=True)
class UserClusters:
    centres: Array
    """Clusters × leading factors."""
    lift: Array
    """Clusters × head: the log of how much more a cluster rates an item than everyone does.

    It has no rows if the `clusters` view is off.
    """

    @staticmethod
    def none() -> "UserClusters":
        return UserClusters(np.zeros((0, 0), np.float32), np.zeros((0, 0), np.float32))

    @staticmethod
    def fit(
        confidence: Sparse, raters: Array, vectors: Array, seed: int, with_lift: bool
    ) -> "UserClusters":
        """`confidence` is users × head, and `raters` are the rows of users with ratings."""
        leading = vectors[:, :LEADING_FACTORS]
        sample = raters[:: 1 + confidence.shape[0] // _SAMPLE_USERS]
        centres = _spherical_k_means(confidence[sample] @ leading, seed)
        if not with_lift:
            return UserClusters(centres, np.zeros((0, len(vectors)), np.float32))
        labels = _nearest(confidence @ leading, centres)
        return UserClusters(centres, _lift(binarise(confidence), labels, len(centres)))

    def assign(self, leading_factors: Array) -> Array:
        return _nearest(leading_factors, self.centres)

    def rotated(self, old_vectors: Array, new_vectors: Array) -> "UserClusters":
        """The same centres, in the basis of a refined SVD."""
        old_basis = old_vectors[:, :LEADING_FACTORS]
        new_basis = new_vectors[:, :LEADING_FACTORS]
        rotation = old_basis.T.astype(float) @ new_basis
        return replace(self, centres=(self.centres @ rotation).astype(np.float32))


def _nearest(points: Array, centres: Array) -> Array:
    return (points @ centres.T).argmax(axis=1)


def _spherical_k_means(user_factors: Array, seed: int) -> Array:
    points = unit_rows(user_factors)
    count = np.clip(len(points) // _FEWEST_USERS_PER_CLUSTER, 1, _MOST_CLUSTERS)
    one_hot = np.eye(count, dtype=np.float32)
    chosen = np.random.default_rng(seed).choice(len(points), count, replace=False)
    return k_means(
        points[chosen],
        assign=lambda centres: _nearest(points, centres),
        update=lambda labels, _: unit_rows(one_hot[labels].T @ points),
        rounds=_ROUNDS,
    )


def _lift(rated: Sparse, labels: Array, clusters: int) -> Array:
    actual = (rated.T @ np.eye(clusters, dtype=np.float32)[labels]).T
    expected = np.outer(actual.sum(axis=1), actual.sum(axis=0)) / max(actual.sum(), 1)
    return np.log((actual + _LIFT_PSEUDO_COUNT) / (expected + _LIFT_PSEUDO_COUNT))
