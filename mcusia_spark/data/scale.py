"""The rating scale."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, with_values

# Choosing to rate an item at all says something, however low the rating.
_LEAST_INTEREST = 0.2


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    liked: float
    saturation: float
    """The rating of full confidence: the highest, unless the scale has a long tail."""
    mean: float
    spread: float
    implicit: bool = False
    """Whether the values are strengths merged from events, and no ratings."""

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
        return values > 0 if self.implicit else values >= np.float32(self.liked)

    def confidence(self, values: Array) -> Array:
        """From 0.04 for the lowest rating to 1 for the highest: any rating shows some interest.

        One plain event gives 1, and more events slowly give more.
        """
        if self.implicit:
            return np.sqrt(values)
        if self.saturation == self.low:
            return np.ones_like(values)
        height = ((values - self.low) / (self.saturation - self.low)).clip(0, 1)
        return (_LEAST_INTEREST + (1 - _LEAST_INTEREST) * height) ** 2
