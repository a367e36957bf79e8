"""Fit the lists of `mcusia-plus` on Spark: converge on a sample, then refine on all ratings."""

import operator
from collections.abc import Callable
from itertools import chain
from typing import TypeVar, cast

import numpy as np

from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.users import Users
from mcusia_spark.engine.session import cores
from mcusia_spark.linalg.sparse import Array, Sparse, first_columns
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.item_neighbours import find_neighbours, item_chunks
from mcusia_spark.models.plus.parameters import ItemTotals, Parameters, fit_parameters, ridge_of
from mcusia_spark.models.plus.ranker import Ranker, fit_ranker
from mcusia_spark.models.plus.ranker_examples import held_out_examples
from mcusia_spark.models.plus.weighting import WeightedRatings, item_damping

A = TypeVar("A")
B = TypeVar("B")

# What one task fits in seconds.
_SAMPLE_RATINGS = 1_500_000
_SAMPLE_USERS = 150_000
# Power iterations over all ratings. They start from the sample's SVD, so few are needed.
_REFINING_PASSES = 2
# The time to find neighbours goes with the pairs of ratings that share a user.
_NEIGHBOUR_PAIRS = 6e8
# Every task holds the whole sample for neighbours, so its size and their number are bounded.
_NEIGHBOUR_RATINGS = 16e6
_NEIGHBOUR_USERS = 2e6
_NEIGHBOUR_TASKS = 16
# Neighbours are found again only on a sample that is this many times the first.
_WORTHWHILE_GROWTH = 2


def fit_lists(data: Dataset, hyper: Hyperparameters) -> tuple[Parameters, Ranker | None]:
    totals = ItemTotals.of(data.catalogue.counts, data.catalogue.sums)
    share = sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)

    def first_stage(sample: Users) -> tuple[Parameters, float]:
        pairs = np.square(np.minimum(sample.counts, totals.head), dtype=float).sum() / share
        return fit_parameters(sample.ratings, totals, hyper), pairs

    def second_stage(sample: Users) -> Ranker | None:
        return fit_ranker(held_out_examples(sample.ratings, totals, hyper), hyper.seed)

    first_result, ranker = _in_two_tasks(data, share, hyper.seed, first_stage, second_stage)
    parameters, pairs = first_result
    if share == 1:
        return parameters, ranker

    for _ in range(_REFINING_PASSES):
        parameters = _refine_svds(data, parameters, hyper)
    fits_in_memory = sample_share(data, _NEIGHBOUR_RATINGS, _NEIGHBOUR_USERS)
    neighbour_share = min(fits_in_memory, _NEIGHBOUR_PAIRS / pairs)
    if "neighbours" in hyper.views and neighbour_share > _WORTHWHILE_GROWTH * share:
        parameters = _refit_neighbours(data, parameters, hyper, neighbour_share)
    return parameters, ranker


def _in_two_tasks(
    data: Dataset,
    share: float,
    seed: int,
    first: Callable[[Users], A],
    second: Callable[[Users], B],
) -> tuple[A, B]:
    """Run two functions of one sample side by side, in a single Spark job."""
    steps = (first, second)
    results = on_sample(data, share, seed, len(steps), lambda task, sample: steps[task](sample))
    return cast(tuple[A, B], tuple(results))


def _refine_svds(data: Dataset, parameters: Parameters, hyper: Hyperparameters) -> Parameters:
    """One more power iteration of both SVDs, over all ratings."""
    svd = parameters.svd
    binary_svd = parameters.binary_svd
    head = parameters.head
    damping = item_damping(parameters.counts, hyper.damping)
    scale = hyper.scale

    def gram_products(users: Users) -> Array:
        weighted = WeightedRatings.of(users.ratings, damping, scale)
        products = [svd.gram_product(first_columns(weighted.confidence, head))]
        if binary_svd.rank:
            products.append(binary_svd.gram_product(first_columns(weighted.binary, head)))
        # Summed in double precision, the order of the blocks leaves no trace in single.
        return np.hstack(products, dtype=float)

    total = data.users().map(gram_products).reduce(operator.add)
    product, binary_product = np.hsplit(total, [svd.rank])
    return parameters.with_svds(svd.updated(product), binary_svd.updated(binary_product))


def _refit_neighbours(
    data: Dataset, parameters: Parameters, hyper: Hyperparameters, share: float
) -> Parameters:
    """Each task finds the neighbours of some chunks of items, from the same larger sample."""
    chunks = item_chunks(len(data.catalogue))
    tasks = min(cores(data.blocks.spark), _NEIGHBOUR_TASKS, len(chunks))
    vectors = parameters.svd.vectors
    damping = item_damping(parameters.counts, hyper.damping)
    scale = hyper.scale

    def numbered_chunks(task: int, sample: Users) -> list[tuple[int, Sparse]]:
        confidence = WeightedRatings.of(sample.ratings, damping, scale).confidence
        found = find_neighbours(confidence, vectors, chunks[task::tasks])
        return list(zip(range(task, len(chunks), tasks), found, strict=True))

    found = dict(chain.from_iterable(on_sample(data, share, hyper.seed, tasks, numbered_chunks)))
    in_order = [found[number] for number in range(len(chunks))]
    return parameters.with_neighbours(in_order, share * ridge_of(parameters.svd, hyper.shrinkage))
