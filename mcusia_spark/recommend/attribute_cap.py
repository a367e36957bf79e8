"""A cap on the items of one attribute, for the lists of users and of items alike."""

from collections.abc import Callable

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, column_counts, entry_rows, row_chunks

# Under a cap, each search for a list that is still short goes this many times deeper.
_DEEPER = 8


def capped(
    rank: Callable[[Array, int], Ranked],
    start: Ranked,
    n: int,
    cap: int | None,
    attributes: Sparse,
    allowed: Array,
    depth: int | None = None,
) -> Ranked:
    """Lists that begin with `start`. Under a cap, look deeper until they are full.

    `rank` gives the lists of some rows, to some depth. It is first asked for `depth`, if given.
    """
    short = np.arange(len(start.items))
    if cap is None or cap >= n:
        return start.beside(rank(short, n)).first(n)
    # As in one category's lists, where no search could find more.
    all_share_one = (column_counts(attributes[np.flatnonzero(allowed)]) == allowed.sum()).any()
    last_place = (cap if all_share_one else n) - 1
    ranked = Ranked.empty(len(short), n)
    depth = depth or _DEEPER * n
    while len(short):
        depth = min(depth, len(allowed) + 1)
        still_short = []
        for rows in (short[chunk] for chunk in row_chunks(len(short), depth)):
            deep = rank(rows, depth)
            has_more = deep.items[:, -1] != EMPTY
            deep = start.take(rows).beside(deep)
            ranked.put(rows, deep.first(n, within_cap(deep.items, attributes, cap, n)))
            still_short.append(rows[has_more & (ranked.items[rows, last_place] == EMPTY)])
        short = np.concatenate(still_short)
        depth *= _DEEPER
    return ranked


def within_cap(items: Array, attributes: Sparse, cap: int, n: int) -> Array:
    """Walk each row and keep up to n items, passing over any whose attribute is used up."""
    users, depth = items.shape
    held = attributes[items.clip(0).ravel()]
    place = entry_rows(held)
    pairs = (place // depth).astype(np.int64) * attributes.shape[1] + held.indices
    counter = np.unique(pairs, return_inverse=True)[1]
    used = np.zeros(len(counter), np.int32)
    kept = np.zeros(items.shape, bool)
    available = items != EMPTY
    for _ in range(n):
        rows = np.flatnonzero(available.any(axis=1))
        if not len(rows):
            break
        chosen = np.zeros((users, depth), bool)
        chosen[rows, available[rows].argmax(axis=1)] = True
        used[counter[chosen.ravel()[place]]] += 1
        kept |= chosen
        available &= ~chosen
        available.ravel()[place[used[counter] >= cap]] = False
    return kept
