"""Users' attributes as numbers and category codes, whatever the users table holds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.columns import ATTRIBUTE_MARK
from mcusia_spark.config import TableSettings
from mcusia_spark.data.user_records import Records
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.labels import labels
from mcusia_spark.io.numbers import amounts_from_text, thousands_mark
from mcusia_spark.io.specs import plain
from mcusia_spark.linalg.sparse import Array

_IDENTIFIER = re.compile(
    r"(^|[\W_])(?i:id|uuid|index)$|[a-z]I[dD]$|(?i:zip|post.*code|phone|e.?mail)"
)
_MOST_CATEGORIES = 1_000
_ENOUGH_TO_JUDGE = 12


@dataclass(frozen=True)
class Profiles:
    ranges: dict[str, list[float]]
    """The numeric attributes, each with its lowest and highest value."""
    categories: dict[str, list[str]]
    """The categorical attributes, each with its values."""
    left_out: list[str]
    """Columns that are ids, free text or empty."""
    thousands: dict[str, str] = field(default_factory=dict)
    """What groups the digits in each numeric attribute."""
    unreadable: dict[str, int] = field(default_factory=dict)
    """Cells of numeric attributes that are no numbers, and count as missing."""

    @staticmethod
    def learn(table: pa.Table, names: list[str], settings: TableSettings) -> "Profiles":
        """Columns that the settings name are trusted not to be ids."""
        categorical, stated = settings.categorical, bool(settings.attributes)
        profiles = Profiles({}, {}, [])
        for name in names:
            cells = _cells(table, name).drop_null()
            numbers = amounts_from_text(cells, mark := thousands_mark(cells))
            numbers = numbers[np.isfinite(numbers)]
            values = pc.unique(cells).sort().to_pylist()
            coded = plain(name) in map(plain, categorical)
            numeric = not coded and len(numbers) >= 0.7 * len(cells)
            doubtful = not (stated or coded) and _identifies(
                name, len(cells), values, numbers, numeric
            )
            if not values or doubtful or (not numeric and len(values) > _MOST_CATEGORIES):
                profiles.left_out.append(name)
            elif numeric:
                profiles.ranges[name] = [float(numbers.min()), float(numbers.max())]
                profiles.thousands[name] = mark
                profiles.unreadable[name] = len(cells) - len(numbers)
            else:
                profiles.categories[name] = values
        return profiles

    def __len__(self) -> int:
        return len(self.ranges) + len(self.categories)

    def records(self, table: pa.Table) -> Records:
        """A value that was not seen in fitting counts as missing."""
        numbers = np.empty((len(table), len(self.ranges)))
        for at, (name, (low, high)) in enumerate(self.ranges.items()):
            values = amounts_from_text(_cells(table, name), self.thousands[name])
            numbers[:, at] = ((values - low) / (high - low or 1)).clip(0, 1)
        codes = np.empty((len(table), len(self.categories)), np.int32)
        for at, (name, known) in enumerate(self.categories.items()):
            codes[:, at] = ids.positions(_cells(table, name), pa.array(known, pa.string()))
        return Records(numbers, codes)

    def ancestors(self, name: str, taxonomy: Mapping[str, Any]) -> list[tuple[str, ...]]:
        """For each value of a categorical attribute, its path from the root of its tree."""
        tree: Any = next((tree for key, tree in taxonomy.items() if plain(key) == plain(name)), {})
        paths = dict(_leaves(tree, ()))
        return [paths.get(value, ()) for value in self.categories[name]]


def _cells(table: pa.Table, name: str) -> pa.Array:
    same = [
        column
        for column in table.column_names
        if column.startswith(ATTRIBUTE_MARK) and plain(column[1:]) == plain(name)
    ]
    if not same:
        return pa.nulls(len(table), pa.string())
    return labels(ids.combine_chunks(table[same[0]]))


def _identifies(name: str, filled: int, values: list[str], numbers: Array, numeric: bool) -> bool:
    """Whether a column tells users apart instead of grouping them."""
    if filled < _ENOUGH_TO_JUDGE:
        return len(values) == filled and bool(_IDENTIFIER.search(name) or "name" in plain(name))
    if _IDENTIFIER.search(name) and 4 * len(values) > filled:
        return True
    if not numeric:
        return 2 * len(values) > filled
    serial = len(values) == filled and np.ptp(numbers) == filled - 1 and numbers.min() in (0, 1)
    long_serial = len(values) == filled > 200 and np.ptp(numbers) < 20 * filled
    whole = bool((numbers == numbers.round()).all())
    return whole and bool(serial or long_serial or (_IDENTIFIER.search(name) and len(values) > 50))


def _leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(node, Mapping):
        for name, child in node.items():
            yield from _leaves(child, (*path, name))
    elif isinstance(node, list):
        yield from ((str(value).strip().lower(), path) for value in node)
    else:
        raise InputError(f"model.taxonomy: {'.'.join(path)} must be a table or a list of values")
