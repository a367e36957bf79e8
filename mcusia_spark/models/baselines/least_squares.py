"""One half-step of ALS, with the normal equations that MLlib solves."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.batching import equally_long_rows
from mcusia_spark.linalg.sparse import Array, Sparse


@dataclass(frozen=True)
class LeastSquares:
    regularisation: float
    confidence: float | None
    """α for implicit preferences; None for explicit ratings."""

    def gram(self, factors: Array) -> Array:
        """The term for all pairs, rated or not, which only implicit preferences have."""
        return (factors.T @ factors).astype(float) * (self.confidence is not None)

    def solve(self, ratings: Sparse, column_factors: Array, gram: Array) -> Array:
        """The factors of each row of `ratings`."""
        factors = np.zeros((ratings.shape[0], len(gram)), np.float32)
        for rows, entries in equally_long_rows(ratings, len(gram)):
            rated = column_factors[ratings.indices[entries]]
            matrices, terms = self.equations(rated, ratings.data[entries], gram)
            factors[rows] = np.linalg.solve(matrices, terms.sum(axis=2, keepdims=True))[..., 0]
        return factors

    def equations(self, rated: Array, ratings: Array, gram: Array) -> tuple[Array, Array]:
        """For a batch of rows: the matrices, and a right-hand side for each rating.

        `ratings` is rows × ratings, and `rated` holds the factors of their columns.
        """
        if self.confidence is None:
            weights = counted = np.ones_like(ratings)
            targets = ratings
        else:
            weights = self.confidence * np.abs(ratings)
            counted = ratings > 0
            targets = (1 + weights) * counted
        design = rated.astype(float)
        transposed = design.transpose(0, 2, 1)
        counts = counted.sum(axis=1).clip(1)
        ridge = self.regularisation * counts[:, None, None] * np.eye(len(gram))
        matrices = gram + (transposed * weights[:, None]) @ design + ridge
        return matrices, transposed * targets[:, None]
