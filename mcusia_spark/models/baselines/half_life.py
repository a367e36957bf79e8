"""Choose a half-life on the training side: the one whose lists would have done best lately."""

from collections.abc import Callable, Iterator

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.merging import Pairs
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, keep_entries, row_lengths, with_values

Lister = Callable[[Events, float, float, Array, Eligible, int], Ranked]
"""From everyone's past, the cut-off and a half-life: lists of some length for some of the rows."""

# In horizons. News needs the shortest, and a wholesaler's habits the longest.
_CANDIDATES = (1 / 16, 1 / 4, 1, 4, 16)
_UNTESTED = 1
_ROUNDS = 3
_LIST_LENGTH = 10
# What one task judges in about a second.
_SAMPLE_EVENTS = 1_500_000
_SAMPLE_USERS = 300_000


def choose_half_life(data: Dataset, config: Config, lister: Lister, repeats: bool) -> float | None:
    """In seconds; None without usable times. `repeats`: whether known items may be listed."""
    if (timeline := data.usable_timeline) is None:
        return None
    horizon = timeline.horizon(config.model)

    def best(_: int, sample: Users) -> float:
        gains = np.zeros(len(_CANDIDATES))
        for back in range(1, _ROUNDS + 1):
            cutoff = timeline.now - back * horizon
            gains += list(_gains(sample, cutoff, horizon, lister, repeats))
        return horizon * (_CANDIDATES[gains.argmax()] if np.ptp(gains) else _UNTESTED)

    share = sample_share(data, _SAMPLE_EVENTS, _SAMPLE_USERS)
    return on_sample(data, share, config.seed, 1, best, with_events=True)[0]


def _gains(
    users: Users, cutoff: float, horizon: float, lister: Lister, repeats: bool
) -> Iterator[float]:
    """For each candidate, the sum of the users' nDCG on the horizon after the cut-off."""
    events, width = users.events, users.ratings.shape[1]
    assert events is not None
    past = events.keep(events.times <= cutoff)
    future = events.keep((events.times > cutoff) & (events.times <= cutoff + horizon))
    known = Pairs.of(past, width).matrix
    truth = _relevance(future, width)
    if not repeats:
        truth = truth - truth * known
        truth = keep_entries(truth, truth.data > 0)
    rows = np.flatnonzero((row_lengths(truth) > 0) & (past.lengths > 0))
    blocked = Sparse((len(rows), width), dtype=np.float32) if repeats else known[rows]
    eligible = Eligible(np.ones(width, bool), blocked)
    discounts = 1 / np.log2(np.arange(_LIST_LENGTH) + 2)
    ideals = discounts.cumsum()[row_lengths(truth)[rows].clip(max=_LIST_LENGTH) - 1]
    for candidate in _CANDIDATES:
        if not len(rows):
            yield 0
            continue
        items = lister(past, cutoff, candidate * horizon, rows, eligible, _LIST_LENGTH).items
        hits = truth[rows[:, None], items.clip(0)].toarray() * (items != EMPTY)
        yield (hits @ discounts / ideals).sum()


def _relevance(events: Events, width: int) -> Sparse:
    """A pair counts as much as its weightiest event: a purchase for more than a view."""
    pairs = Pairs.of(events, width)
    weights = np.zeros(pairs.matrix.nnz, np.float32)
    np.maximum.at(weights, pairs.of_event, events.type_weights)
    return keep_entries(with_values(pairs.matrix, weights), weights > 0)
