"""Adam and Muon in NumPy. Both move the arrays that they are given in place."""

from collections.abc import Mapping

import numpy as np

from bubs.arrays import Floats
from bubs.engine.kernels import multiply
from bubs.engine.threads import map_on_threads

_MOMENTUM = 0.9
_VARIANCE_MOMENTUM = 0.999
_EPSILON = 1e-7
# Muon is for matrices that mix many inputs into many outputs. Narrower ones are left to Adam.
_LEAST_MUON_WIDTH = 64
# The quintic of Jordan et al. (2024), which drives every singular value to about 1.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4


class Adam:
    """Adam with Keras's settings, clipping of the whole gradient, and decoupled weight decay.

    Args:
        weights: The arrays to train, by name.
        max_norm: A gradient with a greater norm, over all arrays, is scaled down to it.
        weight_decay: Each step shrinks all but the biases by this times the rate.
        rate_factors: A factor on the rate for some layers, by their arrays' names up to the dot.
    """

    def __init__(
        self,
        weights: Mapping[str, Floats],
        threads: int = 1,
        *,
        max_norm: float = 5.0,
        weight_decay: float = 0.0,
        rate_factors: Mapping[str, float] | None = None,
    ) -> None:
        self._weights, self._threads = weights, threads
        self._max_norm, self._weight_decay = max_norm, weight_decay
        self._rate_factors = rate_factors or {}
        self._steps = 0
        # Decaying sums of the gradients and of their squares. They lack the usual factor of
        # 1 - momentum, which is cheaper to apply to the rate.
        self._sums = {name: np.zeros_like(weight) for name, weight in weights.items()}
        self._squares: dict[str, Floats] = {}

    def step(self, gradients: Mapping[str, Floats], rate: float) -> None:
        """Move the weights that have a gradient. The gradients are overwritten."""
        self._steps += 1
        norm = sum(map(_squared_norm, gradients.values())) ** 0.5

        def move(name: str, gradient: Floats) -> None:
            if norm > self._max_norm:
                gradient *= self._max_norm / norm
            self._sums[name] *= _MOMENTUM
            self._sums[name] += gradient
            self._update(name, gradient, rate * self._rate_factors.get(name.partition(".")[0], 1))

        largest_first = sorted(gradients.items(), key=lambda item: -item[1].size)
        map_on_threads(move, largest_first, self._threads)

    def _update(self, name: str, gradient: Floats, rate: float) -> None:
        if name not in self._squares:
            self._squares[name] = np.zeros_like(gradient)
        squares = self._squares[name]
        squares *= _VARIANCE_MOMENTUM
        squares += np.square(gradient, out=gradient)
        to_mean = (1 - _MOMENTUM) / (1 - _MOMENTUM**self._steps)
        to_deviation = ((1 - _VARIANCE_MOMENTUM) / (1 - _VARIANCE_MOMENTUM**self._steps)) ** 0.5
        change = np.sqrt(squares, out=gradient)
        change += _EPSILON / to_deviation
        np.divide(self._sums[name], change, out=change)
        change *= rate * to_mean / to_deviation
        self._subtract(name, change, rate)

    def _subtract(self, name: str, change: Floats, rate: float) -> None:
        weight = self._weights[name]
        if self._weight_decay and name.endswith(("kernel", "embedding")):
            weight *= 1 - rate * self._weight_decay
        weight -= change


class Muon(Adam):
    """Muon (Jordan et al. 2024) for the wide kernels, and Adam for the other arrays.

    The rate is Adam's. A kernel moves by its orthogonalized Nesterov momentum, times
    `kernel_rate_factor` times the rate.
    """

    kernel_rate_factor = 5.0

    def _update(self, name: str, gradient: Floats, rate: float) -> None:
        if not is_for_muon(name, gradient.shape):
            super()._update(name, gradient, rate)
            return
        gradient += _MOMENTUM * self._sums[name]
        rate *= self.kernel_rate_factor
        inputs, outputs = gradient.shape
        if inputs > outputs:
            change = _orthogonalized(gradient.T, rate).T
        else:
            change = _orthogonalized(gradient, rate * (outputs / inputs) ** 0.5)
        self._subtract(name, change, rate)


def is_for_muon(name: str, shape: tuple[int, ...]) -> bool:
    """Whether a weight is a wide kernel."""
    return name.endswith("kernel") and min(shape) >= _LEAST_MUON_WIDTH


def _orthogonalized(matrix: Floats, singular_value: float) -> Floats:
    """Return a wide matrix with all its singular values set to about this one.

    The iteration runs on the small Gram matrix, and touches the wide one only at both ends.
    """
    first, second, third = NEWTON_SCHULZ
    matrix /= _squared_norm(matrix) ** 0.5 + 1e-20
    gram = multiply(matrix, matrix.T, 1)
    squared = multiply(gram, gram, 1)
    # This bound on the largest eigenvalue is far tighter than the trace, and saves a step.
    bound = _squared_norm(squared) ** 0.25 + 1e-10
    gram, squared = gram / bound, squared / bound**2
    constant = first * np.eye(len(gram), dtype=np.float32)
    total = factor = constant + second * gram + third * squared
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        gram = multiply(multiply(factor, factor, 1), gram, 1)
        factor = constant + second * gram + third * multiply(gram, gram, 1)
        total = multiply(factor, total, 1)
    return multiply(total * (singular_value / bound**0.5), matrix, 1)


def _squared_norm(array: Floats) -> float:
    # einsum, since `vdot` could start NumPy's own threads.
    flat = array.ravel("K")
    return float(np.einsum("i,i", flat, flat))
