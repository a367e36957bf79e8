"""Fit the rating half of `mcusia-plus`. A sweep is one job: users by block, then items by shard."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from mcusia_spark.data.blocks import Block, Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import Sparse, first_columns, row_lengths, select_columns, stack
from mcusia_spark.models.plus.rating_model import Rater, standardised
from mcusia_spark.models.plus.variational import Evidence, Prior, Side, step

Piece = tuple[Sparse, Side, Evidence]

_SWEEPS = 6
_START_RATINGS, _START_USERS = 5_000_000, 400_000
_MOST_RATINGS, _MOST_USERS, _MOST_ITEMS = 25_000_000, 400_000, 300_000
_RATINGS_IN_A_SHARD = 3_000_000


def fit_rater(data: Dataset, free: int, seed: int) -> Rater:
    catalogue, scale = data.catalogue, data.scale
    count, counts, attributes = (
        min(len(catalogue), _MOST_ITEMS),
        catalogue.counts,
        catalogue.attributes,
    )

    def start(_: int, sample: Users) -> Rater:
        return Rater.start(
            first_columns(sample.ratings, count), counts, attributes, scale, free, seed
        )

    (rater,) = on_sample(data, sample_share(data, _START_RATINGS, _START_USERS), seed, 1, start)
    item_prior = rater.first_item_prior()
    for _ in range(_SWEEPS):
        rater, item_prior = _sweep(data, rater, item_prior, seed)
    return rater


def _sweep(data: Dataset, rater: Rater, item_prior: Prior, seed: int) -> tuple[Rater, Prior]:
    share, count = sample_share(data, _MOST_RATINGS, _MOST_USERS), len(rater.embedding)
    shards = min(count, 2 * int(np.ceil(share * data.sizes.ratings / _RATINGS_IN_A_SHARD / 2)))
    item_ids, scale, known, noise = (
        data.catalogue.ids[:count],
        data.scale,
        rater.items.known,
        rater.noise,
    )

    def user_step(block: Block) -> Iterator[tuple[ShuffleKey, Piece]]:
        users = block.users(item_ids)
        z = standardised(
            users.ratings[np.flatnonzero(hash_to_unit(users.keys, seed) < share)], scale
        )
        side, evidence = rater.fold_in(z)
        for shard in range(shards):
            part = select_columns(z, np.arange(shard, count, shards))
            raters = np.flatnonzero(row_lengths(part))
            yield (shard, block.number), (part[raters], side.take(raters), evidence)

    def item_step(shard: int, pieces: Iterable[Piece]) -> Iterator[tuple[Side, Evidence, Evidence]]:
        parts, sides, evidence = zip(*pieces, strict=True)
        by_item, users = stack(list(parts)).T.tocsr(), Side.concatenate(list(sides))
        yield (
            *step(by_item, known[shard::shards], users, item_prior, noise),
            reduce(operator.add, evidence),
        )

    sides, of_items, of_users = zip(
        *Partitioned.grouped([data.blocks.flat_map(user_step)], shards, item_step).collect(),
        strict=True,
    )
    order = np.argsort(np.concatenate([np.arange(shard, count, shards) for shard in range(shards)]))
    items, users = Side.concatenate(list(sides)).take(order), of_users[0]
    rater = replace(rater, items=items, user_prior=users.prior(), noise=users.noise())
    return rater, reduce(operator.add, of_items).prior()
