"""Where a log is cut into a past, which gives features, and a future, which gives labels."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.timeline import Timeline
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.plus.temporal.history import History

# Each event after the next one is worth this much of the one before it.
_LATER_EVENT_WEIGHT = 0.5
# Each cut-off costs a fit of the sources, so a larger sample gets fewer of them.
_EVENTS_IN_ALL_CUTOFFS = 2_000_000
FEWEST_CUTOFFS = 3
_MOST_CUTOFFS = 10
# In horizons. Their futures overlap, which gives more examples from the most recent part.
_SPACING = 1 / 2
# A cut-off with less of the log before it is too unlike the present.
_LEAST_PAST = 0.2
# A horizon is shortened for training until the log holds this many.
_FEWEST_HORIZONS = 4
# A horizon is lengthened until it holds this many events, or in a tiny log this share of them.
_FEWEST_EVENTS_IN_A_HORIZON = 100
_MOST_OF_A_SHORTEST_HORIZON = 0.01
# How many users have their last events hidden at once.
_USERS_IN_A_TURN = 8_000


@dataclass(frozen=True)
class TimeCutoff:
    """One moment for all users."""

    time: float
    horizon: float

    def past(self, history: History) -> Array:
        return history.times <= self.time

    def future(self, history: History) -> Array:
        """The weight of each event as a label."""
        return (history.times > self.time) & (history.times <= self.time + self.horizon)


@dataclass(frozen=True)
class LastEventsCutoff:
    """Hides the last events of some users. Each turn takes other users, or more events."""

    time: float
    share: float
    turn: int
    seed: int

    def past(self, history: History) -> Array:
        """The history's ties must be shuffled, or the last item would be the highest id."""
        return self._steps_ahead(history) < 0

    def future(self, history: History) -> Array:
        steps = self._steps_ahead(history)
        return np.where(steps >= 0, _LATER_EVENT_WEIGHT ** steps.clip(0), 0)

    def _steps_ahead(self, history: History) -> Array:
        """0 for a user's first hidden event, and below 0 in their past."""
        start = hash_to_unit(history.keys, self.seed + 1) + self.turn * self.share
        depths = np.floor(start + self.share)
        hidden = np.where((depths > np.floor(start)) & (depths < history.lengths), depths, 0)
        return np.repeat(hidden.astype(int), history.lengths) - 1 - history.later_events


Cutoff = TimeCutoff | LastEventsCutoff


def shortest_horizon(timeline: Timeline, events: float) -> float:
    """A shorter one would hold too few of a sample's events to learn from."""
    share = min(_FEWEST_EVENTS_IN_A_HORIZON / events, _MOST_OF_A_SHORTEST_HORIZON)
    return max(timeline.now - timeline.quantile(1 - share), timeline.resolution)


def time_cutoffs(timeline: Timeline, horizon: float, events: float) -> list[Cutoff]:
    """The latest few, for a sample of so many events. Each has a whole horizon after it."""
    earliest = timeline.quantile(_LEAST_PAST)
    horizon = min(horizon, (timeline.now - earliest) / _FEWEST_HORIZONS)

    def whole(seconds: float) -> float:
        """With day-level times, a part of a day would hold no events."""
        return max(1, round(seconds / timeline.resolution)) * timeline.resolution

    steps = whole(_SPACING * horizon) * np.arange(_cutoff_count(events))
    times = timeline.now - whole(horizon) - steps
    return [TimeCutoff(float(time), whole(horizon)) for time in times if time >= earliest]


def last_events_cutoffs(now: float, events: float, users: float, seed: int) -> list[Cutoff]:
    share = min(1, _USERS_IN_A_TURN / users)
    turns = min(_cutoff_count(events), FEWEST_CUTOFFS * _USERS_IN_A_TURN / (share * users))
    return [LastEventsCutoff(now, share, turn, seed) for turn in range(round(turns))]


def _cutoff_count(events: float) -> int:
    return int(np.clip(_EVENTS_IN_ALL_CUTOFFS / events, FEWEST_CUTOFFS, _MOST_CUTOFFS))
