"""Divide a data set into a training side, and test ratings that it knows nothing of."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import TIME, USER
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import KEY, Block, by_block, pack
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.requests import Rows
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.times import ISO, seconds_from_text
from mcusia_spark.linalg.hashing import hash_pairs_to_unit
from mcusia_spark.linalg.sparse import Array, entry_rows, row_lengths
from mcusia_spark.linalg.topk import places_in_rows, ranks_in_rows

Chooser = Callable[[Block], Array]
"""For each rating of a block, whether it is held out."""

_TIMES_FOR_A_QUANTILE = 200_000
# Keeps this chance apart from that of the samples and inner splits, which share the seed.
_SALT = 1 << 40


@dataclass(frozen=True)
class Split:
    train: Dataset
    test: Rows
    """`user_id, item_id, rating`, with ids as text."""


def splits(data: Dataset, config: Config) -> Iterator[Split]:
    """One split, or one for each fold."""
    return (_split(data, held, config) for held in _choosers(data, config))


def given_split(data: Dataset, test: Dataset, config: Config) -> Split:
    """Ratings that are in both belong to the test side alone."""
    count, names = data.schema.blocks, data.schema.profile_names

    def without_tested(number: int, pieces: Iterable[Any]) -> Iterator[Block]:
        parts = list(pieces)
        block = parts.pop(0) if isinstance(parts[0], Block) else pack(number, None, None, names)
        if parts:
            tested, own = pa.concat_tables(parts), block.rows()
            own = own.join(tested, own.column_names[:2], join_type="left anti", use_threads=False)
            everyone = [block.table.drop_columns(KEY), tested.select([USER])]
            block = pack(number, own, pa.concat_tables(everyone, promote_options="default"), names)
        yield block

    rows = test.blocks.map(Block.rows)
    sources: list[Partitioned[Any]] = [
        data.blocks.map(lambda block: ((block.number, 0), block)),
        rows.flat_map(partial(by_block, blocks=count, place=1)),
    ]
    blocks = Partitioned.grouped(sources, data.blocks.partitions, without_tested)
    return Split(data.part(blocks, config.input), rows)


def _split(data: Dataset, held: Chooser, config: Config) -> Split:
    train = data.part(data.blocks.map(lambda block: block.keep(~held(block))), config.input)
    if train.sizes.ratings == data.sizes.ratings:
        train.blocks.unpersist()
        raise InputError(f"the {config.evaluation.split} split holds out no rating")
    return Split(train, data.blocks.map(lambda block: block.keep(held(block)).rows()))


def _choosers(data: Dataset, config: Config) -> list[Chooser]:
    settings, luck = config.evaluation, partial(_luck, config.seed)
    share, folds = settings.test_share, settings.folds
    if settings.split in ("time", "leave-last-out") and not data.schema.timed:
        raise InputError(f"the {settings.split} split needs a {TIME} column in the ratings")

    def in_fold(fold: int, block: Block) -> Array:
        return np.floor(luck(block) * folds) == fold

    def share_of_each(block: Block) -> Array:
        counts = row_lengths(block.ratings)
        held = np.minimum(np.floor(share * counts + 0.5), counts - 1)
        return ranks_in_rows(block.ratings, luck(block)) < np.repeat(held, counts)

    def last_of_each(block: Block) -> Array:
        ratings, held = block.ratings, np.zeros(block.ratings.nnz, bool)
        latest_first = np.lexsort((luck(block), -_times(block), entry_rows(ratings)))
        held[latest_first] = places_in_rows(ratings) == 0
        return held & np.repeat(row_lengths(ratings) > 1, row_lengths(ratings))

    match settings.split:
        case "random":
            return [lambda block: luck(block) < share]
        case "k-fold":
            return [partial(in_fold, fold) for fold in range(folds)]
        case "per-user":
            return [share_of_each]
        case "leave-last-out":
            return [last_of_each]
        case "time":
            cutoff = _cutoff(data, config)
            return [lambda block: _times(block) >= cutoff]


def _cutoff(data: Dataset, config: Config) -> float:
    if (stated := config.evaluation.cutoff) is not None:
        (seconds,) = seconds_from_text(pa.array([str(stated)]), ISO)
        if np.isnan(seconds):
            raise InputError(f"evaluation.cutoff: {stated!r} is neither an ISO date nor an epoch")
        return float(seconds)
    share, seed = _TIMES_FOR_A_QUANTILE / data.sizes.ratings, config.seed
    times = np.concatenate(data.blocks.map(lambda b: _times(b)[_luck(seed, b) < share]).collect())
    return float(np.quantile(times, 1 - config.evaluation.test_share, method="higher"))


def _luck(seed: int, block: Block) -> Array:
    users = np.asarray(block.table[KEY])[entry_rows(block.ratings)]
    return hash_pairs_to_unit(users, ids.keys(block.item_ids)[block.ratings.indices], seed + _SALT)


def _times(block: Block) -> Array:
    """A rating without a time is older than all others."""
    times = np.full(block.ratings.nnz, np.nan) if block.times is None else block.times
    return np.where(np.isnan(times), -np.inf, times)
