"""Turn cells into values inside a task, and give every row a status."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import limits
from mcusia_spark.columns import (
    BASKET,
    EVENT,
    FACTOR,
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
from mcusia_spark.io import cells, content, ids
from mcusia_spark.io.counts import EXAMPLES, FAULTS, RowCounts, RowStatus
from mcusia_spark.io.events import EventWeights, event_type, needs_item
from mcusia_spark.io.ids import combine_chunks, flags
from mcusia_spark.io.missing import is_missing
from mcusia_spark.io.opened import MALFORMED, STATUS
from mcusia_spark.io.personal import is_personal_name
from mcusia_spark.linalg.sparse import Array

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
    skips_null_rows: bool
    """Whether a row is blank if the columns that are used are all null, whatever else it holds."""
    may_be_garbled: bool
    """Whether U+FFFD shows bytes in another encoding, and is not part of the source's text."""
    scale: tuple[float, float] | None
    time_format: str
    thousands: str
    """What groups the digits of a quantity, besides spaces."""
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
        if self.skips_null_rows:
            nulls = [flags(column.is_null()) for column in values.values()]
            statuses.mark(RowStatus.BLANK, np.logical_and.reduce(nulls))
        if self.may_be_garbled:
            self._find_garbled(values, statuses)
            if MALFORMED in raw.column_names and not self.delimited:
                # Spark gives up on a line of JSON at the first byte that is not UTF-8.
                self._find_garbled({MALFORMED: combine_chunks(raw[MALFORMED])}, statuses)

        missing = {}
        invalid = np.zeros(len(raw), bool)
        for role in (USER, ITEM):
            if role in values:
                values[role], missing[role], unfit = cells.id_values(
                    values[role], self.delimited, role in self.numeric_ids
                )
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
            FACTOR: _factors,
            TIME: self._times,
            QUANTITY: self._quantities,
        }
        for role, read in readers.items():
            if role in values:
                values[role] = read(values[role], statuses)
        if BASKET in values and not pa.types.is_integer(values[BASKET].type):
            values[BASKET] = ids.canonical(cells.text(values[BASKET], among_numbers=True))
        if TITLE in values:
            values[TITLE] = cells.text(values[TITLE], among_numbers=False)
        for name in content.TEXT.names_among(raw):
            values[name] = content.word_lists(cells.text(values[name], among_numbers=False))
        for name in content.EMBEDDING.names_among(raw):
            values[name], bad = content.embeddings(values[name])
            statuses.mark(RowStatus.NOT_A_VECTOR, bad)
        if guests.any():
            statuses.mark(RowStatus.GUEST, guests)
            values[USER] = cells.without(values[USER], guests)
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
            if not pa.types.is_string(column.type) or not cells.mentions(column, _REPLACEMENT):
                continue
            garbled = flags(pc.match_substring(column, _REPLACEMENT))
            if (name == TITLE and self.events) or content.is_content(name):
                values[name] = cells.without(column, garbled)
            else:
                data = statuses.codes != RowStatus.HEADER
                statuses.codes[garbled & data] = RowStatus.UNDECODABLE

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
        texts, places = cells.encoded(column)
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

    def _quantities(self, column: pa.Array, statuses: _Statuses) -> pa.Array:
        numbers, empty = cells.quantities(column, self.thousands)
        finite = np.abs(numbers) <= limits.RATING_SIZE
        statuses.mark(RowStatus.NOT_A_QUANTITY, ~finite & ~empty)
        return pa.array(np.where(finite, numbers, 0).astype(np.float32), mask=~finite)

    def _times(self, column: pa.Array, statuses: _Statuses) -> pa.Array:
        seconds, empty = cells.seconds(column, self.time_format)
        statuses.mark(RowStatus.NOT_A_TIME, np.isnan(seconds) & ~empty)
        return pa.array(seconds)


def _numbers(column: pa.Array, statuses: _Statuses) -> pa.Array:
    numbers, empty = cells.numbers(column)
    statuses.mark(RowStatus.NO_RATING, empty)
    statuses.mark(RowStatus.NOT_A_NUMBER, ~(np.abs(numbers) <= limits.RATING_SIZE))
    return pa.array(numbers)


def _factors(column: pa.Array, statuses: _Statuses) -> pa.Array:
    numbers, _ = cells.numbers(column)
    statuses.mark(RowStatus.NOT_A_FACTOR, ~((numbers >= 0) & (numbers <= limits.RATING_SIZE)))
    return pa.array(numbers)


def _event_counts(table: pa.Table, statuses: Array) -> Counter[str]:
    if EVENT not in table.column_names:
        return Counter()
    counted = (RowStatus.USED, RowStatus.GUEST, RowStatus.NO_SIGNAL, RowStatus.UNKNOWN_EVENT)
    found = pc.value_counts(table[EVENT].filter(np.isin(statuses, counted)))
    if len(found) > _MOST_EVENT_TYPES and (statuses == RowStatus.UNKNOWN_EVENT).any():
        unknown = table[EVENT].filter(statuses == RowStatus.UNKNOWN_EVENT)
        found = pc.value_counts(unknown)[:_MOST_EVENT_TYPES]
    return Counter({entry["values"]: entry["counts"] for entry in found.to_pylist()})


def _distinct(column: pa.ChunkedArray) -> pa.Array:
    present = combine_chunks(column).drop_null()
    return present if pa.types.is_integer(column.type) else pc.unique(present)
