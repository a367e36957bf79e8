"""A small network that orders candidates, learned from ratings that the views did not see."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.ranking import EMPTY, Eligible
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    column_counts,
    column_sums,
    entry_rows,
    keep_entries,
    with_values,
)
from mcusia_spark.models.plus.candidates import CANDIDATES, shortlists
from mcusia_spark.models.plus.embeddings import Geometry
from mcusia_spark.models.plus.parameters import Recipe, fit_views

_USERS, _FIFTHS, _RATINGS_WORTH_ANOTHER_FIFTH = 4_000, 3, 300_000
_WORTH_OF_NOT_LIKED = 0.3
_HIDDEN, _STEPS, _BATCH, _RATE, _DECAY = 32, 1_000, 32, 0.01, 7

Examples = tuple[Array, Array, Array]
"""For users × candidates: the features, whether the candidate exists, and its worth."""


@dataclass(frozen=True)
class Blend:
    """The first feature, plus a linear term, plus one layer of ReLUs."""

    mean: Array
    spread: Array
    weights: Array

    def scores(self, features: Array) -> Array:
        inputs = self.inputs(features)
        correction, _ = _forward(self.weights, inputs.reshape(-1, inputs.shape[-1]))
        return features[..., 0] + correction.reshape(features.shape[:2])

    def inputs(self, features: Array) -> Array:
        inputs = np.ones((*features.shape[:2], features.shape[2] + 1), np.float32)
        np.clip((features - self.mean) / self.spread, -6, 6, out=inputs[..., :-1])
        return inputs


def learn_blend(
    ratings: Sparse, counts: Array, sums: Array, head: int, recipe: Recipe
) -> Blend | None:
    """None if there is too little to learn from. Lists then keep the first stage's order."""
    found = list(_examples(ratings, counts, sums, head, recipe))
    if sum(len(features) for features, _, _ in found) < _BATCH:
        return None
    width = max(features.shape[1] for features, _, _ in found)
    features, real, worth = (
        np.concatenate(
            [np.pad(a, [(0, 0), (0, width - a.shape[1]), (0, 0)][: a.ndim]) for a in part]
        )
        for part in zip(*found, strict=True)
    )
    step = 1 + len(features) // 500
    sample = features[::step][real[::step]]
    untrained = Blend(sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-3), np.zeros(0))
    worth /= np.sqrt(worth.sum(axis=1, keepdims=True).clip(1))
    offsets = np.where(real, features[..., 0], -np.inf)
    weights = _train(untrained.inputs(features), offsets, worth, recipe.seed)
    return Blend(untrained.mean, untrained.spread, weights)


def _examples(
    ratings: Sparse, counts: Array, sums: Array, head: int, recipe: Recipe
) -> Iterator[Examples]:
    """Hide a fifth of some users' ratings, fit the views, and see which candidates they are."""
    rng, owners, scale = np.random.default_rng(recipe.seed), entry_rows(ratings), recipe.scale
    fifths, liked = rng.integers(5, size=ratings.nnz), scale.likes(ratings.data)
    nearly = (ratings.data - scale.low) / max(scale.liked - scale.low, 1e-9)
    worth = with_values(ratings, np.where(liked, 1, _WORTH_OF_NOT_LIKED * nearly).astype("f4"))
    room, everything = _USERS, np.ones(ratings.shape[1], bool)
    for fifth in range(np.clip(_RATINGS_WORTH_ANOTHER_FIFTH // max(ratings.nnz, 1), 1, _FIFTHS)):
        users = rng.permutation(np.unique(owners[(fifths == fifth) & liked]))[:room]
        held = (fifths == fifth) & np.isin(owners, users)
        if not len(users) or held.all():
            continue
        room -= len(users)
        inner, hidden = keep_entries(ratings, ~held), keep_entries(ratings, held)
        left = (counts - column_counts(hidden), sums - column_sums(hidden, hidden.data))
        space = Geometry(fit_views(inner, *left, head, recipe), recipe, np.ones((1, 0), np.float32))
        known, answers = inner[users], keep_entries(worth, held)[users]
        eligible, groups = Eligible(everything, known), np.zeros(len(users), int)
        for rows, shortlist in shortlists(space, known, groups, eligible, CANDIDATES):
            real, at = shortlist.items != EMPTY, np.arange(rows.start, rows.stop)[:, None]
            found = answers[at, shortlist.items.clip(0)].toarray() * real
            useful = found.any(axis=1)
            yield shortlist.features[useful], real[useful], found[useful]


def _layers(weights: Array, inputs: int) -> tuple[Array, Array, Array]:
    into, direct, out = np.split(weights, [inputs * _HIDDEN, inputs * (_HIDDEN + 1)])
    return into.reshape(inputs, _HIDDEN), direct, out


def _forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    into, direct, out = _layers(weights, inputs.shape[1])
    hidden = inputs @ into
    np.maximum(hidden, 0, out=hidden)
    return inputs @ direct + hidden @ out, hidden


def _train(inputs: Array, offsets: Array, worth: Array, seed: int) -> Array:
    """Adam on a softmax loss, with the weights of its second half averaged."""
    rng, (users, _, width) = np.random.default_rng(seed), inputs.shape
    weights, slope, speed, energy, average = np.zeros((5, (width + 1) * _HIDDEN + width), "f4")
    (into, _, out), (of_into, of_direct, of_out) = _layers(weights, width), _layers(slope, width)
    into[:], out[:] = rng.normal(0, 0.5 / width**0.5, into.shape), rng.normal(0, 0.1, _HIDDEN)
    order = np.concatenate([rng.permutation(users) for _ in range(_STEPS * _BATCH // users + 1)])
    for step, batch in enumerate(order[: _STEPS * _BATCH].reshape(_STEPS, _BATCH), 1):
        flat, wanted = inputs[batch].reshape(-1, width), worth[batch]
        correction, hidden = _forward(weights, flat)
        scores = offsets[batch] + correction.reshape(wanted.shape)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        error = (odds * (wanted.sum(axis=1) / odds.sum(axis=1))[:, None] - wanted).ravel() / _BATCH
        of_into[:] = (flat * error[:, None]).T @ (hidden > 0).astype(np.float32) * out
        of_direct[:], of_out[:] = error @ flat, error @ hidden
        slope += 2 * _DECAY / users * weights
        speed += 0.1 * (slope - speed)
        energy += 0.01 * (slope**2 - energy)
        weights -= _RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * speed / (energy**0.5 + 1e-8)
        if step > _STEPS // 2:
            average += weights / (_STEPS // 2)
    return average
