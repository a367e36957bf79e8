"""The leading directions of a sparse matrix."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
)

_SPARE_DIRECTIONS = 16


@dataclass(frozen=True)
class Spectrum:
    squares: Array
    """Squared singular values, largest first."""
    vectors: Array
    """Columns × directions, orthonormal."""

    @staticmethod
    def of(
        matrix: Sparse, rank: int, sweeps: int, seed: int, start: Array | None = None
    ) -> "Spectrum":
        """By subspace iteration. A matrix of lower rank has fewer directions."""
        width = rank + _SPARE_DIRECTIONS
        if start is None:
            start = np.random.default_rng(seed).standard_normal((matrix.shape[1], width), "f4")
        spectrum = Spectrum(np.zeros(0), start[:, :width])
        for _ in range(sweeps):
            spectrum = spectrum.swept(spectrum.pull(matrix))
        return Spectrum(spectrum.squares[:rank], np.ascontiguousarray(spectrum.vectors[:, :rank]))

    def pull(self, rows: Sparse) -> Array:
        """XᵀXV for some rows of X. It adds up over blocks of rows."""
        return rows.T @ (rows @ self.vectors)

    def swept(self, pulled: Array) -> "Spectrum":
        """The Nyström estimate from XᵀXV, which gains half a sweep over the plain one."""
        squares, turn = eigenpairs(self.vectors.T @ pulled)
        root = pulled @ (turn / np.sqrt(squares)).astype(pulled.dtype)
        squares, turn = eigenpairs(root.T @ root)
        vectors = root @ (turn / np.sqrt(squares)).astype(root.dtype)
        return Spectrum(squares.astype(np.float32), vectors.astype(np.float32, copy=False))


def eigenpairs(gram: Array) -> tuple[Array, Array]:
    """Largest first, without those that are lost in rounding."""
    values, vectors = np.linalg.eigh(gram.astype(float))
    kept = np.flatnonzero(values > 1e-5 * values.max(initial=1e-4))[::-1]
    return values[kept], vectors[:, kept]
