"""Terms of a score that is a sum over a user's history: arrays of entries × listed places.

`history` is users × items, and `listed` users × places.
"""

from itertools import pairwise

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY, pairs_of
from mcusia_spark.linalg.sparse import Array, Sparse, common_cells, entry_rows, row_lengths


def factor_terms(history: Sparse, factors: Array, rows: Array, listed_factors: Array) -> Array:
    """The product of each entry's item, whose `factors` are at `rows`, with each listed one."""
    terms = np.empty((history.nnz, listed_factors.shape[1]), np.float32)
    for user, (start, stop) in enumerate(pairwise(history.indptr.tolist())):
        own = factors.take(rows[start:stop], axis=0)
        np.matmul(own, listed_factors[user].T, out=terms[start:stop])
    return terms


def link_terms(history: Sparse, links: Sparse, listed: Array) -> Array:
    """What `links`, items × items, has from each entry's item to each listed one."""
    outgoing = links[history.indices]
    wanted = pairs_of(listed, links.shape[1])
    found, among = common_cells(outgoing.indices, outgoing.indptr[history.indptr], wanted)
    entries = np.searchsorted(outgoing.indptr, found, side="right") - 1
    terms = np.zeros((history.nnz, listed.shape[1]), np.float32)
    terms[entries, np.nonzero(listed != EMPTY)[1][among]] = outgoing.data[found]
    return terms


def for_each_entry(history: Sparse, of_users: Array) -> Array:
    return np.repeat(of_users, row_lengths(history), axis=0)


def largest_terms(history: Sparse, terms: Array, most: int) -> tuple[Array, Array]:
    """Users × places × `most`: the items with the largest positive terms, and those terms.

    A tie goes to the earlier entry. It uses `terms` up.
    """
    shape = (history.shape[0], terms.shape[1], most)
    items, values = np.full(shape, EMPTY, np.int32), np.zeros(shape, np.float32)
    filled = np.flatnonzero(row_lengths(history))
    owners = entry_rows(history)
    for rank in range(most if history.nnz else 0):
        maxima = values[..., rank]
        maxima[filled] = np.maximum.reduceat(terms, history.indptr[filled]).clip(0)
        at_maximum = terms == for_each_entry(history, np.where(maxima > 0, maxima, np.nan))
        entries, places = np.divmod(np.flatnonzero(at_maximum), shape[1])
        _, first = np.unique(owners[entries] * np.int64(shape[1]) + places, return_index=True)
        entries, places = entries[first], places[first]
        items[owners[entries], places, rank] = history.indices[entries]
        terms[entries, places] = 0
    return items, values
