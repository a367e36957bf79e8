"""The best few of many scores, without a full sort. Ties go to the lower column."""

import numpy as np

from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_rows,
    keep_entries,
    row_lengths,
)

# The columns of a wide row are dealt into groups of this many, whose maxima are quick to find.
_GROUP = 16
# That pays if there are so many groups for each place.
_WORTHWHILE = 4


def top_columns(scores: Array, k: int) -> Array:
    """The columns of each row's k highest scores, in column order."""
    rows, width = scores.shape
    if k >= width:
        return np.tile(np.arange(width), (rows, 1))
    if width >= _WORTHWHILE * k * _GROUP and (found := _among_finalists(scores, k)) is not None:
        return found
    threshold = np.partition(scores, width - k, axis=1)[:, width - k, None]
    chosen = scores >= threshold
    tied = np.flatnonzero(chosen.sum(axis=1, dtype=np.int32) > k)
    if len(tied):
        above = scores[tied] > threshold[tied]
        level = chosen[tied] & ~above
        room = k - above.sum(axis=1, keepdims=True)
        chosen[tied] = above | (level & (level.cumsum(axis=1, dtype=np.int32) <= room))
    return (np.flatnonzero(chosen) % width).reshape(rows, k)


def top_columns_of_parts(scores: Array, parts: list[Array], k: int) -> Array:
    """The same within each of some sets of columns that cover them all. A column may repeat."""
    if len(parts) == 1:
        return top_columns(scores, k)
    found = [part[top_columns(scores.take(part, axis=1), k)] for part in parts]
    return np.sort(np.hstack(found), axis=1)


def _among_finalists(scores: Array, k: int) -> Array | None:
    """The k best scores reach the k-th best maximum of a group. None if too many others do."""
    rows, width = scores.shape
    groups = width // _GROUP
    maxima = scores[:, : groups * _GROUP].reshape(rows, _GROUP, groups).max(axis=1)
    threshold = np.partition(maxima, groups - k, axis=1)[:, groups - k, None]
    owners, columns = np.divmod(np.flatnonzero(scores >= threshold), width)
    lengths = np.bincount(owners, minlength=rows)
    if not rows or lengths.max() >= _WORTHWHILE * k * _GROUP:
        return None
    starts = np.cumsum(lengths) - lengths
    finalists = np.repeat(threshold, lengths.max(), axis=1)
    finalists[owners, np.arange(len(owners)) - starts[owners]] = scores[owners, columns]
    return columns[starts[:, None] + top_columns(finalists, k)]


def ranked_columns(scores: Array, k: int) -> Array:
    """The columns of each row's k highest scores, best first."""
    columns = top_columns(scores, k)
    order = np.argsort(-np.take_along_axis(scores, columns, 1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, 1)


def places_in_rows(matrix: Sparse) -> Array:
    """For each entry, how many come before it in its row."""
    return np.arange(matrix.nnz) - np.repeat(matrix.indptr[:-1], row_lengths(matrix))


def ranks_in_rows(matrix: Sparse, values: Array) -> Array:
    """For each entry, how many entries of its row have a higher value or win the tie."""
    ranks = np.empty(matrix.nnz, np.int64)
    ranks[np.lexsort((matrix.indices, -values, entry_rows(matrix)))] = places_in_rows(matrix)
    return ranks


def keep_top(matrix: Sparse, k: int, by_size: bool = False) -> Sparse:
    """Each row's k highest entries, or those largest in size. Ties go to the earlier entry."""
    if row_lengths(matrix).max(initial=0) <= k:
        return matrix
    values = np.abs(matrix.data) if by_size else np.maximum(matrix.data, 0)
    keys, limits = _keys_and_limits(matrix, values, k)
    kept = keys < limits
    tied = np.flatnonzero(keys == limits)
    rows = keys[tied] >> 32
    room = k - np.diff(np.searchsorted(np.flatnonzero(kept), matrix.indptr))
    tied_before = np.searchsorted(tied, matrix.indptr)
    kept[tied] = np.arange(len(tied)) - tied_before[rows] < room[rows]
    return keep_entries(matrix, kept)


def _keys_and_limits(matrix: Sparse, values: Array, k: int) -> tuple[Array, Array]:
    """For each entry, a key that ascends as its value falls, and its row's key after the k best."""
    lengths = row_lengths(matrix)
    # The bits of a positive float order as it does, so one integer sorts by row and by value.
    keys = np.repeat(np.arange(len(lengths), dtype=np.int64) << 32, lengths)
    keys |= ~values.astype(np.float32, copy=False).view(np.uint32)
    long_rows = np.flatnonzero(lengths > k)
    limits = np.full(len(lengths), np.iinfo(np.int64).max)
    limits[long_rows] = np.sort(keys)[matrix.indptr[long_rows] + k]
    return keys, np.repeat(limits, lengths)


def padded(matrix: Sparse, width: int, fill: int) -> tuple[Array, Array]:
    """The columns and values of short rows as dense arrays, with `fill` and 0 after each row."""
    at = (entry_rows(matrix), places_in_rows(matrix))
    columns = np.full((matrix.shape[0], width), fill, np.int32)
    values = np.zeros(columns.shape, matrix.dtype)
    columns[at] = matrix.indices
    values[at] = matrix.data
    return columns, values


def keep_clear_top(matrix: Sparse, k: int) -> Sparse:
    """Like `keep_top`, but entries that tie for the last place are all dropped.

    So the result does not depend on the order of the entries, nor on the other rows.
    """
    if row_lengths(matrix).max(initial=0) <= k:
        return matrix
    keys, limits = _keys_and_limits(matrix, matrix.data, k)
    return keep_entries(matrix, keys < limits)
