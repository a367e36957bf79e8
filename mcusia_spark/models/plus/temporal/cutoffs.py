"""Where a log is cut into a past, which gives features, and a future, which gives labels."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.plus.temporal.history import History

# Each event after the next one is worth this much of the one before it.
_LATER_EVENT_WEIGHT = 0.5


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
    """Hides the last events of a share of the users. Each turn takes other users, or more events."""

    time: float
    share: float
    turn: int
    seed: int

    def past(self, history: History) -> Array:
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
