"""Item attributes as a few dense numbers: a PCA of their TF-IDF vectors."""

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

# The covariance is dense, and takes the cube of this to decompose.
_COMMONEST_ATTRIBUTES = 600
# More than a list of genres has, and few enough to hold for every item.
_COMPONENTS = 32


@dataclass(frozen=True)
class AttributeSpace:
    basis: Array
    """Attributes × components. The rows of all but the commonest attributes are zero."""
    centre: Array

    @staticmethod
    def none(attributes: Sparse) -> "AttributeSpace":
        basis = np.zeros((attributes.shape[1], 0), np.float32)
        return AttributeSpace(basis, np.zeros(0, np.float32))

    @staticmethod
    def fit(attributes: Sparse, counts: Array) -> "AttributeSpace":
        """Each item is weighted by its number of ratings."""
        tf_idf = _unit_tf_idf(attributes)
        shares = counts / counts.sum()
        mean = tf_idf.T @ shares
        common = np.sort(np.argsort(-mean, kind="stable")[:_COMMONEST_ATTRIBUTES])

        tf_idf = select_columns(tf_idf, common)
        weighted = with_values(tf_idf, tf_idf.data * np.repeat(shares, row_lengths(tf_idf)))
        covariance = (tf_idf.T @ weighted).toarray() - np.outer(mean[common], mean[common])
        _, components = eigenpairs(covariance)
        components = components[:, :_COMPONENTS]

        basis = np.zeros((attributes.shape[1], components.shape[1]), np.float32)
        basis[common] = components
        return AttributeSpace(basis, (mean @ basis).astype(np.float32))

    @property
    def common_attributes(self) -> Array:
        return np.flatnonzero(self.basis.any(axis=1))

    def embed(self, attributes: Sparse) -> Array:
        """Items × components, for the whole catalogue."""
        return _unit_tf_idf(attributes) @ self.basis - self.centre


def _unit_tf_idf(attributes: Sparse) -> Sparse:
    weights = inverse_frequency(attributes)[attributes.indices]
    norms = np.repeat(np.sqrt(row_sums(attributes, weights**2)), row_lengths(attributes))
    return with_values(attributes, divide(weights, norms).astype(np.float32))
