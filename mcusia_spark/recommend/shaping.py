"""What shapes the lists of users and of items alike: a cap on attributes, and categories."""

from collections.abc import Callable

import numpy as np

from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.linalg.ranking import EMPTY, Eligible, Ranked, within_cap
from mcusia_spark.linalg.sparse import Array, row_chunks
from mcusia_spark.recommend.rules import Rules

# Under a cap, each search for a list that is still short goes this many times deeper.
_DEEPER = 8


def capped(
    rank: Callable[[Array, int], Ranked], start: Ranked, n: int, cap: int | None, items: Catalogue
) -> Ranked:
    """Lists that begin with `start`. Under a cap, look deeper until they are full.

    `rank` gives the lists of some rows, to some depth.
    """
    short = np.arange(len(start.items))
    if cap is None or cap >= n:
        return start.beside(rank(short, n)).first(n)
    ranked = Ranked.empty(len(short), n)
    depth = n
    while len(short):
        depth = min(_DEEPER * depth, len(items) + 1)
        still_short = []
        for rows in (short[chunk] for chunk in row_chunks(len(short), depth)):
            deep = rank(rows, depth)
            has_more = deep.items[:, -1] != EMPTY
            deep = start.take(rows).beside(deep)
            ranked.put(rows, deep.first(n, within_cap(deep.items, items.attributes, cap, n)))
            still_short.append(rows[has_more & (ranked.items[rows, -1] == EMPTY)])
        short = np.concatenate(still_short)
    return ranked


def for_each_category(
    rules: Rules, eligible: Eligible, listed: Callable[[Eligible], Ranked]
) -> Ranked:
    """The lists of the categories side by side, or without categories the one list."""
    if rules.categories is None:
        return listed(eligible)
    return Ranked.beside(*(listed(eligible.among(own)) for (own,) in rules.category_masks(1)))
