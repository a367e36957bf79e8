"""The ranker's examples, from the log's own future: features before a cut-off, labels after it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.hashing import hash_pairs_to_unit, mix
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_counts,
    from_rows,
    row_lengths,
)
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.temporal.cutoffs import Cutoff
from mcusia_spark.models.plus.temporal.features import Cells, features, fixed_mix
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.ranker import Examples, Ranker
from mcusia_spark.models.plus.temporal.retrievers import Retriever
from mcusia_spark.models.plus.temporal.snapshot import Profiles, Snapshot
from mcusia_spark.models.plus.temporal.taste import Audiences, Taste
from mcusia_spark.models.plus.temporal.transitions import Pairing
from mcusia_spark.models.plus.temporal.trends import Trends

# Over all cut-offs: the most users who are tried, and how many with a hit are enough.
_USERS_TRIED = 24_000
_ENOUGH_EXAMPLES = 6_000
# With fewer, the fixed mix is the better guess.
_FEWEST_EXAMPLES = 50
# It bounds memory.
_USERS_AT_ONCE = 500
# An item can trend before taste and transitions know it: among guests, or after the fit. So that
# the ranker learns to do without these features, they are hidden for a share of the candidates.
_COLLABORATIVE = ("taste_", "follows_", "audience")
_DROPOUT = 0.05


@dataclass(frozen=True)
class Trainer:
    """Fits the sources to a sample's past, as the model fits them to the whole log."""

    hyper: Hyperparameters
    pairing: Pairing
    terms: Sparse

    def ranker(self, parts: list[Examples]) -> Ranker | None:
        """None if there is too little future to learn from."""
        if sum(map(len, parts)) < _FEWEST_EXAMPLES:
            return None
        return Ranker.train(Examples.concatenate(parts), self.hyper.seed)

    def examples(
        self, history: History, cutoff: Cutoff, trends: Trends, share: float
    ) -> Iterator[Examples]:
        """One cut-off's `share` of the examples. Only users with a relevant candidate teach.

        The history's ties are shuffled.
        """
        with_habits = history.confidence.nnz < len(history.items)
        past = history.keep(cutoff.past(history))
        labels = _labels(history, cutoff.future(history))
        users = np.flatnonzero((row_lengths(labels) > 0) & (past.lengths > 0))
        if not len(users):
            return
        users = users[np.argsort(mix(history.keys[users]))][: int(share * _USERS_TRIED)]
        snapshot = self.snapshot(past, trends)
        # That an item without a past is in the catalogue would give its future away.
        retriever = Retriever.of(
            snapshot, trends.counts[None] > 0, self.hyper.caps.candidate_items, 0
        )
        room = share * _ENOUGH_EXAMPLES
        for start in range(0, len(users), _USERS_AT_ONCE):
            rows = users[start : start + _USERS_AT_ONCE]
            batch = _batch(
                Profiles(snapshot, past.take(rows)), retriever, labels[rows], with_habits
            )
            yield batch
            room -= len(batch)
            if room <= 0:
                return

    def snapshot(self, past: History, trends: Trends) -> Snapshot:
        taste = Taste.fit(past.confidence, self.hyper)
        trending = Audiences.trending_items(trends, self.hyper.caps.trending_items)
        audiences = Audiences.count(past, taste, trending, trends.now, trends.horizon).rounded()
        pairs = self.pairing.count(past, trends.now, trends.horizon)
        transitions = self.pairing.strongest(pairs, column_counts(past.confidence))
        return Snapshot(trends, taste, audiences, transitions, self.terms)


def _batch(users: Profiles, retriever: Retriever, labels: Sparse, with_habits: bool) -> Examples:
    own = users.history.confidence
    candidates = retriever.new_items(users, own, 0)
    if with_habits:
        nothing = Sparse(own.shape, dtype=np.float32)
        candidates = np.hstack([candidates, retriever.own_items(users, nothing, 0)])
    candidates.sort(axis=1)
    found = features(users, candidates, with_habits)
    known = hash_pairs_to_unit(users.history.keys[:, None], candidates, 0) >= _DROPOUT
    found |= {name: found[name] * known for name in found if name.startswith(_COLLABORATIVE)}
    cells = Cells(candidates, own.shape[1])
    relevance = cells.values(labels)
    hit = relevance.any(axis=1)
    columns = [
        np.broadcast_to(values, candidates.shape)[hit] for values in (*found.values(), np.ones(1))
    ]
    return Examples(
        names=list(found),
        features=np.array(columns, np.float16).transpose(1, 2, 0),
        offsets=np.where(candidates == EMPTY, -np.inf, fixed_mix(found))[hit],
        own=cells.values(binarise(own))[hit] > 0,
        labels=relevance[hit],
    )


def _labels(history: History, weights: Array) -> Sparse:
    """Users × items: the relevance of each pair's best event in the future."""
    relevance = weights * history.relevance
    future = history.keep(relevance > 0)
    order, begins_pair = future.pair_order
    firsts = np.flatnonzero(begins_pair)
    best = np.maximum.reduceat(relevance[relevance > 0][order], firsts).astype(np.float32)
    lengths = np.bincount(future.owners[order[firsts]], minlength=len(history))
    return from_rows(best, future.items[order[firsts]], lengths, history.width)
