"""Compute the first-stage score of every user for a fixed set of items, usually the head."""

import numpy as np

from mcusia_spark.linalg.eligible import rule_out
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import Array, Sparse, product_terms, select_columns, with_values
from mcusia_spark.linalg.topk import top_columns_of_parts
from mcusia_spark.models.plus.item_index import ItemIndex, QueryUsers
from mcusia_spark.models.plus.retrievers.base import NEIGHBOUR_WEIGHT, Candidates


class ExhaustiveRetriever:
    def __init__(self, index: ItemIndex, parts: list[Array], depth: int) -> None:
        """Each part of the items gives `depth` candidates."""
        self.items = items = np.unique(np.concatenate(parts))
        self.parts = [np.searchsorted(items, part) for part in parts]
        self.depth = depth
        self.width = len(items)
        self.damping = index.damping[items]
        self.factors = np.ascontiguousarray((index.factors(items) * self.damping[:, None]).T)
        groups = np.arange(len(index.group_lift))
        self.popularity = index.popularity(groups[:, None], items)
        neighbours = select_columns(index.parameters.neighbours, items)
        weights = neighbours.data * NEIGHBOUR_WEIGHT * self.damping[neighbours.indices]
        self.neighbours = with_values(neighbours, weights)

    def retrieve(self, users: QueryUsers, blocked: Sparse) -> Candidates:
        neighbour_scores = product_terms(users.confidence, self.neighbours).toarray()
        scores = self.popularity[users.groups]
        scores *= users.popularity_weight
        scores += neighbour_scores
        scores += users.factors @ self.factors
        rule_out(scores, select_columns(blocked, self.items))
        best = top_columns_of_parts(scores, self.parts, self.depth)
        best_scores = np.take_along_axis(scores, best, 1)
        best_scores[:, 1:][np.diff(best) == 0] = -np.inf
        return Candidates(
            items=np.where(best_scores > -np.inf, self.items[best], EMPTY),
            scores=best_scores,
            neighbour_scores=np.take_along_axis(neighbour_scores, best, 1) / self.damping[best],
        )
