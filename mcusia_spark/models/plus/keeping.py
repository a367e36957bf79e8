"""Retrievers cost a pass over the whole model, so a task keeps the last few for its next block."""

from collections.abc import Callable, Hashable
from typing import TypeVar

T = TypeVar("T")
# Rules ask for a few sets of items in turn, and each retriever can be as large as the model.
_MOST_KEPT = 4


def kept_for(owner: object, key: Hashable, make: Callable[[], T]) -> T:
    kept = vars(owner).setdefault("_kept", {})
    if key not in kept:
        if len(kept) == _MOST_KEPT:
            kept.popitem()
        kept[key] = make()
    return kept[key]
