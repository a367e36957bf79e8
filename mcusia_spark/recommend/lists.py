"""Whole lists from any scorer: filters first, then the model, then the fallbacks, then the cut."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mcusia_spark.config import ListSettings
from mcusia_spark.data.requests import CANDIDATES, EXCLUDED, SHOWN, SHOWN_BY_RUNS, requested_pairs
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.attribute_cap import capped
from mcusia_spark.recommend.eligibility import blocked_by_history
from mcusia_spark.recommend.fallbacks import Fallbacks
from mcusia_spark.recommend.retrieval import rank_categories, rank_under_rules
from mcusia_spark.recommend.rules import Rules
from mcusia_spark.recommend.scores import rank_raters

# Each is cut from the candidates of all, so the work of one pass grows with their square.
_CATEGORIES_AT_ONCE = 24
# In lengths of a list. The few users for whom that is too little are ranked again.
_DEPTH_UNDER_A_CAP = 2


@dataclass(frozen=True)
class Lister:
    context: Context
    settings: ListSettings
    allowed: Array
    """For each item, whether any list may hold it."""
    rules: Rules = field(default_factory=Rules)

    @property
    def length(self) -> int:
        return min(self.settings.top_n, len(self.allowed))

    def lists(self, scorer: Scorer, users: Users) -> Ranked:
        """With categories, a row holds the list of each in turn, `length` places apart."""
        eligible = self.eligible(users)
        if not self.rules.categories:
            return self._list(scorer, users, eligible, None, None)
        some_at_once = self.rules.category_masks(_CATEGORIES_AT_ONCE)
        return Ranked.beside(*(self._lists(scorer, users, eligible, some) for some in some_at_once))

    def eligible(self, users: Users) -> Eligible:
        """The pairs that these users' lists may hold, under every filter."""

        def requested(*columns: str) -> Sparse:
            found = (requested_pairs(users, column) for column in columns)
            return sum((each for each in found if each is not None), nothing)

        nothing = Sparse(users.ratings.shape, dtype=np.float32)
        blocked = blocked_by_history(users, self.settings)
        if (excluded := requested(EXCLUDED)).nnz:
            blocked = blocked + excluded
        shown = requested(SHOWN, SHOWN_BY_RUNS)
        if shown.nnz and not self.settings.shown_factor:
            blocked, shown = blocked + shown, nothing
        boosts = None
        if (factors := self.rules.factors) is not None or shown.nnz:
            factors = np.ones(len(self.allowed)) if factors is None else factors
            boosts = Boosts(factors, shown, self.settings.shown_factor or 1)
        matches = tuple(match.for_users(users.table) for match in self.rules.matches)
        return Eligible(self.allowed, blocked, requested_pairs(users, CANDIDATES), matches, boosts)

    def _lists(self, scorer: Scorer, users: Users, eligible: Eligible, categories: Array) -> Ranked:
        """Each category's list starts from one pass for all of them."""

        def shared(among: Eligible, depth: int) -> list[Ranked]:
            depth *= _DEPTH_UNDER_A_CAP if self.settings.max_per_attribute else 1
            among = among.on_scale(scorer.log_scores)
            if self.settings.only_rated:
                rank, among = partial(_own_items, scorer), among.in_each(categories)
            else:
                rank = partial(rank_categories, scorer, categories)
            return rank_raters(rank, users, among, depth, count).split(count)

        count = len(categories)
        found = shared(eligible, self.length + self._slots)
        cold = shared(self._cold(eligible), self._slots) if self._slots else [None] * count
        lists = (
            self._list(scorer, users, eligible.among(category), own, own_cold)
            for category, own, own_cold in zip(categories, found, cold, strict=True)
        )
        return Ranked.beside(*lists)

    def _list(
        self,
        scorer: Scorer,
        users: Users,
        eligible: Eligible,
        found: Ranked | None,
        found_cold: Ranked | None,
    ) -> Ranked:
        """The model is asked only for what lies deeper than its lists that were `found`."""
        n = self.length
        reserved = Ranked.empty(len(users), 0)
        if self._slots:
            cold = self._cold(eligible)
            reserved = self._capped(scorer, users, cold, self._slots, reserved, found_cold)
            eligible = eligible.without(reserved.items)
        ranked = self._capped(scorer, users, eligible, n, reserved, found)
        if self._slots:
            held = np.arange(n) < (reserved.items != EMPTY).sum(axis=1, keepdims=True)
            ranked = ranked.first(n, ~held).beside(reserved).first(n)
        return _descending(ranked)

    @property
    def _slots(self) -> int:
        return min(self.settings.cold_item_slots, self.length)

    def _cold(self, eligible: Eligible) -> Eligible:
        return eligible.among(self.context.catalogue.counts == 0)

    def _capped(
        self,
        scorer: Scorer,
        users: Users,
        eligible: Eligible,
        n: int,
        start: Ranked,
        found: Ranked | None,
    ) -> Ranked:
        found_depth = found.items.shape[1] - start.items.shape[1] if found else 0

        def rank(rows: Array, depth: int) -> Ranked:
            whole = len(rows) == len(users)
            some, own = (users, eligible) if whole else (users.take(rows), eligible.take(rows))
            if found and depth <= found_depth:
                ranked = found.take(rows).without(start.items[rows], depth)
            else:
                ranked = self._by_model(scorer, some, own, depth)
            return (
                ranked if self.settings.only_rated else self._completed(scorer, some, own, ranked)
            )

        cap, attributes = self.settings.max_per_attribute, self.context.catalogue.attributes
        return capped(rank, start, n, cap, attributes, eligible.allowed, found_depth)

    def _completed(
        self, scorer: Scorer, users: Users, eligible: Eligible, ranked: Ranked
    ) -> Ranked:
        n = ranked.items.shape[1]
        for fallback in Fallbacks(self.context, scorer.trend).in_order():
            short = np.flatnonzero(ranked.items[:, -1] == EMPTY)
            if len(short):
                so_far = ranked.take(short)
                more = fallback(users.take(short), eligible.take(short).without(so_far.items), n)
                ranked.put(short, so_far.beside(more).first(n))
        return ranked

    def _by_model(self, scorer: Scorer, users: Users, eligible: Eligible, n: int) -> Ranked:
        rank = partial(_own_items if self.settings.only_rated else rank_under_rules, scorer)
        return rank_raters(rank, users, eligible.on_scale(scorer.log_scores), n)


def _descending(ranked: Ranked) -> Ranked:
    """A fallback scores on a scale of its own; even so, scores never rise down a list."""
    return replace(ranked, scores=np.minimum.accumulate(ranked.scores, axis=1))


def _own_items(scorer: Scorer, users: Users, eligible: Eligible, n: int) -> Ranked:
    has_rules = eligible.boosts or eligible.matches or eligible.categories is not None
    if eligible.candidates is None and has_rules:
        eligible = replace(eligible, candidates=users.ratings.sorted_indices())
    return scorer.rank_history(users, eligible, n)
