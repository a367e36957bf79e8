"""Turn cells into values inside a task, and give every row a status."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import limits
from mcusia_spark.columns import (
    BASKET,
    EVENT,
    ITEM,
    QUANTITY,
    RANK,
    RATING,
    SCORE,
    TIME,
    TITLE,
    USER,
    WEIGHT,
)
from mcusia_spark.io import ids
from mcusia_spark.io.counts import EXAMPLES, FAULTS, RowCounts, RowStatus
from mcusia_spark.io.events import EventWeights, event_type, needs_item
from mcusia_spark.io.ids import combine_chunks, flags
from mcusia_spark.io.missing import PADDING, is_missing
from mcusia_spark.io.numbers import numbers_from_text
from mcusia_spark.io.opened import MALFORMED, STATUS
from mcusia_spark.io.personal import is_personal_name
from mcusia_spark.io.times import seconds_from_text, seconds_from_typed
from mcusia_spark.linalg.sparse import Array

__all__ = ["FAULTS", "RowCounts", "RowStatus", "RowValidator"]

_REPLACEMENT = "\ufffd"
"""What Spark puts in place of bytes that it cannot decode."""
_EXAMPLE_LENGTH = 120
# A column of free text that was taken for the event type must not flood the driver.
_MOST_EVENT_TYPES = 1_000


class _Statuses:
    """Each row's status: the first that is marked."""

    def __init__(self, raw: pa.Table) -> None:
        self.codes = np.zeros(len(raw), np.int8)
        if STATUS in raw.column_names:
            self.codes += np.asarray(raw[STATUS])

    def mark(self, status: RowStatus, where: Array) -> None:
        if where.any():
            self.codes[where & (self.codes == RowStatus.USED)] = status


