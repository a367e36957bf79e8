"""Lists for items under the filters of users' lists, from saved neighbours or from a count."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from mcusia_spark import columns as c
from mcusia_spark.config import Config, ListSettings
from mcusia_spark.data.baskets import has_baskets, has_sessions
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey, task_number
from mcusia_spark.engine.session import together
from mcusia_spark.linalg.boosts import Boosts
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.matches import Overlap
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse, from_rows, row_chunks, row_lengths, stack
from mcusia_spark.recommend.attribute_cap import capped
from mcusia_spark.recommend.item_lists.counting import Similarities, SparseSimilarities
from mcusia_spark.recommend.item_lists.similar import similar_items
from mcusia_spark.recommend.item_lists.together import bought_together, session_gap
from mcusia_spark.recommend.rules import Rules

# Saved neighbours are held by the driver.
_MOST_SAVED_PAIRS = 20_000_000


@dataclass(frozen=True)
class Nearest:
    similarities: Sparse
    """Items × items: each one's greatest."""
    caps: list[str]


Neighbours = dict[str, Nearest]
"""By the name of their kind."""


@dataclass(frozen=True)
class ItemLister:
    catalogue: Catalogue
    settings: ListSettings
    allowed: Array
    rules: Rules = field(default_factory=Rules)
    shared: tuple[Sparse, ...] = ()
    """For each match, items × values. Two items must share a value, unless one has none."""

    @property
    def length(self) -> int:
        return min(self.settings.top_n, len(self.allowed))

    def lists(self, found: Similarities) -> Ranked:
        items = found.items
        ones = np.ones(len(items), np.int32)
        itself = from_rows(ones.astype(np.float32), items, ones, len(self.allowed))
        factors = self.rules.factors
        boosts = None if factors is None else Boosts(factors, Sparse(itself.shape))
        matches = tuple(Overlap(items, values) for values in self.shared)

        def listed(eligible: Eligible) -> Ranked:
            def rank(rows: Array, depth: int) -> Ranked:
                return found.best(rows, eligible.take(rows), depth)

            start = Ranked.empty(len(items), 0)
            cap, attributes = self.settings.max_per_attribute, self.catalogue.attributes
            return capped(rank, start, self.length, cap, attributes, eligible.allowed)

        eligible = Eligible(self.allowed, itself, None, matches, boosts)
        if self.rules.categories is None:
            return listed(eligible)
        categories = self.rules.category_masks(1)
        return Ranked.beside(*(listed(eligible.among(own)) for (own,) in categories))

    def table(self, items: Array, ranked: Ranked) -> pa.Table:
        rows, others, rest = self.rules.placed(ranked)
        columns = {
            c.ITEM: self.catalogue.ids.take(items[rows]),
            c.SIMILAR_ITEM: self.catalogue.ids.take(others),
            c.RANK: rest.pop(c.RANK),
            c.SIMILARITY: rest.pop(c.SCORE),
        }
        return pa.table(columns | rest)


def item_lists(
    data: Dataset,
    lister: ItemLister,
    wanted: Array,
    saved: Neighbours,
    config: Config,
    by_baskets: bool,
) -> tuple[Partitioned[pa.Table], list[str]]:
    """The lists, and the caps that applied. Only what `saved` cannot give is counted."""
    parts, caps = [], set()
    if nearest := saved.get(_kind(data, config, by_baskets)):
        depth = _saved_depth(data, config)
        tables, wanted = _from_saved(lister, nearest.similarities, depth, wanted)
        parts.append(Partitioned.of(data.blocks.spark, tables, 1))
        caps.update(nearest.caps)
    if wanted.any():
        measure = bought_together if by_baskets else similar_items
        measured = measure(data, wanted, lister.allowed, config)
        for found in measured.parts:
            parts.append(found.map(lambda some: lister.table(some.items, lister.lists(some))))
        caps.update(measured.caps)
    return _in_turn(parts), sorted(caps)


def neighbours_to_save(data: Dataset, config: Config) -> Neighbours:
    """Bought together is among them for a log of events that has baskets or times."""
    catalogue = data.catalogue
    depth = _saved_depth(data, config)
    if not depth:
        return {}
    everything = np.ones(len(catalogue), bool)
    lister = ItemLister(catalogue, ListSettings(top_n=depth), everything)

    def nearest(by_baskets: bool) -> tuple[str, Nearest]:
        measure = bought_together if by_baskets else similar_items
        parts = [(np.zeros(0, int), Sparse((0, len(catalogue)), dtype=np.float32))]
        measured = measure(data, everything, everything, config)
        for found in measured.parts:
            lists = found.map(lambda some: (some.items, lister.lists(some).matrix(len(everything))))
            parts += lists.collect()
        items = np.concatenate([some for some, _ in parts])
        rows = np.full(len(catalogue), len(items))
        rows[items] = np.arange(len(items))
        none = Sparse((1, len(catalogue)), dtype=np.float32)
        similarities = stack([*(own for _, own in parts), none])[rows]
        return _kind(data, config, by_baskets), Nearest(similarities, measured.caps)

    is_shop = data.schema.implicit and (has_baskets(data) or has_sessions(data))
    kinds = [False, True] if is_shop else [False]
    return dict(together(*(partial(nearest, kind) for kind in kinds)))


def _saved_depth(data: Dataset, config: Config) -> int:
    return min(config.model.saved_neighbours, _MOST_SAVED_PAIRS // len(data.catalogue))


def _kind(data: Dataset, config: Config, by_baskets: bool) -> str:
    if not by_baskets:
        return "similar"
    gap = session_gap(data, config)
    return "baskets" if gap is None else f"sessions-{gap:.0f}"


def _from_saved(
    lister: ItemLister, neighbours: Sparse, depth: int, wanted: Array
) -> tuple[list[pa.Table], Array]:
    """The lists that no unsaved neighbour could enter, and the items that are left."""
    was_cut = row_lengths(neighbours) == depth
    # What a boost could make of an item that was too far to be saved.
    reach = np.zeros(len(was_cut))
    if lister.rules.factors is not None and was_cut.any():
        farthest = neighbours[np.flatnonzero(was_cut)].data.reshape(-1, depth).min(axis=1)
        reach[was_cut] = farthest * lister.rules.factors[lister.allowed].max(initial=0)
    left = wanted.copy()
    tables = []
    asked = np.flatnonzero(wanted)
    for rows in row_chunks(len(asked), lister.length * lister.rules.lists_each):
        items = asked[rows]
        ranked = lister.lists(SparseSimilarities(items, neighbours[items]))
        unbeaten = (ranked.items != EMPTY) & (ranked.scores >= reach[items, None])
        done = unbeaten.all(axis=1) | ~was_cut[items]
        tables.append(lister.table(items[done], ranked.take(done)))
        left[items[done]] = False
    return tables, left


def _in_turn(parts: list[Partitioned[pa.Table]]) -> Partitioned[pa.Table]:
    def keyed(table: pa.Table) -> tuple[ShuffleKey, pa.Table]:
        return (task_number(), 0), table

    def unchanged(_: int, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return tables

    if len(parts) == 1:
        return parts[0]
    tasks = max(part.partitions for part in parts)
    return Partitioned.grouped([part.map(keyed) for part in parts], tasks, unchanged)
