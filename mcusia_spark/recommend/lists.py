"""Whole lists from any scorer: filters first, then the model, then the fallbacks, then the cut."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mcusia_spark.config import ListSettings
from mcusia_spark.data.requests import CANDIDATES, EXCLUDED, SHOWN, SHOWN_BY_RUNS, requested_pairs
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.ranking import EMPTY, Eligible, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.eligibility import blocked_by_history
from mcusia_spark.recommend.fallbacks import Fallbacks
from mcusia_spark.recommend.retrieval import rank_categories, rank_under_rules
from mcusia_spark.recommend.rules import Rules
from mcusia_spark.recommend.scores import rank_raters
from mcusia_spark.recommend.shaping import capped, for_each_category

# Each is cut from the candidates of all, so the work of one pass grows with their square.
_CATEGORIES_AT_ONCE = 24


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
        settings = self.settings
        asks_again = settings.max_per_attribute or settings.cold_item_slots or settings.only_rated
        if (
            self.rules.categories
            and scorer.retrieves
            and eligible.candidates is None
            and not asks_again
        ):
            return self._categories_at_once(scorer, users, eligible)
        return for_each_category(self.rules, eligible, partial(self._list, scorer, users))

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

    def _list(self, scorer: Scorer, users: Users, eligible: Eligible) -> Ranked:
        n = self.length
        reserved = Ranked.empty(len(users), 0)
        if slots := min(self.settings.cold_item_slots, n):
            cold = eligible.among(self.context.catalogue.counts == 0)
            reserved = self._capped(scorer, users, cold, slots, reserved)
            eligible = eligible.without(reserved.items)
        ranked = self._capped(scorer, users, eligible, n, reserved)
        if slots:
            held = np.arange(n) < (reserved.items != EMPTY).sum(axis=1, keepdims=True)
            ranked = ranked.first(n, ~held).beside(reserved).first(n)
        return _descending(ranked)

    def _categories_at_once(self, scorer: Scorer, users: Users, eligible: Eligible) -> Ranked:
        lists = []
        for categories in self.rules.category_masks(_CATEGORIES_AT_ONCE):
            rank = partial(rank_categories, scorer, categories)
            on_scale = eligible.on_scale(scorer.log_scores)
            ranked = rank_raters(rank, users, on_scale, self.length, len(categories))
            for category, own in zip(categories, ranked.split(len(categories)), strict=True):
                lists.append(
                    _descending(self._completed(scorer, users, eligible.among(category), own))
                )
        return Ranked.beside(*lists)

    def _capped(
        self, scorer: Scorer, users: Users, eligible: Eligible, n: int, start: Ranked
    ) -> Ranked:
        def rank(rows: Array, depth: int) -> Ranked:
            if len(rows) == len(users):
                return self._filled(scorer, users, eligible, depth)
            return self._filled(scorer, users.take(rows), eligible.take(rows), depth)

        return capped(rank, start, n, self.settings.max_per_attribute, self.context.catalogue)

    def _filled(self, scorer: Scorer, users: Users, eligible: Eligible, n: int) -> Ranked:
        ranked = self._by_model(scorer, users, eligible, n)
        if self.settings.only_rated:
            return ranked
        return self._completed(scorer, users, eligible, ranked)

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
    if eligible.candidates is None and (eligible.boosts or eligible.matches):
        eligible = replace(eligible, candidates=users.ratings.sorted_indices())
    return scorer.rank_history(users, eligible, n)