@dataclass(frozen=True)
class RowValidator:
    delimited: bool
    keyed: bool
    """Whether each row names its own cells, so that a row of nulls may have used other names."""
    may_be_garbled: bool
    """Whether U+FFFD shows bytes in another encoding, and is not part of the source's text."""
    scale: tuple[float, float] | None
    time_format: str
    weights: EventWeights
    numeric_ids: tuple[str, ...]
    """The id columns in which `NULL` and its like are missing ids."""
    guest_ids: tuple[str, ...]
    events: bool
    """Whether the rows are events, in which a missing user is a guest."""
    personal: bool
    """Whether the rows describe people."""

    def clean(self, raw: pa.Table) -> tuple[pa.Table, RowCounts]:
        """The rows that can be used, guests' included, and the counts of all."""
        table, statuses = self.validate(raw)
        counts = enumerate(np.bincount(statuses).tolist())
        found = Counter({RowStatus(status): count for status, count in counts if count})
        examples = {
            status: self.row_texts(
                raw.take(np.flatnonzero(statuses == status)[:EXAMPLES]), _EXAMPLE_LENGTH
            )
            for status in found
            if status in FAULTS
        }
        usable = statuses <= RowStatus.GUEST
        used = table if usable.all() else table.filter(usable)
        roles = [role for role in (USER, ITEM) if role in used.column_names]
        id_types = {role: ids.narrowest_type(_distinct(used[role])) for role in roles}
        return used, RowCounts(found, examples, id_types, _event_counts(table, statuses))

    def validate(self, raw: pa.Table) -> tuple[pa.Table, Array]:
        """Each row's values, and its status."""
        names = [name for name in raw.column_names if name not in (STATUS, MALFORMED)]
        values = {name: combine_chunks(raw[name]) for name in names}
        statuses = _Statuses(raw)
        if not self.keyed:
            nulls = [flags(column.is_null()) for column in values.values()]
            statuses.mark(RowStatus.BLANK, np.logical_and.reduce(nulls))
        if self.may_be_garbled:
            self._find_garbled(values, statuses)

        missing = {}
        invalid = np.zeros(len(raw), bool)
        for role in (USER, ITEM):
            if role in values:
                values[role], missing[role], unfit = self._ids(role, values[role])
                invalid |= unfit
        if EVENT in values:
            values[EVENT], values[WEIGHT] = self._events(values[EVENT], missing[ITEM], statuses)
        guests = self._guests(values, missing)
        statuses.mark(RowStatus.INVALID_ID, invalid)
        for role, empty in missing.items():
            statuses.mark(RowStatus.EMPTY_ID, empty & ~guests if role == USER else empty)

        readers = {
            RATING: self._ratings,
            RANK: _numbers,
            SCORE: _numbers,
            TIME: self._times,
            QUANTITY: _quantities,
        }
        for role, read in readers.items():
            if role in values:
                values[role] = read(values[role], statuses)
        for role in (BASKET, TITLE):
            if role in values:
                text = pc.utf8_trim(values[role], PADDING)
                values[role] = _without(text, is_missing(text, among_numbers=role == BASKET))
        if guests.any():
            statuses.mark(RowStatus.GUEST, guests)
            values[USER] = _without(values[USER], guests)
        return pa.table(values), statuses.codes

    def row_texts(self, raw: pa.Table, longest: int | None = None) -> list[str]:
        """Rows as their author would know them, less anything personal."""
        shown = [name for name in raw.column_names if name not in (STATUS, MALFORMED)]
        if self.personal:
            shown = [name for name in shown if not is_personal_name(name)]
        texts = []
        for row in raw.to_pylist():
            text = ",".join("" if row[name] is None else str(row[name]) for name in shown)
            if not self.personal:
                text = row.get(MALFORMED) or text
            elif row.get(STATUS):
                # The cells of a malformed row may be under the wrong names.
                text = f"{row[USER] or ''},...".partition("\n")[0]
            texts.append(text.strip().replace(_REPLACEMENT, "?")[:longest])
        return texts

    def _find_garbled(self, values: dict[str, pa.Array], statuses: _Statuses) -> None:
        for name, column in values.items():
            if not pa.types.is_string(column.type) or not _mentions(column, _REPLACEMENT):
                continue
            garbled = flags(pc.match_substring(column, _REPLACEMENT))
            if name == TITLE and self.events:
                values[name] = _without(column, garbled)
            else:
                data = statuses.codes != RowStatus.HEADER
                statuses.codes[garbled & data] = RowStatus.UNDECODABLE

    def _ids(self, role: str, column: pa.Array) -> tuple[pa.Array, Array, Array]:
        """The ids as integers or text, which are missing, and which are invalid."""
        missing = flags(column.is_null(nan_is_null=True))
        if pa.types.is_integer(column.type):
            return column, missing, np.zeros(len(column), bool)
        if pa.types.is_floating(column.type):
            numbers = column.to_numpy(zero_copy_only=False)
            largest_exact = 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
            exact = (np.abs(numbers) <= largest_exact) & (numbers == np.floor(numbers))
            whole = pa.array(np.where(exact, numbers, 0).astype(np.int64))
            return whole, missing, ~exact & ~missing
        if self.delimited and _mentions(column, '\ufeff"'):
            # After a BOM, a quotation mark is not the first character, and Spark keeps it.
            column = pc.replace_substring_regex(column, '^\ufeff"(.*)"$', r"\1")
        column = pc.utf8_trim(column, PADDING)
        lengths = pc.utf8_length(column)
        missing = missing | flags(pc.equal(lengths, 0))
        # Every marker has this letter, so a column of plain numbers is not searched for them.
        if _mentions(column, "n", "N"):
            missing = is_missing(column, among_numbers=role in self.numeric_ids)
        invalid = flags(pc.greater(lengths, limits.ID_LENGTH))
        if self.delimited and _mentions(column, "\n", "\r"):
            invalid = invalid | flags(pc.match_substring_regex(column, "[\r\n]"))
        return column, missing, invalid

    def _guests(self, values: dict[str, pa.Array], missing: dict[str, Array]) -> Array:
        guests = np.zeros(len(next(iter(values.values()))), bool)
        if self.guest_ids:
            guests |= ids.positions(values[USER], pa.array(self.guest_ids)) >= 0
            guests &= ~missing[USER] | pa.types.is_string(values[USER].type)
        return guests | missing[USER] if self.events else guests

    def _events(
        self, column: pa.Array, without_item: Array, statuses: _Statuses
    ) -> tuple[pa.Array, pa.Array]:
        """Each row's event type and weight."""
        texts, places = _encoded(column)
        empty = is_missing(texts, among_numbers=False)
        names = [event_type(text) for text in texts.to_pylist()]
        weights = np.array([self.weights.get(name) for name in names], np.float32)[places]
        optional_item = np.array([not needs_item(name) for name in names], bool)[places]
        statuses.mark(RowStatus.EMPTY_EVENT, empty[places])
        statuses.mark(RowStatus.UNKNOWN_EVENT, np.isnan(weights))
        statuses.mark(RowStatus.NO_SIGNAL, (weights == 0) | (optional_item & without_item))
        return pa.array(names, pa.string()).take(places), pa.array(weights)

    def _ratings(self, column: pa.Array, statuses: _Statuses) -> pa.Array:
        numbers = np.asarray(_numbers(column, statuses))
        ratings = numbers.clip(-limits.RATING_SIZE, limits.RATING_SIZE).astype(np.float32)
        low, high = np.array(self.scale or (-np.inf, np.inf), np.float32)
        statuses.mark(RowStatus.OFF_SCALE, (ratings < low) | (ratings > high))
        return pa.array(ratings)

    def _times(self, column: pa.Array, statuses: _Statuses) -> pa.Array:
        if pa.types.is_string(column.type):
            texts, places = _encoded(column)
            seconds = seconds_from_text(texts, self.time_format)[places]
            empty = is_missing(texts, among_numbers=True)[places]
        else:
            seconds = seconds_from_typed(column, self.time_format)
            empty = flags(column.is_null(nan_is_null=True))
        statuses.mark(RowStatus.NOT_A_TIME, np.isnan(seconds) & ~empty)
        return pa.array(seconds)


