"""What is counted over all blocks: trends, transitions and audiences."""

import operator
from collections.abc import Iterable, Iterator

import numpy as np

from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.io.ids import Index
from mcusia_spark.linalg.sparse import Array, Sparse, stack
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.temporal.cutoffs import (
    Cutoff,
    TimeCutoff,
)
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.taste import Audiences, Taste
from mcusia_spark.models.plus.temporal.transitions import Pairing, summed
from mcusia_spark.models.plus.temporal.trends import Contributions, Trends

# It bounds the memory of a task.
_PAIRS_IN_A_SHARD = 4_000_000


def count_trends(data: Dataset, cutoffs: list[Cutoff], now: float, horizon: float) -> list[Trends]:
    """As of each cut-off, and then as of now."""
    index = data.catalogue.index
    scale = data.scale
    times = [*(cutoff.time for cutoff in cutoffs), now]
    by_position = not all(isinstance(cutoff, TimeCutoff) for cutoff in cutoffs)

    def count(blocks: Iterable[Block]) -> Iterator[list[Trends]]:
        totals = [Trends.none(time, horizon, len(index)) for time in times]
        for block in blocks:
            for items, events in _contributions(block, index, scale, horizon, by_position):
                for total, part in zip(totals, events.count_as_of(cutoffs, now), strict=True):
                    total.include(items, part)
        yield totals

    def add(these: list[Trends], those: list[Trends]) -> list[Trends]:
        return list(map(operator.add, these, those))

    return [trends.rounded() for trends in data.blocks.pipe(count).reduce(add)]


def count_fresh_trends(
    data: Dataset, scale: Scale, old: Trends, since: float, now: float
) -> Trends:
    """Of the events after `since`, and of all those of items that `old` has not seen."""
    index = data.catalogue.index
    counted_until = np.where(old.counts > 0, since, -np.inf)
    horizon = old.horizon

    def count(blocks: Iterable[Block]) -> Iterator[Trends]:
        total = Trends.none(now, horizon, len(index))
        for block in blocks:
            for items, events in _contributions(block, index, scale, horizon, shuffle_ties=False):
                fresh = events.history.times > counted_until[items][events.history.items]
                total.include(items, events.count(fresh, now))
        yield total

    return data.blocks.pipe(count).reduce(operator.add)


def count_transitions(data: Dataset, scale: Scale, pairing: Pairing, trends: Trends) -> Sparse:
    """Each block counts its pairs, and each shard of items adds up and prunes its own rows."""
    width = len(data.catalogue)
    pairs = 2 * pairing.window * pairing.share * data.sizes.events
    shards = int(np.clip(np.ceil(pairs / _PAIRS_IN_A_SHARD), 1, width))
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


def count_audiences(
    data: Dataset, hyper: Hyperparameters, taste: Taste, trends: Trends
) -> Audiences:
    items = Audiences.trending_items(trends, hyper.caps.trending_items)
    scale = hyper.scale
    now = trends.now
    horizon = trends.horizon

    def count(users: Users) -> Audiences:
        return Audiences.count(History.of(users, scale), taste, items, now, horizon)

    return data.users().map(count).reduce(operator.add).rounded()


def _contributions(
    block: Block, index: Index, scale: Scale, horizon: float, shuffle_ties: bool
) -> Iterator[tuple[Array, Contributions]]:
    """Each with the items that its columns stand for, so that none is as wide as the catalogue."""
    users = block.users(index)
    history = History.of(users, scale)
    may_repeat = users.events is None or len(users.events) != users.ratings.nnz
    history = history.with_ties_shuffled() if shuffle_ties else history
    items, history = history.narrowed()
    yield items, Contributions.of(history, horizon, may_repeat)
    if (guests := block.guest_events(index)) is not None:
        items, history = History.of_guests(guests, len(index), scale).narrowed()
        yield items, Contributions.of(history, horizon, False)
