"""Reach rarely rated items as neighbours of the user's own."""

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, keep_entries
from mcusia_spark.linalg.topk import keep_top, padded
from mcusia_spark.models.plus.item_index import ItemIndex, QueryUsers
from mcusia_spark.models.plus.retrievers.base import NEIGHBOUR_WEIGHT, Candidates

# The tail holds at most a tenth of the ratings, so it gets about that share of the candidates.
_CANDIDATES = 8


class TailRetriever:
    width = 0  # Its scores are sparse.

    def __init__(self, index: ItemIndex, items: Array) -> None:
        self.head = index.head
        neighbours = index.parameters.neighbours
        wanted = np.zeros(neighbours.shape[1], bool)
        wanted[items] = True
        self.neighbours = keep_entries(neighbours, wanted[neighbours.indices])

    @property
    def reaches_any(self) -> bool:
        return self.neighbours.nnz > 0

    def retrieve(self, users: QueryUsers, blocked: Sparse) -> Candidates:
        scores = users.confidence @ self.neighbours
        blocked_in_tail = binarise(keep_entries(blocked, blocked.indices >= self.head))
        scores = scores - scores * blocked_in_tail
        items, best_scores = padded(keep_top(scores, _CANDIDATES), _CANDIDATES, EMPTY)
        return Candidates(items, best_scores, NEIGHBOUR_WEIGHT * best_scores)
