"""Boosts and matches for a model that ranks only the candidates which it retrieves.

Its retrievers know neither. So it is asked for more than a list holds, and asked apart for the
items that a rule sets apart.
"""

from dataclasses import replace

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, grid, keep_entries, row_lengths, with_values
from mcusia_spark.models.base import Scorer

# About as many as such a model scores for a user anyway.
_DEPTH = 64
# Factors within this ratio of each other seldom lift an item from below that depth into a list.
_BAND_RATIO = 4
_MOST_BANDS = 4
# Where a user may have this share of the items, the list for all items nearly always holds enough.
_SHARE_FOR_ONE_PASS = 0.5


def rank_under_rules(scorer: Scorer, users: Users, eligible: Eligible, n: int) -> Ranked:
    if not scorer.retrieves or eligible.candidates is not None:
        return scorer.rank(users, eligible, n)
    everything = eligible.allowed[None]
    if not eligible.matches:
        return _boosted(scorer, users, eligible, everything, n)
    ranked = Ranked.empty(len(users), n)
    wide = np.zeros(len(users), bool)
    for rows, own in eligible.by_segment():
        wide[rows] = own.allowed.sum() >= _SHARE_FOR_ONE_PASS * eligible.allowed.sum()
    if wide.any():
        some = eligible.take(wide)
        unmatched = replace(some, matches=())
        deep = _boosted(scorer, users.take(wide), unmatched, everything, max(_DEPTH, n))
        ranked.put(wide, replace(some, boosts=None).best_entries(deep.matrix(some.width), n))
    short = np.flatnonzero(ranked.items[:, -1] == EMPTY)
    if len(short):
        ranked.put(
            short, rank_categories(scorer, everything, users.take(short), eligible.take(short), n)
        )
    return ranked


def rank_categories(
    scorer: Scorer, categories: Array, users: Users, eligible: Eligible, n: int
) -> Ranked:
    """A list for each row of categories × items, side by side."""
    if not scorer.retrieves or eligible.candidates is not None:
        return scorer.rank_each(users, eligible, categories, n)
    if not eligible.matches:
        return _boosted(scorer, users, eligible, categories, n)
    ranked = Ranked.empty(len(users), n * len(categories))
    for rows, own in eligible.by_segment():
        ranked.put(rows, _boosted(scorer, users.take(rows), own, categories, n))
    return ranked


def _boosted(scorer: Scorer, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
    boosts = eligible.boosts
    if not eligible.allowed.any():
        return Ranked.empty(len(users), n * len(categories))
    if boosts is None:
        return scorer.rank_each(users, eligible, categories, n)
    bands = _bands(boosts.of_items, eligible.allowed)
    few = [band for band in bands if band.sum() <= _DEPTH and len(bands) > 1]
    found = []
    if few:
        pairs = _of_all(eligible, np.flatnonzero(np.logical_or.reduce(few)))
        scores = with_values(pairs, scorer.score(users, pairs))
        scores = keep_entries(scores, scores.data > -np.inf)
        found.append(eligible.in_each(categories).best_entries(scores, n).split(len(categories)))
    for band in bands:
        if not any(band is each for each in few):
            even = np.ptp(boosts.of_items[band]) == 0
            depth = n if even else max(_DEPTH // len(categories), 2 * n)
            depth += int(row_lengths(boosts.pairs).max(initial=0))
            deep = scorer.rank_each(
                users, replace(eligible.among(band), boosts=None), categories, depth
            )
            found.append(
                [_best_of(own, eligible.width, boosts, n) for own in deep.split(len(categories))]
            )
    joined = (Ranked.beside(*parts) for parts in zip(*found, strict=True))
    return Ranked.beside(*(_best_of(own, eligible.width, None, n) for own in joined))


def _best_of(ranked: Ranked, width: int, boosts: Boosts | None, n: int) -> Ranked:
    """Of items that are all eligible."""
    unfiltered = Eligible(np.ones(width, bool), Sparse((len(ranked.items), width)), boosts=boosts)
    return unfiltered.best_entries(ranked.matrix(width), n)


def _bands(factors: Array, allowed: Array) -> list[Array]:
    """The allowed items, in a few sets with like factors. The median factor is in mid-band."""
    logs = np.log(factors) - np.log(np.median(factors[allowed]))
    width = max(np.log(_BAND_RATIO), np.ptp(logs[allowed]) / (_MOST_BANDS - 1))
    # A factor of exactly 2 is set apart from 1.
    numbers = np.sign(logs) * np.floor(np.abs(logs) / width + 0.5 + 1e-6)
    return [allowed & (numbers == number) for number in np.unique(numbers[allowed])]


def _of_all(eligible: Eligible, items: Array) -> Sparse:
    """Each of a few items with every user who may have it."""
    users = np.arange(eligible.blocked.shape[0])
    return eligible.open_entries(grid(users, items, eligible.blocked.shape))
