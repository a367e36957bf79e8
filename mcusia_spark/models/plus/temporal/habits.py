"""What users come back to: counts, recency and intervals for the items of their own history."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, from_rows
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.trends import OLDEST, Trends

# In horizons.
_HALF_LIVES = (1 / 8, 1 / 2, 2, 8, np.inf)
_RELEVANCE_HALF_LIVES = (1 / 2, 4, np.inf)
# From one moment of a user to the one before.
_FADINGS = (0.6, 0.9)
# Events with one item that are closer than this many horizons are one visit.
_SAME_VISIT = 1 / 64
# A decayed count is told from nothing down to this.
_LEAST_COUNT = 0.05
# However long ago and however little liked, an item of the history can be a candidate.
_LASTING_WEIGHT = 0.1
_LEAST_RELEVANCE = 0.01


@dataclass(frozen=True)
class Habits:
    strengths: Sparse
    """Users × items: a plain decayed count, which picks the candidates."""
    features: dict[str, Array]
    """A value for each entry of `strengths`. All are 0 for an item that is new to the user."""

    @staticmethod
    def of(history: History, trends: Trends) -> "Habits":
        order, begins_pair = history.pair_order
        firsts = np.flatnonzero(begins_pair)
        lasts = np.append(firsts, len(order))[1:] - 1
        pairs = np.cumsum(begins_pair) - 1
        owners = history.owners[order[firsts]]
        items = history.items[order[firsts]]
        seconds = history.ages(trends.now)[order].clip(max=OLDEST)
        ages = seconds / np.float32(trends.horizon)
        begins_visit = begins_pair | (np.abs(np.diff(ages, prepend=0)) > _SAME_VISIT)
        relevance = history.relevance[order]

        def decayed(values: Array, half_life: float) -> Array:
            return np.bincount(pairs, values * np.exp2(-ages / np.float32(half_life)), len(firsts))

        visits = {half_life: decayed(begins_visit, half_life) for half_life in _HALF_LIVES}
        returns = visits[np.inf] - 1
        idle = trends.log_age(seconds[lasts])
        interval = trends.log_age((seconds[firsts] - seconds[lasts]) / returns.clip(1))
        most_visits = np.ones(len(history))
        np.maximum.at(most_visits, owners, visits[np.inf])
        # For each event, how many of its user's moments (their baskets, say) came after it.
        moments = history.moments
        behind = (moments[history.starts[1:][history.owners] - 1] - moments)[order]
        user_moments = 1 + moments[history.starts[owners + 1] - 1] - moments[history.starts[owners]]
        last_relevance = np.maximum.reduceat(relevance * (behind == behind[lasts][pairs]), firsts)

        def of_baskets(fading: float) -> Array:
            """The share of the user's moments that have the item, the later ones counting more."""
            found = np.bincount(pairs, begins_visit * fading**behind, len(firsts))
            return found * (1 - fading) / (1 - fading**user_moments)

        features = {
            "own": np.ones(len(firsts)),
            **{f"own_visits_{h:g}": _log_count(count) for h, count in visits.items()},
            **{
                f"own_relevance_{h:g}": _log_count(decayed(relevance, h))
                for h in _RELEVANCE_HALF_LIVES
            },
            "own_strong_events": np.log1p(decayed(relevance > 1, np.inf)),
            "own_recent_strong_events": _log_count(decayed(relevance > 1, 1)),
            "own_last_relevance": np.log1p(last_relevance),
            "own_idle": idle,
            "own_age": trends.log_age(seconds[firsts]),
            "own_share": visits[np.inf] / most_visits[owners],
            "own_later_moments": np.log1p(behind[lasts]),
            **{f"own_baskets_{fading:g}": np.sqrt(of_baskets(fading)) for fading in _FADINGS},
            "own_rate": visits[np.inf] / (behind[firsts] + 2),
            "own_user_moments": np.log(user_moments),
            "own_due_for_user": np.where(returns > 0, idle - interval, 0),
            "own_due_for_item": idle - trends.log_intervals[items],
        }
        lasting = np.sqrt(decayed(relevance, np.inf) + _LEAST_RELEVANCE)
        strengths = visits[1 / 2] + visits[8] + _LASTING_WEIGHT * lasting
        lengths = np.bincount(owners, minlength=len(history))
        return Habits(from_rows(strengths.astype("f4"), items, lengths, history.width), features)


def _log_count(counts: Array) -> Array:
    return np.log1p(counts / _LEAST_COUNT)
