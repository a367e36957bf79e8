"""What a data set's blocks hold."""

from dataclasses import dataclass, field

import pyarrow as pa

from mcusia_spark.columns import BASKET, EVENT, ITEM, QUANTITY, RATING, TIME, WEIGHT

_TYPES = {
    ITEM: pa.int32(),
    RATING: pa.float32(),
    TIME: pa.float64(),
    EVENT: pa.string(),
    WEIGHT: pa.float32(),
    QUANTITY: pa.float32(),
    BASKET: pa.uint64(),
}


@dataclass(frozen=True)
class Schema:
    blocks: int
    user_type: str
    item_type: str
    """The types in which ids come out."""
    profile_names: list[str]
    """The attribute columns of the users table."""
    implicit: bool
    """Whether the rows are events without ratings."""
    details: list[str] = field(default_factory=list)
    """Which of `events.DETAILS` the input had. With none, blocks keep no events."""

    @property
    def event_columns(self) -> pa.Schema:
        names = [ITEM, *([] if self.implicit else [RATING]), *self.details]
        return pa.schema({name: _TYPES[name] for name in names})
