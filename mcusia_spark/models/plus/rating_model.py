"""The rating half of `mcusia-plus`: what is known of users and items, and predictions from it."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.scale import Scale
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_counts,
    column_sums,
    entry_rows,
    first_columns,
    row_chunks,
    row_lengths,
    row_sums,
    unit_rows,
    with_values,
)
from mcusia_spark.linalg.svd import Spectrum
from mcusia_spark.models.plus.attribute_space import AttributeSpace
from mcusia_spark.models.plus.parameters import PRIOR
from mcusia_spark.models.plus.variational import FIRST_NOISE, Evidence, Prior, Side, step

_EMBEDDING, _ATTRIBUTE_RANK, _SWEEPS = 48, 32, 4
_FIRST_SIZE = 0.25
_RATINGS_FOR_HALF_TRUST = 3


@dataclass(frozen=True)
class Rater:
    embedding: Array
    """Items × directions of who rated what."""
    typical_user: Array
    items: Side
    user_prior: Prior
    noise: float

    @staticmethod
    def start(
        sample: Sparse, counts: Array, attributes: Sparse, scale: Scale, free: int, seed: int
    ) -> "Rater":
        """The free factors start from the leading directions of what biases leave."""
        z, owners, items = standardised(sample, scale), entry_rows(sample), sample.indices
        per_user, per_item = row_lengths(sample), column_counts(sample)
        damping = ((per_item[:, None] + PRIOR) ** -0.25).astype(np.float32)
        weights = (per_user[owners] + PRIOR) ** -0.5 * damping[items, 0]

        def directions(values: Array, rank: int) -> Array:
            return Spectrum.of(
                with_values(sample, values.astype("f4")), rank, _SWEEPS, seed
            ).vectors

        who = directions(weights, _EMBEDDING)
        item_biases = column_sums(z, z.data) / (per_item + PRIOR)
        rest = z.data - item_biases[items]
        rest -= (row_sums(z, rest) / (per_user + PRIOR))[owners]
        factors = directions(rest * weights, free) * damping
        factors *= _FIRST_SIZE / np.sqrt(per_item @ factors**2 / max(z.nnz, 1) + 1e-12)

        places = AttributeSpace.of(attributes, counts, _ATTRIBUTE_RANK).place(attributes)
        places = places / max(np.sqrt(counts @ np.square(places).sum(axis=1) / counts.sum()), 1e-3)
        counts, places = counts[: len(who)], places[: len(who)]
        known = np.hstack([_known(who, counts, _typical(who, counts)), places]).astype(np.float32)
        of_users = 2 + who.shape[1]
        mean = np.column_stack([factors, item_biases / 2, np.zeros((len(who), of_users - 1))])
        return Rater(
            who * damping,
            _typical(binarise(sample) @ (who * damping), per_user),
            Side(known, mean.astype(np.float32), np.zeros(mean.shape, np.float32)),
            Prior.first(of_users, known.shape[1], factors.shape[1]),
            FIRST_NOISE,
        )

    def first_item_prior(self) -> Prior:
        of_users, of_items = len(self.user_prior.slopes), self.items.known.shape[1]
        return Prior.first(of_items, of_users, self.items.mean.shape[1] - of_users)

    def fold_in(self, z: Sparse) -> tuple[Side, Evidence]:
        known = _known(binarise(z) @ self.embedding, row_lengths(z), self.typical_user)
        return step(z, known, self.items, self.user_prior, self.noise)

    def predict(self, ratings: Sparse, rows: Array, items: Array, scale: Scale) -> Array:
        """NaN for an item beyond those that it knows."""
        count = len(self.embedding)
        users, _ = self.fold_in(standardised(first_columns(ratings, count), scale))
        free = users.mean.shape[1] - self.items.known.shape[1]
        left, z = np.hstack([users.mean, users.known]), np.empty(len(rows))
        for pairs in row_chunks(len(rows), left.shape[1]):
            some = self.items.take(items[pairs].clip(max=count - 1))
            right = np.hstack([some.mean[:, :free], some.known, some.mean[:, free:]])
            z[pairs] = np.einsum("ij,ij->i", left[rows[pairs]], right)
        return np.where(items < count, scale.mean + scale.spread * z, np.nan)


def standardised(ratings: Sparse, scale: Scale) -> Sparse:
    return with_values(ratings, (scale.clip(ratings.data) - scale.mean) / (scale.spread or 1))


def _behaviour(embedding: Array, counts: Array) -> Array:
    return np.column_stack([0.2 * np.log1p(counts), unit_rows(embedding)])


def _typical(embedding: Array, counts: Array) -> Array:
    return _behaviour(embedding, counts)[counts > 0].mean(axis=0)


def _known(embedding: Array, counts: Array, typical: Array) -> Array:
    """A constant, activity, and who rated what. With few ratings a row looks typical."""
    trust = (counts / (counts + _RATINGS_FOR_HALF_TRUST))[:, None]
    shown = trust * (_behaviour(embedding, counts) - typical)
    return np.pad(shown, ((0, 0), (1, 0)), constant_values=2).astype(np.float32)
