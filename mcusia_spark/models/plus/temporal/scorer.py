"""The time-aware lists as a scorer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcusia_spark.columns import BASKET, EVENT, QUANTITY
from mcusia_spark.data.events import Events
from mcusia_spark.data.users import Users
from mcusia_spark.io.events import BUILT_IN_WEIGHTS, EventWeights
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked, pairs_of
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    common_cells,
    entries_among,
    keep_entries,
)
from mcusia_spark.models.base import remembers_last
from mcusia_spark.models.plus.scoring import PlusScorer
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.lists import Adjustment, TemporalLists
from mcusia_spark.models.plus.temporal.reasons import (
    FEWEST_VISITS,
    TrendReasons,
    attributions,
    habit,
)

# A group's lift is taken no further than this factor, either way.
_MOST_LIFT = 10
_USUAL_WEIGHTS = EventWeights.of({})


@dataclass(frozen=True)
class TemporalScorer(PlusScorer):
    lists: TemporalLists

    @property
    def trend(self) -> Array:
        return self.lists.snapshot.trend

    def rank_rated(self, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
        history, lift = self._history(users), self._group_lift(users)
        return self.lists.rank(history, eligible, n, self._pool_size, lift, categories=categories)

    def rank_history(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        history = self._history(users)
        if eligible.candidates is not None:
            own = entries_among(eligible.candidates, history.confidence)
            eligible = replace(eligible, candidates=keep_entries(eligible.candidates, own))
        lift = self._group_lift(users)
        return self.lists.rank(history, eligible, n, self._pool_size, lift, only_own=True)

    def score_rated(self, users: Users, pairs: Sparse) -> Array:
        return self.lists.score(self._history(users), pairs, self._group_lift(users))

    def attribute_rated(self, users: Users, listed: Array) -> Array:
        rising = self._trend_reasons.rising
        return attributions(
            self.lists.snapshot, rising, self._history(users), users.ratings, listed
        )

    def confidence(self, users: Users) -> Sparse:
        return self._history(users).confidence

    def timely_reasons(self, users: Users, listed: Array) -> Array:
        found = self._trend_reasons.of_items[listed]
        found[listed == EMPTY] = None
        if users.events is not None:
            places = np.flatnonzero(listed != EMPTY)
            for entry, text in self._habits(users.events, pairs_of(listed, users.ratings.shape[1])):
                found.flat[places[entry]] = text
        return found

    def clusters(self, users: Users) -> Array:
        return self.lists.assign_clusters(self._history(users))

    @property
    def _pool_size(self) -> int:
        return self.context.config.model.candidate_items

    @remembers_last
    def _history(self, users: Users) -> History:
        return self.lists.history(users, self.context.scale)

    @cached_property
    def _trend_reasons(self) -> TrendReasons:
        return TrendReasons(self.lists.snapshot.trends)

    def _habits(self, events: Events, pairs: Sparse) -> Iterator[tuple[int, str]]:
        """The entries that are a habit of their user, who never returned the item."""
        now = self.lists.newest_event
        found, entries = common_cells(events.items, events.starts, pairs)
        often = (np.bincount(entries)[entries] >= FEWEST_VISITS) & (events.times[found] <= now)
        events = Events.of_lengths(np.array([often.sum()]), events.table.take(found[often]))
        times, weights, bought = events.times, events.weights, _purchases(events)
        for entry, own in equal_runs(entries[often]):
            if (weights[own] >= 0).all():
                own = own[weights[own] > 0]
                buying = habit(times[own[bought[own]]], now, "buy")
                if text := buying or habit(times[own], now, "come back to"):
                    yield entry, text

    def _group_lift(self, users: Users) -> Adjustment | None:
        """What a user's demographic group likes counts while their own history is short."""
        if self.context.demographics is None:
            return None
        groups = self.context.groups(users)[:, None]
        weights = (1 / (1 + users.counts[:, None])).astype(np.float32)
        lift = self._log_lift
        return lambda rows, items: (
            weights[rows] * lift[groups[rows], items.clip(max=lift.shape[1] - 1)]
        )

    @cached_property
    def _log_lift(self) -> Array:
        """Its last column is for all items that are too rare to have a lift."""
        assert self.context.demographics
        lift = self.context.demographics.lift().clip(1 / _MOST_LIFT, _MOST_LIFT)
        return np.pad(np.log(lift), ((0, 0), (0, 1)))


def _purchases(events: Events) -> Array:
    """Events of a purchase's type. Without types, quantities or baskets show a log of orders."""
    if not events.has(EVENT):
        return np.full(len(events), events.has(QUANTITY) or events.has(BASKET))
    weights = [_USUAL_WEIGHTS.get(name or "") for name in events.table[EVENT].to_pylist()]
    return np.array(weights, float) == BUILT_IN_WEIGHTS["purchase"]
