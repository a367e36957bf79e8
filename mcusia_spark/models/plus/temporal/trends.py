"""Each item's events, counted with exponential decay: what is popular, rising, new or dead."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_

import numpy as np

from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.plus.temporal.cutoffs import Cutoff
from mcusia_spark.models.plus.temporal.history import History

HALF_LIVES = (1 / 128, 1 / 32, 1 / 8, 1 / 2, 2, 8, 32, np.inf)
"""In horizons. News needs the shortest, and a shop the longest."""

OLDEST = 1e12
"""In seconds. It stands for an unknown age where ages are subtracted."""

# What is summed for each item, and the half-life of each sum. An adoption is a user's first event
# with the item, and its experience is the log of their number of events so far. A repeat is any
# later visit, and its interval the time since the one before.
_SUMS = (
    *(("adoptions", half_life) for half_life in HALF_LIVES),
    ("repeats", 1 / 2),
    ("repeats", np.inf),
    ("relevance", 2),
    ("relevance", np.inf),
    ("experience", np.inf),
    ("log_interval", np.inf),
)
_HALF_LIFE_OF_SUM = np.array([half_life for _, half_life in _SUMS])
# After this many half-lives an event no longer shows in a sum.
_FORGOTTEN = 30
# Added to a decayed count before its logarithm is taken.
_PRIOR_COUNT = 0.2
# An item's averages start from this many average events.
_PRIOR_EVENTS = 5
# Added to an average before its logarithm is taken.
_LEAST_AVERAGE = 0.01
# Ages are told apart between these numbers of horizons.
_AGES = (1 / 256, 4_096)


@dataclass(frozen=True)
class Trends:
    """As of `now`. Those of different users add up."""

    now: float
    horizon: float
    """In seconds."""
    sums: Array
    """`_SUMS` × items."""
    first_seen: Array
    """The time of each item's first event; inf if it has none."""

    @staticmethod
    def none(now: float, horizon: float, width: int) -> "Trends":
        return Trends(now, horizon, np.zeros((len(_SUMS), width)), np.full(width, np.inf))

    def include(self, items: Array, part: "Trends") -> None:
        """Add, in place, those of some items as of the same time."""
        for sums, more in zip(self.sums, part.sums, strict=True):
            sums[items] += more
        self.first_seen[items] = np.minimum(self.first_seen[items], part.first_seen)

    def __add__(self, other: "Trends") -> "Trends":
        now = max(self.now, other.now)
        sums = self._sums_at(now) + other._sums_at(now)
        return Trends(now, self.horizon, sums, np.minimum(self.first_seen, other.first_seen))

    def rounded(self) -> "Trends":
        """In single precision, where the order in which blocks were added leaves no trace."""
        return replace(self, sums=self.sums.astype(np.float32))

    def widened(self, width: int) -> "Trends":
        """For a catalogue to which items were appended."""
        extra = width - len(self.first_seen)
        sums = np.pad(self.sums, ((0, 0), (0, extra)))
        first_seen = np.pad(self.first_seen, (0, extra), constant_values=np.inf)
        return replace(self, sums=sums, first_seen=first_seen)

    def moved_to(self, now: float) -> "Trends":
        """The same sums, as if their time were an earlier one."""
        seen = self.first_seen < np.inf
        first_seen = np.where(seen, self.first_seen.clip(max=now), np.inf)
        return replace(self, now=now, first_seen=first_seen)

    def sum(self, name: str, half_life: float = np.inf) -> Array:
        return self.sums[_SUMS.index((name, half_life))]

    @property
    def counts(self) -> Array:
        """How many users have had each item."""
        return self.sum("adoptions")

    @property
    def activity(self) -> float:
        """About how many adoptions the last horizon had."""
        return float(self.sum("adoptions", 1 / 2).sum())

    def shares(self, *half_lives: float) -> Array:
        """Each item's share of the adoptions, averaged over some half-lives."""
        counts = [self.sum("adoptions", half_life) for half_life in half_lives]
        return np.mean([count / (count.sum() + 1) for count in counts], axis=0)

    def log_age(self, seconds: Array) -> Array:
        return log_horizons(seconds, self.horizon)

    @cached_property
    def levels(self) -> Array:
        """Half-lives × items: the log of a count over that of the item of a typical event."""
        counts = self.sums[: len(HALF_LIVES)]
        typical = np.square(counts).sum(axis=1) / (counts.sum(axis=1) + _PRIOR_COUNT)
        return np.log((counts + _PRIOR_COUNT) / (typical[:, None] + _PRIOR_COUNT))

    @cached_property
    def log_intervals(self) -> Array:
        """The usual time between one user's events with each item, as `log_age` gives it."""
        return _average(self.sum("log_interval"), self.sum("repeats"))

    @cached_property
    def features(self) -> dict[str, Array]:
        """An item without events is taken for an old one that nobody wanted."""
        repeats = self.sum("repeats")
        recent = self.sum("adoptions", 2)
        levels = self.levels
        rises = levels[:-1] - levels[1:]
        return {
            **{f"trend_{h:g}": level for h, level in zip(HALF_LIVES, levels, strict=True)},
            **{f"trend_rise_{h:g}": rise for h, rise in zip(HALF_LIVES, rises, strict=False)},
            "item_age": self.log_age(np.abs(self.now - self.first_seen)),
            "item_repeats": np.log(_average(repeats, self.counts) + _LEAST_AVERAGE),
            "item_recent_repeats": np.log1p(self.sum("repeats", 1 / 2)),
            "item_relevance": np.log(_average(self.sum("relevance"), self.counts) + _LEAST_AVERAGE),
            "item_recent_relevance": np.log(
                _average(self.sum("relevance", 2), recent) + _LEAST_AVERAGE
            ),
            "item_experience": _average(self.sum("experience"), self.counts),
        }

    def _sums_at(self, now: float) -> Array:
        if now == self.now:
            return self.sums
        return self.sums * np.exp2((self.now - now) / self.horizon / _HALF_LIFE_OF_SUM)[:, None]


