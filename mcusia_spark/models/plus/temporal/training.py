"""Fit and refresh the time-aware lists on Spark.

Trends, transitions and audiences are counted over all blocks. A sample trains the SVD and the
ranker. A fit is two rounds of jobs, and the jobs of a round run side by side.
"""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mcusia_spark.config import ModelSettings
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.timeline import Timeline
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.engine.session import together
from mcusia_spark.linalg.sparse import Array, Sparse, select_columns, stack
from mcusia_spark.models.plus.clusters import UserClusters
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.temporal.content import item_terms
from mcusia_spark.models.plus.temporal.cutoffs import (
    Cutoff,
    TimeCutoff,
    last_events_cutoffs,
    time_cutoffs,
)
from mcusia_spark.models.plus.temporal.examples import Trainer
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.lists import TemporalLists
from mcusia_spark.models.plus.temporal.ranker import Ranker
from mcusia_spark.models.plus.temporal.snapshot import Snapshot
from mcusia_spark.models.plus.temporal.taste import Audiences, Taste
from mcusia_spark.models.plus.temporal.transitions import Pairing, summed
from mcusia_spark.models.plus.temporal.trends import Contributions, Trends

_TASTE_SAMPLE_EVENTS = 3_000_000
_RANKER_SAMPLE_EVENTS = 1_000_000
_SAMPLE_USERS = 400_000
_PAIRS_IN_A_SHARD = 4_000_000
# Fresh events that leave less than this share of the recent activity are a few users' and not
# the whole log's, so they do not move the clock.
_LEAST_FRESH_ACTIVITY = 0.1


def fit_temporal_lists(
    data: Dataset, timeline: Timeline, settings: ModelSettings, hyper: Hyperparameters
) -> TemporalLists:
    horizon = max(timeline.horizon(settings), timeline.resolution)
    share = _share_with(data, _RANKER_SAMPLE_EVENTS)
    events = share * data.sizes.events
    if settings.horizon == "next":
        cutoffs = last_events_cutoffs(timeline.now, events, share * data.sizes.raters, hyper.seed)
    else:
        cutoffs = time_cutoffs(timeline, horizon, events)
    pairing = Pairing.for_log(data.sizes.events, "neighbours" in hyper.views)

    trends, (taste, clusters), terms = together(
        lambda: _count_trends(data, cutoffs, timeline.now, horizon),
        lambda: _fit_taste(data, hyper),
        lambda: describe_items(data.catalogue, hyper),
    )
    present = trends.pop()
    trainer = Trainer(hyper, pairing, terms)
    as_of = dict(zip(cutoffs, trends, strict=True))

    def train(_: int, sample: Users) -> Ranker | None:
        return trainer.ranker(History.of(sample, hyper.scale), as_of)

    (ranker,), transitions, audiences = together(
        lambda: on_sample(data, share, hyper.seed, 1, train),
        lambda: _count_transitions(data, pairing, present),
        lambda: _count_audiences(data, data.catalogue, data.scale, taste, present, None),
    )
    snapshot = Snapshot(present, taste, audiences.rounded(), transitions, terms)
    return TemporalLists(snapshot, ranker, clusters, timeline.now)


def refreshed_lists(
    lists: TemporalLists, data: Dataset, catalogue: Catalogue, scale: Scale
) -> TemporalLists:
    """With the events that came since, so `data` may be the whole log or only its new part.

    The snapshot must be as wide as `catalogue`. Taste and transitions stay as they were fitted.
    """
    snapshot = lists.snapshot
    old = snapshot.trends
    if data.timeline is None:
        return lists
    newest = max(lists.newest_event, data.timeline.now)
    since = np.where(old.counts > 0, lists.newest_event, -np.inf)
    item_ids = catalogue.ids

    def count(block: Block) -> Iterator[Trends]:
        for events in _contributions(block, item_ids, scale, old.horizon, False):
            yield events.count(events.history.times > since[events.history.items], newest)

    fresh = data.blocks.flat_map(count).reduce(operator.add)
    if (old + fresh).activity < _LEAST_FRESH_ACTIVITY * old.activity:
        fresh = fresh.moved_to(old.now)
    trends = (old + fresh).rounded()
    audiences = _count_audiences(data, catalogue, scale, snapshot.taste, trends, since)
    fading = Audiences.recency(np.array(trends.now - old.now), old.horizon)
    audiences += snapshot.audiences.carried_over(audiences.items, float(fading))
    snapshot = replace(snapshot, trends=trends, audiences=audiences.rounded())
    return replace(lists, snapshot=snapshot, newest_event=newest)


