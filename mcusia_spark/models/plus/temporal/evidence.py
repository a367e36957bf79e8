"""A permutation test of whether a log's times say anything of its items."""

import numpy as np

from mcusia_spark.linalg.sparse import Array, distinct
from mcusia_spark.models.plus.temporal.history import History

# With fewer events the test could miss much, so their times are trusted.
_FEWEST_EVENTS = 1_000
_MOST_EVENTS = 100_000
_PERIODS = 10
_SHUFFLES = 10
# How many deviations above its mean over the shuffles a statistic must lie.
_SIGNIFICANT = 4


def times_are_noise(history: History, seed: int) -> bool:
    """Whether the times could as well have been dealt to the events at random."""
    if len(history.items) < _FEWEST_EVENTS:
        return False
    history = history.take(slice(None, None, 1 + len(history.items) // _MOST_EVENTS))
    ranks = np.searchsorted(np.sort(history.times), history.times)
    rng = np.random.default_rng(seed)
    by_chance = np.array([_statistics(history, rng.permutation(ranks)) for _ in range(_SHUFFLES)])
    limits = by_chance.mean(axis=0) + _SIGNIFICANT * by_chance.std(axis=0, ddof=1)
    return bool((_statistics(history, ranks) <= limits).all())


def _statistics(history: History, ranks: Array) -> Array:
    """How unevenly items are spread over periods, the worst such burst, and repeated steps."""
    periods = ranks * _PERIODS // len(ranks)
    cells, counts = np.unique(history.items * np.int64(_PERIODS) + periods, return_counts=True)
    of_item = np.bincount(history.items)[cells // _PERIODS]
    expected = of_item * np.bincount(periods)[cells % _PERIODS] / len(ranks)
    surprise = counts * np.log(counts / expected)
    bursts = (surprise - counts + expected)[counts > expected]

    order = np.argsort(history.owners * np.int64(len(ranks)) + ranks, kind="stable")
    items = history.items[order].astype(np.int64)
    steps = (items[:-1] * history.width + items[1:])[history.later_events[:-1] > 0]
    repeated_steps = len(steps) - len(distinct(steps))
    return np.array([surprise.sum(), bursts.max(initial=0), repeated_steps])
