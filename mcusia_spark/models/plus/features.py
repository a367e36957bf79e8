"""What each view says of a user's candidates."""

from itertools import pairwise

import numpy as np

from mcusia_spark.kernels.attributes import attribute_weights, weight_shares
from mcusia_spark.linalg.sparse import Array, binarise, entry_rows, row_lengths, row_sums, unit_rows
from mcusia_spark.models.plus.embeddings import Folded, Geometry
from mcusia_spark.models.plus.parameters import COARSE, PRIOR

_BANDS = (0, 2, 12, 48, None)
_OWN_ITEMS_FOR_CLOSENESS = 256


def features(space: Geometry, users: Folded, items: Array, linked: Array) -> Array:
    """Users × candidates × features. The first is the first stage's score, on a log scale."""
    views, wanted = space.views, space.recipe.views
    vectors, counts = space.vectors(items), row_lengths(users.ratings)[:, None]
    size = space.yardstick(users)
    per_size = space.damping[items] / size
    bands = [_dot(users.taste[:, a:b], vectors[..., a:b]) * per_size for a, b in pairwise(_BANDS)]
    popular = users.fading * space.popularity(users.groups[:, None], items) / size
    first = sum(bands) + linked * per_size + popular
    coarse = vectors[..., :COARSE]
    likes = row_sums(users.ratings, space.recipe.scale.likes(users.ratings.data))[:, None]
    found = [
        np.log(first.clip(0) + 0.1) + first.clip(max=0),
        *bands,
        _dot(unit_rows(users.taste[:, :COARSE]), coarse) / (np.sqrt(_squares(coarse)) + 1e-9),
        (likes + 1) / (counts + 2),
        np.log1p(counts),
        np.log(size + 1e-3),
    ]
    if "neighbours" in wanted:
        found.append(linked * per_size)
    if "who-rated" in wanted:
        who = space.project(users.weights, space.who_vectors)
        found.append(_dot(who, space.who_vectors[space.rows(items)]) * per_size)
    if "closeness" in wanted:
        found += _closeness(space, users, vectors)
    if "attributes" in wanted:
        found += _attributes(space, users, items)
    if "support" in wanted:
        found += [np.log(views.counts[items] + PRIOR), *views.item_facts[items].transpose(2, 0, 1)]
    if "clusters" in wanted:
        found.append(space.cluster_lift[space.clusters(users.appeal)[:, None], space.rows(items)])
    stacked = np.empty((len(found), *items.shape), np.float32)
    for at, feature in enumerate(found):
        stacked[at] = feature
    return stacked.clip(-10, 10, out=stacked).transpose(1, 2, 0)


def _closeness(space: Geometry, users: Folded, vectors: Array) -> list[Array]:
    """How near a candidate is to single items of the user's, and what they thought of those.

    Nearness is the fourth power of a positive cosine. A long history is sampled evenly.
    """
    ratings, scale, counts = users.ratings, space.recipe.scale, row_lengths(users.ratings)
    opinion = ((ratings.data - scale.mean) / (scale.spread or 1)).clip(-5, 5)
    opinion -= space.views.item_facts[ratings.indices, 0]
    opinion -= np.repeat(row_sums(ratings, opinion) / (counts + 3), counts)
    terms = np.column_stack([users.appeal.data, users.weights.data, opinion * users.weights.data])
    own, steps = space.rows(ratings.indices), counts // _OWN_ITEMS_FOR_CLOSENESS + 1
    sums = np.empty((*vectors.shape[:2], 3), np.float32)
    for user, (start, stop) in enumerate(pairwise(ratings.indptr.tolist())):
        mine = slice(start, stop, steps[user])
        nearness = vectors[user] @ space.directions.take(own[mine], axis=0).T
        np.maximum(nearness, 0, out=nearness)
        nearness *= nearness
        nearness *= nearness
        np.matmul(nearness, terms[mine], out=sums[user])
    sums /= _squares(vectors)[..., None] ** 2 + 1e-30
    sums *= (steps * (counts + PRIOR) ** 0.25)[:, None, None]
    return [np.log(sums[..., 0] + 0.003), sums[..., 2] / (sums[..., 1] + 0.03)]


def _attributes(space: Geometry, users: Folded, items: Array) -> list[Array]:
    """How far an item's attributes lean the user's way, and the weight of Eq. 10."""
    attributes, counts = space.recipe.attributes, row_lengths(users.ratings)[:, None]
    leaning = binarise(users.ratings) @ space.places / (counts + PRIOR).astype(np.float32)
    shares = weight_shares(attribute_weights(users.ratings, attributes, space.idf))
    held = attributes[items.ravel()]
    terms = shares[entry_rows(held) // items.shape[1], held.indices] if held.nnz else held.data
    return [_dot(leaning, space.places[items]), row_sums(held, terms).reshape(items.shape)]


def _dot(of_users: Array, of_items: Array) -> Array:
    return (of_items @ of_users[:, :, None])[..., 0]


def _squares(vectors: Array) -> Array:
    return np.einsum("...i,...i", vectors, vectors)
