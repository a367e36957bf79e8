"""Items that share baskets more often than their popularity explains.

    similarity(i, j) = (w_ij − w_i · w_j / w) / √((n_i + s) · (n_j + s)) · liveness(j)

w_ij, w_i and w are the weights of the baskets with both items, with item i, and of all. A basket of
k items weighs 1 / (k − 1), or bulk orders would tie their items to everything. n_i is the number of
baskets with item i, and s the shrinkage.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.config.durations import seconds_in
from mcusia_spark.data.baskets import baskets_of, has_baskets, has_sessions
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.cooccurrence import Shard
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.errors import InputError
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    entry_rows,
    keep_entries,
    row_lengths,
    with_values,
)
from mcusia_spark.recommend.item_lists.counting import (
    Measured,
    Similarities,
    SparseSimilarities,
    Totals,
    count,
)

# In baskets. It keeps two rare items from looking inseparable.
_SHRINKAGE = 10
# One basket is an accident.
_FEWEST_BASKETS = 2
# A smaller excess, as a share of the count, is rounding.
_LEAST_EXCESS = 1e-3


def session_gap(data: Dataset, config: Config) -> float | None:
    """None if the log names its baskets."""
    if has_baskets(data):
        return None
    if not has_sessions(data):
        raise InputError(
            "--together needs a basket_id or a timestamp in the events. Without it, similar-items "
            "finds the items that the same users had"
        )
    return seconds_in(config.input.session_gap)


def bought_together(data: Dataset, wanted: Array, allowed: Array, config: Config) -> Measured:
    index = data.catalogue.index
    gap = session_gap(data, config)

    def weighted_baskets(block: Block) -> Sparse:
        baskets = baskets_of(block, index, gap)
        sizes = row_lengths(baskets)
        # A product of two entries is the basket's weight.
        roots = ((sizes - 1).clip(1) ** -0.5).astype(np.float32)
        return with_values(baskets, np.repeat(roots, sizes))

    counted = count(data, weighted_baskets, wanted, config)
    measure = _Measure(counted.totals, counted.liveness * allowed)
    return Measured([counted.shards.flat_map(measure.of)], counted.caps)


@dataclass(frozen=True)
class _Measure:
    totals: Totals
    liveness: Array

    def of(self, shard: Shard) -> Iterator[Similarities]:
        alone = self.totals.squares
        norms = np.sqrt(self.totals.counts + _SHRINKAGE)
        for items, sums in _with_counts(shard).products():
            both = keep_entries(
                with_values(sums, sums.data.real), sums.data.imag >= _FEWEST_BASKETS
            )
            own, others = items[entry_rows(both)], both.indices
            excess = both.data - alone[own] * alone[others] / self.totals.weight
            scores = excess / (norms[own] * norms[others]) * self.liveness[others]
            kept = (excess > _LEAST_EXCESS * both.data) & (scores > 0)
            scores = keep_entries(with_values(both, scores.astype(np.float32)), kept)
            yield SparseSimilarities(items, scores)


def _with_counts(shard: Shard) -> Shard:
    """One product then gives the baskets' weights as real parts, and their number as imaginary.

    All entries of a basket in `targets` are equal, so their value can move to `sources`.
    """
    sources, targets = shard.sources, shard.targets
    of_baskets = np.append(targets.data, np.float32(0))[targets.indptr[:-1]]
    weights = sources.data * of_baskets[sources.indices] + np.complex64(1j)
    ones = np.ones(targets.nnz, np.complex64)
    return Shard(shard.items, with_values(sources, weights), with_values(targets, ones))
