"""Unrated items in one list with rated ones, on the ranker's scale.

A ranker's score is the log of a share of the user's interest, plus a level that differs from user
to user. The level is found from a few anchors, which are rated items that both the ranker and
`Demand` score. It depends on no filter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from mcusia_spark.linalg.eligible import Eligible, rule_out
from mcusia_spark.linalg.ranking import EMPTY, Ranked, pairs_of
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_rows,
    keep_entries,
    row_chunks,
    row_lengths,
    select_columns,
    values_at,
)
from mcusia_spark.linalg.topk import top_columns
from mcusia_spark.models.plus.content.demand import Demand, Interests
from mcusia_spark.models.plus.content.unrated import UnratedItems

# A user's anchors are their best among the liveliest items.
_ANCHORS = 8
_ANCHORS_AMONG = 256
# The best of many estimates from content alone is too high, and counts for only this much.
_RELIABILITY = 0.6
# Below this much of an average item's share, the logarithm falls ever more slowly.
_SMALL_SHARE = 0.01

RatedScores = Callable[[Array, Sparse], Array]
"""From some users' rows, and those users × items, to the ranker's score of each entry."""


@dataclass(frozen=True)
class Blender:
    demand: Demand
    unrated: UnratedItems

    @property
    def is_rated(self) -> Array:
        return self.demand.counts > 0

    def lists(
        self,
        rated: Ranked,
        confidence: Sparse,
        eligible: Eligible,
        categories: Array,
        score: RatedScores,
    ) -> Ranked:
        """The categories' lists of rated items, with the unrated ones that score higher."""
        if not eligible.allowed[self.unrated.items].any():
            return rated
        users = self.demand.interests(confidence)
        n = rated.items.shape[1] // len(categories)
        levels = np.full(len(users), np.nan, np.float32)
        for category, own in zip(categories, rated.split(len(categories)), strict=True):
            if not (category & eligible.allowed)[self.unrated.items].any():
                continue
            new = self.unrated.best(users, eligible.among(category), n)
            new = replace(new, scores=self._logs(np.where(new.items == EMPTY, 0, new.scores)))
            rows = np.flatnonzero((new.items[:, 0] != EMPTY) & self._within_reach(users, own, new))
            unknown = rows[np.isnan(levels[rows])]
            levels[unknown] = self._levels(users, unknown, score)
            new = new.take(rows)
            new.scores[:] += levels[rows, None]
            own.put(rows, own.take(rows).merged(new, n))
        return rated

    def scores(self, confidence: Sparse, pairs: Sparse, score: RatedScores) -> Array:
        """For each entry of users × items, rated or not."""
        rated = self.is_rated[pairs.indices]
        scores = np.empty(pairs.nnz, np.float32)
        scores[rated] = score(np.arange(pairs.shape[0]), keep_entries(pairs, rated))
        if not rated.all():
            new = keep_entries(pairs, ~rated)
            rows = np.flatnonzero(row_lengths(new))
            users = self.demand.interests(confidence)
            levels = self._levels(users, rows, score)
            new = new[rows]
            shares = self.unrated.shares(users.take(rows), new)
            scores[~rated] = self._logs(shares) + levels[entry_rows(new)]
        return scores

    def attribution(self, confidence: Sparse, own: Array, items: Array) -> Array:
        """Unrated `items` × one user's `own`: what each adds to each share."""
        weights = self.demand.interests(confidence).weights
        return self.unrated.attribution(self.demand, own, values_at(weights, own, 0), items)

    def _logs(self, shares: Array) -> Array:
        """A logarithm that also orders shares of 0 and below."""
        small = _SMALL_SHARE / len(self.demand.counts)
        return (np.arcsinh(shares / small) + np.log(_RELIABILITY * small / 2)).astype(np.float32)

    def _within_reach(self, users: Interests, rated: Ranked, new: Ranked) -> Array:
        """Whose anchors are worth scoring. The end of a full list stands in for them."""
        reach = rated.items[:, -1] == EMPTY
        full = np.flatnonzero(~reach)
        items, scores = rated.items[full, -_ANCHORS:], rated.scores[full, -_ANCHORS:]
        levels = self._level(users.take(full), items, scores)
        reach[full] = new.scores[full, 0] + levels > scores[:, -1]
        return reach

    def _levels(self, users: Interests, rows: Array, score: RatedScores) -> Array:
        users = users.take(rows)
        among = np.sort(self.demand.liveliest[:_ANCHORS_AMONG])
        vectors = (self.demand.vectors(among) * self.demand.lift[among, None]).T
        own = select_columns(users.weights, among)
        anchors = np.empty((len(rows), min(_ANCHORS, len(among))), np.int32)
        for some in row_chunks(len(rows), len(among)):
            shares = rule_out(users.take(some).vectors @ vectors, own[some])
            anchors[some] = among[top_columns(shares, _ANCHORS)]
        scores = score(rows, pairs_of(anchors, len(self.demand.counts)))
        return self._level(users, anchors, scores.reshape(anchors.shape))

    def _level(self, users: Interests, items: Array, scores: Array) -> Array:
        levels = np.empty(len(users), np.float32)
        for rows in row_chunks(len(users), _ANCHORS * users.vectors.shape[1]):
            shares = self.demand.shares(users.take(rows), items[rows])
            levels[rows] = logsumexp(scores[rows], axis=1) - np.log(shares.sum(axis=1))
        return levels
