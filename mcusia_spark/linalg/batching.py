"""Group rows, so that one NumPy call serves many of them."""

from collections.abc import Iterator

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, row_chunks, row_lengths


def equal_runs(labels: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct label, with the positions that hold it."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    return ((int(labels[run[0]]), run) for run in np.split(order, starts) if len(run))


def equally_long_rows(matrix: Sparse, width: int) -> Iterator[tuple[Array, Array]]:
    """Batches of rows with the same number of entries, and the places of those entries.

    A batch can be gathered into one dense array, `width` numbers an entry, with no padding.
    """
    for length, rows in equal_runs(row_lengths(matrix)):
        for part in row_chunks(len(rows), (length + width) * width):
            yield rows[part], matrix.indptr[rows[part], None] + np.arange(length)
