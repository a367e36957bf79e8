"""Users' attributes as arrays."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array

MISSING = -1


@dataclass(frozen=True)
class Records:
    numbers: Array
    """Records × numeric attributes, scaled to [0, 1]; NaN where missing."""
    codes: Array
    """Records × categorical attributes; `MISSING` where missing."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array | slice) -> "Records":
        return Records(self.numbers[rows], self.codes[rows])

    @property
    def described(self) -> Array:
        """Whether each record has any attribute at all."""
        return np.any(~np.isnan(self.numbers), axis=1) | np.any(self.codes != MISSING, axis=1)
