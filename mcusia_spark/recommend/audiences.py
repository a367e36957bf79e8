"""Each item's likeliest users, by the calibrated chance of an interaction.

For a few items, every user is scored. For many, a pair is scored if the item is among the user's
own or their best, or if the user is among the most active. So the work grows with the users plus
the size of the answer, and not with users × items.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
import pyarrow as pa

from mcusia_spark import columns as c
from mcusia_spark.data.users import KEY, Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey, task_number
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import pairs_of
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_counts,
    entry_rows,
    grid,
    keep_entries,
    row_lengths,
    spans,
)
from mcusia_spark.models.base import Scorer
from mcusia_spark.recommend.chances.calibration import Calibration
from mcusia_spark.recommend.chances.features import PairFeatures
from mcusia_spark.recommend.lists import Lister

EXACT_ITEMS = 100
"""Up to this many items, every user is scored for each."""

# Each user is scored for this many of their best items.
_BEST_ITEMS = 50
# Each item is scored for about this many times N of the most active users, and some in each batch.
_ACTIVE_USERS = 3
_LEAST_ACTIVE_USERS = 4
_PAIRS_AT_ONCE = 1 << 19
_ROWS_IN_A_SHARD = 1_000_000


@dataclass(frozen=True)
class AudienceSearch:
    lister: Lister
    """The items that it allows get an audience, and its other filters hold too."""
    calibration: Calibration
    user_count: int

    def audiences(self, scorers: Partitioned[tuple[Scorer, Users]]) -> Partitioned[pa.Table]:
        """`item_id, user_id, rank, score`. All rows of an item are in one table."""
        rows = self._item_count * min(self._size, self.user_count)
        shards = int(np.clip(ceil(rows / _ROWS_IN_A_SHARD), 1, self._item_count))

        def of_task(
            batches: Iterable[tuple[Scorer, Users]],
        ) -> Iterator[tuple[ShuffleKey, pa.Table]]:
            found = (table for batch in batches for table in self._scored(*batch))
            for best in self._best_of(found):
                for shard, places in equal_runs(np.asarray(best[c.ITEM]) % shards):
                    yield (shard, task_number()), best.take(places)

        def of_shard(_: int, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            return map(self._named, self._best_of(tables))

        return Partitioned.grouped([scorers.pipe(of_task)], shards, of_shard)

    @property
    def _size(self) -> int:
        return self.lister.settings.audience_size

    @cached_property
    def _item_count(self) -> int:
        return max(int(self.lister.allowed.sum()), 1)

    def _scored(self, scorer: Scorer, users: Users) -> Iterator[pa.Table]:
        batch = PairFeatures(self.lister.context, scorer, users, self.calibration.clock)
        for pairs in self._candidates(batch):
            if pairs.nnz:
                rows = entry_rows(pairs)
                chances = self.calibration.chances(batch.of(pairs, batch.scores(pairs)))
                columns = [pairs.indices, users.ids.take(rows), users.keys[rows], chances]
                yield pa.table(columns, [c.ITEM, c.USER, KEY, c.SCORE])

    def _candidates(self, batch: PairFeatures) -> Iterator[Sparse]:
        """Users × items, a part at a time. A pair may be in two parts."""
        users = batch.users
        eligible = self.lister.eligible(users)
        own = binarise(users.ratings).sorted_indices()
        if self.lister.settings.only_rated:
            yield from _in_parts(eligible.open_entries(own))
            return
        active = max(
            ceil(len(users) * _ACTIVE_USERS * self._size / self.user_count) + _LEAST_ACTIVE_USERS,
            len(users) * EXACT_ITEMS // self._item_count,
        )
        base_rates = self.calibration.chances(batch.of_unknown_items(np.arange(len(users))))
        yield from _with_first_users(eligible, np.argsort(-base_rates, kind="stable"), active)
        if active < len(users):
            best = batch.ranked(eligible, _BEST_ITEMS)
            pairs = eligible.open_entries(own) + pairs_of(best.items, own.shape[1])
            yield from _in_parts(pairs.sorted_indices())

    def _best_of(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """One table with each item's best users, unless there are no tables."""
        held: list[pa.Table] = []
        for table in tables:
            held.append(table)
            if sum(map(len, held[1:])) > max(len(held[0]), _PAIRS_AT_ONCE):
                held = [_best(pa.concat_tables(held), self._size)]
        if held:
            yield _best(pa.concat_tables(held), self._size)

    def _named(self, best: pa.Table) -> pa.Table:
        items = np.asarray(best[c.ITEM])
        item_ids = self.lister.context.catalogue.ids.take(items)
        columns = [item_ids, best[c.USER], _places(items) + 1, best[c.SCORE]]
        return pa.table(columns, [c.ITEM, c.USER, c.RANK, c.SCORE])


def _with_first_users(eligible: Eligible, order: Array, count: int) -> Iterator[Sparse]:
    """Each allowed item with at least the first `count` users who are eligible for it."""
    missing = np.where(eligible.allowed, count, 0)
    start = 0
    while start < len(order) and len(items := np.flatnonzero(missing > 0)):
        step = min(max(count, start), max(_PAIRS_AT_ONCE // len(items), 1))
        rows = np.sort(order[start : start + step])
        pairs = eligible.open_entries(grid(rows, items, (len(order), len(missing))))
        missing -= column_counts(pairs)
        start += step
        yield pairs


def _in_parts(pairs: Sparse) -> Iterator[Sparse]:
    rows = entry_rows(pairs)
    for span in spans(row_lengths(pairs), _PAIRS_AT_ONCE):
        yield keep_entries(pairs, (rows >= span.start) & (rows < span.stop))


def _best(table: pa.Table, n: int) -> pa.Table:
    """Each item's n best distinct users, in order. A tie goes by the hash of the user's id."""
    items, keys, scores = (np.asarray(table[name]) for name in (c.ITEM, KEY, c.SCORE))
    by_pair = np.lexsort((keys, items))
    repeated = (np.diff(items[by_pair]) == 0) & (np.diff(keys[by_pair]) == 0)
    distinct = by_pair[np.append(True, ~repeated)]
    order = distinct[np.lexsort((-scores[distinct], items[distinct]))]
    return table.take(order[_places(items[order]) < n])


def _places(items: Array) -> Array:
    """For each of some sorted items, how many equal ones come before it."""
    return np.arange(len(items)) - np.searchsorted(items, items)
