"""The space in which users and items meet. It is derived from the views inside each task."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcusia_spark.kernels.attributes import inverse_frequency
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    row_lengths,
    select_columns,
    side_by_side,
    unit_rows,
)
from mcusia_spark.linalg.svd import Spectrum
from mcusia_spark.models.plus.parameters import COARSE, PRIOR, Recipe, Views, nearest_cluster

# Brings a user's yardstick near the mean of their best scores.
_YARDSTICK = 1 / 16


@dataclass(frozen=True)
class Folded:
    """Some users, folded in from their ratings."""

    ratings: Sparse
    weights: Sparse
    appeal: Sparse
    taste: Array
    fading: Array
    """How much popularity still counts: 1 / (1 + ratings)."""
    groups: Array


@dataclass(frozen=True)
class Geometry:
    views: Views
    recipe: Recipe
    group_lift: Array
    """Demographic groups × the first items: an item's popularity in a group over that with all."""

    def fold(self, ratings: Sparse, groups: Array) -> Folded:
        weights = self.recipe.weights(ratings, self.damping)
        appeal = self.recipe.appeal(ratings, weights)
        fading = (1 / (row_lengths(ratings)[:, None] + 1)).astype(np.float32)
        taste = self.project(appeal, self.taste_vectors)
        return Folded(ratings, weights, appeal, taste, fading, groups)

    def rows(self, items: Array) -> Array:
        """Items beyond the head all go to one more row of each table, which is zero."""
        return np.minimum(items, self.views.head)

    def project(self, users: Sparse, vectors: Array) -> Array:
        entries = (users.data, self.rows(users.indices), users.indptr)
        return Sparse(entries, (users.shape[0], len(vectors))) @ vectors

    def vectors(self, items: Array) -> Array:
        """Beyond the head, an item gets the vector that is usual for its attributes."""
        vectors = self.taste_vectors.take(self.rows(items), axis=0)
        if (beyond := items >= self.views.head).any():
            described, slopes = self._placement
            vectors[beyond] = described[items[beyond]] @ slopes * self._mass[items[beyond], None]
        return vectors

    def popularity(self, groups: Array, items: Array) -> Array:
        lift = self._group_lift[groups, np.minimum(items, self.group_lift.shape[1])]
        return self.views.popularity[items] * lift

    def yardstick(self, users: Folded) -> Array:
        """The size of each user's scores. It depends on no candidate, and so on no filter."""
        lengths = np.linalg.norm(np.hstack([users.taste, users.fading]) @ self._root, axis=1)
        return _YARDSTICK * lengths[:, None] + 1e-9

    def clusters(self, appeal: Sparse) -> Array:
        return nearest_cluster(self.project(appeal, self._coarse), self.views.centres)

    @cached_property
    def damping(self) -> Array:
        return self.views.damping(self.recipe)

    @cached_property
    def taste_vectors(self) -> Array:
        return self._shrunk(self.views.taste)

    @cached_property
    def who_vectors(self) -> Array:
        return self._shrunk(self.views.who)

    @cached_property
    def directions(self) -> Array:
        return unit_rows(self.taste_vectors)

    @cached_property
    def places(self) -> Array:
        return self.views.space.place(self.recipe.attributes)

    @cached_property
    def idf(self) -> Array:
        return inverse_frequency(self.recipe.attributes)

    @cached_property
    def cluster_lift(self) -> Array:
        return np.pad(self.views.lift, ((0, 0), (0, 1)))

    def _shrunk(self, spectrum: Spectrum) -> Array:
        """Vectors whose products are the ridge-shrunk projection."""
        kept = spectrum.squares / (spectrum.squares + self.recipe.ridge(spectrum))
        return np.pad(spectrum.vectors * np.sqrt(kept), ((0, 1), (0, 0)))

    @cached_property
    def _coarse(self) -> Array:
        return np.pad(self.views.taste.vectors[:, :COARSE], ((0, 1), (0, 0)))

    @cached_property
    def _group_lift(self) -> Array:
        return np.pad(self.group_lift, ((0, 0), (0, 1)), constant_values=1)

    @cached_property
    def _mass(self) -> Array:
        """The length of an item's vector grows about as this does."""
        counts = self.views.counts
        return counts / self.damping / (counts[: self.views.head].mean() + np.float32(1e-9))

    @cached_property
    def _placement(self) -> tuple[Sparse, Array]:
        """Each item's 1 and common attributes, and the head's ridge regression on those."""
        attributes, head = self.recipe.attributes, self.views.head
        common = select_columns(attributes, np.flatnonzero(self.views.space.basis.any(axis=1)))
        described = side_by_side(Sparse(np.ones((attributes.shape[0], 1), np.float32)), common)
        known = described[:head]
        gram = (known.T @ known).toarray() + PRIOR * np.eye(known.shape[1])
        targets = known.T @ (self.taste_vectors[:head] * self.damping[:head, None])
        return described, np.linalg.solve(gram, targets).astype(np.float32)

    @cached_property
    def _root(self) -> Array:
        """Takes a taste and a fading to a vector as long as the head's scores together."""
        head = self.views.head
        damped = self.taste_vectors[:head] * self.damping[:head, None]
        factors = np.column_stack([damped, self.views.popularity[:head]]).astype(float)
        squares, turn = np.linalg.eigh(factors.T @ factors)
        return (turn * np.sqrt(squares.clip(0))).astype(np.float32)
