"""What each demographic group likes."""

from itertools import product

import numpy as np

from mcusia_spark.linalg.sparse import Array, Sparse, divide, row_lengths, row_sums

_REACHES = (0.01, 0.05, 0.1, 0.2)
_PRIORS = (0.001, 0.01, 0.03, 0.1, 0.3)


def group_favourites(appeal: Sparse, members: Array, distances: Array) -> Array:
    """Groups × items: the mean appeal of each item to a group's members.

    A small group borrows from the groups near it and from everyone. How far and how much is
    whatever best predicts each user from all the others.
    """
    groups, users = len(distances), np.arange(len(members))
    rated = (row_lengths(appeal) > 0).astype(float)
    membership = Sparse((rated, (members, users)), (groups, len(members)))
    sums, sizes = (membership @ appeal).toarray(), membership.sum(axis=1)
    squares = membership @ row_sums(appeal, appeal.data**2)
    overlaps = sums @ sums.T

    def weights(setting: tuple[float, float]) -> Array:
        reach, prior = setting
        return np.exp(-distances / reach) + prior

    def left_out_error(setting: tuple[float, float]) -> float:
        weight = weights(setting)
        others = np.maximum(weight @ sizes - weight.diagonal(), 1e-9)
        own, spread = 1 + weight.diagonal() / others, weight / others[:, None]
        across = spread @ overlaps
        errors = own**2 * squares - 2 * own * across.diagonal() + sizes * (across * spread).sum(1)
        return float(errors.sum())

    weight = weights(min(product(_REACHES, _PRIORS), key=left_out_error))
    return divide(weight @ sums, (weight @ sizes)[:, None]).astype(np.float32)
