"""A user's most promising items, and what each view says of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mcusia_spark.kernels.attributes import attribute_weights, inverse_frequency, weight_shares
from mcusia_spark.kernels.plus.views import COARSE, PRIOR, Recipe, Views, nearest_cluster
from mcusia_spark.kernels.ranking import EMPTY, Eligible, rule_out
from mcusia_spark.kernels.sparse import (
    Array,
    Sparse,
    entry_rows,
    keep_entries,
    pattern,
    product_terms,
    row_lengths,
    row_sums,
    select_columns,
    spans,
    unit_rows,
)
from mcusia_spark.kernels.spectra import Spectrum
from mcusia_spark.kernels.topk import keep_top, padded, top_columns

CANDIDATES = 64

_FROM_TAIL = 8
_LINK_WEIGHT = 0.7
_BANDS = (0, 2, 12, 48, None)
_OWN_ITEMS_FOR_CLOSENESS = 256
_COLD_COLUMNS, _MOST_COLUMNS = 512, 65_536
_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Shortlist:
    items: Array
    """Users × candidates, ascending in each row, with `EMPTY` where there is none."""
    features: Array
    """Users × candidates × features. The first is the first stage's score, on a log scale."""


@dataclass(frozen=True)
class _Folded:
    """Some users, seen through the model."""

    ratings: Sparse
    weights: Sparse
    appeal: Sparse
    taste: Array
    fading: Array
    """How much popularity still counts: 1 / (1 + ratings)."""
    groups: Array