def describe_items(catalogue: Catalogue, hyper: Hyperparameters) -> Sparse:
    if "attributes" not in hyper.views:
        return Sparse((len(catalogue), 0), dtype=np.float32)
    return item_terms(catalogue.attributes, catalogue.titles)


def _share_with(data: Dataset, events: int) -> float:
    sizes = data.sizes
    return sample_share(data, events * sizes.ratings / sizes.events, _SAMPLE_USERS)


def _count_trends(data: Dataset, cutoffs: list[Cutoff], now: float, horizon: float) -> list[Trends]:
    """As of each cut-off, and then as of now."""
    item_ids = data.catalogue.ids
    scale = data.scale
    by_position = not all(isinstance(cutoff, TimeCutoff) for cutoff in cutoffs)

    def count(block: Block) -> Iterator[list[Trends]]:
        for events in _contributions(block, item_ids, scale, horizon, by_position):
            yield events.count_as_of(cutoffs, now)

    def add(these: list[Trends], those: list[Trends]) -> list[Trends]:
        return list(map(operator.add, these, those))

    return [trends.rounded() for trends in data.blocks.flat_map(count).reduce(add)]


def _contributions(
    block: Block, item_ids: pa.Array, scale: Scale, horizon: float, shuffle_ties: bool
) -> Iterator[Contributions]:
    users = block.users(item_ids)
    history = History.of(users, scale)
    may_repeat = users.events is None or len(users.events) != users.ratings.nnz
    history = history.with_ties_shuffled() if shuffle_ties else history
    yield Contributions.of(history, horizon, may_repeat)
    if (guests := block.guest_events(item_ids)) is not None:
        yield Contributions.of(History.of_guests(guests, len(item_ids), scale), horizon, False)


def _fit_taste(data: Dataset, hyper: Hyperparameters) -> tuple[Taste, UserClusters]:
    def fit(_: int, sample: Users) -> tuple[Taste, UserClusters]:
        confidence = History.of(sample, hyper.scale).confidence
        taste = Taste.fit(confidence, hyper)
        known = select_columns(confidence, taste.items)
        raters = np.arange(len(sample))
        return taste, UserClusters.fit(known, raters, taste.weighted_factors, hyper.seed, False)

    return on_sample(data, _share_with(data, _TASTE_SAMPLE_EVENTS), hyper.seed, 1, fit)[0]


def _count_transitions(data: Dataset, pairing: Pairing, trends: Trends) -> Sparse:
    """Each block counts its pairs, and each shard of items adds up and prunes its own rows."""
    width = len(data.catalogue)
    pairs = 2 * pairing.window * pairing.share * data.sizes.events
    shards = int(np.clip(np.ceil(pairs / _PAIRS_IN_A_SHARD), 1, width))
    scale = data.scale
    counts = trends.counts
    now = trends.now
    horizon = trends.horizon

    def count(users: Users) -> Iterator[tuple[ShuffleKey, Sparse]]:
        found = pairing.count(History.of(users, scale), now, horizon)
        return (((shard, 0), found[shard::shards]) for shard in range(shards))

    def prune(shard: int, parts: Iterable[Sparse]) -> list[tuple[int, Sparse]]:
        return [(shard, pairing.strongest(summed(list(parts)), counts))]

    pruned = dict(Partitioned.grouped([data.users().flat_map(count)], shards, prune).collect())
    sources = np.concatenate([np.arange(shard, width, shards) for shard in pruned])
    return stack(list(pruned.values()))[np.argsort(sources)]


def _count_audiences(
    data: Dataset,
    catalogue: Catalogue,
    scale: Scale,
    taste: Taste,
    trends: Trends,
    since: Array | None,
) -> Audiences:
    """`since`: for each item, the time up to which its events are already counted."""
    items = Audiences.trending_items(trends)
    now = trends.now
    horizon = trends.horizon

    def count(users: Users) -> Audiences:
        history = History.of(users, scale)
        recency = Audiences.recency(history.ages(now), horizon)
        if since is not None:
            recency *= history.times > since[history.items]
        return Audiences.count(history, recency, taste, items)

    return data.users(catalogue).map(count).reduce(operator.add)
