"""What is popular now, for everyone."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.item_activity import decayed_counts, item_trends
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Origin, Ranked
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.base import Context, Model, Scorer, everywhere
from mcusia_spark.models.baselines.half_life import choose_half_life


@dataclass(frozen=True)
class Trending(Model):
    """Lists by recent popularity, and leaves predictions to the fallbacks.

    score(i) = Σ_e w_e · 2^(−age_e / h)

    The sum is over the item's events, guests' too, and w_e is an event's weight. The half-life h
    is the one that would have done best on the last horizons of the training side.
    """

    half_life: float | None
    """In seconds. None without usable times, when nothing decays."""
    trend: Array

    @property
    def follows_time(self) -> bool:
        return True

    @classmethod
    def groups_users(cls, config: Config) -> bool:
        return False

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        lister = partial(_lists, len(data.catalogue))
        half_life = choose_half_life(data, config, lister, config.lists.repeats_allowed)
        return cls(half_life, item_trends(data, data.catalogue.ids, half_life))

    def extended(self, context: Context, training: Dataset) -> Self:
        new = len(context.catalogue) - len(self.trend)
        return replace(self, trend=np.pad(self.trend, (0, new)))

    def refreshed(self, context: Context, data: Dataset) -> Self:
        return replace(self, trend=item_trends(data, context.catalogue.ids, self.half_life))

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        return everywhere(TrendingScorer(self.trend), users)


@dataclass(frozen=True)
class TrendingScorer(Scorer):
    scores: Array

    @property
    def trend(self) -> Array:
        return self.scores

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        return eligible.best_for_all(self.scores, n, Origin.MODEL)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        return np.full(len(rows), np.nan)

    def timely_reasons(self, users: Users, listed: Array) -> Array:
        found = np.full(listed.shape, None)
        found[listed != EMPTY] = "popular lately"
        return found


def _lists(
    width: int, past: Events, now: float, half_life: float, rows: Array, eligible: Eligible, n: int
) -> Ranked:
    return eligible.best_for_all(decayed_counts(past, now, half_life, width), n, Origin.MODEL)
