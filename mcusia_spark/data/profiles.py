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
from mcusia_spark.io.lookalikes import are_flags
from mcusia_spark.io.numbers import amounts_from_text, thousands_mark
from mcusia_spark.io.personal import are_personal_values, is_personal_name
from mcusia_spark.io.specs import plain
from mcusia_spark.linalg.sparse import Array

_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|uuid|index)$|[a-z]I[dD]$|(?i:zip|post.*code)")
_LARGE_BY_NATURE = re.compile(r"(?i:time|date|_at$|_on$|_ts$|since|income|salary|spend|revenue)")
_DEMOGRAPHIC = re.compile("(?i)gender|sex|occupation|job|country|region|city|language|segment|age")
_MOST_CATEGORIES = 1_000
# A column is numeric if this share of its cells are numbers; the others count as missing.
_NUMERIC_SHARE = 0.7
# With fewer rows, the share of distinct values says little.
_ENOUGH_TO_JUDGE = 12
# Whole numbers of eight digits that mostly differ are phone, card or customer numbers.
_SMALLEST_LONG_ID = 10**7
# So many amounts would not all differ, if they lay within this gap of each other on average.
_ENOUGH_FOR_A_SERIAL = 200
_SERIAL_GAP = 20
# A column named as an id, with more values than this, is no small set of codes.
_MOST_CODES = 50


@dataclass(frozen=True)
class Profiles:
    ranges: dict[str, list[float]]
    """The numeric attributes, each with its lowest and highest value."""
    categories: dict[str, list[str]]
    """The categorical attributes, each with its values."""
    left_out: list[str]
    """Columns that are personal, ids, free text or empty."""
    thousands: dict[str, str] = field(default_factory=dict)
    """What groups the digits in each numeric attribute."""
    unreadable: dict[str, int] = field(default_factory=dict)
    """Cells of numeric attributes that are no numbers, and count as missing."""

    @staticmethod
    def learn(table: pa.Table, names: list[str], settings: TableSettings) -> "Profiles":
        """Columns that the settings name are trusted to be neither personal nor ids."""
        profiles = Profiles({}, {}, [])
        for name in names:
            cells = _cells(table, name).drop_null()
            mark = thousands_mark(cells)
            numbers = amounts_from_text(cells, mark)
            numbers = numbers[np.isfinite(numbers)]
            values = pc.unique(cells).sort().to_pylist()
            coded = plain(name) in map(plain, settings.categorical)
            numeric = not coded and len(numbers) >= _NUMERIC_SHARE * len(cells)
            trusted = coded or bool(settings.attributes)
            doubtful = (
                bool(values)
                and not trusted
                and (
                    _is_personal(name, values)
                    or _identifies(name, len(cells), values, numbers if numeric else None)
                )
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


def _is_personal(name: str, values: list[str]) -> bool:
    """A column of yes and no, such as `has_phone`, names nobody."""
    return not are_flags(values) and (is_personal_name(name) or are_personal_values(values))


def _identifies(name: str, filled: int, values: list[str], numbers: Array | None) -> bool:
    """Whether a column tells users apart instead of grouping them."""
    all_differ = len(values) == filled
    named_as_id = bool(_IDENTIFIER.search(name))
    if numbers is not None and not _LARGE_BY_NATURE.search(name) and 2 * len(values) > filled:
        whole = (numbers == numbers.round()).all()
        if whole and np.median(np.abs(numbers)) >= _SMALLEST_LONG_ID:
            return True
    if filled < _ENOUGH_TO_JUDGE:
        free_text = numbers is None and not _DEMOGRAPHIC.search(name) and not are_flags(values)
        return all_differ and (named_as_id or free_text)
    if named_as_id and 4 * len(values) > filled:
        return True
    if numbers is None:
        return 2 * len(values) > filled
    if not (numbers == numbers.round()).all():
        return False
    row_number = all_differ and np.ptp(numbers) == filled - 1 and numbers.min() in (0, 1)
    serial = all_differ and filled > _ENOUGH_FOR_A_SERIAL and np.ptp(numbers) < _SERIAL_GAP * filled
    return bool(row_number or serial or (named_as_id and len(values) > _MOST_CODES))


def _leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(node, Mapping):
        for name, child in node.items():
            yield from _leaves(child, (*path, name))
    elif isinstance(node, list):
        yield from ((str(value).strip().lower(), path) for value in node)
    else:
        raise InputError(f"model.taxonomy: {'.'.join(path)} must be a table or a list of values")
