"""Lists from a snapshot and a ranker: retrieve, describe, score."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.data.merging import Pairs
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked, pairs_of, scored_in_batches
from mcusia_spark.linalg.sparse import Array, Sparse, binarise, entries_among, row_chunks
from mcusia_spark.models.plus.clusters import LEADING_FACTORS, UserClusters
from mcusia_spark.models.plus.keeping import kept_for
from mcusia_spark.models.plus.temporal.features import features, fixed_mix
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.ranker import Ranker
from mcusia_spark.models.plus.temporal.retrievers import USUAL_CANDIDATES, Retriever
from mcusia_spark.models.plus.temporal.snapshot import Profiles, Snapshot

# Users × candidates. It bounds memory, and fewer would leave the time to Python's calls.
_CANDIDATES_AT_ONCE = 1 << 16

Adjustment = Callable[[Array | slice, Array], Array]
"""From some users' rows and their candidates to what is added to the scores."""


@dataclass(frozen=True)
class TemporalLists:
    """score(u, i) = the fixed mix + the ranker's correction, both from features.py."""

    snapshot: Snapshot
    ranker: Ranker | None
    clusters: UserClusters
    newest_event: float
    """The time of the newest that it was shown. A later one is a stray."""

    def history(self, users: Users, scale: Scale) -> History:
        """Without what was returned, and with no event after the snapshot's time."""
        events = users.events
        if events is not None and (events.weights < 0).any():
            kept = Pairs.of(events, self.snapshot.width).uncancelled_weights(events) > 0
            users = replace(users, events=events.keep(kept))
        history = History.of(users, scale)
        times = history.times.clip(max=self.snapshot.trends.now)
        return replace(history, times=np.where(history.times > self.newest_event, -np.inf, times))

    def rank(
        self,
        history: History,
        eligible: Eligible,
        n: int,
        pool_size: int,
        adjustment: Adjustment | None = None,
        only_own: bool = False,
        categories: Array | None = None,
    ) -> Ranked:
        """With categories × items, the list of each in turn."""
        if eligible.candidates is not None:
            return eligible.best_candidates(lambda pairs: self.score(history, pairs, adjustment), n)
        categories = eligible.allowed[None] if categories is None else categories
        places = n * len(categories)
        retriever = self._retriever(categories, pool_size, n)
        ranked = Ranked.empty(len(history), places)
        if not len(retriever.pool):
            return ranked
        for rows in row_chunks(len(history), places + USUAL_CANDIDATES, _CANDIDATES_AT_ONCE):
            users = Profiles(self.snapshot, history.take(rows))
            blocked = eligible.blocked[rows]
            own = users.history.confidence
            with_habits = retriever.open_pairs(own, blocked).nnz > 0
            parts = [np.full((len(users), 1), EMPTY)]
            if with_habits:
                parts.append(retriever.own_items(users, blocked, places))
                blocked = binarise(blocked) + own
            if not only_own:
                parts.append(retriever.new_items(users, blocked, n))
            candidates = np.sort(np.hstack(parts), axis=1)
            scores = self.scores(users, candidates, with_habits)
            if adjustment:
                scores += adjustment(rows, candidates)
            ranked.put(rows, Ranked.in_each(categories, candidates, scores, n))
        return ranked

    def score(self, history: History, pairs: Sparse, adjustment: Adjustment | None) -> Array:
        """For each entry of users × items."""

        def of_batch(rows: Array, candidates: Array) -> Array:
            users = Profiles(self.snapshot, history.take(rows))
            own = users.history.confidence
            with_habits = entries_among(own, pairs_of(candidates, own.shape[1])).any()
            scores = self.scores(users, candidates, bool(with_habits))
            return scores + adjustment(rows, candidates) if adjustment else scores

        return scored_in_batches(pairs, of_batch, _CANDIDATES_AT_ONCE)

    def scores(self, users: Profiles, candidates: Array, with_habits: bool) -> Array:
        found = features(users, candidates, with_habits)
        scores = fixed_mix(found)
        if self.ranker:
            scores += self.ranker.corrections(found, candidates.shape)
        return np.where(candidates == EMPTY, -np.inf, scores)

    def _retriever(self, categories: Array, pool_size: int, n: int) -> Retriever:
        key = (np.packbits(categories).tobytes(), pool_size, n)
        return kept_for(self, key, lambda: Retriever.of(self.snapshot, categories, pool_size, n))

    def assign_clusters(self, history: History) -> Array:
        tastes = self.snapshot.taste.fold_in(history.matrix(np.sqrt(history.relevance)))
        return self.clusters.assign(tastes[:, :LEADING_FACTORS])
