"""The rating scale."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, with_values


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    liked: float
    adored: float
    """The rating of full appeal: the highest, unless the scale has a long tail."""
    mean: float
    spread: float

    @property
    def origin(self) -> float:
        """The rating that the first paper's [0, 1] scale calls 0."""
        return min(0.0, self.low)

    @property
    def reach(self) -> float:
        return (self.high - self.origin) or 1.0

    def to_unit(self, ratings: Sparse) -> Sparse:
        return with_values(ratings, (ratings.data - self.origin) / self.reach)

    def from_unit(self, values: Array) -> Array:
        return self.origin + values * self.reach

    def clip(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high)

    def likes(self, values: Array) -> Array:
        return values >= np.float32(self.liked)

    def confidence(self, values: Array) -> Array:
        """From 0.04 for the lowest rating to 1 for the highest: any rating shows some interest."""
        if self.adored == self.low:
            return np.ones_like(values)
        return (0.2 + 0.8 * ((values - self.low) / (self.adored - self.low)).clip(0, 1)) ** 2
