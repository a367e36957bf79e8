"""Items that the same users liked and that are alike in content, whatever the model.

    similarity(i, j) = (t · cos(raters of i and j) + (1 − t) · cos(their content)) · liveness(j)
    t = 0.95 · n / (n + 2), where i has n raters

Raters are weighted by confidence, and their cosine is shrunk. Content is a TF-IDF vector.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.cooccurrence import Shard
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.session import task_count
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    dense_product,
    entry_rows,
    keep_entries,
    row_chunks,
    row_lengths,
    row_sums,
    scale_rows,
    select_columns,
    side_by_side,
    stack,
    with_values,
)
from mcusia_spark.models.plus.content.terms import item_terms
from mcusia_spark.recommend.item_lists.counting import Measured, Similarities, count

# Content only breaks near ties for a common item. A rare one's few raters link it to anything.
_MOST_RATER_WEIGHT = 0.95
# Keeps two items with one rater in common from looking identical.
_SHRINKAGE = 2.0
# A user with k items, if that is more, counts as √(this / k): one who has everything links nothing.
_LONG_HISTORY = 100
# Content alone finds neighbours in a pool of the most rated items: of so many, and in a large
# catalogue of fewer, which make so many pairs with it.
_POOL_SIZES = (1_000, 20_000)
_POOL_PAIRS = 2e9
_UNRATED_IN_A_TASK = 5_000


def similar_items(data: Dataset, wanted: Array, allowed: Array, config: Config) -> Measured:
    """For the items that have ratings, and for those that have none."""
    index, scale = data.catalogue.index, data.scale

    def confidences(block: Block) -> Sparse:
        ratings = replace(block, events=None).users(index).ratings
        lengths = row_lengths(ratings)
        # A product of two entries has the square of this.
        damping = (_LONG_HISTORY / lengths.clip(_LONG_HISTORY)) ** 0.25
        weights = scale.confidence(ratings.data) * np.repeat(damping, lengths)
        return with_values(ratings, weights.astype(np.float32))

    counted = count(data, confidences, wanted, config)
    counts = counted.totals.counts
    by_prospect = np.argsort(-counts * counted.liveness, kind="stable")
    pool_size = config.model.similar_pool or int(np.clip(_POOL_PAIRS / len(counts), *_POOL_SIZES))
    measure = _Measure(
        norms=np.sqrt(counted.totals.squares + _SHRINKAGE).astype(np.float32),
        rater_weights=(_MOST_RATER_WEIGHT * counts / (counts + _SHRINKAGE)).astype(np.float32),
        terms=item_terms(data.catalogue, data.items.content, ["attributes"]),
        liveness=counted.liveness,
        pool=np.sort(by_prospect[allowed[by_prospect]][:pool_size]),
    )
    found = [counted.shards.flat_map(measure.of_shard)]
    unrated = np.flatnonzero(wanted & (counts == 0) & (row_lengths(measure.terms) > 0))
    if len(unrated):
        parts = np.array_split(unrated, len(unrated) // _UNRATED_IN_A_TASK + 1)
        spark = data.blocks.spark
        tasks = Partitioned.of(spark, parts, task_count(spark, len(parts)))
        found.append(tasks.flat_map(measure.of_unrated))
    return Measured(found, counted.caps + ["model.similar_pool"] * (int(allowed.sum()) > pool_size))


@dataclass(frozen=True)
class _Similarities:
    items: Array
    pool: Array
    in_pool: Array
    """Items × the pool."""
    outside: Sparse

    def best(self, rows: Array, eligible: Eligible, n: int) -> Ranked:
        columns = np.flatnonzero(eligible.allowed[self.pool])
        scores = self.in_pool if len(rows) == len(self.items) else self.in_pool[rows]
        if len(columns) < len(self.pool):
            scores = scores.take(columns, axis=1)
        ranked = eligible.best(self.pool[columns], lambda some: scores[some].copy(), n)
        ranked = ranked.first(n, ranked.scores > 0)
        if not self.outside.nnz:
            return ranked
        both = ranked.beside(eligible.best_entries(self.outside[rows], n)).matrix(eligible.width)
        return replace(eligible, boosts=None).best_entries(both, n)


@dataclass(frozen=True)
class _Measure:
    norms: Array
    rater_weights: Array
    """For each item, the weight of its raters' cosine. Content has the rest."""
    terms: Sparse
    liveness: Array
    pool: Array

    def of_shard(self, shard: Shard) -> Iterator[Similarities]:
        """In the pool, both cosines come from one product: terms stand beside the raters."""
        pool, items = self.pool, shard.items
        weights = self.rater_weights[items]
        sources = scale_rows(shard.sources, weights / self.norms[items])
        terms = scale_rows(self.terms[items], 1 - weights)
        targets = with_values(shard.targets, shard.targets.data / self.norms[shard.targets.indices])
        left = side_by_side(sources, terms)
        right = stack([select_columns(targets, pool), self.terms[pool].T.tocsr()])
        right = with_values(right, right.data * self.liveness[pool][right.indices])
        is_outside = np.ones(len(self.norms), bool)
        is_outside[pool] = False
        others = keep_entries(targets, is_outside[targets.indices])
        for rows in row_chunks(len(items), len(pool)):
            outside = self._with_content(terms[rows], sources[rows] @ others)
            yield _Similarities(items[rows], pool, dense_product(left[rows], right), outside)

    def of_unrated(self, items: Array) -> Iterator[Similarities]:
        sources = Sparse((len(items), 1), dtype=np.float32)
        return self.of_shard(Shard(items, sources, Sparse((1, len(self.norms)), dtype=np.float32)))

    def _with_content(self, terms: Sparse, cosines: Sparse) -> Sparse:
        own, others = terms[entry_rows(cosines)], self.terms[cosines.indices]
        shared = own.multiply(others).tocsr()
        scores = cosines.data + row_sums(shared, shared.data)
        return with_values(cosines, (scores * self.liveness[cosines.indices]).astype(np.float32))
