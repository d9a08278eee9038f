"""The optimizer of a tagger's training."""

from collections.abc import Mapping

import numpy as np

from bubs.arrays import Floats
from bubs.engine.threads import map_on_threads

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999
_EPSILON = 1e-7
_MAX_GRADIENT_NORM = 5.0


class Adam:
    """Adam with Keras's settings and clipping of the whole gradient. It moves arrays in place."""

    def __init__(self, weights: Mapping[str, Floats], threads: int) -> None:
        self._weights, self._threads, self._steps = weights, threads, 0
        self._sums = {
            name: np.zeros((2, *each.shape), np.float32) for name, each in weights.items()
        }

    def step(self, gradients: Mapping[str, Floats], rate: float) -> None:
        """Move the weights of these names. The gradients are overwritten."""
        self._steps += 1
        norm = (
            sum(float(np.einsum("i,i", *[each.ravel()] * 2)) for each in gradients.values()) ** 0.5
        )
        # The sums lack the factor of 1 - decay, which is cheaper to apply to the rate.
        spread = (1 - _SQUARE_DECAY) ** 0.5
        rate *= (1 - _MEAN_DECAY) / (1 - _MEAN_DECAY**self._steps)
        rate *= (1 - _SQUARE_DECAY**self._steps) ** 0.5 / spread

        def move(name: str, gradient: Floats) -> None:
            mean, square = self._sums[name]
            if norm > _MAX_GRADIENT_NORM:
                gradient *= _MAX_GRADIENT_NORM / norm
            mean *= _MEAN_DECAY
            mean += gradient
            square *= _SQUARE_DECAY
            square += np.square(gradient, out=gradient)
            change = np.sqrt(square, out=gradient)
            change += _EPSILON / spread
            np.divide(mean, change, out=change)
            change *= rate
            np.subtract(self._weights[name], change, out=self._weights[name])

        largest_first = sorted(gradients.items(), key=lambda pair: -pair[1].size)
        map_on_threads(move, largest_first, self._threads)