def _numbers(column: pa.Array, statuses: _Statuses) -> pa.Array:
    numbers, empty = _parsed(column, lambda texts: flags(pc.equal(texts, "")))
    statuses.mark(RowStatus.NO_RATING, empty)
    statuses.mark(RowStatus.NOT_A_NUMBER, ~(np.abs(numbers) <= limits.RATING_SIZE))
    return pa.array(numbers)


def _quantities(column: pa.Array, statuses: _Statuses) -> pa.Array:
    numbers, empty = _parsed(column, lambda texts: is_missing(texts, among_numbers=True))
    empty = empty | flags(column.is_null(nan_is_null=True))
    finite = np.abs(numbers) <= limits.RATING_SIZE
    statuses.mark(RowStatus.NOT_A_QUANTITY, ~finite & ~empty)
    return pa.array(np.where(finite, numbers, 0).astype(np.float32), mask=~finite)


def _parsed(column: pa.Array, is_empty: Callable[[pa.Array], Array]) -> tuple[Array, Array]:
    """A column as numbers, and where it is empty."""
    if not pa.types.is_string(column.type):
        return column.to_numpy(zero_copy_only=False), flags(column.is_null())
    texts, places = _encoded(column)
    return numbers_from_text(texts)[places], is_empty(texts)[places]


def _encoded(column: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct texts, so that each is parsed once, and each row's place among them."""
    encoded = column.fill_null("").dictionary_encode()
    return pc.utf8_trim(encoded.dictionary, PADDING), np.asarray(encoded.indices)


def _event_counts(table: pa.Table, statuses: Array) -> Counter[str]:
    if EVENT not in table.column_names:
        return Counter()
    counted = (RowStatus.USED, RowStatus.GUEST, RowStatus.NO_SIGNAL, RowStatus.UNKNOWN_EVENT)
    found = pc.value_counts(table[EVENT].filter(np.isin(statuses, counted)))
    if len(found) > _MOST_EVENT_TYPES and (statuses == RowStatus.UNKNOWN_EVENT).any():
        unknown = table[EVENT].filter(statuses == RowStatus.UNKNOWN_EVENT)
        found = pc.value_counts(unknown)[:_MOST_EVENT_TYPES]
    return Counter({entry["values"]: entry["counts"] for entry in found.to_pylist()})


def _without(column: pa.Array, where: Array) -> pa.Array:
    return pc.if_else(where, None, column)


def _mentions(text: pa.Array, *parts: str) -> bool:
    """Whether any of these might be in any cell: one fast scan of the column's bytes."""
    content = bytes(text.buffers()[2] or b"")
    return any(part.encode() in content for part in parts)


def _distinct(column: pa.ChunkedArray) -> pa.Array:
    present = combine_chunks(column).drop_null()
    return present if pa.types.is_integer(column.type) else pc.unique(present)
