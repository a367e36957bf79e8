"""What follows what: pairs of items that are close together in users' histories."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, entry_rows, row_sums, with_values
from mcusia_spark.linalg.topk import keep_top
from mcusia_spark.models.plus.temporal.history import History

NEIGHBOURS = 64
"""How many followers an item keeps."""

# A pair counts this much in the other direction too.
_BACKWARDS = 0.5
# A pair's weight falls with this power of the number of events between its two.
_GAP_POWER = 0.7
# A pair this many horizons old counts half.
_HALF_WEIGHT_AGE = 16
# However old, a pair counts this much.
_OLDEST_WEIGHT = 0.1
# Up to this many events are all paired. Of more, the latest of each user are, and at least a fifth.
_EVENTS_IN_FULL = 2_000_000
_LEAST_SHARE = 0.2
# The window narrows from the widest to the narrowest to stay near this many pairs.
_PAIRS = 6_000_000
_WINDOWS = (3, 12)
# Added to an item's count before dividing by it, so that one chance pair is no strong link.
_PRIOR_COUNT = 3
_SOURCE_POWER = 0.6
_TARGET_POWER = 0.4


@dataclass(frozen=True)
class Pairing:
    """Which events are paired."""

    share: float
    """Of each user's events, from the last."""
    window: int
    """How many events apart the two may be."""

    @staticmethod
    def for_log(events: int) -> "Pairing":
        share = float(np.clip(_EVENTS_IN_FULL / max(events, 1), _LEAST_SHARE, 1))
        return Pairing(share, int(np.clip(_PAIRS / max(share * events, 1), *_WINDOWS)))

    def count(self, history: History, now: float, horizon: float) -> Sparse:
        """Earlier items × later items. The counts of different users add up."""
        kept = np.maximum(self.share * history.lengths, self.window + 1).astype(int)
        history = history.latest(kept).with_ties_shuffled()
        history = history.keep(_differs_from_next(history))
        items = history.items
        recency = _OLDEST_WEIGHT + 1 / (1 + history.ages(now) / (_HALF_WEIGHT_AGE * horizon))
        sources = []
        targets = []
        weights = []
        for gap in range(1, self.window + 1):
            earlier = np.flatnonzero(history.later_events >= gap)
            earlier = earlier[items[earlier] != items[earlier + gap]]
            later = earlier + gap
            weight = recency[later] * np.float32(gap**-_GAP_POWER)
            tied = history.times[earlier] == history.times[later]
            sources += [items[earlier], items[later]]
            targets += [items[later], items[earlier]]
            weights += [weight, np.where(tied, weight, weight * np.float32(_BACKWARDS))]
        cells = (np.concatenate(sources), np.concatenate(targets))
        return Sparse((np.concatenate(weights), cells), (history.width, history.width))


def strongest(pairs: Sparse, counts: Array) -> Sparse:
    """Each row's best followers, once the popularity of both items is divided out."""
    of_source = (row_sums(pairs, pairs.data) + _PRIOR_COUNT) ** -_SOURCE_POWER
    of_target = (counts + _PRIOR_COUNT) ** -_TARGET_POWER
    scores = pairs.data * of_source.astype("f4")[entry_rows(pairs)] * of_target[pairs.indices]
    return keep_top(with_values(pairs, scores.astype(np.float32)), NEIGHBOURS)


def _differs_from_next(history: History) -> Array:
    return (np.diff(history.items, append=-1) != 0) | (history.later_events == 0)
