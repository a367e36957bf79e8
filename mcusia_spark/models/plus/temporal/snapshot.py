"""All that is known of the items at one moment, and users as they stand then."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, divide, keep_entries, unit_rows
from mcusia_spark.linalg.topk import keep_clear_top
from mcusia_spark.models.plus.content.demand import Demand
from mcusia_spark.models.plus.temporal.habits import Habits
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.taste import AUDIENCE_RANK, Audiences, Taste
from mcusia_spark.models.plus.temporal.trends import Trends

# Three readings of a history: how many of its last events count, and how fast they fade.
_READINGS = {"last": (1, 1.0), "recent": (10, 0.7), "long": (40, 0.96)}
# Added to an event's relevance in a reading, so that a low rating still counts a little.
_LEAST_RELEVANCE = 0.1
# Against recent interest, so that items which have none are still in order.
_TIE_BREAK = 0.01
# Content retrieval knows this many items for each term, and prefers popular ones a little.
_ITEMS_A_TERM = 24
_POPULARITY_POWER = 0.25


@dataclass(frozen=True)
class Snapshot:
    trends: Trends
    taste: Taste
    audiences: Audiences
    transitions: Sparse
    """Items × the items that follow them."""
    terms: Sparse
    """Items × the terms that describe them."""

    @property
    def width(self) -> int:
        return len(self.trends.counts)

    def widened(self, terms: Sparse) -> "Snapshot":
        """For a catalogue to which items were appended, and which these terms describe."""
        width = terms.shape[0]
        transitions = self.transitions.copy()
        transitions.resize((width, width))
        return Snapshot(self.trends.widened(width), self.taste, self.audiences, transitions, terms)

    def demand(self) -> Demand:
        taste, trends = self.taste, self.trends
        lift = divide(self.trend / self.trend.sum(), trends.counts / trends.counts.sum())
        lift = lift.astype(np.float32)
        return Demand(taste.items, taste.factors, 1 / taste.weights, trends.counts, lift)

    def factors(self, items: Array) -> Array:
        """Zeros for an item that has none."""
        rows, factors = self.factor_table
        return factors.take(rows[items], axis=0)

    def leanings(self, items: Array) -> Array:
        """Zeros for an item without a recent audience."""
        rows, leanings = self._leanings
        return leanings.take(rows[items], axis=0)

    @cached_property
    def factor_lengths(self) -> Array:
        rows, factors = self.factor_table
        return np.linalg.norm(factors, axis=1)[rows]

    @cached_property
    def trend(self) -> Array:
        """Each item's share of recent interest. All of the past breaks the ties."""
        return self.trends.shares(1 / 8, 1 / 2, 2) + _TIE_BREAK * self.trends.shares(np.inf)

    @cached_property
    def best_of_terms(self) -> Sparse:
        """Terms × the few items that stand for each: those that have much of it, and are lively."""
        by_term = self.terms.T.tocsr()
        shares = self.trends.shares(2, np.inf)
        by_term.data = by_term.data * shares[by_term.indices] ** _POPULARITY_POWER
        return keep_clear_top(keep_entries(by_term, by_term.data > 0), _ITEMS_A_TERM)

    @cached_property
    def strongest_transitions(self) -> Array:
        return self.transitions.max(axis=1).toarray().ravel()

    @cached_property
    def taste_weights(self) -> Array:
        rows, _ = self.factor_table
        return np.append(self.taste.weights, np.float64(0))[rows]

    @cached_property
    def item_features(self) -> Array:
        """Features × items."""
        return np.array(list(self.trends.features.values()), np.float32)

    @cached_property
    def factor_table(self) -> tuple[Array, Array]:
        """Each item's row, and the factors."""
        return _lookup(self.taste.items, self.taste.factors, self.width)

    @cached_property
    def _leanings(self) -> tuple[Array, Array]:
        return _lookup(self.audiences.items, self.audiences.leanings, self.width)


@dataclass(frozen=True)
class Profiles:
    """Some users, folded into a snapshot."""

    snapshot: Snapshot
    history: History

    def __len__(self) -> int:
        return len(self.history)

    @cached_property
    def latest(self) -> History:
        """The events that any reading counts."""
        return self.history.latest(max(count for count, _ in _READINGS.values()))

    @cached_property
    def event_weights(self) -> dict[str, Array]:
        """Of `latest` in each reading. A user's sum to 1, and those of one moment fade alike."""
        latest = self.latest
        sizes = np.bincount(latest.moments)
        ends = np.cumsum(sizes) - 1
        distances = latest.later_events[ends][latest.moments]
        strengths = np.sqrt(latest.relevance + _LEAST_RELEVANCE)
        found = {}
        for name, (count, fading) in _READINGS.items():
            by_distance = np.append(fading ** np.arange(count), 0)
            weights = by_distance.take(distances, mode="clip") * strengths
            found[name] = divide(weights, latest.user_sums(weights)[latest.owners])
        return found

    @cached_property
    def readings(self) -> dict[str, Sparse]:
        """The same as users × items."""
        named = self.event_weights.items()
        return {name: keep_entries(self.latest.matrix(own), own > 0) for name, own in named}

    @cached_property
    def tastes(self) -> dict[str, Array]:
        fold_in = self.snapshot.taste.fold_in
        tastes = {name: fold_in(reading) for name, reading in self.readings.items()}
        return tastes | {"all": fold_in(self.history.confidence)}

    @cached_property
    def audience_taste(self) -> Array:
        return unit_rows((self.tastes["all"] + self.tastes["long"])[:, :AUDIENCE_RANK])

    @cached_property
    def habits(self) -> Habits:
        return Habits.of(self.history, self.snapshot.trends)


def _lookup(items: Array, vectors: Array, width: int) -> tuple[Array, Array]:
    """Each item's row in a table that ends with a row of zeros."""
    rows = np.full(width, len(items), np.int32)
    rows[items] = np.arange(len(items))
    return rows, np.pad(vectors, ((0, 1), (0, 0)))
