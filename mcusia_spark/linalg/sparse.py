"""Helpers for CSR matrices. A stored zero is a rating like any other, so none is ever dropped."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = sp.csr_array

# A multiply-add costs about this many times more in a sparse product than in BLAS.
_BLAS_ADVANTAGE = 150
# With an entry in one of so many cells, a factor of a product is faster made dense.
_DENSE_FROM_ONE_IN = 10
# These keep temporary arrays to a few megabytes.
_TERMS_AT_ONCE = 1 << 19
_CELLS_AT_ONCE = 1 << 21
_CELLS_IN_CACHE = 1 << 16


def from_rows(values: Array, columns: Array, lengths: Array, width: int) -> Sparse:
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=starts[1:])
    return Sparse((values, columns.astype(np.int32, copy=False), starts), (len(lengths), width))


def with_values(matrix: Sparse, values: Array) -> Sparse:
    return Sparse((values, matrix.indices, matrix.indptr), matrix.shape)


def scale_rows(matrix: Sparse, factors: Array) -> Sparse:
    return with_values(matrix, matrix.data * np.repeat(factors, row_lengths(matrix)))


def binarise(matrix: Sparse) -> Sparse:
    """1 wherever the matrix has an entry."""
    return with_values(matrix, np.ones(matrix.nnz, matrix.dtype))


def row_lengths(matrix: Sparse) -> Array:
    return np.diff(matrix.indptr)


def entry_rows(matrix: Sparse) -> Array:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_lengths(matrix))


def cells_of(rows: Array, columns: Array) -> Array:
    """Each row and column as one integer, which sorts by row and then by column."""
    return rows.astype(np.int64) << 32 | columns


def rows_and_columns(cells: Array) -> tuple[Array, Array]:
    return cells >> 32, cells & 0xFFFFFFFF


def entry_cells(matrix: Sparse) -> Array:
    return cells_of(entry_rows(matrix), matrix.indices)


def from_cells(cells: Array, shape: tuple[int, int]) -> Sparse:
    """1 in each of these cells, which are distinct and ascend."""
    rows, columns = rows_and_columns(cells)
    lengths = np.bincount(rows, minlength=shape[0])
    return from_rows(np.ones(len(cells), np.float32), columns, lengths, shape[1])


def distinct(values: Array) -> Array:
    """`np.unique`, which from NumPy 2.3 on hashes many integers, far slower than a sort."""
    ordered = np.sort(values, axis=None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def grid(rows: Array, columns: Array, shape: tuple[int, int]) -> Sparse:
    """1 wherever these rows and columns cross. Both ascend."""
    return from_cells(cells_of(rows[:, None], columns).ravel(), shape)


def values_at(matrix: Sparse, cells: Array, otherwise: float) -> Array:
    """What the matrix has in each of these cells."""
    own = entry_cells(matrix)
    order = np.argsort(own, kind="stable")
    own = np.append(own[order], np.iinfo(np.int64).max)
    places = np.searchsorted(own, cells)
    values = np.append(matrix.data[order], np.int64(0))
    return np.where(own[places] == cells, values[places], otherwise)


def entries_among(matrix: Sparse, other: Sparse) -> Array:
    """For each entry, whether the other matrix has one in the same cell."""
    return values_at(binarise(other), entry_cells(matrix), 0) > 0


def common_cells(columns: Array, starts: Array, matrix: Sparse) -> tuple[Array, Array]:
    """Of some other rows' entries, those that are in a cell of `matrix`, and its entries there.

    Nothing is sorted, so it suits many entries of which few are found.
    """
    entry_in = np.zeros(matrix.shape[1], np.int32)
    entries = np.empty(len(columns), np.int32)
    numbers = np.arange(1, matrix.nnz + 1, dtype=np.int32)
    own_columns = matrix.indices.astype(np.intp)
    bounds = zip(pairwise(starts.tolist()), pairwise(matrix.indptr.tolist()), strict=True)
    for (start, stop), (first, last) in bounds:
        own = own_columns[first:last]
        entry_in[own] = numbers[first:last]
        entry_in.take(columns[start:stop], out=entries[start:stop], mode="clip")
        entry_in[own] = 0
    found = np.flatnonzero(entries > 0)
    return found, entries[found] - 1


def column_counts(matrix: Sparse) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def row_sums(matrix: Sparse, values: Array) -> Array:
    return np.bincount(entry_rows(matrix), values, matrix.shape[0]).astype(float)


def column_sums(matrix: Sparse, values: Array) -> Array:
    return np.bincount(matrix.indices, values, matrix.shape[1]).astype(float)


def row_means(matrix: Sparse) -> Array:
    """NaN for an empty row."""
    return divide(row_sums(matrix, matrix.data), row_lengths(matrix), np.nan)


def keep_entries(matrix: Sparse, keep: Array) -> Sparse:
    kept = np.flatnonzero(keep)
    lengths = np.diff(np.searchsorted(kept, matrix.indptr))
    return from_rows(matrix.data[kept], matrix.indices[kept], lengths, matrix.shape[1])


def move_columns(matrix: Sparse, places: Array, width: int) -> Sparse:
    """Send column j to `places[j]`, or drop it where that is negative."""
    columns = places.astype(np.int32, copy=False).take(matrix.indices)
    moved = Sparse((matrix.data, columns, matrix.indptr), (matrix.shape[0], width))
    return moved if (columns >= 0).all() else keep_entries(moved, columns >= 0)


def select_columns(matrix: Sparse, columns: Array) -> Sparse:
    places = np.full(matrix.shape[1], -1, np.int32)
    places[columns] = np.arange(len(columns))
    return move_columns(matrix, places, len(columns))


def row_range(matrix: Sparse, rows: slice) -> Sparse:
    """`matrix[rows]`, without a copy of its entries."""
    starts = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    parts = (matrix.data[entries], matrix.indices[entries], starts - starts[0])
    return Sparse(parts, (len(starts) - 1, matrix.shape[1]))


def first_columns(matrix: Sparse, width: int) -> Sparse:
    return matrix if width == matrix.shape[1] else matrix[:, :width]


def padded_to(matrix: Sparse, rows: int, columns: int) -> Sparse:
    """With empty rows and columns appended."""
    starts = np.pad(matrix.indptr, (0, rows - matrix.shape[0]), "edge")
    return Sparse((matrix.data, matrix.indices, starts), (rows, columns))


def stack(matrices: list[Sparse]) -> Sparse:
    return sp.vstack(matrices, format="csr")


def side_by_side(*matrices: Sparse) -> Sparse:
    return sp.hstack(matrices, format="csr")


def divide(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    out = np.full(shape, otherwise, np.result_type(top, bottom, np.float32))
    return np.divide(top, bottom, out=out, where=bottom != 0)


def unit_rows(vectors: Array) -> Array:
    return divide(vectors, np.linalg.norm(vectors, axis=-1, keepdims=True))


def spans(costs: Array, budget: float) -> Iterator[slice]:
    """Consecutive runs that each cost about `budget`, or more if one member alone does."""
    before = np.cumsum(costs) - costs
    edges = [*np.flatnonzero(np.diff(before // budget, prepend=-1)), len(costs)]
    return (slice(int(start), int(stop)) for start, stop in pairwise(edges))


def row_chunks(rows: int, width: int, cells: int = _CELLS_AT_ONCE) -> Iterator[slice]:
    """Runs of rows that fit in `cells` when they are made dense."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def product_at(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """Some cells of `left @ right.T`, at a cost in proportion to their number."""
    cells = np.empty(len(rows), np.result_type(left, right))
    for part in row_chunks(len(rows), left.shape[1], _CELLS_IN_CACHE):
        these, those = left.take(rows[part], axis=0), right.take(columns[part], axis=0)
        cells[part] = np.einsum("ij,ij->i", these, those)
    return cells


def dense_product(left: Sparse, right: Sparse) -> Array:
    """`left @ right` as a dense array.

    The few inner indices that hold most of the terms (an item that everyone rated, a user who
    rated everything) go through BLAS. The other terms are gathered and scattered.
    """
    rows, inner = left.shape
    columns = right.shape[1]
    if right.nnz * _DENSE_FROM_ONE_IN > inner * columns and left.nnz > inner:
        return left @ right.toarray()
    lengths = row_lengths(right)
    crowded = column_counts(left) * lengths > rows * columns / _BLAS_ADVANTAGE + rows + columns
    out = np.zeros((rows, columns), np.result_type(left.dtype, right.dtype))
    if crowded.any():
        indices = np.flatnonzero(crowded)
        for part in row_chunks(len(indices), rows + columns, 4 * _CELLS_AT_ONCE):
            out += select_columns(left, indices[part]).toarray() @ right[indices[part]].toarray()
        left = keep_entries(left, ~crowded[left.indices])
    for span in spans(row_sums(left, lengths[left.indices]), _TERMS_AT_ONCE):
        out[span] += product_terms(row_range(left, span), right).toarray()
    return out


def product_terms(left: Sparse, right: Sparse) -> Sparse:
    """`left @ right` with its terms not yet summed: a cell may have several entries."""
    gathered = right[left.indices]
    terms = gathered.data * np.repeat(left.data, row_lengths(gathered))
    shape = (left.shape[0], right.shape[1])
    return Sparse((terms, gathered.indices, gathered.indptr[left.indptr]), shape)
