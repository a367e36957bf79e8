"""The network of both rankers: z·a + ReLU(zW)·b, for inputs z whose last is a constant.

Its weights are W, a and b, flattened into one array.
"""

from collections.abc import Callable

import numpy as np

from mcusia_spark.linalg.adam import Adam
from mcusia_spark.linalg.sparse import Array

USERS_PER_STEP = 32

# The network and its training are small, so that they take a second or less on one core.
_HIDDEN_UNITS = 32
_LEARNING_RATE = 0.01
# Adam's usual 0.999 would remember further back than there are steps.
_SECOND_MOMENT_DECAY = 0.99
# Small first weights, so that training starts near the first stage's order.
_INITIAL_HIDDEN_SCALE = 0.5
_INITIAL_OUTPUT_SCALE = 0.1

Gradient = Callable[[Array, Array], Array]
"""From the weights and a batch of users to the gradient of their mean loss."""


def layers(weights: Array, width: int) -> tuple[Array, Array, Array]:
    """W, a and b."""
    hidden, linear, output = np.split(weights, [width * _HIDDEN_UNITS, width * (_HIDDEN_UNITS + 1)])
    return hidden.reshape(width, _HIDDEN_UNITS), linear, output


def forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    """The output for each row of inputs, and its hidden units."""
    hidden_weights, linear_weights, output_weights = layers(weights, inputs.shape[1])
    hidden = inputs @ hidden_weights
    np.maximum(hidden, 0, out=hidden)
    return inputs @ linear_weights + hidden @ output_weights, hidden


def backward(weights: Array, inputs: Array, hidden: Array, errors: Array) -> Array:
    """The gradient in the weights, from `errors`, which is the gradient in the outputs."""
    _, _, output_weights = layers(weights, inputs.shape[1])
    active = (hidden > 0).astype(inputs.dtype)
    hidden_gradient = (inputs * errors[:, None]).T @ active * output_weights
    return np.concatenate([hidden_gradient.ravel(), errors @ inputs, errors @ hidden])


def train(gradient: Gradient, users: int, width: int, steps: int, decay: float, seed: int) -> Array:
    """The mean of the weights over the second half of training, which is steadier than the last."""
    rng = np.random.default_rng(seed)
    weights = _initial_weights(width, rng)
    optimiser = Adam(weights, _LEARNING_RATE, beta2=_SECOND_MOMENT_DECAY)
    average = np.zeros_like(weights)
    for batch in _batches(users, steps, rng):
        step = gradient(weights, batch)
        step += decay * weights
        optimiser.step(step)
        if optimiser.steps > steps // 2:
            average += weights / (steps - steps // 2)
    return average


def _initial_weights(width: int, rng: np.random.Generator) -> Array:
    hidden = rng.normal(0, _INITIAL_HIDDEN_SCALE / width**0.5, width * _HIDDEN_UNITS)
    output = rng.normal(0, _INITIAL_OUTPUT_SCALE, _HIDDEN_UNITS)
    return np.concatenate([hidden, np.zeros(width), output]).astype(np.float32)


def _batches(users: int, steps: int, rng: np.random.Generator) -> Array:
    """Steps × users, shuffled afresh for each epoch."""
    draws = steps * USERS_PER_STEP
    epochs = [rng.permutation(users) for _ in range(draws // users + 1)]
    return np.concatenate(epochs)[:draws].reshape(steps, USERS_PER_STEP)
