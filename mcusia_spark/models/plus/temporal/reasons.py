"""Why an item is listed now: the user's items behind it, their habit, or its trend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcusia_spark.data.timeline import DAY, HOUR
from mcusia_spark.linalg.attribution import factor_terms, for_each_entry, link_terms
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_cells,
    from_rows,
    keep_entries,
    row_lengths,
    values_at,
    with_values,
)
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.snapshot import Snapshot
from mcusia_spark.models.plus.temporal.trends import Trends

# Transitions are traced from this many of the user's last events, which fade by this factor.
_TRACED_EVENTS = 10
_FADING = 0.7
# Something always contributes most, even to a best-seller. An item is named only if its factors
# have this cosine with the listed one's, or it leads there with this share of its best transition.
_LEAST_COSINE = 0.3
_STRONG_TRANSITION = 0.5
# Whoever was active lately took a rising item, so it resembles all else that they took.
_LEAST_COSINE_IF_RISING = 0.55

_RHYTHMS = {
    "every day": DAY,
    "every week": 7 * DAY,
    "every two weeks": 14 * DAY,
    "every month": 30 * DAY,
    "every two months": 61 * DAY,
    "every three months": 91 * DAY,
    "every year": 365 * DAY,
}
# An interval fits a rhythm if it is within this factor of it.
_RHYTHM_TOLERANCE = 1.35
_SHARE_THAT_FITS = 2 / 3
# After this many missed turns it is no longer a habit.
_LAPSED = 3
FEWEST_VISITS = 3
_SAME_VISIT = 6 * HOUR

_PERIODS = {"today": DAY, "this week": 7 * DAY, "this month": 31 * DAY, "lately": np.inf}
# An item is rising if its recent rate, and its recent share, are this many times its usual ones.
_RISE = 1.5
_FEWEST_RECENT_USERS = 5
_RECENT = 1 / 2
_USUAL = 2
# An item is new only in a log that began this many periods ago.
_PERIODS_BEFORE_NEW = 4


def attributions(
    snapshot: Snapshot, rising: Array, history: History, own: Sparse, listed: Array
) -> Array:
    """Entries of `own` × places: their shares of the taste and the transitions behind a score."""
    items = listed.clip(0)
    strengths = np.sqrt(history.relevance)
    events = history.matrix(strengths)
    rows, factors = snapshot.factor_table
    terms = factor_terms(events, factors, rows[events.indices], snapshot.factors(items))
    lengths = np.where(snapshot.factor_lengths > 0, snapshot.factor_lengths, np.nan)
    cosines = np.where(rising, _LEAST_COSINE_IF_RISING, _LEAST_COSINE)
    least = for_each_entry(events, (cosines * lengths)[items]) * lengths[events.indices, None]
    related = terms >= least
    terms *= (snapshot.taste_weights[events.indices] * strengths).astype(np.float32)[:, None]
    terms = _shares(events, terms)

    traced = np.flatnonzero(history.later_events < _TRACED_EVENTS)
    latest = keep_entries(events, history.later_events < _TRACED_EVENTS)
    following = link_terms(latest, snapshot.transitions, listed)
    strong = _STRONG_TRANSITION * snapshot.strongest_transitions[latest.indices]
    related[traced] |= following > strong[:, None]
    weights = _FADING ** history.later_events[traced] * latest.data
    terms[traced] += _shares(latest, following * weights[:, None])
    terms *= related

    numbers = with_values(own, np.arange(own.nnz))
    entries = values_at(numbers, entry_cells(events), own.nnz)
    ones = np.ones(events.nnz, np.float32)
    return (from_rows(ones, entries, ones.astype(int), own.nnz + 1).T @ terms)[:-1]


def habit(times: Array, now: float, verb: str) -> str | None:
    """From the times of one user's events with one item, ascending."""
    times = times[np.isfinite(times)]
    intervals = np.diff(times)
    intervals = intervals[intervals > _SAME_VISIT]
    if len(intervals) + 1 < FEWEST_VISITS:
        return None
    for name, period in _RHYTHMS.items():
        fitting = np.abs(np.log(intervals / period)) <= np.log(_RHYTHM_TOLERANCE)
        if fitting.mean() >= _SHARE_THAT_FITS and now - times[-1] <= _LAPSED * period:
            return f"you {verb} this {name}"
    return None


@dataclass(frozen=True)
class TrendReasons:
    trends: Trends

    @cached_property
    def of_items(self) -> Array:
        texts = np.array([None, f"rising {self._period}", f"new {self._period}"])
        return texts[np.where(self._new, 2, self.rising)]

    @cached_property
    def _period(self) -> str:
        return next(name for name, length in _PERIODS.items() if self.trends.horizon <= length)

    @cached_property
    def _new(self) -> Array:
        trends = self.trends
        ages = (trends.now - trends.first_seen) / trends.horizon
        return (ages >= 0) & (ages <= 1) & (ages.max() >= _PERIODS_BEFORE_NEW)

    @cached_property
    def rising(self) -> Array:
        trends = self.trends
        recent = trends.sum("adoptions", _RECENT)
        faster = recent / _RECENT >= _RISE * trends.sum("adoptions", _USUAL) / _USUAL
        gaining = trends.shares(_RECENT) >= _RISE * trends.shares(_USUAL)
        return faster & gaining & (recent >= _FEWEST_RECENT_USERS)


def _shares(events: Sparse, terms: Array) -> Array:
    """Of the sum of the sizes of their user's terms."""
    ones = np.ones(events.nnz, np.float32)
    sums = from_rows(ones, np.arange(events.nnz), row_lengths(events), events.nnz) @ np.abs(terms)
    return terms / for_each_entry(events, sums + np.float32(1e-12))
