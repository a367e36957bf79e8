"""Spark's own ALS, behind this product's ids, filters and fallbacks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from typing_extensions import Self

from mcusia_spark.columns import ITEM, RATING, USER
from mcusia_spark.config import Config
from mcusia_spark.config.models import AlsSettings
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.collecting import all_rows
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, entry_rows, product_at, stack
from mcusia_spark.models.alternating import SolvedUsers, alternate, even_shards
from mcusia_spark.models.base import Context, Model, Scorer, everywhere
from mcusia_spark.models.baselines.least_squares import LeastSquares

# MLlib's own defaults.
_DEFAULT_RANK = 10
_DEFAULT_CONFIDENCE = 1.0
# MLlib's lineage grows with each iteration until it overflows the stack, at about twice this. It
# cuts the lineage only with a checkpoint folder, which cannot be unset again, or set on Connect.
_MOST_MLLIB_ITERATIONS = 5
# One of MLlib's blocks holds a few million ratings.
_BLOCKS_PER_MLLIB_BLOCK = 8
_FEWEST_MLLIB_BLOCKS = 2
_NUMBERED = pa.schema([(USER, pa.int32()), (ITEM, pa.int32()), (RATING, pa.float32())])
# What one task holds, with the factors of the users who gave them.
_RATINGS_PER_SHARD = 3_000_000


@dataclass(frozen=True)
class Als(Model):
    """score(u, i) = p_u·q_i, with the factors that minimise

        explicit:  Σ_rated (r_ui − p_u·q_i)²                + λ (Σ_u n_u |p_u|² + Σ_i n_i |q_i|²)
        implicit:  Σ_all (1 + α|r_ui|) ([r_ui > 0] − p_u·q_i)²  + the same penalty

    λ is `model.regularisation`, α is `model.confidence`, and n is a number of ratings. Only the
    item factors are kept. A user's are solved again from their current ratings.

    Users and items without ratings fall back. With implicit preferences a score is no rating, so
    predictions fall back too.

    Sources:
        Zhou, Wilkinson, Schreiber and Pan, "Large-scale parallel collaborative filtering for the
        Netflix Prize", AAIM 2008.
        Hu, Koren and Volinsky, "Collaborative filtering for implicit feedback datasets", ICDM 2008.
    """

    item_factors: Array
    confidence: float | None

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        settings: AlsSettings = config.model
        confidence = settings.confidence or (_DEFAULT_CONFIDENCE if data.schema.implicit else None)
        factors = _fit_with_mllib(data, settings, confidence, config.seed)
        solver = LeastSquares(settings.regularisation, confidence)
        for _ in range(settings.iterations - _MOST_MLLIB_ITERATIONS):
            factors = _iterate(data, factors, solver)
        return cls(factors, confidence)

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        return everywhere(self._scorer(context), users)

    def user_factors(self, context: Context, users: Users) -> Array:
        return self._scorer(context).user_factors(users)

    def _scorer(self, context: Context) -> "_AlsScorer":
        rated_items = len(self.item_factors)
        factors = np.pad(self.item_factors, ((0, len(context.catalogue) - rated_items), (0, 0)))
        solver = LeastSquares(context.config.model.regularisation, self.confidence)
        return _AlsScorer(factors, rated_items, solver)


def _fit_with_mllib(
    data: Dataset, settings: AlsSettings, confidence: float | None, seed: int
) -> Array:
    from pyspark.ml.recommendation import ALS

    index = data.catalogue.index
    blocks = data.schema.blocks

    def numbered(block: Block) -> pa.Table:
        ratings = block.users(index).ratings
        users = entry_rows(ratings) * blocks + block.number
        return pa.table([users, ratings.indices, ratings.data], _NUMBERED.names)

    mllib_blocks = max(_FEWEST_MLLIB_BLOCKS, blocks // _BLOCKS_PER_MLLIB_BLOCK)
    als = ALS(
        rank=settings.rank or _DEFAULT_RANK,
        maxIter=min(settings.iterations, _MOST_MLLIB_ITERATIONS),
        regParam=settings.regularisation,
        implicitPrefs=confidence is not None,
        alpha=confidence or _DEFAULT_CONFIDENCE,
        numUserBlocks=mllib_blocks,
        numItemBlocks=mllib_blocks,
        checkpointInterval=-1,  # Leaves no files in a checkpoint folder that the caller has set.
        userCol=USER,
        itemCol=ITEM,
        seed=seed,
    )
    ratings = data.blocks.map(numbered).to_frame(_NUMBERED).persist()
    try:
        fitted = als.fit(ratings)
    finally:
        ratings.unpersist()
    factors = np.zeros((data.catalogue.rated, als.getRank()), np.float32)
    for item, features in all_rows(fitted.itemFactors):
        factors[item] = features
    return factors


def _iterate(data: Dataset, item_factors: Array, solver: LeastSquares) -> Array:
    """The iteration that MLlib would run next, as a job that starts from the item factors."""
    item_gram = solver.gram(item_factors)

    def user_step(users: Users) -> SolvedUsers[tuple[Array, Array]]:
        factors = solver.solve(users.ratings, item_factors, item_gram)
        gram = solver.gram(factors)
        return SolvedUsers(users.ratings, lambda rows: (factors[rows], gram))

    def item_step(_: slice, blocks: Iterator[tuple[Sparse, tuple[Array, Array]]]) -> Array:
        parts, users = zip(*blocks, strict=True)
        factors, grams = zip(*users, strict=True)
        ratings = stack(list(parts)).T.tocsr()
        return solver.solve(ratings, np.concatenate(factors), np.sum(grams, axis=0))

    items = len(item_factors)
    count = even_shards(data.sizes.ratings / _RATINGS_PER_SHARD, items)
    shards, order = alternate(data, items, count, user_step, item_step)
    return np.concatenate(shards)[order]


@dataclass(frozen=True)
class _AlsScorer(Scorer):
    item_factors: Array
    rated_items: int
    solver: LeastSquares

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        user_factors = self.user_factors(users)
        items = np.flatnonzero(eligible.allowed[: self.rated_items])
        item_factors = self.item_factors[items].T
        return eligible.best(items, lambda rows: user_factors[rows] @ item_factors, n)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        if self.solver.confidence is not None:
            return np.full(len(rows), np.nan)
        values = product_at(self.user_factors(users), self.item_factors, rows, items)
        return np.where((users.counts[rows] > 0) & (items < self.rated_items), values, np.nan)

    def attribution(self, user: Users, items: Array) -> Array:
        rated = self.item_factors[user.ratings.indices[None]]
        gram = self.solver.gram(self.item_factors)
        matrices, terms = self.solver.equations(rated, user.ratings.data[None], gram)
        return self.item_factors[items] @ np.linalg.solve(matrices[0], terms[0])

    def user_factors(self, users: Users) -> Array:
        gram = self.solver.gram(self.item_factors)
        return self.solver.solve(users.ratings, self.item_factors, gram)
