"""Which of the items that a user already knows are kept out of their list."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.columns import EVENT
from mcusia_spark.config import ListSettings
from mcusia_spark.data.events import Events
from mcusia_spark.data.merging import Pairs
from mcusia_spark.data.users import Users
from mcusia_spark.io import ids
from mcusia_spark.io.specs import plain
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, keep_entries


def blocked_by_history(users: Users, settings: ListSettings) -> Sparse:
    """Users × items. What a user rejected on balance is blocked whatever the settings."""
    events = users.events
    if events is None or not (settings.allow_events or (events.weights < 0).any()):
        nothing = Sparse(users.ratings.shape, dtype=np.float32)
        return nothing if settings.repeats_allowed else binarise(users.ratings)
    pairs = Pairs.of(events, users.ratings.shape[1])
    weights = events.weights
    rejected = (pairs.sums(weights < 0) > 0) & (pairs.sums(pairs.uncancelled_weights(events)) == 0)
    if settings.repeats_allowed:
        return keep_entries(pairs.matrix, rejected)
    blocking = (weights != 0) & ~of_types(events, settings.allow_events)
    return keep_entries(pairs.matrix, rejected | (pairs.sums(blocking) > 0))


def returned_items(users: Users) -> Sparse | None:
    """Users × items with any return or dislike; None if there are none."""
    events = users.events
    if events is None or not (negative := events.weights < 0).any():
        return None
    return Pairs.of(events, users.ratings.shape[1]).with_any(negative)


def of_types(events: Events, names: list[str]) -> Array:
    """Whether each event has one of these types, however they are spelt."""
    if not events.has(EVENT):
        return np.zeros(len(events), bool)
    wanted = set(map(plain, names))
    types = events.table[EVENT]
    chosen = [name for name in types.unique().to_pylist() if name and plain(name) in wanted]
    return ids.flags(pc.is_in(types, pa.array(chosen, pa.string())))
