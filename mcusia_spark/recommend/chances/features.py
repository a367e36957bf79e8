"""What the chance of a pair is estimated from, whatever the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from mcusia_spark.data.events import Events
from mcusia_spark.data.merging import Pairs
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_cells,
    entry_rows,
    values_at,
    with_values,
)
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.scores import pair_scores, rank_raters

# A score is taken relative to this many of its user's best.
_BEST = 20
# In horizons.
_HALF_LIVES = (1, 8)
_LONGEST_AGE = 1_000
# A score that is no logarithm counts logarithmically from this share of the user's best.
_SMALL_SCORE = 0.01
# Added to an item's share of the interest, as a part of an even share.
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Clock:
    now: float
    horizon: float
    """In seconds."""

    def ages(self, events: Events) -> Array:
        """In horizons. A stray in the future is as old as an event without a time."""
        ages = np.where(events.times <= self.now, self.now - events.times, np.inf)
        return (ages / self.horizon).clip(max=_LONGEST_AGE)


@dataclass(frozen=True)
class PairFeatures:
    """For one batch of users. A model says which items a user prefers, but not how likely they
    are to do anything at all, so their activity is among the features.
    """

    context: Context
    scorer: Scorer
    users: Users
    clock: Clock | None

    def ranked(self, eligible: Eligible, n: int) -> Ranked:
        return rank_raters(self.scorer.rank, self.users, eligible, n)

    def scores(self, pairs: Sparse) -> Array:
        return pair_scores(self.scorer, self.users, pairs)

    def of(self, pairs: Sparse, scores: Array) -> Array:
        """Features × the entries of users × items. NaN where one does not apply."""
        rows = entry_rows(pairs)
        scores = self._relative(scores, rows)
        cells = entry_cells(pairs)
        of_history = [values_at(matrix, cells, np.nan) for matrix in self._of_history]
        own = ~np.isnan(of_history[0])
        found = [
            scores,
            np.isnan(scores),
            np.log(self.item_shares[pairs.indices]),
            *self._of_users[:, rows],
            own,
            np.where(own, scores, np.nan),
            *of_history,
        ]
        return np.array(found, np.float32)

    def of_unknown_items(self, rows: Array) -> Array:
        """The same for these users and an item outside the catalogue."""
        nothing = np.full(len(rows), np.nan)
        found = [
            nothing,
            np.ones(len(rows)),
            nothing,
            *self._of_users[:, rows],
            *[nothing] * (2 + len(self._of_history)),
        ]
        return np.array(found, np.float32)

    @cached_property
    def best(self) -> Ranked:
        """Each user's best items among those that are new to them."""
        ratings = self.users.ratings
        return self.ranked(Eligible(np.ones(ratings.shape[1], bool), ratings), _BEST)

    @cached_property
    def item_shares(self) -> Array:
        """Of recent interest if the model knows time, and else of all interest."""
        interest = self.context.catalogue.counts if self.scorer.trend is None else self.scorer.trend
        shares = interest / (interest.sum() or 1) + _LEAST_SHARE / len(interest)
        return shares / shares.sum()

    def _relative(self, scores: Array, rows: Array) -> Array:
        """Each user's scores have a level of their own, which means nothing."""
        scores = np.where(scores > -np.inf, scores, np.nan)
        levels = self._levels[rows]
        if self.scorer.log_scores:
            return scores - levels
        return np.arcsinh(scores / (_SMALL_SCORE * levels))

    @cached_property
    def _levels(self) -> Array:
        listed = self.best.items != EMPTY
        if self.scorer.log_scores:
            levels = logsumexp(np.where(listed, self.best.scores, np.finfo("f4").min), axis=1)
        else:
            levels = np.where(listed, np.abs(self.best.scores), 0).mean(axis=1)
        return np.where(listed.any(axis=1) & (levels != 0), levels, np.nan)

    @cached_property
    def _of_users(self) -> Array:
        """Features × users: their items; with times also their recency, events and visits."""
        count = len(self.users)
        found = [np.log1p(self.users.counts)]
        if self.clock:
            events = self._events
            ages = self.clock.ages(events)
            begins_visit = np.ones(len(events), bool)
            begins_visit[1:] = (ages[1:] != ages[:-1]) | (np.diff(events.owners) != 0)
            found.append(_recency(events.owners, ages, count))
            found += [_decayed(events.owners, ages, life, count) for life in _HALF_LIVES]
            visits = (events.owners[begins_visit], ages[begins_visit])
            found.append(_decayed(*visits, _HALF_LIVES[-1], count))
        return np.array(found)

    @cached_property
    def _of_history(self) -> list[Sparse]:
        """Users × their own items: the strength; with times also the recency and the events."""
        ratings = self.users.ratings
        if not self.clock:
            return [ratings]
        events = self._events
        ages = self.clock.ages(events)
        pairs = Pairs.of(events, ratings.shape[1])
        count = pairs.matrix.nnz
        recency = _recency(pairs.of_event, ages, count)
        decayed = _decayed(pairs.of_event, ages, _HALF_LIVES[-1], count)
        return [ratings, with_values(pairs.matrix, recency), with_values(pairs.matrix, decayed)]

    @cached_property
    def _events(self) -> Events:
        events = self.users.all_events(self.context.scale.implicit)
        return events.keep(events.weights > 0)


def _recency(owners: Array, ages: Array, count: int) -> Array:
    youngest = np.full(count, _LONGEST_AGE, float)
    np.minimum.at(youngest, owners, ages)
    return -np.log1p(youngest)


def _decayed(owners: Array, ages: Array, half_life: float, count: int) -> Array:
    return np.log1p(np.bincount(owners, np.exp2(-ages / half_life), count))
