"""Turn cells into values inside a task, and account for every row."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import limits
from mcusia_spark.columns import ITEM, RANK, RATING, SCORE, TIME, USER
from mcusia_spark.io import ids
from mcusia_spark.io.ids import combine_chunks, flags
from mcusia_spark.io.numbers import numbers_from_text
from mcusia_spark.io.sources import MISFIT
from mcusia_spark.io.times import seconds_from_numbers, seconds_from_text
from mcusia_spark.linalg.sparse import Array

FATE = "_fate"
_EXAMPLES = 3


class RowStatus(IntEnum):
    USED = 0
    HEADER = 1
    BLANK = 2
    NO_RATING = 3
    MISFIT = 4
    EMPTY_ID = 5
    ODD_ID = 6
    NOT_A_NUMBER = 7
    OFF_SCALE = 8
    NOT_A_TIME = 9
    UNDECODABLE = 10
    OTHER_HEADER = 11
    OPEN_QUOTE = 12


FAULTS = {
    RowStatus.MISFIT: "the wrong number of cells",
    RowStatus.EMPTY_ID: "an empty id",
    RowStatus.ODD_ID: f"an id with a fraction, a line break "
    f"or over {limits.ID_LENGTH:,} characters",
    RowStatus.NOT_A_NUMBER: "a rating that is not a plain, finite number",
    RowStatus.OFF_SCALE: "a rating outside input.scale",
    RowStatus.NOT_A_TIME: "a time that cannot be read (see input.time_format; "
    'columns.timestamp = "" ignores times)',
    RowStatus.UNDECODABLE: "bytes that are not in the stated encoding (see input.encoding)",
    RowStatus.OTHER_HEADER: "a header unlike the first (all files must have the same columns)",
    RowStatus.OPEN_QUOTE: "other rows inside a cell (a quotation left open?)",
}
NEVER_SKIPPED = (RowStatus.UNDECODABLE, RowStatus.OTHER_HEADER, RowStatus.OPEN_QUOTE)


@dataclass(frozen=True)
class RowCounts:
    fates: Counter[RowStatus] = field(default_factory=Counter)
    examples: dict[RowStatus, list[str]] = field(default_factory=dict)
    id_types: dict[str, str] = field(default_factory=dict)
    """For each id column, the narrowest type that holds its values."""

    def __add__(self, other: "RowCounts") -> "RowCounts":
        examples = {
            fate: sorted(self.examples.get(fate, []) + other.examples.get(fate, []))[:_EXAMPLES]
            for fate in self.examples | other.examples
        }
        id_types = {
            role: ids.widest_type(tally.id_types.get(role, "int8") for tally in (self, other))
            for role in self.id_types | other.id_types
        }
        return RowCounts(self.fates + other.fates, examples, id_types)


@dataclass(frozen=True)
class RowValidator:
    delimited: bool
    scale: tuple[float, float] | None
    time_format: str

    def clean(self, raw: pa.Table) -> tuple[pa.Table, RowCounts]:
        """The rows that can be used, and what became of all."""
        table, fates = self.judge(raw)
        counts = np.bincount(fates)
        found = Counter(
            {RowStatus(fate): count for fate, count in enumerate(counts.tolist()) if count}
        )
        examples = {
            fate: row_texts(raw.take(np.flatnonzero(fates == fate)[:_EXAMPLES]), 120)
            for fate in found
            if fate in FAULTS
        }
        used = (
            table if found[RowStatus.USED] == len(table) else table.filter(fates == RowStatus.USED)
        )
        roles = [role for role in (USER, ITEM) if role in used.column_names]
        id_types = {role: ids.narrowest_type(_distinct_text(used[role])) for role in roles}
        return used, RowCounts(found, examples, id_types)

    def judge(self, raw: pa.Table) -> tuple[pa.Table, Array]:
        """Each row's values, and its fate: the first thing that is wrong with it."""
        names = [name for name in raw.column_names if name not in (FATE, MISFIT)]
        values = {name: combine_chunks(raw[name]) for name in names}
        fates = np.zeros(len(raw), np.int8)
        if FATE in raw.column_names:
            fates += np.asarray(raw[FATE])

        def mark(fate: RowStatus, where: Array) -> None:
            if where.any():
                fates[where & (fates == RowStatus.USED)] = fate

        mark(RowStatus.BLANK, np.logical_and.reduce([flags(raw[name].is_null()) for name in names]))
        for name, column in values.items():
            if pa.types.is_string(column.type) and b"\xef\xbf\xbd" in _bytes_of(column):
                garbled = flags(pc.match_substring(column, "\ufffd"))
                fates[garbled & (fates != RowStatus.HEADER)] = RowStatus.UNDECODABLE
            if name in (USER, ITEM):
                values[name], empty, odd = self._ids(column)
                mark(RowStatus.ODD_ID, odd)
                mark(RowStatus.EMPTY_ID, empty)
            elif name in (RATING, RANK, SCORE):
                numbers, empty = _read(column, numbers_from_text)
                mark(RowStatus.NO_RATING, empty)
                mark(RowStatus.NOT_A_NUMBER, ~(np.abs(numbers) <= limits.RATING_SIZE))
                if name == RATING:
                    numbers = numbers.clip(-limits.RATING_SIZE, limits.RATING_SIZE).astype("f4")
                    low, high = np.array(self.scale or (-np.inf, np.inf), np.float32)
                    mark(RowStatus.OFF_SCALE, (numbers < low) | (numbers > high))
                values[name] = pa.array(numbers)
            elif name == TIME:
                times, empty = _read(column, lambda text: seconds_from_text(text, self.time_format))
                mark(RowStatus.NOT_A_TIME, ~np.isfinite(times) & ~empty)
                values[name] = pa.array(seconds_from_numbers(times))
        return pa.table(values), fates

    def _ids(self, column: pa.Array) -> tuple[pa.Array, Array, Array]:
        """The ids as integers or text, and which are empty or unfit."""
        empty = flags(column.is_null(nan_is_null=True))
        if pa.types.is_integer(column.type):
            return column, empty, np.zeros(len(column), bool)
        if pa.types.is_floating(column.type):
            numbers = column.to_numpy(zero_copy_only=False)
            exact = (np.abs(numbers) <= 2**53) & (numbers == np.floor(numbers))
            return pa.array(np.where(exact, numbers, 0).astype(np.int64)), empty, ~exact & ~empty
        odd = flags(pc.greater(pc.utf8_length(column), limits.ID_LENGTH))
        if self.delimited:
            column = pc.utf8_trim(column, "\ufeff\xa0\u200b\r")
            if b"\n" in _bytes_of(column):
                odd = odd | flags(pc.match_substring(column, "\n"))
        return column, empty | _is_blank(column), odd