@dataclass(frozen=True)
class Viewer:
    views: Views
    recipe: Recipe
    group_lift: Array
    """Demographic groups × the first items: what a group's popularity is to everyone's."""

    def shortlists(
        self, ratings: Sparse, groups: Array, eligible: Eligible, depth: int
    ) -> Iterator[tuple[slice, Shortlist]]:
        """Runs of users, each with at least `depth` candidates if that many are eligible."""
        columns = self._columns(eligible.allowed)
        outside = eligible.allowed & (np.arange(len(eligible.allowed)) >= self.views.head)
        outside[columns] = False
        links = self.views.links
        near_links, far_links = (
            select_columns(links, columns),
            keep_entries(links, outside[links.indices]),
        )
        damping = self._damping[columns]
        factors = np.ascontiguousarray((self._vectors(columns) * damping[:, None]).T)
        popularity = self._popularity(np.arange(len(self.group_lift))[:, None], columns)
        near_links.data = near_links.data * _LINK_WEIGHT * damping[near_links.indices]
        blocked = select_columns(eligible.blocked, columns)
        costs = np.maximum(len(columns), 32 * depth) + 8 * row_lengths(ratings)
        for rows in spans(costs, 2 * _CELLS_AT_ONCE):
            users = self._fold(ratings[rows], groups[rows])
            near = product_terms(users.appeal, near_links).toarray()
            scores = popularity[users.groups]
            scores *= users.fading
            scores += near
            scores += users.taste @ factors
            best = top_columns(rule_out(scores, blocked[rows]), depth)
            items = np.where(np.take_along_axis(scores, best, 1) > -np.inf, columns[best], EMPTY)
            linked = np.take_along_axis(near, best, 1) / damping[best]
            if far_links.nnz:
                far = self._far(users, far_links, eligible.blocked[rows])
                items, linked = np.hstack([items, far[0]]), np.hstack([linked, far[1]])
                order = np.argsort(items, axis=1, kind="stable")
                items, linked = (np.take_along_axis(a, order, 1) for a in (items, linked))
            yield rows, Shortlist(items, self._features(users, items.clip(0), linked))

    def credit(self, ratings: Sparse, items: Array) -> Array:
        """`items` × one user's rated items: each rating's term in each first-stage score."""
        appeal, _ = self.views.readings(ratings, self.recipe)
        own = self._taste_vectors[np.minimum(appeal.indices, self.views.head)]
        linked = self.views.links[appeal.indices][:, items].toarray().T
        terms = self._vectors(items) @ own.T + _LINK_WEIGHT * linked
        return terms * appeal.data * self._damping[items, None]  # type: ignore[no-any-return]

    def _columns(self, allowed: Array) -> Array:
        """The items that every user is scored against: the head, and some cold items.

        Where filters leave little of the head, other items take its place.
        """
        items, head = np.flatnonzero(allowed), self.views.head
        in_head = np.searchsorted(items, head)
        if 2 * in_head < head:
            return items[:_MOST_COLUMNS]
        cold = items[items >= self.recipe.rated][:_COLD_COLUMNS]
        return np.concatenate([items[:in_head], cold])

    def _fold(self, ratings: Sparse, groups: Array) -> _Folded:
        weights = self.recipe.weights(ratings, self._damping)
        appeal = self.recipe.appeal(ratings, weights)
        taste = self._project(appeal, self._taste_vectors)
        fading = (1 / (row_lengths(ratings)[:, None] + 1)).astype(np.float32)
        return _Folded(ratings, weights, appeal, taste, fading, groups)

    def _project(self, rows: Sparse, vectors: Array) -> Array:
        """Items beyond the head all go to the last row of `vectors`, which is zero."""
        at = np.minimum(rows.indices, self.views.head)
        return Sparse((rows.data, at, rows.indptr), (rows.shape[0], len(vectors))) @ vectors  # type: ignore[no-any-return]

    def _far(self, users: _Folded, links: Sparse, blocked: Sparse) -> tuple[Array, Array]:
        """The best items of the tail, which only links can reach."""
        reach = users.appeal @ links
        blocked = pattern(keep_entries(blocked, blocked.indices >= self.views.head))
        if blocked.nnz:
            reach = reach - reach * blocked
        items, linked = padded(keep_top(reach, _FROM_TAIL), _FROM_TAIL, EMPTY)
        return items, _LINK_WEIGHT * linked

    def _features(self, users: _Folded, items: Array, linked: Array) -> Array:
        views, wanted, scale = self.views, self.recipe.views, self.recipe.scale
        vectors, counts = self._vectors(items), row_lengths(users.ratings)[:, None]
        # A user's own yardstick, so that a score does not depend on the other candidates.
        size = (
            np.linalg.norm(np.hstack([users.taste, users.fading]) @ self._spread, axis=1)[:, None]
            + 1e-9
        )
        per_size = self._damping[items] / size
        bands = [
            _dot(users.taste[:, a:b], vectors[..., a:b]) * per_size for a, b in pairwise(_BANDS)
        ]
        popular = users.fading * self._popularity(users.groups[:, None], items) / size
        first = sum(bands) + linked * per_size + popular
        coarse = vectors[..., :COARSE]
        lengths = np.sqrt(np.einsum("...i,...i", coarse, coarse)) + 1e-9
        likes = row_sums(users.ratings, scale.likes(users.ratings.data))[:, None]
        features = [
            np.log(first.clip(0) + 0.1) + first.clip(max=0),
            *bands,
            _dot(unit_rows(users.taste[:, :COARSE]), coarse) / lengths,
            (likes + 1) / (counts + 2),
            np.log1p(counts),
            np.log(size + 1e-3),
        ]
        in_head = np.minimum(items, views.head)
        if "neighbours" in wanted:
            features.append(linked * per_size)
        if "who-rated" in wanted:
            who = self._project(users.weights, self._who_vectors)
            features.append(_dot(who, self._who_vectors[in_head]) * per_size)
        if "closeness" in wanted:
            features += self._closeness(users, vectors)
        if "attributes" in wanted:
            features += self._attribute_features(users, items)
        if "support" in wanted:
            features += [
                np.log(views.counts[items] + PRIOR),
                *views.item_facts[items].transpose(2, 0, 1),
            ]
        if "clusters" in wanted:
            features.append(self._lift[self.clusters(users.ratings)[:, None], in_head])
        stacked = np.empty((len(features), *items.shape), np.float32)
        for at, feature in enumerate(features):
            stacked[at] = feature
        return stacked.clip(-10, 10, out=stacked).transpose(1, 2, 0)

    def clusters(self, ratings: Sparse) -> Array:
        appeal, _ = self.views.readings(ratings, self.recipe)
        coarse = np.pad(
            self.views.taste.vectors[:, : self.views.centres.shape[1]], ((0, 1), (0, 0))
        )
        return nearest_cluster(self._project(appeal, coarse), self.views.centres)

    def _closeness(self, users: _Folded, vectors: Array) -> list[Array]:
        """How near a candidate is to single items of the user's, and what they thought of those."""
        ratings, scale, counts = users.ratings, self.recipe.scale, row_lengths(users.ratings)
        opinion = (ratings.data - scale.mean) / (scale.spread or 1)
        opinion = opinion.clip(-5, 5) - self.views.item_facts[ratings.indices, 0]
        opinion -= np.repeat(row_sums(ratings, opinion) / (counts + 3), counts)
        terms = np.column_stack(
            [users.appeal.data, users.weights.data, opinion * users.weights.data]
        )
        own, steps = (
            np.minimum(ratings.indices, self.views.head),
            counts // _OWN_ITEMS_FOR_CLOSENESS + 1,
        )
        sums, directions = np.empty((*vectors.shape[:2], 3), np.float32), self._directions
        for user, (start, stop) in enumerate(pairwise(ratings.indptr.tolist())):
            mine = slice(start, stop, steps[user])
            cosines = vectors[user] @ directions.take(own[mine], axis=0).T
            np.maximum(cosines, 0, out=cosines)
            cosines *= cosines
            cosines *= cosines
            np.matmul(cosines, terms[mine], out=sums[user])
        lengths = np.einsum("...i,...i", vectors, vectors)[..., None]
        sums *= (steps * (counts + PRIOR) ** 0.25)[:, None, None] / (lengths**2 + 1e-30)
        return [np.log(sums[..., 0] + 0.003), sums[..., 2] / (sums[..., 1] + 0.03)]

    def _attribute_features(self, users: _Folded, items: Array) -> list[Array]:
        """How far an item's attributes lean the user's way, and the weight of Eq. 10."""
        attributes, counts = self.recipe.attributes, row_lengths(users.ratings)[:, None]
        leaning = pattern(users.ratings) @ self._places / (counts + PRIOR).astype(np.float32)
        shares = weight_shares(attribute_weights(users.ratings, attributes, self._idf))
        held = attributes[items.ravel()]
        terms = shares[entry_rows(held) // items.shape[1], held.indices] if held.nnz else held.data
        return [_dot(leaning, self._places[items]), row_sums(held, terms).reshape(items.shape)]

    def _vectors(self, items: Array) -> Array:
        """Beyond the head, an item gets the vector that is usual for its attributes."""
        vectors = self._taste_vectors.take(np.minimum(items, self.views.head), axis=0)
        if (beyond := items >= self.views.head).any():
            placed = self._places[items[beyond]] @ self._placement[1:] + self._placement[0]
            vectors[beyond] = placed * self._mass[items[beyond], None]
        return vectors

    def _popularity(self, groups: Array, items: Array) -> Array:
        lift = self._group_lift[groups, np.minimum(items, self._group_lift.shape[1] - 1)]
        return self.views.popularity[items] * lift  # type: ignore[no-any-return]

    def _shrunk(self, spectrum: Spectrum) -> Array:
        """Vectors whose products are the ridge-shrunk projection, and then a row of zeros."""
        kept = spectrum.squares / (spectrum.squares + self.recipe.ridge(spectrum))
        return np.pad(spectrum.vectors * np.sqrt(kept), ((0, 1), (0, 0)))

    @cached_property
    def _damping(self) -> Array:
        return self.views.damping(self.recipe)

    @cached_property
    def _taste_vectors(self) -> Array:
        return self._shrunk(self.views.taste)

    @cached_property
    def _who_vectors(self) -> Array:
        return self._shrunk(self.views.who)

    @cached_property
    def _directions(self) -> Array:
        return unit_rows(self._taste_vectors)

    @cached_property
    def _places(self) -> Array:
        return self.views.space.place(self.recipe.attributes)

    @cached_property
    def _idf(self) -> Array:
        return inverse_frequency(self.recipe.attributes)

    @cached_property
    def _lift(self) -> Array:
        return np.pad(self.views.lift, ((0, 0), (0, 1)))

    @cached_property
    def _group_lift(self) -> Array:
        return np.pad(self.group_lift, ((0, 0), (0, 1)), constant_values=1)

    @cached_property
    def _mass(self) -> Array:
        """The length of an item's vector grows about as this does."""
        return self.views.counts / self._damping  # type: ignore[no-any-return]

    @cached_property
    def _placement(self) -> Array:
        """A ridge regression of the head's vectors, for their mass, on 1 and the attributes."""
        head = self.views.head
        inputs = np.pad(self._places[:head], ((0, 0), (1, 0)), constant_values=1).astype(float)
        weighted = inputs.T * self._mass[:head]
        gram = weighted @ inputs + self._mass[:head].mean() * np.eye(inputs.shape[1]) / 4
        return np.linalg.solve(
            gram + 1e-9 * np.eye(len(gram)), inputs.T @ self._taste_vectors[:head]
        ).astype("f4")

    @cached_property
    def _spread(self) -> Array:
        """Takes a user's taste and fading to a vector as long as their best scores are large."""
        head = self.views.head
        factors = np.column_stack(
            [self._taste_vectors[:head] * self._damping[:head, None], self.views.popularity[:head]]
        )
        return (np.linalg.qr(factors.astype(float), mode="r").T / np.sqrt(4 * CANDIDATES)).astype(
            "f4"
        )


def _dot(of_users: Array, of_items: Array) -> Array:
    return (of_items @ of_users[:, :, None])[..., 0]  # type: ignore[no-any-return]
