"""The two simplest models."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.ranking import Eligible, Origin, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, column_sums, divide, entry_rows, row_sums
from mcusia_spark.models.base import Context, Model, Scorer, everywhere

_BIAS_SWEEPS = 3


@dataclass(frozen=True)
class Popular(Model):
    """Lists: the most-rated items. Predictions: the item's mean, shrunk to the global mean."""

    @classmethod
    def groups_users(cls, config: Config) -> bool:
        return False

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls()

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        return everywhere(_PopularScorer(context), users)


@dataclass(frozen=True)
class _PopularScorer(Scorer):
    context: Context

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        return eligible.best_for_all(self.context.catalogue.popularity, n, Origin.MODEL)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        context = self.context
        return context.catalogue.means(context.scale.mean, context.config.model.prior)[items]


@dataclass(frozen=True)
class Bias(Model):
    """mean + user bias + item bias, each bias shrunk to 0. Lists follow the item biases."""

    item_biases: Array

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        mean, prior, catalogue = data.scale.mean, config.model.prior, data.catalogue

        def left_to_items(item_biases: Array, users: Users) -> Array:
            ratings = users.ratings
            user_biases = _user_biases(ratings, mean + item_biases, prior)
            return column_sums(ratings, ratings.data - mean - user_biases[entry_rows(ratings)])

        biases = np.nan_to_num(catalogue.means(mean, prior) - mean)
        for _ in range(_BIAS_SWEEPS):
            sums = data.users().map(partial(left_to_items, biases)).reduce(np.add)
            biases = divide(sums, catalogue.counts + prior).astype(np.float32)
        return cls(biases)

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        expected = context.scale.mean + self.item_biases.astype(float)
        return everywhere(_BiasScorer(context, expected), users)


@dataclass(frozen=True)
class _BiasScorer(Scorer):
    context: Context
    expected: Array

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        rated = self.expected[: self.context.catalogue.rated].astype(np.float32)
        return eligible.best_for_all(rated, n, Origin.MODEL)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        biases = _user_biases(users.ratings, self.expected, self.context.config.model.prior)
        return biases[rows] + self.expected[items]


def _user_biases(ratings: Sparse, expected: Array, prior: float) -> Array:
    excess = row_sums(ratings, ratings.data - expected[ratings.indices])
    return divide(excess, np.diff(ratings.indptr) + prior)
