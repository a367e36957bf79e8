"""Fit the lists of `mcusia-plus` on Spark: in one task, or by passes over all blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcusia_spark.data.cooccurrence import item_shards
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share, subsample
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.sparse import Array, Sparse, first_columns, keep_entries
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.item_index import ItemIndex
from mcusia_spark.models.plus.item_neighbours import MOST_NEIGHBOURS, NeighbourSearch, Rows
from mcusia_spark.models.plus.item_statistics import ItemSums, ItemTotals, wanted_head
from mcusia_spark.models.plus.parameters import Parameters, fit_factors, fit_parameters
from mcusia_spark.models.plus.ranker import Ranker, fit_ranker
from mcusia_spark.models.plus.ranker_examples import HeldOut, cross_validated_examples
from mcusia_spark.models.plus.weighting import WeightedRatings, item_damping

# A user costs one task about as much as this many ratings.
_RATINGS_PER_USER = 10
# Power iterations over all ratings. They start from the sample's SVD, so few are needed.
_REFINING_PASSES = 2


def fit_lists(data: Dataset, hyper: Hyperparameters) -> tuple[Parameters, Ranker | None]:
    totals = ItemTotals.of(data.catalogue.counts, data.catalogue.sums, hyper.caps.factor_items)
    share = first_share(data, hyper.caps.sample_ratings)
    if share == 1:
        return _fit_in_tasks(data, totals, hyper)
    return _fit_over_blocks(data, totals, hyper, share)


def timeless_caps(data: Dataset, parameters: Parameters, hyper: Hyperparameters) -> dict[str, bool]:
    """For each setting that bounds these lists, whether it applied to this data."""
    caps = hyper.caps
    entries = MOST_NEIGHBOURS * hyper.rated_items * ("neighbours" in hyper.views)
    return {
        "sample_ratings": first_share(data, caps.sample_ratings) < 1,
        "factor_items": wanted_head(data.catalogue.counts) > caps.factor_items,
        "neighbour_pairs": parameters.sampled_neighbours,
        "neighbour_entries": entries > caps.neighbour_entries,
    }


def first_share(data: Dataset, ratings: int) -> float:
    """Of the users, for a fit in one task."""
    return sample_share(data, ratings, ratings / _RATINGS_PER_USER)


def _fit_in_tasks(
    data: Dataset, totals: ItemTotals, hyper: Hyperparameters
) -> tuple[Parameters, Ranker | None]:
    """The first stage sees every rating, so the ranker is trained beside it on fits of its own."""
    steps: list[Callable[[Sparse], Any]] = [
        lambda ratings: fit_parameters(ratings, totals, hyper),
        lambda ratings: fit_ranker(cross_validated_examples(ratings, totals, hyper), hyper.seed),
    ]
    parameters, ranker = on_sample(
        data, 1, hyper.seed, len(steps), lambda task, users: steps[task](users.ratings)
    )
    return parameters, ranker


def _fit_over_blocks(
    data: Dataset, totals: ItemTotals, hyper: Hyperparameters, share: float
) -> tuple[Parameters, Ranker | None]:
    """A few ratings are held out of the one first stage, and train the ranker against it."""
    held_out = HeldOut.of(data.sizes.raters, totals, hyper, share)

    def start(_: int, sample: Users) -> tuple[Parameters, ItemTotals, Users]:
        held = held_out.among(sample)
        remaining = totals.without(keep_entries(sample.ratings, held))
        ratings = keep_entries(sample.ratings, ~held)
        tested = subsample(sample, held_out.share, hyper.seed)
        return fit_factors(ratings, remaining, hyper), remaining, tested

    ((parameters, totals, tested),) = on_sample(data, share, hyper.seed, 1, start)
    blocks = _weighted_blocks(data, held_out, item_damping(parameters.counts, hyper.damping), hyper)
    for passes_left in reversed(range(_REFINING_PASSES)):
        parameters = _refined(blocks, parameters, None if passes_left else totals, hyper)
    if "neighbours" in hyper.views:
        search = NeighbourSearch.of(parameters.svd, totals, tested.counts, hyper)
        parameters = parameters.with_neighbours(search, _found(blocks, search, hyper.seed), hyper)

    def train(sample: Users) -> Ranker | None:
        return fit_ranker(held_out.examples(ItemIndex(parameters, hyper), sample), hyper.seed)

    return parameters, Partitioned.of(data.blocks.spark, [tested], 1).map(train).collect()[0]


Blocks = Partitioned[tuple[int, WeightedRatings]]


def _weighted_blocks(
    data: Dataset, held_out: HeldOut, damping: Array, hyper: Hyperparameters
) -> Blocks:
    """Each block's number, and its ratings but for those held out."""
    index = data.catalogue.index
    scale = hyper.scale

    def weighted(users: Users) -> WeightedRatings:
        ratings = keep_entries(users.ratings, ~held_out.among(users))
        return WeightedRatings.of(ratings, damping, scale)

    return data.blocks.map(lambda block: (block.number, weighted(block.users(index))))


@dataclass(frozen=True)
class _Pass:
    gram_products: Array
    sums: ItemSums | None

    def __add__(self, other: "_Pass") -> "_Pass":
        sums = self.sums and other.sums and self.sums + other.sums
        return _Pass(self.gram_products + other.gram_products, sums)


def _refined(
    blocks: Blocks, parameters: Parameters, totals: ItemTotals | None, hyper: Hyperparameters
) -> Parameters:
    """After one more power iteration of both SVDs. With `totals`, the items are counted too."""
    svd = parameters.svd
    binary_svd = parameters.binary_svd
    head = parameters.head
    scale = hyper.scale
    counting = totals is not None

    def of_block(block: tuple[int, WeightedRatings]) -> _Pass:
        _, weighted = block
        products = [svd.gram_product(first_columns(weighted.confidence, head))]
        if binary_svd.rank:
            products.append(binary_svd.gram_product(first_columns(weighted.binary, head)))
        # Summed in double precision, the order of the blocks leaves no trace in single.
        sums = ItemSums.of(weighted, scale) if counting else None
        return _Pass(np.hstack(products, dtype=float), sums)

    total = blocks.map(of_block).reduce(_Pass.__add__)
    product, binary_product = np.hsplit(total.gram_products, [svd.rank])
    parameters = parameters.with_svds(svd.updated(product), binary_svd.updated(binary_product))
    return parameters.with_sums(totals, total.sums, hyper) if totals and total.sums else parameters


def _found(blocks: Blocks, search: NeighbourSearch, seed: int) -> list[Rows]:
    confidence = blocks.map(lambda block: (block[0], block[1].confidence))
    shards = item_shards(confidence, search.sampling, seed)
    return shards.map(search.in_shard).collect()
