"""What each demographic group likes."""

from itertools import product

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, divide, row_lengths, row_sums

# The smoothing settings that are tried. They run from almost none to about the overall mean.
_BANDWIDTHS = (0.01, 0.05, 0.1, 0.2)
_PRIOR_WEIGHTS = (0.001, 0.01, 0.03, 0.1, 0.3)
# Keeps a divisor above zero where a user is the only one.
_EPSILON = 1e-9


def group_favourites(confidence: Sparse, labels: Array, distances: Array) -> Array:
    """Groups × items: the mean confidence weight of each item among a group's members.

    The mean is smoothed: a user at distance D counts exp(−D / bandwidth) + prior weight. Both are
    chosen by their leave-one-out squared error.
    """
    has_ratings = (row_lengths(confidence) > 0).astype(float)
    users = np.arange(len(labels))
    membership = Sparse((has_ratings, (labels, users)), (len(distances), len(users)))
    sizes = membership.sum(axis=1)
    sums = (membership @ confidence).toarray()
    squares = membership @ row_sums(confidence, confidence.data**2)
    gram = sums @ sums.T

    def leave_one_out_error(kernel: Array) -> float:
        """Σ_u |x_u − the smoothed mean of the others|², expanded into sums over groups."""
        weight_of_others = np.maximum(kernel @ sizes - kernel.diagonal(), _EPSILON)
        own = 1 + kernel.diagonal() / weight_of_others
        shares = kernel / weight_of_others[:, None]
        cross = shares @ gram
        errors = own**2 * squares - 2 * own * cross.diagonal() + sizes * (cross * shares).sum(1)
        return float(errors.sum())

    kernels = (
        np.exp(-distances / bandwidth) + prior_weight
        for bandwidth, prior_weight in product(_BANDWIDTHS, _PRIOR_WEIGHTS)
    )
    kernel = min(kernels, key=leave_one_out_error)
    return divide(kernel @ sums, (kernel @ sizes)[:, None]).astype(np.float32)
