"""Learn the rating scale from the ratings that occur."""

import numpy as np

from mcusia_spark.config import InputSettings
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.statistics import InputStatistics
from mcusia_spark.errors import InputError
from mcusia_spark.linalg.sparse import Array

_STEPS_OF_A_SCALE = 21
_VALUES_IN_A_TAIL = 10
# The first 5 may come after a fit on ratings up to 4, without any change of scale.
_MARGIN_OF_A_SCALE = 0.25
_RATINGS_THAT_SHOW_A_SCALE = 30


def find_scale(statistics: InputStatistics, settings: InputSettings, implicit: bool) -> Scale:
    if implicit:
        return Scale(low=1, high=1, liked=1, saturation=1, mean=1, spread=0, implicit=True)
    # Through text, so that single precision's 0.1 comes back as 0.1.
    values, counts = statistics.values.astype(str).astype(float), statistics.value_counts
    low, high = settings.scale or (values[0], values[-1])
    mean = np.average(values, weights=counts)
    spread = np.sqrt(np.average((values - mean) ** 2, weights=counts))
    saturation = _top_tenth(values, counts) if _long_tailed(values, counts) else high
    liked = low + 0.75 * (saturation - low) if settings.liked is None else settings.liked
    return Scale(
        float(low), float(high), float(liked), float(saturation), float(mean), float(spread)
    )


def refuse_other_scale(fitted: Scale, fresh: Scale, count: int, label: str) -> None:
    """`count` fresh ratings must be on the scale that the model was fitted on."""
    margin = _MARGIN_OF_A_SCALE * max(fitted.high - fitted.low, abs(fitted.high))
    long_tailed = fitted.saturation < fitted.high
    higher = fresh.mean > fitted.high if long_tailed else fresh.high > fitted.high + margin
    lower = fresh.low < fitted.low - margin
    narrower = count >= _RATINGS_THAT_SHOW_A_SCALE and fresh.high < fitted.mean
    if higher or lower or narrower:
        raise InputError(
            f"{label}: its ratings run from {fresh.low:g} to {fresh.high:g}, but the model was "
            f"fitted on {fitted.low:g} to {fitted.high:g}. Convert them, or fit again"
        )


def _top_tenth(values: Array, counts: Array) -> float:
    """Where the top tenth of the ratings starts, but above the lowest."""
    at = np.searchsorted(np.cumsum(counts), 0.9 * counts.sum())
    return float(values[min(max(at, 1), len(values) - 1)])


def _long_tailed(values: Array, counts: Array) -> bool:
    """As play counts are: many different values lie far above most ratings."""
    start = _top_tenth(values, counts)
    return bool(np.count_nonzero(values - start > 0.5 * (start - values[0])) >= _VALUES_IN_A_TAIL)


def refuse_strays(statistics: InputStatistics, label: str) -> None:
    """A few ratings far from all the others would rescale everyone, so ask what they are."""
    values, counts = statistics.values.astype(float), statistics.value_counts
    above = 0 if _long_tailed(values, counts) else _strays_above(values, counts)
    below = _strays_above(-values[::-1], counts[::-1]) if values[0] < 0 else 0
    if above or below:
        usual = slice(below, len(values) - above)
        strays = counts.sum() - counts[usual].sum()
        low, high = values[usual][[0, -1]]
        raise InputError(
            f"{label}: ratings run from {low:g} to {high:g}, but for {strays:,} as far out as "
            f"{values[-1] if above else values[0]:g}. If those are mistakes, set input.scale = "
            f'[{low:g}, {high:g}] and input.bad_rows = "skip". If they are real, set '
            f"input.scale = [{values[0]:g}, {values[-1]:g}]"
        )


def _strays_above(values: Array, counts: Array) -> int:
    """How many of the highest distinct values stand apart from the rest."""
    others = np.cumsum(counts)[:-1]
    rest, tops, gaps = counts.sum() - others, values[:-1], np.diff(values)
    far = gaps > np.maximum(tops - values[0], np.maximum(np.abs(tops), 4))
    few = (rest <= np.maximum(1, 0.02 * others)) & (others >= 2)
    plausible = (values[1:] <= 10) & (others < 100)
    rare = (1_000 * rest < counts[:-1]) & (len(values) <= _STEPS_OF_A_SCALE)
    apart = np.flatnonzero((far & few & ~plausible) | rare)
    return len(gaps) - int(apart[0]) if len(apart) else 0
