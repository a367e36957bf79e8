"""Fit the list half of `mcusia-plus`: converge on a capped sample, then refine on everything."""

import operator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.engine.session import cores
from mcusia_spark.linalg.sparse import Array, Sparse, first_columns
from mcusia_spark.models.plus.item_neighbours import find_links, source_chunks
from mcusia_spark.models.plus.parameters import Recipe, Views, fit_views, head_size
from mcusia_spark.models.plus.ranker import Blend, learn_blend

_SAMPLE_RATINGS, _SAMPLE_USERS = 1_500_000, 150_000
_REFINING_PASSES = 2
_LINK_PAIRS, _LINK_RATINGS, _LINK_USERS, _LINK_TASKS = 6e8, 16e6, 2e6, 16


def fit_taste(data: Dataset, recipe: Recipe) -> tuple[Views, Blend | None]:
    counts, sums = data.catalogue.counts, data.catalogue.sums
    head, share = head_size(counts), sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)

    def views_or_blend(job: int, sample: Users) -> Any:
        if job:
            return learn_blend(sample.ratings, counts, sums, head, recipe)
        pairs = np.square(np.minimum(sample.counts, head), dtype=float).sum() / share
        return fit_views(sample.ratings, counts, sums, head, recipe), pairs

    (views, pairs), blend = on_sample(data, share, recipe.seed, 2, views_or_blend)
    if share < 1:
        for _ in range(_REFINING_PASSES):
            views = _refined(data, views, recipe)
        # Sparse ratings have few pairs each, so links can afford far more of them.
        link_share = min(sample_share(data, _LINK_RATINGS, _LINK_USERS), _LINK_PAIRS / pairs)
        if "neighbours" in recipe.views and link_share > 2 * share:
            views = _relinked(data, views, recipe, link_share)
    return views, blend


def _refined(data: Dataset, views: Views, recipe: Recipe) -> Views:
    """One more sweep of both spectra, over all ratings."""
    light, spectra = _without_links(views), (views.taste, views.who)

    def pulled(users: Users) -> Array:
        readings = (first_columns(r, light.head) for r in light.readings(users.ratings, recipe))
        parts = [spectrum.pull(rows) for spectrum, rows in zip(spectra, readings, strict=True)]
        # Summed in double precision, the order of the blocks leaves no trace in single.
        return np.hstack(parts, dtype=float)

    taste, who = np.hsplit(
        data.users().map(pulled).reduce(operator.add), [len(views.taste.squares)]
    )
    return views.with_spectra(views.taste.swept(taste), views.who.swept(who))


def _relinked(data: Dataset, views: Views, recipe: Recipe, share: float) -> Views:
    light, chunks = _without_links(views), source_chunks(len(data.catalogue))
    jobs = min(cores(data.blocks.spark), _LINK_TASKS, len(chunks))

    def some_links(job: int, sample: Users) -> list[tuple[int, Sparse]]:
        appeal, _ = light.readings(sample.ratings, recipe)
        found = find_links(appeal, light.taste.vectors, chunks[job::jobs])
        return list(zip(range(job, len(chunks), jobs), found, strict=True))

    found = dict(chain.from_iterable(on_sample(data, share, recipe.seed, jobs, some_links)))
    return views.with_links([found[at] for at in sorted(found)], share * recipe.ridge(views.taste))


def _without_links(views: Views) -> Views:
    return replace(views, links=Sparse((0, 0)))
