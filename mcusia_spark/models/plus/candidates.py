"""The first stage: shared taste, item neighbours and fading popularity pick the candidates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY, Eligible, rule_out
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    keep_entries,
    product_terms,
    row_lengths,
    select_columns,
    spans,
)
from mcusia_spark.linalg.topk import keep_top, padded, top_columns
from mcusia_spark.models.plus.embeddings import Folded, Geometry
from mcusia_spark.models.plus.features import features

CANDIDATES = 64

_FROM_TAIL = 8
_LINK_WEIGHT = 0.7
_COLD_COLUMNS, _MOST_COLUMNS = 512, 65_536
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Shortlist:
    items: Array
    """Users × candidates, ascending in each row, with `EMPTY` where there is none."""
    features: Array


def shortlists(
    space: Geometry, ratings: Sparse, groups: Array, eligible: Eligible, depth: int
) -> Iterator[tuple[slice, Shortlist]]:
    """Runs of users, each with `depth` candidates from the columns and a few from the tail."""
    columns, links = _columns(space, eligible.allowed), space.views.links
    outside = eligible.allowed & (np.arange(len(eligible.allowed)) >= space.views.head)
    outside[columns] = False
    damping, blocked = space.damping[columns], select_columns(eligible.blocked, columns)
    factors = np.ascontiguousarray((space.vectors(columns) * damping[:, None]).T)
    present, own_group = np.unique(groups, return_inverse=True)
    popularity = space.popularity(present[:, None], columns)
    near_links, far_links = (
        select_columns(links, columns),
        keep_entries(links, outside[links.indices]),
    )
    near_links.data = near_links.data * _LINK_WEIGHT * damping[near_links.indices]
    for rows in spans(max(len(columns), 32 * depth) + 8 * row_lengths(ratings), _CELLS_AT_ONCE):
        users = space.fold(ratings[rows], groups[rows])
        near = product_terms(users.appeal, near_links).toarray()
        scores = popularity[own_group[rows]]
        scores *= users.fading
        scores += near
        scores += users.taste @ factors
        best = top_columns(rule_out(scores, blocked[rows]), depth)
        items = np.where(np.take_along_axis(scores, best, 1) > -np.inf, columns[best], EMPTY)
        linked = np.take_along_axis(near, best, 1) / damping[best]
        if far_links.nnz:
            far_items, far_linked = _from_tail(space, users, far_links, eligible.blocked[rows])
            items, linked = np.hstack([items, far_items]), np.hstack([linked, far_linked])
            order = np.argsort(items, axis=1, kind="stable")
            items, linked = (np.take_along_axis(both, order, 1) for both in (items, linked))
        yield rows, Shortlist(items, features(space, users, items.clip(0), linked))


def attribution(space: Geometry, ratings: Sparse, items: Array) -> Array:
    """`items` × one user's rated items: each rating's term in each first-stage score."""
    appeal = space.recipe.appeal(ratings, space.recipe.weights(ratings, space.damping))
    own = space.taste_vectors[space.rows(appeal.indices)]
    linked = space.views.links[appeal.indices][:, items].toarray().T
    terms = space.vectors(items) @ own.T + _LINK_WEIGHT * linked
    return terms * appeal.data * space.damping[items, None]


def _columns(space: Geometry, allowed: Array) -> Array:
    """The items that every user is scored against: the head, and some cold items.

    Where filters leave little of the head, other items take its place.
    """
    items = np.flatnonzero(allowed)
    in_head = np.searchsorted(items, space.views.head)
    if 2 * in_head < space.views.head:
        return items[:_MOST_COLUMNS]
    return np.concatenate([items[:in_head], items[items >= space.recipe.rated][:_COLD_COLUMNS]])


def _from_tail(
    space: Geometry, users: Folded, links: Sparse, blocked: Sparse
) -> tuple[Array, Array]:
    """The best items of the tail, which only links can reach."""
    reach = users.appeal @ links
    reach = reach - reach * binarise(keep_entries(blocked, blocked.indices >= space.views.head))
    items, linked = padded(keep_top(reach, _FROM_TAIL), _FROM_TAIL, EMPTY)
    return items, _LINK_WEIGHT * linked
