"""What `mcusia-plus` learns about items. With a user's ratings, it gives every view of the user."""

from dataclasses import dataclass, replace

import numpy as np

from mcusia_spark.data.scale import Scale
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_sums,
    entry_rows,
    first_columns,
    row_lengths,
    stack,
    unit_rows,
    with_values,
)
from mcusia_spark.linalg.svd import Spectrum
from mcusia_spark.models.plus.attribute_space import AttributeSpace
from mcusia_spark.models.plus.item_neighbours import find_links, source_chunks

COARSE = 32
"""The leading directions, which place a user among the clusters."""
PRIOR = 5
"""How many average ratings every count starts with."""

_HEAD_ITEMS, _HEAD_SHARE = (4_096, 32_768), 0.9
_SWEEPS, _WHO_SWEEPS, _WHO_RANK, _ATTRIBUTE_RANK = 4, 3, 48, 32
_RIDGE_AT = 15
_CLUSTERS, _CLUSTER_ROUNDS, _USERS_FOR_CLUSTERS, _LIFT_PRIOR = 12, 10, 10_000, 10


@dataclass(frozen=True)
class Recipe:
    views: tuple[str, ...]
    rank: int
    shrinkage: float
    damping: float
    seed: int
    scale: Scale
    attributes: Sparse
    rated: int
    """How many items have ratings. They come first."""

    def weights(self, ratings: Sparse, damping: Array) -> Sparse:
        """Who rated what, damped by the activity of the user and of the item."""
        counts = row_lengths(ratings)
        of_user = np.repeat(((counts + PRIOR) ** -0.25).astype(np.float32), counts)
        return with_values(ratings, of_user / damping[ratings.indices])

    def appeal(self, ratings: Sparse, weights: Sparse) -> Sparse:
        return with_values(ratings, self.scale.confidence(ratings.data) * weights.data)

    def ridge(self, spectrum: Spectrum) -> float:
        squares = spectrum.squares
        return self.shrinkage * float(
            squares[min(_RIDGE_AT, len(squares) // 2)] if len(squares) else 1
        )


@dataclass(frozen=True)
class Views:
    taste: Spectrum
    """Of appeal, over the head: the most-rated items."""
    who: Spectrum
    """Of who rated what, whatever they thought of it."""
    links: Sparse
    counts: Array
    """Each item's ratings; a typical number for an item without any."""
    item_facts: Array
    """Each item's mean rating, its share of likes, and the activity of its raters."""
    popularity: Array
    space: AttributeSpace
    centres: Array
    lift: Array
    """Clusters × head: the log of how much more a cluster rates an item than everyone does."""

    @property
    def head(self) -> int:
        return len(self.taste.vectors)

    def damping(self, recipe: Recipe) -> Array:
        return _damping(self.counts, recipe)

    def readings(self, ratings: Sparse, recipe: Recipe) -> tuple[Sparse, Sparse]:
        """The matrices of which `taste` and `who` are the spectra, but over all items."""
        weights = recipe.weights(ratings, self.damping(recipe))
        return recipe.appeal(ratings, weights), weights

    def with_spectra(self, taste: Spectrum, who: Spectrum) -> "Views":
        """Finer spectra, with the clusters' centres turned to their directions."""
        turn = self.taste.vectors[:, :COARSE].T.astype(float) @ taste.vectors[:, :COARSE]
        return replace(self, taste=taste, who=who, centres=(self.centres @ turn).astype("f4"))

    def with_links(self, chunks: list[Sparse], ridge: float) -> "Views":
        links = stack(chunks)
        return replace(self, links=with_values(links, links.data / np.float32(ridge)))


def head_size(counts: Array) -> int:
    covering = np.searchsorted(counts.cumsum(), _HEAD_SHARE * counts.sum()) + 1
    return int(min(np.count_nonzero(counts), np.clip(covering, *_HEAD_ITEMS)))


def fit_views(ratings: Sparse, counts: Array, sums: Array, head: int, recipe: Recipe) -> Views:
    """`ratings` may be a sample; `counts` and `sums` are of all the ratings of each item."""
    scale, size = recipe.scale, ratings.shape[1]
    typical = np.where(
        (counts > 0) | (np.arange(size) < head), counts, np.median(counts[counts > 0])
    )
    damping, activity = _damping(typical, recipe), row_lengths(ratings)
    weights = recipe.weights(ratings, damping)
    appeal = recipe.appeal(ratings, weights)
    in_head, sampled = first_columns(appeal, head), column_sums(ratings, np.ones(ratings.nnz))

    def item_average(values: Array) -> Array:
        return (column_sums(ratings, values) + PRIOR * values.mean()) / (sampled + PRIOR)

    facts = [
        (sums - counts * scale.mean) / (scale.spread or 1) / (counts + PRIOR),
        item_average(scale.likes(ratings.data)),
        item_average(np.log1p(activity)[entry_rows(ratings)]),
    ]
    taste = Spectrum.of(in_head, recipe.rank, _SWEEPS, recipe.seed)
    who = Spectrum(taste.squares[:0], taste.vectors[:, :0])
    if "who-rated" in recipe.views and scale.low < scale.high:
        rated = first_columns(weights, head)
        who = Spectrum.of(rated, _WHO_RANK, _WHO_SWEEPS, recipe.seed, taste.vectors)
    some = np.flatnonzero(activity)[:: 1 + len(activity) // _USERS_FOR_CLUSTERS]
    centres = _cluster_centres(in_head[some] @ taste.vectors[:, :COARSE], recipe.seed)
    lift = np.zeros((0, head), np.float32)
    if "clusters" in recipe.views:
        lift = _lift(
            binarise(in_head),
            nearest_cluster(in_head @ taste.vectors[:, :COARSE], centres),
            len(centres),
        )
    attribute_rank = _ATTRIBUTE_RANK if "attributes" in recipe.views else 0
    views = Views(
        taste,
        who,
        Sparse((size, size), dtype=np.float32),
        typical.astype(np.float32),
        np.column_stack(facts).astype(np.float32),
        (column_sums(appeal, appeal.data) * damping / np.count_nonzero(activity)).astype("f4"),
        AttributeSpace.of(recipe.attributes, counts, attribute_rank),
        centres,
        lift,
    )
    if "neighbours" not in recipe.views:
        return views
    return views.with_links(
        find_links(appeal, taste.vectors, source_chunks(size)), recipe.ridge(taste)
    )


def nearest_cluster(coarse_tastes: Array, centres: Array) -> Array:
    return (coarse_tastes @ centres.T).argmax(axis=1)


def _damping(counts: Array, recipe: Recipe) -> Array:
    return ((counts + PRIOR) ** recipe.damping).astype(np.float32)


def _cluster_centres(coarse_tastes: Array, seed: int) -> Array:
    """Spherical k-means."""
    points, count = unit_rows(coarse_tastes), np.clip(len(coarse_tastes) // 50, 1, _CLUSTERS)
    centres = points[np.random.default_rng(seed).choice(len(points), count, replace=False)]
    for _ in range(_CLUSTER_ROUNDS):
        centres = unit_rows(np.eye(count, dtype="f4")[nearest_cluster(points, centres)].T @ points)
    return centres


def _lift(rated: Sparse, members: Array, clusters: int) -> Array:
    actual = (rated.T @ np.eye(clusters, dtype=np.float32)[members]).T
    expected = np.outer(actual.sum(axis=1), actual.sum(axis=0)) / max(actual.sum(), 1)
    return np.log((actual + _LIFT_PRIOR) / (expected + _LIFT_PRIOR))
