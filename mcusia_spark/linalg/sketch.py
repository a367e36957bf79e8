"""About how many distinct values there are, from the smallest of their hashes.

See Bar-Yossef et al., "Counting distinct elements in a data stream", RANDOM 2002.
"""

from dataclasses import dataclass, field

import numpy as np

from mcusia_spark.linalg.sparse import Array, distinct

# The estimate's standard error is one over the root of this: 1.6%.
_KEPT = 4_096


@dataclass(frozen=True)
class DistinctSketch:
    smallest: Array = field(default_factory=lambda: np.zeros(0, np.uint64))

    @staticmethod
    def of(hashes: Array) -> "DistinctSketch":
        return DistinctSketch(distinct(hashes)[:_KEPT].copy())

    def __add__(self, other: "DistinctSketch") -> "DistinctSketch":
        return DistinctSketch.of(np.append(self.smallest, other.smallest))

    @property
    def estimate(self) -> float:
        if len(self.smallest) < _KEPT:
            return len(self.smallest)
        return (_KEPT - 1) * 2.0**64 / float(self.smallest[-1])
