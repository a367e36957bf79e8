"""The Adam optimiser, for one flat array of weights."""

import numpy as np

from mcusia_spark.linalg.sparse import Array


class Adam:
    """Kingma and Ba, "Adam: A Method for Stochastic Optimization", ICLR 2015.

    This is the form at the end of their section 2, with the bias corrections in the step size.
    """

    def __init__(
        self,
        weights: Array,
        learning_rate: float,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        self.weights = weights
        self.learning_rate = learning_rate
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon
        self.first_moment = np.zeros_like(weights)
        self.second_moment = np.zeros_like(weights)
        self.steps = 0

    def step(self, gradient: Array) -> None:
        """Update the weights in place."""
        self.steps += 1
        self.first_moment += (1 - self.beta1) * (gradient - self.first_moment)
        self.second_moment += (1 - self.beta2) * (gradient**2 - self.second_moment)
        first_correction = 1 - self.beta1**self.steps
        second_correction = 1 - self.beta2**self.steps
        step_size = self.learning_rate * second_correction**0.5 / first_correction
        self.weights -= step_size * self.first_moment / (self.second_moment**0.5 + self.epsilon)
