"""The mean, plus a bias for the user and one for the item."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.config.models import BiasSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Origin, Ranked
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    column_sums,
    divide,
    entry_rows,
    row_lengths,
    row_sums,
)
from mcusia_spark.models.base import Context, Model, Scorer, everywhere

# Each is a Spark job. The biases start from the items' means, and move little after a few.
_ITERATIONS = 3


@dataclass(frozen=True)
class Bias(Model):
    """r̂(u, i) = μ + b_u + b_i, and lists follow b_i. The biases are fitted in turn:

        b_u = Σ_i (r_ui − μ − b_i) / (n_u + k)
        b_i = Σ_u (r_ui − μ − b_u) / (n_i + k)

    μ is the mean of all ratings, n a number of ratings, and k is `model.prior`.

    Source: the baseline estimates of Koren, "Factor in the neighbors", ACM TKDD, 2010.
    """

    item_biases: Array
    falls_back_when_cold: bool = True
    """A missing bias is not 0 on average, so the user's or the item's own mean is nearer."""

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        settings: BiasSettings = config.model
        prior = settings.prior
        mean = data.scale.mean

        def residual_sums(item_biases: Array, users: Users) -> Array:
            ratings = users.ratings
            user_biases = _user_biases(ratings, mean + item_biases, prior)
            return column_sums(ratings, ratings.data - mean - user_biases[entry_rows(ratings)])

        biases = np.nan_to_num(data.catalogue.means(mean, prior) - mean)
        for _ in range(_ITERATIONS):
            sums = data.users().map(partial(residual_sums, biases)).reduce(np.add)
            biases = divide(sums, data.catalogue.counts + prior).astype(np.float32)
        return cls(biases)

    def extended(self, context: Context, training: Dataset) -> Self:
        new = len(context.catalogue) - len(self.item_biases)
        return replace(self, item_biases=np.pad(self.item_biases, (0, new)))

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        scorer = _BiasScorer(
            item_baselines=context.scale.mean + self.item_biases.astype(float),
            rated_items=context.catalogue.rated,
            prior=context.config.model.prior,
            falls_back_when_cold=self.falls_back_when_cold,
        )
        return everywhere(scorer, users)


@dataclass(frozen=True)
class _BiasScorer(Scorer):
    item_baselines: Array
    """μ + b_i."""
    rated_items: int
    prior: float
    falls_back_when_cold: bool

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        scores = self.item_baselines[: self.rated_items].astype(np.float32)
        return eligible.best_for_all(scores, n, Origin.MODEL)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        user_biases = _user_biases(users.ratings, self.item_baselines, self.prior)
        predicted = user_biases[rows] + self.item_baselines[items]
        if self.falls_back_when_cold:
            predicted[(users.counts[rows] == 0) | (items >= self.rated_items)] = np.nan
        return predicted


def _user_biases(ratings: Sparse, item_baselines: Array, prior: float) -> Array:
    residual_sums = row_sums(ratings, ratings.data - item_baselines[ratings.indices])
    return divide(residual_sums, row_lengths(ratings) + prior)
