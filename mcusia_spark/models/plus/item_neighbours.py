"""Item neighbours: the strongest co-occurrences that the truncated SVD leaves unexplained."""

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

# The neighbours kept for each item. The tail's co-occurrences are few and noisy.
_HEAD_NEIGHBOURS = 64
_TAIL_NEIGHBOURS = 4
# A user's pairs grow with the square of their history, so a longer tail than this is sampled.
_TAIL_ITEMS_PER_USER = 500
# The unit of work that is handed to tasks.
_ITEMS_PER_CHUNK = 512
# A term of a sparse product costs about as much as this many cells of a dense one.
_CELLS_PER_TERM = 12
# Selection is slow among equal scores, and most are 0. An offset this small parts only those.
_TIE_BREAK = 1e-20


def item_chunks(items: int) -> list[slice]:
    return list(row_chunks(items, 1, _ITEMS_PER_CHUNK))


def find_neighbours(confidence: Sparse, vectors: Array, chunks: list[slice]) -> list[Sparse]:
    """For each chunk of items, its rows of the items × items matrix of neighbours.

    Within the head, an entry is the residual of XᵀX after the SVD with these `vectors`, of either
    sign. The tail has no vectors, so its rows and columns are plain co-occurrences.
    """
    head = len(vectors)
    confidence = _with_sampled_tail(confidence, head)
    by_item = confidence.T.tocsr()
    head_columns = confidence[:, :head]
    tail_columns = confidence[:, head:]
    scaled_vectors = vectors * np.square(head_columns @ vectors).sum(axis=0)

    def neighbours(items: slice) -> Sparse:
        sources = by_item[items]
        explained = scaled_vectors[items] @ vectors.T
        in_head = _strongest(sources, head_columns, _HEAD_NEIGHBOURS, items.start, explained)
        in_tail = _strongest(
            sources, tail_columns, _TAIL_NEIGHBOURS, items.start - head, explained[:0]
        )
        return side_by_side(in_head, in_tail)

    return [neighbours(items) for items in chunks]


def _strongest(sources: Sparse, targets: Sparse, k: int, diagonal: int, explained: Array) -> Sparse:
    """The k entries of each row of `sources @ targets - explained` that are largest in size.

    Row r leaves out column r + `diagonal`, the item itself. `explained` covers the first rows.
    """
    rows = sources.shape[0]
    width = targets.shape[1]
    terms = row_lengths(targets)[sources.indices].sum()
    if not len(explained) and terms * _CELLS_PER_TERM <= rows * width:
        product = sources @ targets
        off_diagonal = product.indices != entry_rows(product) + diagonal
        return keep_top(keep_entries(product, off_diagonal), k)

    tie_breaks = np.linspace(2 * _TIE_BREAK, _TIE_BREAK, width, dtype=np.float32)
    found = []
    for chunk in row_chunks(rows, width):
        residuals = dense_product(sources[chunk], targets)
        if len(known := explained[chunk]):
            residuals[: len(known)] -= known
        itself = np.arange(chunk.start, chunk.stop) + diagonal
        inside = np.flatnonzero((itself >= 0) & (itself < width))
        residuals[inside, itself[inside]] = 0
        columns = top_columns(np.abs(residuals) + tie_breaks, k)
        values = np.take_along_axis(residuals, columns, 1).ravel()
        lengths = np.full(len(residuals), columns.shape[1])
        found.append(keep_entries(from_rows(values, columns.ravel(), lengths, width), values != 0))
    return stack(found)


def _with_sampled_tail(confidence: Sparse, head: int) -> Sparse:
    in_tail = confidence.indices >= head
    tail_lengths = row_sums(confidence, in_tail)
    if tail_lengths.max(initial=0) <= _TAIL_ITEMS_PER_USER:
        return confidence
    users = entry_rows(confidence)
    draws = hash_pairs_to_unit(users, confidence.indices, 0)
    sampled = draws * tail_lengths[users] < _TAIL_ITEMS_PER_USER
    return keep_entries(confidence, ~in_tail | sampled)
