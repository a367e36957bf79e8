"""What makes a model of a method that learns and predicts in one task."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from typing_extensions import Self

from mcusia_spark import limits
from mcusia_spark.config import Config, ModelSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, divide, first_columns
from mcusia_spark.models.base import Context, Model, Scorer
from mcusia_spark.models.comparisons.training import Queries, Training
from mcusia_spark.models.neighbour_partitions import NeighbourPartitions
from mcusia_spark.models.neighbour_pool import NeighbourPool

# The methods' constants are meant for five stars, so every scale is mapped to those.
_STARS = 5
_DEFAULT_CLUSTERS = 30


class Comparison(Model):
    """A user is placed by their current ratings, so nothing is kept for each user."""

    needs_training_users = True

    @classmethod
    @abstractmethod
    def learn(cls, training: Training, settings: ModelSettings) -> Self: ...

    @abstractmethod
    def scores(self, queries: Queries, items: Array) -> Array:
        """Users × items: the ratings by which lists are ordered; NaN where there is none."""

    def predict(self, queries: Queries, rows: Array, items: Array) -> Array:
        asked, columns = np.unique(items, return_inverse=True)
        return self.scores(queries, asked)[rows, columns]

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        cls.check(data, config, described=False)
        context = Context(config, data.catalogue, data.scale, None)

        def learn(_: int, everyone: Users) -> Comparison:
            return cls.learn(training_of(context, everyone), config.model)

        (model,) = on_sample(data, 1, config.seed, 1, learn)
        assert isinstance(model, cls)
        return model

    @classmethod
    def check(cls, data: Dataset, config: Config, described: bool) -> None:
        name = config.model.name
        for size, limit, noun in (
            (data.sizes.raters, limits.COMPARISON_USERS, "users"),
            (data.catalogue.rated, limits.COMPARISON_ITEMS, "rated items"),
            (data.sizes.ratings, limits.COMPARISON_RATINGS, "ratings"),
        ):
            if size > limit:
                raise InputError(
                    f"{name} learns in one task, and takes at most {limit:,} {noun}; there are "
                    f"{size:,}. mcusia and als are similar models without this limit"
                )
        if find_spec("sklearn") is None:
            raise InputError(
                f"{name} needs scikit-learn. Install mcusia-spark again with its [papers] extra"
            )

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        def make_scorer(_: int, members: Users) -> Scorer:
            pool = NeighbourPool(context, members)
            return ComparisonScorer(self, pool, training_of(context, members))

        partitions = NeighbourPartitions.everyone(training.sizes.raters)
        return partitions.join(training, users, context.config.seed, make_scorer)


@dataclass(frozen=True)
class ComparisonScorer(Scorer):
    model: Comparison
    pool: NeighbourPool
    training: Training

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        items = np.flatnonzero(eligible.allowed[: self.training.ratings.shape[1]])

        def scores(rows: slice) -> Array:
            found = self._from_stars(self.model.scores(self._queries(users.take(rows)), items))
            return np.where(np.isnan(found), -np.inf, found)

        return eligible.best(items, scores, n, width=len(self.pool.members))

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        stars = np.full(len(rows), np.nan)
        width = self.training.ratings.shape[1]
        known = np.flatnonzero((users.counts[rows] > 0) & (items < width))
        for chunk, pairs, chunk_rows in self.pool.in_chunks(users, rows[known], width):
            at = known[pairs]
            stars[at] = self.model.predict(self._queries(chunk), chunk_rows, items[at])
        return self._from_stars(stars)

    def _queries(self, users: Users) -> Queries:
        ratings = _in_stars(self.pool.context, users)
        return Queries(self.training, ratings, self.pool.places_of(users))

    def _from_stars(self, stars: Array) -> Array:
        return self.pool.context.scale.from_unit(stars / _STARS)


def training_of(context: Context, members: Users) -> Training:
    attributes = context.catalogue.attributes[: context.catalogue.rated]
    return Training(_in_stars(context, members), attributes, context.config.seed)


def cluster_count(settings: ModelSettings, points: int) -> int:
    return min(settings.clusters or _DEFAULT_CLUSTERS, points)


def mean_of_known(tables: Array) -> Array:
    """The mean along the first axis of what is not NaN."""
    known = np.isfinite(tables).sum(axis=0, dtype=np.float32)
    return divide(np.nansum(tables, axis=0), known, np.nan)


def _in_stars(context: Context, users: Users) -> Sparse:
    return context.scale.to_unit(first_columns(users.ratings, context.catalogue.rated)) * _STARS
