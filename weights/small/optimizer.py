"""The optimizer of bubs.pretraining, in place on NumPy's arrays, where it takes half the time."""

import numpy as np

from bubs.arrays import Floats
from bubs.engine.kernels import multiply

Weights = dict[str, Floats]

MOMENTUM, VARIANCE_MOMENTUM = 0.9, 0.99
ADAM_RATE_SHARE = 0.2
LEAST_MUON_WIDTH = 64
WEIGHT_DECAY = 0.03
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimizer:
    """Muon for all wide kernels, and AdamW for the rest."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._steps = weights, 0
        self._means = {name: np.zeros_like(weight) for name, weight in weights.items()}
        self._squares = {name: np.zeros_like(weight) for name, weight in weights.items()}

    def step(self, gradients: Weights, rate: float) -> None:
        """Move the weights whose gradients are given."""
        self._steps += 1
        norm = sum(float(np.vdot(each, each)) for each in gradients.values()) ** 0.5
        for name, gradient in gradients.items():
            weight, mean = self._weights[name], self._means[name]
            gradient /= max(norm, 1)
            mean *= MOMENTUM
            mean += gradient
            if name.endswith("kernel") and min(weight.shape) >= LEAST_MUON_WIDTH:
                change = MOMENTUM * mean + gradient
                is_tall = len(change) > change.shape[1]
                change = _orthogonalized(change.T).T if is_tall else _orthogonalized(change)
                own_rate, change = rate, change * max(1, change.shape[1] / len(change)) ** 0.5
            else:
                square = self._squares[name]
                square += (1 - VARIANCE_MOMENTUM) * (gradient * gradient - square)
                spread = np.sqrt(square / (1 - VARIANCE_MOMENTUM**self._steps)) + 1e-8
                own_rate = ADAM_RATE_SHARE * rate
                change = mean * ((1 - MOMENTUM) / (1 - MOMENTUM**self._steps)) / spread
            weight *= 1 if name.endswith("bias") else 1 - own_rate * WEIGHT_DECAY
            weight -= own_rate * change


def _orthogonalized(matrix: Floats) -> Floats:
    """Drive all singular values of a wide matrix to about 1, through its small Gram matrix."""
    first, second, third = NEWTON_SCHULZ
    matrix /= float(np.linalg.norm(matrix)) + 1e-20
    gram = matrix @ matrix.T
    squared = gram @ gram.T
    bound = float(np.linalg.norm(squared)) ** 0.5 + 1e-10
    gram, squared = gram / bound, squared / bound**2
    identity = np.eye(len(gram), dtype=np.float32)
    total = factor = first * identity + second * gram + third * squared
    for _ in range(3):
        gram = factor @ factor.T @ gram
        factor = first * identity + second * gram + third * (gram @ gram.T)
        total = factor @ total
    return multiply(total / bound**0.5, matrix, 1)
