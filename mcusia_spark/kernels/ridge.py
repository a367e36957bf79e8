"""Many small regressions at once."""

from collections.abc import Iterator

import numpy as np

from mcusia_spark.kernels.neighbours import equal_runs
from mcusia_spark.kernels.sparse import Array, Sparse, row_chunks, row_lengths


def equally_long_rows(matrix: Sparse, width: int) -> Iterator[tuple[Array, Array]]:
    """Batches of rows with the same number of entries, and the places of those entries.

    A batch can be gathered into one dense array, `width` numbers an entry, with no padding.
    """
    for length, rows in equal_runs(row_lengths(matrix)):
        for part in row_chunks(len(rows), (length + width) * width):
            yield rows[part], matrix.indptr[rows[part], None] + np.arange(length)
