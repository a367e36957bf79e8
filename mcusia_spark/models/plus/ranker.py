"""The second stage: a small network that orders each user's candidates."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.adam import Adam
from mcusia_spark.linalg.sparse import Array

# The network and its training are small, so that they take a fixed second or less on one core.
_HIDDEN_UNITS = 32
_STEPS = 1_000
_USERS_PER_STEP = 32
_LEARNING_RATE = 0.01
# Adam's usual 0.999 would remember further back than there are steps.
_SECOND_MOMENT_DECAY = 0.99
# Against the loss summed over users, so it counts for less where there are more of them.
_L2_PENALTY = 7
# Small first weights, so that training starts near the first stage's order.
_INITIAL_HIDDEN_SCALE = 0.5
_INITIAL_OUTPUT_SCALE = 0.1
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
        corrections, _ = _forward(self.weights, inputs.reshape(-1, inputs.shape[-1]))
        return features[..., 0] + corrections.reshape(features.shape[:2])


def fit_ranker(examples: Examples | None, seed: int) -> Ranker | None:
    """None if there is too little to learn from. Lists then keep the first stage's order."""
    if examples is None or len(examples.labels) < _USERS_PER_STEP:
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
    corrections, hidden = _forward(weights, flat_inputs)
    scores = offsets + corrections.reshape(labels.shape)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    expected = odds * (labels.sum(axis=1) / odds.sum(axis=1))[:, None]
    errors = (expected - labels).ravel() / len(labels)

    _, _, output_weights = _layers(weights, inputs.shape[-1])
    active = (hidden > 0).astype(inputs.dtype)
    hidden_gradient = (flat_inputs * errors[:, None]).T @ active * output_weights
    return np.concatenate([hidden_gradient.ravel(), errors @ flat_inputs, errors @ hidden])


def _train(inputs: Array, offsets: Array, labels: Array, seed: int) -> Array:
    """The mean of the weights over the second half of training, which is steadier than the last."""
    rng = np.random.default_rng(seed)
    users, _, width = inputs.shape
    weights = _initial_weights(width, rng)
    optimiser = Adam(weights, _LEARNING_RATE, beta2=_SECOND_MOMENT_DECAY)
    average = np.zeros_like(weights)
    for batch in _batches(users, rng):
        gradient = loss_gradient(weights, inputs[batch], offsets[batch], labels[batch])
        gradient += 2 * _L2_PENALTY / users * weights
        optimiser.step(gradient)
        if optimiser.steps > _STEPS // 2:
            average += weights / (_STEPS // 2)
    return average


def _initial_weights(width: int, rng: np.random.Generator) -> Array:
    hidden = rng.normal(0, _INITIAL_HIDDEN_SCALE / width**0.5, width * _HIDDEN_UNITS)
    output = rng.normal(0, _INITIAL_OUTPUT_SCALE, _HIDDEN_UNITS)
    return np.concatenate([hidden, np.zeros(width), output]).astype(np.float32)


def _batches(users: int, rng: np.random.Generator) -> Array:
    """Steps × users, shuffled afresh for each epoch."""
    draws = _STEPS * _USERS_PER_STEP
    epochs = [rng.permutation(users) for _ in range(draws // users + 1)]
    return np.concatenate(epochs)[:draws].reshape(_STEPS, _USERS_PER_STEP)


def _standardised(features: Array, mean: Array, deviation: Array) -> Array:
    """With a last column of ones."""
    inputs = np.ones((*features.shape[:2], features.shape[2] + 1), np.float32)
    np.clip((features - mean) / deviation, -_INPUT_LIMIT, _INPUT_LIMIT, out=inputs[..., :-1])
    return inputs


def _layers(weights: Array, width: int) -> tuple[Array, Array, Array]:
    hidden, linear, output = np.split(weights, [width * _HIDDEN_UNITS, width * (_HIDDEN_UNITS + 1)])
    return hidden.reshape(width, _HIDDEN_UNITS), linear, output


def _forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    """The correction for each row of inputs, and its hidden units."""
    hidden_weights, linear_weights, output_weights = _layers(weights, inputs.shape[1])
    hidden = inputs @ hidden_weights
    np.maximum(hidden, 0, out=hidden)
    return inputs @ linear_weights + hidden @ output_weights, hidden
