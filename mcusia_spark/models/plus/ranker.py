"""The second stage: a small network that orders each user's candidates."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.plus import network

_STEPS = 1_000
# Against the loss summed over users, so it counts for less where there are more of them.
_L2_PENALTY = 7
# Enough to estimate each feature's mean and deviation.
_USERS_FOR_SCALING = 500
# Keeps a constant feature from being divided by zero.
_DEVIATION_OFFSET = 1e-3
# In deviations. The network is not asked about values far from those that it was trained on.
_INPUT_LIMIT = 6


@dataclass(frozen=True)
class Examples:
    """Users × candidates, with a relevant candidate in every row."""

    features: Array
    present: Array
    """False where a user has fewer candidates."""
    labels: Array
    """Relevance, from 0 to 1."""


@dataclass(frozen=True)
class Ranker:
    """score = f₀ + z·a + ReLU(zW)·b, for features f that are standardised to z.

    f₀ is the first stage's log score, so the network learns only a correction to it.
    """

    mean: Array
    deviation: Array
    weights: Array
    """W, a and b, flattened. The last row of W and a are biases."""

    def scores(self, features: Array) -> Array:
        inputs = _standardised(features, self.mean, self.deviation)
        corrections, _ = network.forward(self.weights, inputs.reshape(-1, inputs.shape[-1]))
        return features[..., 0] + corrections.reshape(features.shape[:2])


def fit_ranker(examples: Examples | None, seed: int) -> Ranker | None:
    """None if there is too little to learn from. Lists then keep the first stage's order."""
    if examples is None or len(examples.labels) < network.USERS_PER_STEP:
        return None
    stride = 1 + len(examples.labels) // _USERS_FOR_SCALING
    sample = examples.features[::stride][examples.present[::stride]]
    mean = sample.mean(axis=0)
    deviation = sample.std(axis=0) + np.float32(_DEVIATION_OFFSET)
    inputs = _standardised(examples.features, mean, deviation)
    offsets = np.where(examples.present, examples.features[..., 0], -np.inf)
    # A user with many relevant items counts for more, but not in proportion.
    labels = examples.labels / np.sqrt(examples.labels.sum(axis=1, keepdims=True).clip(1))
    return Ranker(mean, deviation, _train(inputs, offsets, labels, seed))


def loss_gradient(weights: Array, inputs: Array, offsets: Array, labels: Array) -> Array:
    """The gradient of the softmax loss: the users' mean of −Σᵢ labelᵢ · log softmax(scores)ᵢ."""
    flat_inputs = inputs.reshape(-1, inputs.shape[-1])
    corrections, hidden = network.forward(weights, flat_inputs)
    scores = offsets + corrections.reshape(labels.shape)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    expected = odds * (labels.sum(axis=1) / odds.sum(axis=1))[:, None]
    errors = (expected - labels).ravel() / len(labels)
    return network.backward(weights, flat_inputs, hidden, errors)


def _train(inputs: Array, offsets: Array, labels: Array, seed: int) -> Array:
    def gradient(weights: Array, batch: Array) -> Array:
        return loss_gradient(weights, inputs[batch], offsets[batch], labels[batch])

    users, _, width = inputs.shape
    return network.train(gradient, users, width, _STEPS, 2 * _L2_PENALTY / users, seed)


def _standardised(features: Array, mean: Array, deviation: Array) -> Array:
    """With a last column of ones."""
    inputs = np.ones((*features.shape[:2], features.shape[2] + 1), np.float32)
    np.clip((features - mean) / deviation, -_INPUT_LIMIT, _INPUT_LIMIT, out=inputs[..., :-1])
    return inputs
