"""What a column without a usual name might be, judged by its name and its first cells."""

import re

from mcusia_spark.io.events import EventWeights
from mcusia_spark.io.numbers import is_number
from mcusia_spark.io.specs import plain, words

YES = ("1", "1.0", "true", "yes", "y", "x")
NO = ("0", "0.0", "false", "no", "n", "")

_OPINIONS = re.compile(r"(dis)?liked?|(thumbs.?)?(up|down)|good|bad|true|false|yes|no|[*★☆]+")
# The last word of the name of an id, a date, a partition or a sum of money.
_NO_RATING = re.compile(
    r"id|index|no|nr|number|code|key|zip|.*date|dt|ds|at|year|month|week|day|weekday|hour"
    r"|part|partition|shard|bucket|.*price|cost|revenue|discount|tax|usd|eur|gbp"
)
# A number of more digits is an id, a date or an epoch time.
_RATING_DIGITS = 7


def might_be_ratings(name: str, cells: list[str]) -> bool:
    if _NO_RATING.fullmatch((words(name) or [plain(name)])[-1]):
        return False
    graded = [cell for cell in cells if _is_grade(cell)]
    opinions = [cell for cell in cells if _OPINIONS.fullmatch(cell.casefold())]
    return not cells or 2 * max(len(graded), len(opinions)) > len(cells)


def might_be_events(cells: list[str], weights: EventWeights) -> bool:
    known = {cell for cell in set(cells) if weights.get(cell) is not None}
    return 2 * sum(cell in known for cell in cells) > len(cells)


def are_flags(cells: list[str]) -> bool:
    return bool(cells) and all(cell.casefold() in YES + NO for cell in cells)


def _is_grade(cell: str) -> bool:
    """A number of a rating's size, or a short text such as `4 stars`."""
    if is_number(cell):
        return abs(float(cell.replace(",", "."))) < 10**_RATING_DIGITS
    return cell[0].isdigit() and len(cell) <= _RATING_DIGITS
