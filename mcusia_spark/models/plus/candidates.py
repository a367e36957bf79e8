"""Run the retrievers over batches of users, and describe their candidates for the ranker."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.attribution import factor_terms, for_each_entry, link_terms
from mcusia_spark.linalg.sparse import Array, Sparse, cells_of, row_lengths, spans, values_at
from mcusia_spark.models.plus.features import candidate_features
from mcusia_spark.models.plus.item_index import Histories, ItemIndex
from mcusia_spark.models.plus.keeping import kept_for
from mcusia_spark.models.plus.retrievers import choose_retrievers
from mcusia_spark.models.plus.retrievers.base import NEIGHBOUR_WEIGHT, Candidates

# What the ranker gets from the head. Its time grows in step with this.
_CANDIDATES = 48
_CANDIDATES_WITH_A_LONG_TAIL = 64
# A long list still leaves it a choice.
_SPARE_CANDIDATES = 16
_FEWEST_SPARE_CANDIDATES = 8

# A batch of users holds about this many numbers at once, which a processor's cache can serve.
_CELLS_PER_BATCH = 1 << 20
# What a candidate's features and a rating's neighbours take of that.
_CELLS_PER_CANDIDATE = 32
_CELLS_PER_RATING = 8
# Each batch reads all the head's factors, so a wide head must not leave it too few users.
_MOST_CELLS_PER_USER = 8_192
PAIRS_PER_BATCH = _CELLS_PER_BATCH // _CELLS_PER_CANDIDATE


@dataclass(frozen=True)
class CandidateBatch:
    rows: slice
    """Which of the users it is for."""
    items: Array
    """Users × candidates, ascending in each row, with `EMPTY` where there is none."""
    features: Array
    """Users × candidates × features."""


def candidate_batches(
    index: ItemIndex, histories: Histories, blocked: Sparse, categories: Array, n: int
) -> Iterator[CandidateBatch]:
    """For a list of n items from each row of categories × items."""
    usual = _CANDIDATES_WITH_A_LONG_TAIL if index.parameters.long_tail else _CANDIDATES
    spare = max(_SPARE_CANDIDATES // len(categories), _FEWEST_SPARE_CANDIDATES)
    depth = max(usual, len(categories) * (n + spare))
    key = (np.packbits(categories).tobytes(), depth)
    retrievers = kept_for(index, key, lambda: choose_retrievers(index, categories, depth))
    width = min(sum(retriever.width for retriever in retrievers), _MOST_CELLS_PER_USER)
    width = max(width, _CELLS_PER_CANDIDATE * depth)
    costs = width + _CELLS_PER_RATING * row_lengths(histories.weighted.ratings)
    for rows in spans(costs, _CELLS_PER_BATCH):
        users = index.fold_in(histories, rows)
        closed = blocked[rows]
        found = Candidates.join([retriever.retrieve(users, closed) for retriever in retrievers])
        features = candidate_features(index, users, found.items.clip(0), found.neighbour_scores)
        yield CandidateBatch(rows, found.items, features)


def given_features(index: ItemIndex, histories: Histories, items: Array) -> Array:
    """Like those of a `CandidateBatch`, for users × items that no retriever chose."""
    users = index.fold_in(histories, slice(0, len(items)))
    by_neighbours = users.confidence @ index.parameters.neighbours
    cells = cells_of(np.arange(len(items))[:, None], items)
    neighbour_scores = NEIGHBOUR_WEIGHT * values_at(by_neighbours, cells, 0).astype(np.float32)
    return candidate_features(index, users, items, neighbour_scores)


def attributions(index: ItemIndex, confidence: Sparse, listed: Array) -> Array:
    """Ratings × places: each one's term in the first-stage score of each listed item."""
    items = listed.clip(0)
    rows = index.head_rows(confidence.indices)
    terms = factor_terms(confidence, index.head_factors, rows, index.factors(items))
    terms += NEIGHBOUR_WEIGHT * link_terms(confidence, index.parameters.neighbours, listed)
    terms *= confidence.data[:, None]
    terms *= for_each_entry(confidence, index.damping[items])
    return terms