def row_texts(raw: pa.Table, longest: int | None = None) -> list[str]:
    """Rows as their author would know them."""
    texts = []
    for row in raw.to_pylist():
        cells = ("" if cell is None else str(cell) for name, cell in row.items() if name[0] != "_")
        text = row.get(MISFIT) or ",".join(cells)
        texts.append(text.strip().replace("\ufffd", "?")[:longest])
    return texts


def _read(column: pa.Array, parse: Callable[[pa.Array], Array]) -> tuple[Array, Array]:
    """A column as numbers, and where it is empty. Each distinct text is parsed once."""
    if not pa.types.is_string(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return numbers, flags(column.is_null())
    encoded = column.fill_null("").dictionary_encode()
    texts, places = pc.utf8_trim_whitespace(encoded.dictionary), np.asarray(encoded.indices)
    return parse(texts)[places], _is_blank(texts)[places]


def _is_blank(text: pa.Array) -> Array:
    return flags(pc.or_(pc.equal(pc.binary_length(text), 0), pc.utf8_is_space(text)))


def _bytes_of(text: pa.Array) -> bytes:
    content = text.buffers()[2]
    return bytes(content) if content else b""


def _distinct_text(column: pa.ChunkedArray) -> pa.Array:
    return combine_chunks(column) if pa.types.is_integer(column.type) else pc.unique(column)
