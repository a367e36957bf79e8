"""Lines and tables for a person. Users' text is never read as markup or control codes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Where output is piped, no column should wrap.
_UNBOUNDED_WIDTH = 200
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def say(*lines: str) -> None:
    for line in lines:
        Console().print(_text(line), soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    titles = (_text(header.replace("_", " ")) for header in headers)
    grid = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for title in titles:
        grid.add_column(title)
    for row in rows:
        grid.add_row(*map(_text, row))
    Console(width=None if Console().is_terminal else _UNBOUNDED_WIDTH).print(grid)


def records(rows: Sequence[dict[str, Any]]) -> None:
    """A table without the columns that are empty in every row, if two or more are left."""
    columns = dict.fromkeys(key for row in rows for key in row)
    filled = [key for key in columns if any(row.get(key) not in (None, "") for row in rows)]
    if len(filled) > 1:
        table(filled, ([row.get(key) for key in filled] for row in rows))


def estimate(found: dict[str, Any] | None, with_interval: bool = False, sign: str = "") -> str:
    if not found:
        return ""
    value = f"{found['value']:{sign}.3f}"
    if not (with_interval and found["interval"]):
        return value
    low, high = found["interval"]
    return f"{value} ±{(high - low) / 2:.3f}"


def _text(value: Any) -> Text:
    if value is None:
        return Text()
    shown = f"{value:.4g}" if isinstance(value, float) else str(value)
    return Text(_CONTROL_CODES.sub(" ", shown))
