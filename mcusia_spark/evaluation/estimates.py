"""From users' terms to means and paired differences, each with its 95% interval.

Users are the independent units, so one user's terms from several folds or rounds count as one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.evaluation.metrics import RANKING, Terms
from mcusia_spark.linalg.sparse import Array

Estimate = dict[str, Any]
"""`value`, `interval` and `users`."""
_Figure = tuple[str, str | None, str, str]
"""A system, the baseline that is subtracted from it if any, a segment and a metric."""

_Z_95 = 1.959964


@dataclass(frozen=True)
class UserTerms:
    """One system's terms on one split, for some users."""

    keys: Array
    terms: dict[tuple[str, str], Terms]
    """By segment and metric."""

    def take(self, rows: Array) -> "UserTerms":
        some = {name: Terms(t.totals[rows], t.weights[rows]) for name, t in self.terms.items()}
        return UserTerms(self.keys[rows], some)


@dataclass(frozen=True)
class Estimates:
    figures: dict[_Figure, Estimate]

    def of(self, system: str, against: str | None = None) -> dict[str, dict[str, Estimate]]:
        """By segment and metric: the system's figures, or their lead over a baseline's."""
        found: dict[str, dict[str, Estimate]] = defaultdict(dict)
        for (name, baseline, segment, metric), estimate in self.figures.items():
            if (name, baseline) == (system, against):
                found[segment][metric] = estimate
        return dict(found)


def estimate(
    terms: Mapping[str, Sequence[Partitioned[UserTerms]]], baselines: Sequence[str] = ()
) -> Estimates:
    """`terms` has, for each system, its terms on each split."""
    groups = max(some.partitions for splits in terms.values() for some in splits)

    def keyed(system: str, some: UserTerms) -> Iterator[tuple[ShuffleKey, tuple[str, UserTerms]]]:
        numbers = some.keys % np.uint64(groups)
        for number in np.unique(numbers).tolist():
            yield (number, 0), (system, some.take(numbers == number))

    sources = [some.flat_map(partial(keyed, name)) for name in terms for some in terms[name]]
    moments = Partitioned.grouped(sources, groups, partial(_moments, baselines))
    sums = moments.reduce(_added, {})
    return Estimates({name: _estimate(name, *sums[name]) for name in sums if sums[name][-1]})


def _moments(
    baselines: Sequence[str], _: int, pieces: Iterable[tuple[str, UserTerms]]
) -> Iterator[dict[_Figure, Array]]:
    parts = list(pieces)
    users = np.unique(np.concatenate([some.keys for _, some in parts]))
    pooled: dict[_Figure, Array] = defaultdict(lambda: np.zeros((2, len(users))))
    for system, some in parts:
        rows = np.searchsorted(users, some.keys)
        for (segment, metric), terms in some.terms.items():
            pooled[system, None, segment, metric][:, rows] += [terms.totals, terms.weights]
    for (system, _against, segment, metric), (totals, weights) in list(pooled.items()):
        for baseline in baselines if metric in RANKING else ():
            theirs = pooled[baseline, None, segment, metric][0]
            pooled[system, baseline, segment, metric] = np.array([totals - theirs, weights])
    yield {
        figure: np.array([t.sum(), w.sum(), t @ t, t @ w, w @ w, np.count_nonzero(w)])
        for figure, (t, w) in pooled.items()
    }


def _added(left: dict[_Figure, Array], right: dict[_Figure, Array]) -> dict[_Figure, Array]:
    return left | {name: sums + left.get(name, 0) for name, sums in right.items()}


def _estimate(
    figure: _Figure, total: float, weight: float, tt: float, tw: float, ww: float, users: float
) -> Estimate:
    """The ratio estimator's variance, from the sums of products of totals t and weights w."""
    _, baseline, _, metric = figure
    mean = total / weight
    squares = max(tt - 2 * mean * tw + mean**2 * ww, 0)
    margin = _Z_95 * math.sqrt(squares / weight**2 * users / max(users - 1, 1))
    lowest = -1 if baseline else 0
    highest = 1 if metric in RANKING else np.inf
    figures = np.clip([mean, mean - margin, mean + margin], lowest, highest)
    value, low, high = (np.sqrt(figures) if metric == "rmse" else figures).round(6).tolist()
    return {"value": value, "interval": [low, high] if users > 1 else None, "users": int(users)}
