"""Times, as seconds since the epoch."""

import re
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from mcusia_spark.errors import InputError
from mcusia_spark.io.numbers import numbers_from_text
from mcusia_spark.linalg.sparse import Array

ISO = "ISO8601"

_DATES = [
    *(f"%d{mark}%m{mark}{year}" for mark, year in product("/.-", ("%Y", "%y"))),
    *(f"%m{mark}%d{mark}{year}" for mark, year in product("/.-", ("%Y", "%y"))),
    *(f"%d{mark}{month}{mark}%Y" for mark, month in product(" -", ("%b", "%B"))),
    *("%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def find_time_format(cells: list[str], label: str) -> str:
    """The one spelling that reads the most of these cells. Epoch numbers need none."""
    distinct = pa.array(sorted(set(cells)), pa.string())
    dates = distinct.filter(np.isnan(numbers_from_text(distinct))).to_pandas()
    if 2 * _parse(dates, ISO).notna().sum() >= len(dates):
        return ISO
    fits = {
        day + clock: int(_parse(dates, day + clock).notna().sum())
        for day, clock in product(_DATES, _CLOCKS)
    }
    best = [spelling for spelling, count in fits.items() if count == max(fits.values())]
    if not fits[best[0]]:
        return ISO
    if len({spelling[:2] for spelling in best} & {"%d", "%m"}) > 1:
        options = " or ".join(f'"{spelling}"' for spelling in best[:2])
        raise InputError(
            f"{label}: the date {dates.iloc[0]} is ambiguous. Set input.time_format = {options}"
        )
    return best[0]


def seconds_from_numbers(numbers: Array) -> Array:
    """Epoch seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    thousands = np.searchsorted([1e11, 1e14, 1e17], np.abs(numbers), side="right")
    return np.where(np.isfinite(numbers), numbers / 1000.0**thousands, np.nan)


def seconds_from_text(cells: pa.Array, spelling: str) -> Array:
    """NaN where a cell is no time."""
    readers: list[Callable[[pa.Array], Array]] = [
        lambda text: seconds_from_numbers(numbers_from_text(text)),
        lambda text: _seconds(_parse(text.to_pandas(), ISO)),
    ]
    if spelling != ISO:
        readers.insert(0, lambda text: _seconds(_parse(text.to_pandas(), spelling)))
    seconds = np.full(len(cells), np.nan)
    for read in readers:
        if (unread := np.isnan(seconds)).any():
            seconds[unread] = read(cells.filter(unread))
    return seconds


def _parse(text: pd.Series, spelling: str) -> pd.Series:
    try:
        bare = text.str.removesuffix(" UTC") if len(text) else text
        return pd.to_datetime(bare, format=spelling, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"input.time_format: {error}") from None


def _seconds(moments: pd.Series) -> Array:
    return np.array((moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), float)
