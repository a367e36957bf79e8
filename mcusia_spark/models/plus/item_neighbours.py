"""Item neighbours: the strongest co-occurrences that the truncated SVD leaves unexplained."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.data.cooccurrence import Sampling, Shard
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    dense_product,
    entry_rows,
    first_columns,
    from_rows,
    keep_entries,
    padded_to,
    product_at,
    row_chunks,
    row_lengths,
    stack,
    with_values,
)
from mcusia_spark.linalg.svd import TruncatedSvd
from mcusia_spark.linalg.topk import keep_top, top_columns
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.item_statistics import ItemTotals

MOST_NEIGHBOURS = 64
# Where the factors explain most, a sample's weaker residuals are noise.
_SAMPLED_NEIGHBOURS = 32
# They take a second or two, so a small catalogue gets no fewer.
_FEWEST_PAIRS = 250_000_000
# An item's neighbours in a short tail, whose co-occurrences are few and noisy.
_IN_A_SHORT_TAIL = 4
_LINKS_TO_A_TAIL_ITEM = 2
# With so many raters, a residual's noise is taken to be as large as its signal.
_RATERS_FOR_EVEN_NOISE = 1_000
# A term of a sparse product costs about as much as this many cells of a dense one.
_CELLS_PER_TERM = 12
# Selection is slow among equal scores, and most are 0. An offset this small parts only those.
_TIE_BREAK = 1e-20

Rows = tuple[Array, Sparse]
"""Some items, and their rows of the items × items matrix of neighbours."""


@dataclass(frozen=True)
class NeighbourSearch:
    """For the k entries in each row of XᵀX − VΣ²Vᵀ that are largest in size.

    Beyond the head, V is 0. A long tail competes for the k places, and a short one gets a few more.
    """

    svd: TruncatedSvd
    long_tail: bool
    counts: Array
    sampling: Sampling
    k: int

    @staticmethod
    def of(
        svd: TruncatedSvd, totals: ItemTotals, lengths: Array, hyper: Hyperparameters
    ) -> "NeighbourSearch":
        """`lengths` are the numbers of ratings of a sample of the users."""
        pairs = max(hyper.caps.neighbour_pairs * hyper.rated_items, _FEWEST_PAIRS)
        sampling = Sampling.within(pairs, totals.counts, lengths)
        k = MOST_NEIGHBOURS if totals.long_tail or sampling.counts_all else _SAMPLED_NEIGHBOURS
        room = max(hyper.caps.neighbour_entries // hyper.rated_items, 1)
        return NeighbourSearch(svd, totals.long_tail, totals.counts, sampling, min(k, room))

    @property
    def head(self) -> int:
        return len(self.svd.vectors)

    def in_shard(self, shard: Shard) -> Rows:
        """The rows of the head still lack their links to a short tail."""
        width = shard.width
        if self.long_tail:
            found = _in_order(self._strongest(shard, self.k), width)
        else:
            to_head = replace(shard, targets=first_columns(shard.targets, self.head))
            tail = shard.take(slice(np.searchsorted(shard.items, self.head), None))
            in_tail = keep_entries(tail.targets, tail.targets.indices >= self.head)
            found = _in_order(self._strongest(to_head, self.k), width)
            within_tail = self._strongest(replace(tail, targets=in_tail), _IN_A_SHORT_TAIL)
            found += _in_order(within_tail, width)
        found.data *= np.repeat(self._trust(), row_lengths(found))
        return shard.items, found[shard.items]

    def joined(self, found: Iterable[Rows]) -> Sparse:
        """Items × items, from the rows of all shards."""
        width = len(self.counts)
        neighbours = _in_order(found, width)
        if self.long_tail:
            return neighbours
        # A common item's row is sampled, so its links to the tail are taken from their other end.
        tail = np.arange(self.head, width)
        nearest = keep_top(neighbours[self.head :, : self.head], _LINKS_TO_A_TAIL_ITEM)
        to_tail = _in_order([(tail, nearest)], width).T.tocsr()
        return neighbours + keep_top(to_tail, _IN_A_SHORT_TAIL)

    def _trust(self) -> Array:
        """Shrinks each item's row by the noise that sampling added to it. 1 if it added none."""
        chances = self.sampling.chances
        sampled = chances * self.counts
        return (sampled + chances * _RATERS_FOR_EVEN_NOISE) / (sampled + _RATERS_FOR_EVEN_NOISE)

    def _strongest(self, shard: Shard, k: int) -> Iterator[Rows]:
        crowded = shard.pairs * _CELLS_PER_TERM > shard.width
        yield from self._dense_rows(shard.take(np.flatnonzero(crowded)), k)
        yield from self._sparse_rows(shard.take(np.flatnonzero(~crowded)), k)

    def _dense_rows(self, shard: Shard, k: int) -> Iterator[Rows]:
        width = shard.width
        tie_breaks = np.linspace(2 * _TIE_BREAK, _TIE_BREAK, width, dtype=np.float32)
        for chunk in row_chunks(len(shard.items), width):
            items = shard.items[chunk]
            residuals = dense_product(shard.sources[chunk], shard.targets)
            in_head = residuals[: np.searchsorted(items, self.head), : self.head]
            if self.sampling.counts_all:
                in_head -= self._scaled(items[: len(in_head)]) @ self.svd.vectors.T
            else:  # The same on average, and it takes out the sample's noise along the factors.
                in_head -= in_head @ self.svd.vectors @ self.svd.vectors.T
            own = np.flatnonzero(items < width)
            residuals[own, items[own]] = 0
            columns = top_columns(np.abs(residuals) + tie_breaks, k)
            values = np.take_along_axis(residuals, columns, 1).ravel()
            rows = from_rows(values, columns.ravel(), np.full(len(items), columns.shape[1]), width)
            yield items, keep_entries(rows, values != 0)

    def _sparse_rows(self, shard: Shard, k: int) -> Iterator[Rows]:
        """Only items that occur together are looked at."""
        for items, counts in shard.products():
            in_head = np.searchsorted(items, self.head)
            known = np.flatnonzero(counts.indices[: counts.indptr[in_head]] < self.head)
            cells = entry_rows(counts)[known], counts.indices[known]
            residuals = counts.data.copy()
            residuals[known] -= product_at(self._scaled(items[:in_head]), self.svd.vectors, *cells)
            yield items, keep_top(with_values(counts, residuals), k, by_size=True)

    def _scaled(self, items: Array) -> Array:
        """The rows of VΣ² for some items of the head."""
        return self.svd.vectors[items] * self.svd.eigenvalues


def _in_order(found: Iterable[Rows], width: int) -> Sparse:
    """Items × items. The row of an item that is not among those found is empty."""
    nothing = (np.array([width]), Sparse((1, width), dtype=np.float32))
    items, rows = zip(*found, nothing, strict=True)
    order = np.concatenate(items)
    places = np.full(width + 1, len(order) - 1)
    places[order] = np.arange(len(order))
    return stack([padded_to(some, some.shape[0], width) for some in rows])[places[:width]]
