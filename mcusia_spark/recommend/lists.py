"""Whole lists from any scorer: filters first, then the model, then the fallbacks, then the cut."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcusia_spark.config import ListSettings
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.requests import EXCLUDED, excluded_items
from mcusia_spark.kernels.attributes import item_weights
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.ranking import EMPTY, Eligible, Origin, Ranked, within_cap
from mcusia_spark.linalg.sparse import Array, row_chunks
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.eligibility import blocked_by_history

Ranker = Callable[[Users, Eligible, int], Ranked]
_DEEPER = 8


@dataclass(frozen=True)
class Lister:
    context: Context
    settings: ListSettings
    allowed: Array

    @property
    def length(self) -> int:
        return min(self.settings.top_n, len(self.allowed))

    def lists(self, scorer: Scorer, users: Users) -> Ranked:
        eligible, n = self._eligible(users), self.length
        reserved = Ranked.empty(len(users), 0)
        if slots := min(self.settings.cold_item_slots, n):
            cold = eligible.among(self.context.catalogue.counts == 0)
            reserved = self._capped(scorer, users, cold, slots, reserved)
            eligible = eligible.without(reserved.items)
        ranked = self._capped(scorer, users, eligible, n, reserved)
        if slots:
            held = np.arange(n) < (reserved.items != EMPTY).sum(axis=1, keepdims=True)
            ranked = ranked.first(n, ~held).beside(reserved).first(n)
        # A fallback scores on a scale of its own; even so, scores never rise down a list.
        np.minimum.accumulate(ranked.scores, axis=1, out=ranked.scores)
        return ranked

    def _eligible(self, users: Users) -> Eligible:
        blocked = blocked_by_history(users, self.settings)
        if EXCLUDED in users.table.column_names:
            blocked += excluded_items(users, self.context.catalogue)
        return Eligible(self.allowed, blocked)

    def _capped(
        self, scorer: Scorer, users: Users, eligible: Eligible, n: int, start: Ranked
    ) -> Ranked:
        """Lists that begin with `start`. Under a cap, look deeper until they are full."""
        cap, attributes = self.settings.max_per_attribute, self.context.catalogue.attributes
        if cap is None or cap >= n:
            return start.beside(self._filled(scorer, users, eligible, n)).first(n)
        ranked, short, depth = Ranked.empty(len(users), n), np.arange(len(users)), n
        while len(short):
            depth, again = min(_DEEPER * depth, len(self.allowed) + 1), []
            for rows in (short[chunk] for chunk in row_chunks(len(short), depth)):
                deep = self._filled(scorer, users.take(rows), eligible.take(rows), depth)
                more = deep.items[:, -1] != EMPTY
                deep = start.take(rows).beside(deep)
                ranked.put(rows, deep.first(n, within_cap(deep.items, attributes, cap, n)))
                again.append(rows[more & (ranked.items[rows, -1] == EMPTY)])
            short = np.concatenate(again)
        return ranked

    def _filled(self, scorer: Scorer, users: Users, eligible: Eligible, n: int) -> Ranked:
        ranked = Ranked.empty(len(users), n)
        rated = np.flatnonzero(users.counts)
        if len(rated) == len(users):
            ranked = scorer.rank(users, eligible, n)
        elif len(rated):
            ranked.put(rated, scorer.rank(users.take(rated), eligible.take(rated), n))
        fallbacks: list[Ranker] = [self._by_group, self._by_popularity, self._by_attributes]
        for fallback in fallbacks:
            short = np.flatnonzero(ranked.items[:, -1] == EMPTY)
            if len(short):
                so_far = ranked.take(short)
                more = fallback(users.take(short), eligible.take(short).without(so_far.items), n)
                ranked.put(short, so_far.beside(more).first(n))
        return ranked

    def _by_group(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        """For users without ratings: what people like them like."""
        ranked, demographics = Ranked.empty(len(users), n), self.context.demographics
        if demographics:
            groups = np.where(users.counts, demographics.undescribed, demographics.assign(users))
            for group, rows in equal_runs(groups):
                if group != demographics.undescribed:
                    favourites = demographics.favourites[group]
                    ranked.put(rows, eligible.take(rows).best_for_all(favourites, n, Origin.GROUP))
        return ranked

    def _by_popularity(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        return eligible.best_for_all(self.context.catalogue.popularity, n, Origin.POPULAR)

    def _by_attributes(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        """Items that nobody has rated, by Eq. 10."""
        catalogue, weights = self.context.catalogue, self.context.attribute_weights(users)
        cold = np.flatnonzero(eligible.allowed & (catalogue.counts == 0))
        clusters = catalogue.attributes[cold].T.tocsr()
        return eligible.best(
            cold, lambda rows: item_weights(weights[rows], clusters), n, Origin.ATTRIBUTES
        )
