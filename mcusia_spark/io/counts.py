"""What can become of an input row, and how many rows each thing became of."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum, auto

from mcusia_spark import limits
from mcusia_spark.io import ids

EXAMPLES = 3
"""How many bad rows of each kind a message shows."""


class RowStatus(IntEnum):
    USED = 0
    GUEST = auto()
    HEADER = auto()
    BLANK = auto()
    NO_RATING = auto()
    NO_SIGNAL = auto()
    MALFORMED = auto()
    EMPTY_ID = auto()
    INVALID_ID = auto()
    NOT_A_NUMBER = auto()
    OFF_SCALE = auto()
    NOT_A_TIME = auto()
    NOT_A_QUANTITY = auto()
    NOT_A_FACTOR = auto()
    EMPTY_EVENT = auto()
    UNKNOWN_EVENT = auto()
    NOT_COMPARABLE = auto()
    UNDECODABLE = auto()
    OTHER_HEADER = auto()
    OPEN_QUOTE = auto()
    NOT_A_VECTOR = auto()


FAULTS = {
    RowStatus.MALFORMED: "the wrong number of cells, or broken JSON",
    RowStatus.EMPTY_ID: "an empty id, or a marker of a missing one",
    RowStatus.INVALID_ID: "an id with a fraction, a line break "
    f"or over {limits.ID_LENGTH:,} characters",
    RowStatus.NOT_A_NUMBER: "a rating that is not a plain, finite number",
    RowStatus.OFF_SCALE: "a rating outside input.scale",
    RowStatus.NOT_A_TIME: "a time that cannot be read (see input.time_format; "
    'columns.timestamp = "" ignores times)',
    RowStatus.NOT_A_QUANTITY: "a quantity that is not a plain, finite number",
    RowStatus.NOT_A_VECTOR: "an embedding that is not a list of finite numbers "
    '(input.items.embedding = "" ignores the column)',
    RowStatus.NOT_A_FACTOR: "a factor that is not a plain, finite number of at least 0",
    RowStatus.EMPTY_EVENT: "no event type",
    RowStatus.NOT_COMPARABLE: "text in a cell that `where` compares with a number",
    RowStatus.UNDECODABLE: "bytes that are not in the stated encoding (see input.encoding)",
    RowStatus.OTHER_HEADER: "a header unlike the first (all files must have the same columns)",
    RowStatus.OPEN_QUOTE: "other rows inside a cell (a quotation left open?)",
}
NEVER_SKIPPED = {RowStatus.UNDECODABLE, RowStatus.OTHER_HEADER, RowStatus.OPEN_QUOTE}
"""Faults which show that other rows were misread too."""


@dataclass(frozen=True)
class RowCounts:
    statuses: Counter[RowStatus] = field(default_factory=Counter)
    examples: dict[RowStatus, list[str]] = field(default_factory=dict)
    id_types: dict[str, str] = field(default_factory=dict)
    """For each id column, the narrowest type that holds its values."""
    event_types: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "RowCounts") -> "RowCounts":
        examples = {
            status: sorted(self.examples.get(status, []) + other.examples.get(status, []))
            for status in self.examples | other.examples
        }
        id_types = {
            role: ids.widest_type(counts.id_types.get(role, "int8") for counts in (self, other))
            for role in self.id_types | other.id_types
        }
        return RowCounts(
            self.statuses + other.statuses,
            {status: rows[:EXAMPLES] for status, rows in examples.items()},
            id_types,
            self.event_types + other.event_types,
        )
