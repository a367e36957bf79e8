"""Item attributes as a few dense directions."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.kernels.attributes import inverse_frequency
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    divide,
    row_lengths,
    row_sums,
    select_columns,
    with_values,
)
from mcusia_spark.linalg.svd import eigenpairs

_COMMONEST_ATTRIBUTES = 600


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
        _, turn = eigenpairs((rows.T @ weighted).toarray() - np.outer(mean[common], mean[common]))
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
