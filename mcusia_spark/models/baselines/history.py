"""What each user keeps coming back to."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.item_activity import decay, item_trends
from mcusia_spark.data.merging import Pairs
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.progress import log
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, keep_entries, with_values
from mcusia_spark.models.base import Context, Model, Scorer, everywhere
from mcusia_spark.models.baselines.half_life import choose_half_life


@dataclass(frozen=True)
class History(Model):
    """Lists the user's own items, and leaves the rest and predictions to the fallbacks.

    score(u, i) = Σ_e w_e · 2^(−age_e / h)

    The sum is over the user's events with the item, and w_e is an event's weight less what was
    returned. The half-life h is the one that would have done best on the last horizons of the
    training side. Without usable times, the score is the pair's rating or strength.
    """

    half_life: float | None
    now: float | None
    trend: Array
    """Fills the lists of users with a short history."""

    @property
    def follows_time(self) -> bool:
        return True

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        if not (config.lists.repeats_allowed or config.lists.allow_events):
            log.warning("history lists only what users know already, so it needs --allow-rated")
        half_life = choose_half_life(data, config, partial(_lists, len(data.catalogue)), True)
        context = Context(config, data.catalogue, data.scale, None)
        return cls(half_life, None, np.zeros(0)).refreshed(context, data)

    def extended(self, context: Context, training: Dataset) -> Self:
        new = len(context.catalogue) - len(self.trend)
        return replace(self, trend=np.pad(self.trend, (0, new)))

    def refreshed(self, context: Context, data: Dataset) -> Self:
        trend = item_trends(data, context.catalogue.ids, self.half_life)
        return replace(self, now=data.timeline.now if data.timeline else None, trend=trend)

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        return everywhere(_HistoryScorer(self), users)


@dataclass(frozen=True)
class _HistoryScorer(Scorer):
    model: History

    @property
    def trend(self) -> Array:
        return self.model.trend

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        return self.rank_history(users, eligible, n)

    def rank_history(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        now, half_life = self.model.now, self.model.half_life
        if users.events is None or now is None or half_life is None:
            return super().rank_history(users, eligible, n)
        scores = _decayed_pairs(users.events, now, half_life, users.ratings.shape[1])
        return eligible.best_entries(scores, n)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        return np.full(len(rows), np.nan)


def _decayed_pairs(events: Events, now: float, half_life: float, width: int) -> Sparse:
    pairs = Pairs.of(events, width)
    weights = pairs.uncancelled_weights(events)
    scores = pairs.sums(weights * decay(events.times, now, half_life))
    return keep_entries(with_values(pairs.matrix, scores), pairs.sums(weights) > 0)


def _lists(
    width: int, past: Events, now: float, half_life: float, rows: Array, eligible: Eligible, n: int
) -> Ranked:
    return eligible.best_entries(_decayed_pairs(past.take(rows), now, half_life, width), n)
