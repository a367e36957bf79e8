"""Divide a data set into a training side, and a test side that it knows nothing of.

Events are divided first and merged afterwards, so a later event never changes an earlier side.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ATTRIBUTE_MARK, ITEM, TITLE
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block, block_count
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.loading import regrouped
from mcusia_spark.data.statistics import InputStatistics
from mcusia_spark.data.users import KEY
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io import ids
from mcusia_spark.linalg.hashing import hash_pairs_to_unit
from mcusia_spark.linalg.sparse import Array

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


def split_at(data: Dataset, cutoff: float, end: float, config: Config) -> Split | None:
    """Train on all before `cutoff`, and test up to `end`. None if nothing came before."""
    train = training_side(data, data.blocks.map(partial(_past, cutoff)), config)
    if train is None:
        return None
    return Split(train, data.blocks.map(partial(during, cutoff, end)), True, cutoff)


def training_side(data: Dataset, kept: Partitioned[Block], config: Config) -> Dataset | None:
    """A part of the events, as the data set that reading those alone would give."""
    implicit = data.schema.implicit
    measured = kept.map(lambda block: (block, InputStatistics.of(block, implicit)))
    blocks, of_blocks = measured.persist_apart()
    statistics = of_blocks.reduce(operator.add)
    sizes = statistics.sizes
    if not sizes.ratings:
        blocks.unpersist()
        return None
    rows = max(sizes.events + sizes.guest_events, sizes.users)
    schema = replace(data.schema, blocks=min(block_count(rows), data.schema.blocks))
    if schema.blocks < data.schema.blocks:
        blocks.unpersist()
        blocks = regrouped(kept, schema).persist()
    part = Dataset.of(blocks, schema, statistics, data.items, config.input)
    titles = pa.table({ITEM: data.catalogue.ids, TITLE: data.catalogue.titles})
    return replace(part, catalogue=part.catalogue.with_titles(titles))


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


def split_by(data: Dataset, held: Chooser, config: Config, keeps_times: bool) -> Split | None:
    """None if either side would be empty."""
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
    if not keeps_times:
        # What is held out by chance does not follow the rest, so models are not told the time.
        train = replace(train, timeline=None)
    return Split(train, data.blocks.map(partial(side, True)))


def draws(seed: int, block: Block, owners: Array, items: Array) -> Array:
    """A number in [0, 1) for each pair, which depends on its two ids alone."""
    user_keys = np.asarray(block.table[KEY])[owners]
    return hash_pairs_to_unit(user_keys, ids.keys(block.item_ids)[items], seed + _SALT)


def last_of_each(seed: int, block: Block, events: Events) -> Array:
    """Each user's last event, unless it is their only one."""
    owners = events.owners
    order = np.lexsort((-draws(seed, block, owners, events.items), events.times, owners))
    held = np.zeros(len(events), bool)
    held[order[events.starts[1:][events.lengths > 1] - 1]] = True
    return held
