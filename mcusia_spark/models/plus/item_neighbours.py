"""Item neighbours: the strongest co-occurrences that shared taste misses."""

import numpy as np

from mcusia_spark.linalg.hashing import hash_pairs_to_unit
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    dense_product,
    entry_rows,
    from_rows,
    keep_entries,
    row_chunks,
    row_lengths,
    row_sums,
    side_by_side,
    stack,
)
from mcusia_spark.linalg.topk import keep_top, top_columns

_TO_HEAD, _TO_TAIL = 64, 4
_TAIL_ITEMS_A_USER = 500
_SOURCES_AT_ONCE = 512
_CELLS_A_TERM = 12


def source_chunks(items: int) -> list[slice]:
    return list(row_chunks(items, 1, _SOURCES_AT_ONCE))


def find_links(appeal: Sparse, vectors: Array, chunks: list[slice]) -> list[Sparse]:
    """For each chunk of items: their links to all items.

    Links within the head are what `vectors` leave unexplained, of either sign. The tail has no
    vectors, so links from and to it are plain co-occurrences.
    """
    head, appeal = len(vectors), _thinned(appeal, len(vectors))
    by_item, to_head, to_tail = appeal.T.tocsr(), appeal[:, :head], appeal[:, head:]
    explained = vectors * np.square(to_head @ vectors).sum(axis=0)

    def links(items: slice) -> Sparse:
        own = explained[items]
        near = _strongest(by_item[items], to_head, _TO_HEAD, items.start, own @ vectors.T)
        far = _strongest(by_item[items], to_tail, _TO_TAIL, items.start - head, own[:0])
        return side_by_side(near, far)

    return [links(items) for items in chunks]


def _strongest(sources: Sparse, targets: Sparse, k: int, shift: int, explained: Array) -> Sparse:
    """The k largest of `sources @ targets - explained` in each row r, but not column r + shift."""
    rows, width = sources.shape[0], targets.shape[1]
    terms = row_lengths(targets)[sources.indices].sum()
    if not len(explained) and terms * _CELLS_A_TERM <= rows * width:
        product = sources @ targets
        return keep_top(keep_entries(product, product.indices != entry_rows(product) + shift), k)
    # Selection is slow among many equal scores, and most of these are 0.
    found, apart = [], np.linspace(2e-20, 1e-20, width, dtype=np.float32)
    for some in row_chunks(rows, width):
        left = dense_product(sources[some], targets)
        if len(known := explained[some]):
            left[: len(known)] -= known
        itself = np.arange(some.start, some.stop) + shift
        inside = np.flatnonzero((itself >= 0) & (itself < width))
        left[inside, itself[inside]] = 0
        columns = top_columns(np.abs(left) + apart, k)
        values = np.take_along_axis(left, columns, 1).ravel()
        best = from_rows(values, columns.ravel(), np.full(len(left), columns.shape[1]), width)
        found.append(keep_entries(best, values != 0))
    return stack(found)


def _thinned(appeal: Sparse, head: int) -> Sparse:
    """A user's pairs grow with the square of their history, so a long tail is sampled."""
    in_tail, rows = appeal.indices >= head, entry_rows(appeal)
    tail_lengths = row_sums(appeal, in_tail)
    if tail_lengths.max(initial=0) <= _TAIL_ITEMS_A_USER:
        return appeal
    luck = hash_pairs_to_unit(rows, appeal.indices, 0)
    return keep_entries(appeal, ~in_tail | (luck * tail_lengths[rows] < _TAIL_ITEMS_A_USER))
