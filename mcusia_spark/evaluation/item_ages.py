"""How old items are at a cut-off: the time since their first event."""

import numpy as np

from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.item_activity import item_spans
from mcusia_spark.data.timeline import DAY, HOUR
from mcusia_spark.linalg.sparse import Array

_UNDER = {
    "under 6 hours": 6 * HOUR,
    "under a day": DAY,
    "under a week": 7 * DAY,
    "under a month": 30 * DAY,
    "under 6 months": 182 * DAY,
}
BINS = ["not yet seen", *_UNDER, "older"]


def age_bins(train: Dataset, cutoff: float) -> Array:
    """For each item of the catalogue and then for any other, its place in `BINS`."""
    first, _ = item_spans(train)
    ages = cutoff - np.append(first, np.inf)
    return np.searchsorted([0, *_UNDER.values()], ages, side="right")


def by_age(counts: Array, bins: Array) -> Array:
    return np.bincount(bins[: len(counts)], counts, len(BINS))