@dataclass(frozen=True)
class Contributions:
    """What each event adds to the sums. It depends on no later event."""

    history: History
    horizon: float
    values: dict[str, Array]

    @staticmethod
    def of(history: History, horizon: float, may_repeat: bool = True) -> "Contributions":
        first = np.ones(len(history.items), bool)
        waited = np.zeros(len(first), np.float32)
        if may_repeat:
            order, first_in_order = history.pair_order
            first[order] = first_in_order
            waited[order[1:]] = np.diff(history.times[order].clip(0))
        repeats = ~first & (waited > horizon * _AGES[0])
        position = np.repeat(history.lengths, history.lengths) - history.later_events
        values = {
            "adoptions": first,
            "repeats": repeats,
            "relevance": history.relevance,
            "experience": first * np.log(position, dtype=np.float32),
            "log_interval": repeats * log_horizons(waited, horizon),
        }
        return Contributions(history, horizon, values)

    def count(self, chosen: Array, now: float) -> Trends:
        """The trends of some of the events, as of `now`."""
        history = self.history
        positions = np.flatnonzero(chosen)
        items = history.items[positions].astype(np.intp)
        times = history.times[positions]
        ages = np.where(times <= now, (now - times) / self.horizon, np.inf).astype(np.float32)
        values = {name: value[positions] for name, value in self.values.items()}
        sums = np.zeros((len(_SUMS), history.width))
        for row, (name, half_life) in zip(sums, _SUMS, strict=True):
            if not values[name].any():
                continue
            if half_life == np.inf:
                row[:] = np.bincount(items, values[name], history.width)
                continue
            live = np.flatnonzero(ages < _FORGOTTEN * half_life)
            decayed = values[name][live] * np.exp2(ages[live] / np.float32(-half_life))
            row[:] = np.bincount(items[live], decayed, history.width)
        first_seen = np.full(history.width, np.inf)
        np.minimum.at(first_seen, items, np.where(times <= now, times, -np.inf))
        return Trends(now, self.horizon, sums, first_seen)

    def count_as_of(self, cutoffs: list[Cutoff], now: float) -> list[Trends]:
        """The trends at each cut-off, and then those of now. A shared past is counted once."""
        pasts = [cutoff.past(self.history) for cutoff in cutoffs]
        pasts.append(np.ones(len(self.history.items), bool))
        times = [*(cutoff.time for cutoff in cutoffs), now]
        shared = reduce(and_, pasts) & (self.history.times <= min(times))
        base = self.count(shared, min(times))
        return [
            base + self.count(past & ~shared, time) for past, time in zip(pasts, times, strict=True)
        ]


def log_horizons(seconds: Array, horizon: float) -> Array:
    return np.log((seconds / horizon).clip(0, _AGES[1]) + _AGES[0], dtype=np.float32)


def _average(sums: Array, counts: Array) -> Array:
    overall = sums.sum() / (counts.sum() + 1e-9)
    return (sums + _PRIOR_EVENTS * overall) / (counts + _PRIOR_EVENTS)
