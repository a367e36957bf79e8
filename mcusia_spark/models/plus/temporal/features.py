"""What each source says of a user and a candidate. No feature depends on other candidates."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY, pairs_of
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    common_cells,
    row_chunks,
    row_lengths,
)
from mcusia_spark.models.plus.temporal.content import similarities
from mcusia_spark.models.plus.temporal.snapshot import Profiles
from mcusia_spark.models.plus.temporal.trends import HALF_LIVES, OLDEST

Features = dict[str, Array]
"""By name: users × candidates, or users × 1 where the candidate makes no difference."""

# The leading directions of taste, which tell broad kinds of item apart.
_BROAD = 12
# A transition score is told from nothing down to this.
_LEAST_TRANSITION = 0.001
# Factors shorter than this share of the longest are mostly noise, and their cosines are shrunk.
_SHORT_FACTORS = 0.02
# A product of factors counts logarithmically from this share of the longest.
_SMALL_PRODUCT = 1 / 30
_CELLS_AT_ONCE = 1 << 17

_FIXED_MIX = {
    "trend_0.5": 0.25,
    "trend_8": 0.25,
    "trend_inf": 0.1,
    "taste_all": 2,
    "taste_recent": 1,
    "content_long": 1,
    "follows_recent": 0.2,
    "follows_long": 0.2,
    "own_visits_8": 0.4,
}


def features(users: Profiles, candidates: Array, with_habits: bool) -> Features:
    """`candidates` ascend in each row, after any that are `EMPTY`."""
    items = candidates.clip(0)
    cells = Cells(candidates, users.snapshot.width)
    snapshot = users.snapshot
    of_items = snapshot.item_features.take(items, axis=1)
    found = dict(zip(snapshot.trends.features, of_items, strict=True))
    found |= _activity(users, items)
    found |= _taste(users, items)
    found |= _transitions(users, cells)
    readings = users.readings
    content = similarities(snapshot.terms, list(readings.values()), items)
    found |= {f"content_{name}": np.sqrt(x) for name, x in zip(readings, content, strict=True)}
    if with_habits:
        found |= _habits(users, cells)
    return found


def fixed_mix(found: Features) -> Array:
    """A sensible score without any learning. The ranker learns what to add to it."""
    terms = [weight * found[name] for name, weight in _FIXED_MIX.items() if name in found]
    return reduce(np.add, terms)


def _activity(users: Profiles, items: Array) -> Features:
    history = users.latest
    trends = users.snapshot.trends
    ages = history.ages(trends.now)
    counts = history.lengths.clip(1)
    idle = np.full(len(users), np.inf, np.float32)
    np.minimum.at(idle, history.owners, ages)
    item_ages = (trends.now - trends.first_seen[history.items]).clip(0, OLDEST) - ages.clip(
        max=OLDEST
    )
    distinct = row_lengths(users.history.confidence)
    of_user = {
        "user_items": np.log1p(distinct),
        "user_repeats": np.log((users.history.lengths + 1) / (distinct + 1)),
        "user_idle": trends.log_age(idle),
        "user_activity": np.log1p(history.user_sums(np.exp2(-ages / (2 * trends.horizon)))),
        "user_last_moment": np.log1p(row_lengths(users.readings["last"])),
        "user_mainstream": history.user_sums(trends.levels[-1][history.items]) / counts,
        "user_item_age": history.user_sums(trends.log_age(item_ages)) / counts,
    }
    found = {name: values[:, None].astype(np.float32) for name, values in of_user.items()}
    # The half-life that is nearest to the user's absence tells what they have missed.
    absence = np.searchsorted(HALF_LIVES[:-1], idle / trends.horizon / 2)
    missed = trends.sums[absence[:, None], items] / (trends.counts[items] + 1)
    recent = users.readings["recent"]
    of_item = trends.features
    return found | {
        "missed": np.sqrt(missed),
        "age_gap": np.abs(of_item["item_age"][items] - (recent @ of_item["item_age"])[:, None]),
        "popularity_gap": np.abs(trends.levels[-1][items] - (recent @ trends.levels[-1])[:, None]),
    }


def _taste(users: Profiles, items: Array) -> Features:
    snapshot = users.snapshot
    tastes = dict(users.tastes)
    tastes["broad"] = tastes["all"] * (np.arange(tastes["all"].shape[1]) < _BROAD)
    products = _products(snapshot.factors, items, np.stack(list(tastes.values()), axis=2))
    lengths = snapshot.factor_lengths[items]
    longest = snapshot.factor_lengths.max(initial=0) + np.float32(1e-9)
    cosines = products / (lengths + _SHORT_FACTORS * longest)[..., None]
    found = {f"taste_{name}": cosines[..., at] for at, name in enumerate(tastes)}
    found["taste_product"] = np.arcsinh(found["taste_all"] * lengths / (_SMALL_PRODUCT * longest))
    found["taste_length"] = np.sqrt(lengths / longest)
    found["audience"] = _products(snapshot.leanings, items, users.audience_taste[..., None])[..., 0]
    return found


def _products(vectors_of: Callable[[Array], Array], items: Array, queries: Array) -> Array:
    """Users × their items × their queries. A few users at a time stay in the processor's cache."""
    products = np.empty((*items.shape, queries.shape[2]), np.float32)
    for rows in row_chunks(len(items), items.shape[1] * queries.shape[1], _CELLS_AT_ONCE):
        np.matmul(vectors_of(items[rows]), queries[rows], out=products[rows])
    return products


def _transitions(users: Profiles, cells: "Cells") -> Features:
    latest = users.latest
    links = users.snapshot.transitions[latest.items]
    entries, places = cells.find(links.indices, links.indptr[latest.starts])
    events = np.repeat(
        np.arange(len(latest.items)), np.diff(np.searchsorted(entries, links.indptr))
    )
    strengths = links.data[entries] / np.float32(_LEAST_TRANSITION)
    return {
        f"follows_{name}": np.log1p(cells.sums(places, strengths * weights[events]))
        for name, weights in users.event_weights.items()
    }


def _habits(users: Profiles, cells: "Cells") -> Features:
    habits = users.habits
    entries, places = cells.find(habits.strengths.indices, habits.strengths.indptr)
    found = {}
    for name, values in habits.features.items():
        found[name] = np.zeros(cells.shape, np.float32)
        found[name].ravel()[places] = values[entries]
    return found


class Cells:
    """Reads sparse matrices of users × items at the candidates."""

    def __init__(self, candidates: Array, width: int) -> None:
        self.shape = candidates.shape
        self._pairs = pairs_of(candidates, width)
        self._places = np.flatnonzero(candidates != EMPTY)

    def find(self, items: Array, starts: Array) -> tuple[Array, Array]:
        """Of some items for each user, those that are candidates, and their flat places."""
        entries, among = common_cells(items, starts, self._pairs)
        return entries, self._places[among]

    def sums(self, places: Array, values: Array) -> Array:
        sums = np.bincount(places, values, self.shape[0] * self.shape[1])
        return sums.astype(np.float32).reshape(self.shape)

    def values(self, matrix: Sparse) -> Array:
        entries, places = self.find(matrix.indices, matrix.indptr)
        return self.sums(places, matrix.data[entries])
