"""The leading directions of a sparse matrix."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.kernels.attributes import inverse_frequency
from mcusia_spark.kernels.sparse import (
    Array,
    Sparse,
    divide,
    row_lengths,
    row_sums,
    select_columns,
    with_values,
)

_SPARE_DIRECTIONS = 16
_COMMONEST_ATTRIBUTES = 600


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
        squares, turn = _eigenpairs(self.vectors.T @ pulled)
        root = pulled @ (turn / np.sqrt(squares)).astype(pulled.dtype)
        squares, turn = _eigenpairs(root.T @ root)
        vectors = root @ (turn / np.sqrt(squares)).astype(root.dtype)
        return Spectrum(squares.astype(np.float32), vectors.astype(np.float32, copy=False))


@dataclass(frozen=True)
class AttributeSpace:
    """Any number of attributes as a few directions, centred on the item of an average rating."""

    basis: Array
    centre: Array

    @staticmethod
    def of(attributes: Sparse, counts: Array, rank: int) -> "AttributeSpace":
        rows, share = _unit_tf_idf(attributes), counts / counts.sum()
        mean = rows.T @ share
        common = np.sort(np.argsort(-mean, kind="stable")[:_COMMONEST_ATTRIBUTES])
        rows = select_columns(rows, common)
        weighted = with_values(rows, rows.data * np.repeat(share, row_lengths(rows)))
        _, turn = _eigenpairs((rows.T @ weighted).toarray() - np.outer(mean[common], mean[common]))
        basis = np.zeros((attributes.shape[1], min(rank, turn.shape[1])), np.float32)
        basis[common] = turn[:, :rank]
        return AttributeSpace(basis, (mean @ basis).astype(np.float32))

    def place(self, attributes: Sparse) -> Array:
        """The whole catalogue's rows."""
        return _unit_tf_idf(attributes) @ self.basis - self.centre


def _unit_tf_idf(attributes: Sparse) -> Sparse:
    weights = inverse_frequency(attributes)[attributes.indices]
    norms = np.repeat(np.sqrt(row_sums(attributes, weights**2)), row_lengths(attributes))
    return with_values(attributes, divide(weights, norms).astype(np.float32))


def _eigenpairs(gram: Array) -> tuple[Array, Array]:
    """Largest first, without those that are lost in rounding."""
    values, vectors = np.linalg.eigh(gram.astype(float))
    kept = np.flatnonzero(values > 1e-5 * values.max(initial=1e-4))[::-1]
    return values[kept], vectors[:, kept]
