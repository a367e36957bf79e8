"""Spark's own ALS, behind this product's ids, filters and fallbacks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, RATING, USER
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block, Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.batching import equally_long_rows
from mcusia_spark.linalg.ranking import Eligible, Ranked
from mcusia_spark.linalg.sparse import Array, entry_rows
from mcusia_spark.models.base import Context, Model, Scorer, everywhere

_SPARKS_RANK = 10
_NUMBERED = pa.schema([(USER, pa.int32()), (ITEM, pa.int32()), (RATING, pa.float32())])


@dataclass(frozen=True)
class Als(Model):
    """MLlib fits the item factors. A user's are its last half-step, solved again on demand.

    Users and items without ratings fall back. With implicit preferences a score is no rating, so
    predictions fall back too.
    """

    factors: Array
    confidence: float | None

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        from pyspark.ml.recommendation import ALS

        settings, item_ids, blocks = config.model, data.catalogue.ids, data.schema.blocks
        confidence = settings.confidence or (1.0 if data.schema.implicit else None)

        def numbered(block: Block) -> pa.Table:
            ratings = block.users(item_ids).ratings
            users = entry_rows(ratings) * blocks + block.number
            return pa.table([users, ratings.indices, ratings.data], _NUMBERED.names)

        als = ALS(
            rank=settings.rank or _SPARKS_RANK,
            maxIter=settings.iterations,
            regParam=settings.regularisation,
            implicitPrefs=confidence is not None,
            alpha=confidence or 1.0,
            numUserBlocks=max(2, blocks // 8),
            numItemBlocks=max(2, blocks // 8),
            userCol=USER,
            itemCol=ITEM,
            seed=config.seed,
        )
        ratings = data.blocks.map(numbered).to_frame(_NUMBERED).persist()
        fitted = als.fit(ratings)
        ratings.unpersist()
        factors = np.zeros((data.catalogue.rated, als.getRank()), np.float32)
        for item, features in fitted.itemFactors.collect():
            factors[item] = features
        return cls(factors, confidence)

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        rated = len(self.factors)
        factors = np.pad(self.factors, ((0, len(context.catalogue) - rated), (0, 0)))
        penalty = context.config.model.regularisation
        return everywhere(_AlsScorer(factors, rated, self.confidence, penalty), users)


@dataclass(frozen=True)
class _AlsScorer(Scorer):
    factors: Array
    rated: int
    confidence: float | None
    penalty: float

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        tastes, items = self._tastes(users), np.flatnonzero(eligible.allowed[: self.rated])
        factors = self.factors[items].T
        return eligible.best(items, lambda rows: tastes[rows] @ factors, n)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        values = np.einsum("ij,ij->i", self._tastes(users)[rows], self.factors[items])
        known = (users.counts[rows] > 0) & (items < self.rated) & (self.confidence is None)
        return np.where(known, values, np.nan)

    def attribution(self, user: Users, items: Array) -> Array:
        ratings = user.ratings
        normal, terms = self._equations(ratings.indices[None], ratings.data[None], self._gram())
        return self.factors[items] @ np.linalg.solve(normal[0], terms[0])

    def _tastes(self, users: Users) -> Array:
        ratings, gram = users.ratings, self._gram()
        tastes = np.zeros((len(users), self.factors.shape[1]), np.float32)
        for rows, entries in equally_long_rows(ratings, len(gram)):
            normal, terms = self._equations(ratings.indices[entries], ratings.data[entries], gram)
            tastes[rows] = np.linalg.solve(normal, terms.sum(axis=2, keepdims=True))[..., 0]
        return tastes

    def _gram(self) -> Array:
        return (self.factors.T @ self.factors).astype(float) * (self.confidence is not None)

    def _equations(self, items: Array, ratings: Array, gram: Array) -> tuple[Array, Array]:
        """MLlib's normal equations for some users, with one term on the right for each rating."""
        weights, targets, counted = np.ones_like(ratings), ratings, np.ones_like(ratings)
        if self.confidence is not None:
            weights, counted = self.confidence * np.abs(ratings), ratings > 0
            targets = (1 + weights) * counted
        features = self.factors[items].astype(float)
        across = features.transpose(0, 2, 1)
        ridge = self.penalty * counted.sum(axis=1).clip(1)[:, None, None] * np.eye(len(gram))
        return gram + (across * weights[:, None]) @ features + ridge, across * targets[:, None]
