"""Search many unrated items by their attributes.

An unrated item's first-stage score is linear in its common attributes. So each distinct set of
those is scored once, and the best sets give their items. The sets lie in cells of an inverted
file, of which each user probes a fixed number. Everything is ordered by attributes, never by id.
"""

import numpy as np

from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_rows,
    from_rows,
    keep_entries,
    row_chunks,
    row_lengths,
    select_columns,
)
from mcusia_spark.linalg.topk import padded, places_in_rows, top_columns
from mcusia_spark.models.plus.item_index import ItemIndex, QueryUsers
from mcusia_spark.models.plus.retrievers.base import Candidates

# Together these bound the time for each user. The search is exact up to their product, 65,536.
_SETS_PER_CELL = 512
_PROBED_CELLS = 128


class UnratedRetriever:
    width = _SETS_PER_CELL

    def __init__(self, index: ItemIndex, items: Array, depth: int) -> None:
        self.depth = depth
        # All unrated items are given the same count, so one factor scales them all.
        scale = index.expected_norms[items[0]] * index.damping[items[0]]
        self.coefficients = index.coefficients * scale

        regressors = index.regressors[items]
        set_hashes = _row_hashes(regressors)
        attribute_hashes = _row_hashes(index.hyper.attributes[items])
        order = np.lexsort((attribute_hashes, set_hashes, _rarest_columns(regressors)))
        self.items = items[order]
        set_hashes = set_hashes[order]
        self.starts = np.flatnonzero(np.append(True, set_hashes[1:] != set_hashes[:-1]))
        self.sizes = np.diff(self.starts, append=len(items))

        sets = regressors[order[self.starts]]
        self.cells = [sets[rows] for rows in row_chunks(sets.shape[0], 1, _SETS_PER_CELL)]
        self.centroids = np.vstack([cell.mean(axis=0) for cell in self.cells])

    def retrieve(self, users: QueryUsers, blocked: Sparse) -> Candidates:
        preferences = users.factors @ self.coefficients.T
        blocked = select_columns(blocked, self.items)
        wanted = self.depth + row_lengths(blocked)
        scores = self._items_of(self._best_sets(preferences, int(wanted.max())), wanted)
        scores = keep_entries(scores, ~np.isin(_pair_keys(scores), _pair_keys(blocked)))
        scores = keep_entries(scores, places_in_rows(scores) < self.depth)
        places, best_scores = padded(scores, min(self.depth, len(self.items)), EMPTY)
        filled = places != EMPTY
        found = Candidates(
            items=np.where(filled, self.items[places], EMPTY),
            scores=np.where(filled, best_scores, -np.inf),
            neighbour_scores=np.zeros_like(best_scores),
        )
        return found.take(np.argsort(found.items, axis=1))

    def _best_sets(self, preferences: Array, count: int) -> Ranked:
        count = min(count, len(self.starts))
        best = Ranked.empty(len(preferences), count)
        best.scores[:] = -np.inf
        probed = top_columns(preferences @ self.centroids.T, _PROBED_CELLS)
        for cell, probes in equal_runs(probed.ravel()):
            users = probes // probed.shape[1]
            scores = (self.cells[cell] @ preferences[users].T).T
            sets = np.broadcast_to(cell * _SETS_PER_CELL + np.arange(scores.shape[1]), scores.shape)
            sets = np.hstack([best.items[users], sets])
            scores = np.hstack([best.scores[users], scores])
            best.put(users, Ranked.of(sets, scores, count))
        return best

    def _items_of(self, sets: Ranked, wanted: Array) -> Sparse:
        """Users × `self.items`: the scores of each user's first `wanted` items, best first."""
        sizes = np.where(sets.items == EMPTY, 0, self.sizes[sets.items])
        before = sizes.cumsum(axis=1) - sizes
        taken = np.clip(wanted[:, None] - before, 0, sizes)
        runs = taken.ravel()
        within_run = np.arange(runs.sum()) - np.repeat(runs.cumsum() - runs, runs)
        places = np.repeat(self.starts[sets.items].ravel(), runs) + within_run
        scores = np.repeat(sets.scores.ravel(), runs)
        return from_rows(scores, places, taken.sum(axis=1), len(self.items))


def _row_hashes(matrix: Sparse) -> Array:
    """Equal for rows with the same columns."""
    sums = np.append(np.uint64(0), mix(matrix.indices).cumsum())
    return np.diff(sums[matrix.indptr])


def _rarest_columns(matrix: Sparse) -> Array:
    """Each row's rarest column, by rank. Sorting by it puts like rows in one cell."""
    counts = np.bincount(matrix.indices)
    ranks = np.argsort(np.argsort(counts, kind="stable"))
    return np.minimum.reduceat(ranks[matrix.indices], matrix.indptr[:-1])


def _pair_keys(matrix: Sparse) -> Array:
    return entry_rows(matrix).astype(np.int64) * matrix.shape[1] + matrix.indices
