"""The second stage: a small network that learns how much each source matters in this log."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.plus import network
from mcusia_spark.models.plus.temporal.features import Features

# Training makes this many passes over the examples, within these numbers of steps.
_EPOCHS = 5
_STEPS = (400, 1_000)
# Against the loss summed over users, so it counts for less where there is more to learn from.
_WEIGHT_DECAY = 20
# Means and deviations are taken from about this many users.
_USERS_FOR_SCALING = 500
# A feature that varies less than this is not stretched further.
_LEAST_DEVIATION = 0.05
# All users share a few trending items, so the features of items alone are easily overfitted.
# They are scaled down by this factor, which strengthens the weight decay on them.
_OF_ITEMS = ("trend_", "item_")
_ITEM_SHRINKAGE = 2


@dataclass(frozen=True)
class Examples:
    """Users × candidates, as of some cut-offs."""

    names: list[str]
    features: Array
    """Those with these names, and a constant."""
    offsets: Array
    """The fixed mix; -inf where there is no candidate."""
    own: Array
    """Whether the user had had the item before."""
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    @staticmethod
    def concatenate(parts: list["Examples"]) -> "Examples":
        """The labels are scaled so that a user's best is 1 on average."""
        width = max(part.labels.shape[1] for part in parts)

        def joined(arrays: list[Array], filler: float, dtype: type = np.float32) -> Array:
            shape = (sum(map(len, arrays)), width, *arrays[0].shape[2:])
            whole = np.full(shape, filler, dtype)
            for array, end in zip(arrays, np.cumsum(list(map(len, arrays))), strict=True):
                whole[end - len(array) : end, : array.shape[1]] = array
            return whole

        labels = joined([part.labels for part in parts], 0)
        return Examples(
            names=parts[0].names,
            features=joined([part.features for part in parts], 0),
            offsets=joined([part.offsets for part in parts], -np.inf),
            own=joined([part.own for part in parts], False, bool),
            labels=labels / labels.max(axis=1).mean(),
        )


@dataclass(frozen=True)
class Ranker:
    """A linear term plus one layer of ReLUs, which are added to the fixed mix."""

    names: list[str]
    ranges: Array
    """Features × the lowest and highest value in training. It is not asked about others."""
    hidden_weights: Array
    """Hidden units × the features and a constant."""
    output_weights: Array
    linear_weights: Array

    def corrections(self, found: Features, shape: tuple[int, ...]) -> Array:
        """A feature that is not among those found is 0."""
        present = [at for at, name in enumerate(self.names) if name in found]
        inputs = np.empty((len(present) + 1, *shape), np.float32)
        inputs[-1] = 1
        for row, at in zip(inputs, present, strict=False):
            np.clip(found[self.names[at]], *self.ranges[at], out=row)
        inputs = inputs.reshape(len(inputs), -1)
        hidden = self.hidden_weights[:, [*present, -1]] @ inputs
        np.maximum(hidden, 0, out=hidden)
        linear = self.linear_weights[[*present, -1]] @ inputs
        return (self.output_weights @ hidden + linear).reshape(shape)

    @staticmethod
    def train(examples: Examples, seed: int) -> "Ranker":
        """It uses the examples up."""
        some = slice(None, None, 1 + len(examples) // _USERS_FOR_SCALING)
        sample = examples.features[some][examples.offsets[some] > -np.inf][:, :-1]
        ranges = np.column_stack([sample.min(axis=0), sample.max(axis=0)])
        means = sample.mean(axis=0)
        deviations = sample.std(axis=0).clip(_LEAST_DEVIATION)
        deviations[[name.startswith(_OF_ITEMS) for name in examples.names]] *= _ITEM_SHRINKAGE
        inputs = examples.features
        inputs -= np.append(means, np.float32(0))
        inputs /= np.append(deviations, np.float32(1))
        hidden, linear, output = network.layers(_train(inputs, examples, seed), inputs.shape[-1])

        def unscaled(weights: Array) -> Array:
            """For raw features, so that scoring need not standardise them."""
            slopes = weights[..., :-1] / deviations
            return np.append(slopes, (weights[..., -1] - slopes @ means)[..., None], axis=-1)

        return Ranker(examples.names, ranges, unscaled(hidden.T), output, unscaled(linear))


def loss_gradient(
    weights: Array, inputs: Array, offsets: Array, own: Array, labels: Array
) -> Array:
    """Of the mean of two softmax losses: among all candidates, and among the user's new ones.

    So one network serves lists with and without repeats.
    """
    flat_inputs = inputs.reshape(-1, inputs.shape[-1])
    corrections, hidden = network.forward(weights, flat_inputs)
    scores = offsets + corrections.reshape(labels.shape)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors = _softmax_errors(odds, labels) + _softmax_errors(odds * ~own, labels * ~own)
    return network.backward(weights, flat_inputs, hidden, errors.ravel() / (2 * len(labels)))


def _train(inputs: Array, examples: Examples, seed: int) -> Array:
    def gradient(weights: Array, batch: Array) -> Array:
        parts = (inputs, examples.offsets, examples.own, examples.labels)
        return loss_gradient(weights, *(part[batch] for part in parts))

    users, _, width = inputs.shape
    steps = int(np.clip(_EPOCHS * users / network.USERS_PER_STEP, *_STEPS))
    decay = _WEIGHT_DECAY / _evidence(examples.labels).sum()
    return network.train(gradient, users, width, steps, decay, seed)


def _softmax_errors(odds: Array, labels: Array) -> Array:
    """A user with many labels counts more than one with a single label, but not as many times."""
    totals = labels.sum(axis=1, keepdims=True)
    expected = odds * (totals / odds.sum(axis=1, keepdims=True).clip(1e-30))
    return (expected - labels) / _evidence(labels)


def _evidence(labels: Array) -> Array:
    """For each user, the square root of about how many labels they have."""
    best = labels.max(axis=1, keepdims=True).clip(1e-9)
    return np.sqrt(labels.sum(axis=1, keepdims=True) / best).clip(1)
