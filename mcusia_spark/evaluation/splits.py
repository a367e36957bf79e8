"""Divide a data set into a training side, and a test side that it knows nothing of.

Events are divided first and merged afterwards, so a later event never changes an earlier side.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ATTRIBUTE_MARK, EVENT, TIME
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block, block_count
from mcusia_spark.data.dataset import Dataset, statistics_of
from mcusia_spark.data.events import Events
from mcusia_spark.data.loading import regrouped
from mcusia_spark.data.merging import Pairs
from mcusia_spark.data.timeline import Timeline
from mcusia_spark.data.users import KEY
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.times import find_time_format, seconds_from_text
from mcusia_spark.linalg.hashing import hash_pairs_to_unit
from mcusia_spark.linalg.sparse import Array, entry_rows, row_lengths
from mcusia_spark.linalg.topk import ranks_in_rows

Chooser = Callable[[Block, Events], Array]
"""For each of a block's events, whether it is held out."""

# Keeps these hashes apart from those of the samples and inner splits, which share the seed.
_SALT = 1 << 40


@dataclass(frozen=True)
class Split:
    train: Dataset
    test: Partitioned[Block]
    in_time: bool = False
    """Whether the test side follows the training side, so that some of its users are new."""
    cutoff: float | None = None


def split_name(data: Dataset, config: Config) -> str:
    """The configured split, with `auto` settled."""
    name = config.evaluation.split
    if name == "auto":
        return "backtest" if data.usable_timeline else "random"
    return name


def splits(data: Dataset, config: Config) -> Iterator[Split]:
    """One split, or one for each fold or round. The caller unpersists each training side."""
    name = split_name(data, config)
    if name in ("backtest", "time", "leave-last-out") and not data.timeline:
        raise InputError(f"the {name} split needs a {TIME} column in the ratings")
    if config.evaluation.events and EVENT not in data.schema.details:
        raise InputError(f"evaluation.events needs an {EVENT} column in the events")
    if name == "backtest" and config.model.horizon == "next":
        name = "leave-last-out"
    if data.timeline and name in ("backtest", "time"):
        periods = _periods(name, data.timeline, config)
        found = (split_at(data, start, end, config) for start, end in periods)
    else:
        found = (_split_by(data, held, name, config) for held in _choosers(name, config))
    split = None
    for split in filter(None, found):
        yield split
    if split is None:
        remedy = ". Set a shorter model.horizon, or use --split random" * (name == "backtest")
        raise InputError(f"the {name} split leaves nothing to train on, or to test{remedy}")


def split_at(data: Dataset, cutoff: float, end: float, config: Config) -> Split | None:
    """Train on all before `cutoff`, and test up to `end`. None if nothing came before."""
    train = training_side(data, data.blocks.map(partial(_past, cutoff)), config)
    if train is None:
        return None
    return Split(train, data.blocks.map(partial(during, cutoff, end)), True, cutoff)


def training_side(data: Dataset, kept: Partitioned[Block], config: Config) -> Dataset | None:
    """A part of the events, as the data set that reading those alone would give."""
    blocks = kept.persist()
    statistics = statistics_of(blocks, data.schema)
    sizes = statistics.sizes
    if not sizes.ratings:
        blocks.unpersist()
        return None
    rows = max(sizes.events + sizes.guest_events, sizes.users)
    schema = replace(data.schema, blocks=min(block_count(rows), data.schema.blocks))
    if schema.blocks < data.schema.blocks:
        blocks.unpersist()
        blocks = regrouped(kept, schema).persist()
    return Dataset.of(blocks, schema, statistics, data.items, config.input)


def during(start: float, end: float, block: Block) -> Block:
    """The block with only the events from `start` up to, but without, `end`."""

    def within(events: Events) -> Events:
        return events.keep((events.times >= start) & (events.times < end))

    assert block.events is not None
    guests = None if block.guests is None else within(block.guests)
    return replace(block.with_events(within(block.events)), guests=guests)


