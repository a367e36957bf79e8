"""Words that the report and the command choose alike. This needs none of the report's libraries."""

from typing import Any

_ROW_COUNTS = (
    "rows",
    "used",
    "merged",
    "guests",
    "filtered",
    "blank",
    "without_rating",
    "without_signal",
    "set_aside",
    "unmatched",
)
_HOUR = 3_600
_DAY = 24 * _HOUR


def noun(data: dict[str, Any]) -> str:
    return "ratings" if data["feedback"] == "ratings" else "events"


def row_counts(accounts: dict[str, dict[str, Any]]) -> list[str]:
    """The counts that are above zero for some input."""
    return [key for key in _ROW_COUNTS if any(each.get(key) for each in accounts.values())]


def duration(seconds: float) -> str:
    if seconds >= 2 * _DAY:
        return f"{round(seconds / _DAY, 1):g} days"
    return f"{seconds / _HOUR:.3g} h"


def verdict(difference: dict[str, Any]) -> str:
    """What a paired difference in a ranking metric shows."""
    low, high = difference["interval"] or (0, 0)
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no clear difference"
