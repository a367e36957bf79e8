"""Fit the rating model of `mcusia-plus` on Spark."""

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.users import Users
from mcusia_spark.engine.progress import log
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import Array, Sparse, first_columns
from mcusia_spark.models.alternating import SolvedUsers, alternate
from mcusia_spark.models.plus.cold_start import ColdStart
from mcusia_spark.models.plus.rating_model import RatingModel, standardised
from mcusia_spark.models.plus.variational import Posterior, Prior, SufficientStatistics, half_step

HalfStep = tuple[Posterior, SufficientStatistics]

# Each is a Spark job. The factors start from an SVD, so few are needed.
_ITERATIONS = 6
# The starting SVDs are fitted in one task.
_INITIAL_RATINGS = 5_000_000
_INITIAL_USERS = 400_000
# Every shard of items is sent the posteriors of its users.
_MOST_RATINGS = 25_000_000
_MOST_USERS = 400_000
# Every task holds about a kilobyte for each item.
_MOST_ITEMS = 300_000


def fit_rating_model(data: Dataset, rank: int, seed: int) -> RatingModel:
    counts = data.catalogue.counts
    attributes = data.catalogue.attributes
    scale = data.scale
    items = modelled_items(counts, _MOST_ITEMS)

    def initialise(_: int, sample: Users) -> tuple[RatingModel, float]:
        ratings = first_columns(sample.ratings, items)
        single_user_share = float(np.count_nonzero(sample.counts == 1) / sample.ratings.nnz)
        return RatingModel.initial(
            ratings, counts, attributes, scale, rank, seed
        ), single_user_share

    share = sample_share(data, _INITIAL_RATINGS, _INITIAL_USERS)
    model, single_user_share = on_sample(data, share, seed, 1, initialise)[0]
    next_prior = model.initial_item_prior()
    for iteration in range(1, _ITERATIONS + 1):
        item_prior = next_prior
        model, next_prior = _iterate(data, model, item_prior, seed)
        log.debug("rating model, iteration %d: noise variance %.4f", iteration, model.noise)
    cold_start = ColdStart.of(item_prior.coefficients, counts, single_user_share)
    return replace(model, cold_start=cold_start)


def modelled_items(counts: Array, most: int) -> int:
    """How many of the most-rated items to take. Items of equal count are all in or all out."""
    if len(counts) <= most:
        return len(counts)
    return int(np.count_nonzero(counts > counts[most])) or most


def _iterate(
    data: Dataset, model: RatingModel, item_prior: Prior, seed: int
) -> tuple[RatingModel, Prior]:
    share = sample_share(data, _MOST_RATINGS, _MOST_USERS)
    scale = data.scale
    features = model.items.features
    noise = model.noise

    def user_step(users: Users) -> SolvedUsers[HalfStep]:
        sampled = np.flatnonzero(hash_to_unit(users.keys, seed) < share)
        ratings = standardised(users.ratings[sampled], scale)
        posterior, statistics = model.fold_in(ratings)
        return SolvedUsers(ratings, lambda rows: (posterior.take(rows), statistics))

    def item_step(
        items: slice, ratings: Sparse, blocks: list[HalfStep]
    ) -> tuple[Posterior, SufficientStatistics, SufficientStatistics]:
        users = Posterior.concatenate([posterior for posterior, _ in blocks])
        user_statistics = reduce(operator.add, [statistics for _, statistics in blocks])
        posterior, item_statistics = half_step(ratings, features[items], users, item_prior, noise)
        return posterior, item_statistics, user_statistics

    ratings = share * data.sizes.ratings
    shards, order = alternate(data, model.item_count, ratings, user_step, item_step)
    posteriors, item_statistics, user_statistics = zip(*shards, strict=True)
    of_all_users = user_statistics[0]  # Every shard was sent the statistics of every block.
    updated = replace(
        model,
        items=Posterior.concatenate(list(posteriors)).take(order),
        user_prior=of_all_users.prior(),
        noise=of_all_users.noise(),
    )
    return updated, reduce(operator.add, item_statistics).prior()