def _past(cutoff: float, block: Block) -> Block:
    """Users who come later are not there yet, unless the users table describes them."""
    past = during(-np.inf, cutoff, block)
    assert past.events is not None
    known = past.events.lengths > 0
    for name in block.table.column_names:
        if name.startswith(ATTRIBUTE_MARK):
            known |= ids.flags(block.table[name].is_valid())
    rows = np.flatnonzero(known)
    table, ratings, events = past.table.take(rows), past.ratings[rows], past.events.take(rows)
    return replace(past, table=table, ratings=ratings, events=events)


def _periods(name: str, timeline: Timeline, config: Config) -> list[tuple[float, float]]:
    """The start and end of each test side."""
    settings, horizon = config.evaluation, timeline.horizon(config.model)
    end = float(np.nextafter(timeline.now, np.inf))
    first = _stated_cutoff(config)
    if name == "time":
        start = timeline.quantile(1 - settings.test_share) if first is None else first
        return [(start, end)] if start < end else []
    if first is None:
        first = end - settings.rounds * horizon
    starts = [first + number * horizon for number in range(settings.rounds)]
    return [(start, min(start + horizon, end)) for start in starts if start < end]


def _stated_cutoff(config: Config) -> float | None:
    if (stated := config.evaluation.cutoff) is None:
        return None
    cells = [str(stated)]
    (seconds,) = seconds_from_text(
        pa.array(cells), find_time_format("", cells, "evaluation.cutoff")
    )
    if np.isnan(seconds):
        raise InputError(f"evaluation.cutoff: {stated!r} is neither a date nor an epoch")
    return float(seconds)


def _split_by(data: Dataset, held: Chooser, name: str, config: Config) -> Split | None:
    implicit = data.schema.implicit

    def side(tested: bool, block: Block) -> Block:
        events = block.all_events(implicit)
        part = block.with_events(events.keep(held(block, events) == tested))
        return replace(part, guests=None) if tested else part

    train = training_side(data, data.blocks.map(partial(side, False)), config)
    if train is None:
        return None
    if train.sizes.events == data.sizes.events:
        train.blocks.unpersist()
        return None
    if name != "leave-last-out":
        # What is held out by chance does not follow the rest, so models are not told the time.
        train = replace(train, timeline=None)
    return Split(train, data.blocks.map(partial(side, True)))


def _choosers(name: str, config: Config) -> list[Chooser]:
    """The splits by chance keep all events of a pair on one side."""
    share, folds = config.evaluation.test_share, config.evaluation.folds
    seed = config.seed + _SALT

    def draws(block: Block, owners: Array, items: Array) -> Array:
        user_keys = np.asarray(block.table[KEY])[owners]
        return hash_pairs_to_unit(user_keys, ids.keys(block.item_ids)[items], seed)

    def at_random(block: Block, events: Events) -> Array:
        return draws(block, events.owners, events.items) < share

    def in_fold(fold: int, block: Block, events: Events) -> Array:
        return np.floor(draws(block, events.owners, events.items) * folds) == fold

    def share_of_each(block: Block, events: Events) -> Array:
        pairs = Pairs.of(events, len(block.item_ids))
        matrix = pairs.matrix
        counts = row_lengths(matrix)
        held = np.minimum(np.floor(share * counts + 0.5), counts - 1)
        ranks = ranks_in_rows(matrix, draws(block, entry_rows(matrix), matrix.indices))
        return (ranks < np.repeat(held, counts))[pairs.of_event]

    def last_of_each(block: Block, events: Events) -> Array:
        owners = events.owners
        order = np.lexsort((-draws(block, owners, events.items), events.times, owners))
        held = np.zeros(len(events), bool)
        held[order[events.starts[1:][events.lengths > 1] - 1]] = True
        return held

    if name == "k-fold":
        return [partial(in_fold, fold) for fold in range(folds)]
    return [{"random": at_random, "per-user": share_of_each, "leave-last-out": last_of_each}[name]]
