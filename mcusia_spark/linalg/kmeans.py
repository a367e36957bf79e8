"""Lloyd's algorithm for k-means, under any distance."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mcusia_spark.linalg.sparse import Array

Centres = TypeVar("Centres")


def k_means(
    centres: Centres,
    assign: Callable[[Centres], Array],
    update: Callable[[Array, Centres], Centres],
    rounds: int,
) -> Centres:
    """Alternate the two steps until no point changes cluster, for at most `rounds` assignments.

    `assign` gives each point's nearest centre. `update` gives new centres from those labels.
    """
    labels = assign(centres)
    for _ in range(rounds - 1):
        centres = update(labels, centres)
        previous = labels
        labels = assign(centres)
        if np.array_equal(previous, labels):
            break
    return centres
