"""The loss on the teacher's vectors. That on its tags is the one that every tagger learns by."""

from collections.abc import Sequence

import numpy as np

from bubs.arrays import Floats
from bubs.engine.gradients import LinearPass
from bubs.engine.optimizers import Adam
from bubs.models.parts import Linear, linear_arrays
from bubs.tagging.training.examples import Example

_RIDGE = 0.02  # As a share of the mean of the Gram matrix's diagonal.


class VectorObjective:
    """The mean squared error of a linear layer from the student's vectors to the teacher's.

    The layer is dropped afterwards. It starts as the ridge regression on a sample, so that no time
    goes into training it, and its first gradients do not disturb the language model.

    Args:
        vectors: The student's vectors for the sample's tokens.
        weight: The factor on the gradient that reaches the language model.
    """

    def __init__(
        self,
        vectors: Floats,
        sample: Sequence[Example],
        weight: float,
        threads: int,
        compute_type: str,
    ) -> None:
        self._weight, self._threads, self._compute_type = weight, threads, compute_type
        targets, self._mean = _teacher_vectors(sample), vectors.mean(0)
        centred = vectors - self._mean
        gram = centred.T @ centred
        gram[np.diag_indices(len(gram))] += _RIDGE * np.trace(gram) / len(gram) + 1e-6
        kernel = np.ascontiguousarray(np.linalg.solve(gram, centred.T @ targets), np.float32)
        self._layer = Linear(kernel, targets.mean(0))
        self._optimizer = Adam(linear_arrays("vectors", self._layer))

    def learn(self, vectors: Floats, batch: Sequence[Example], rate: float) -> float:
        layer = LinearPass(self._layer, vectors - self._mean, self._threads, self._compute_type)
        errors = layer.outputs - _teacher_vectors(batch)
        loss = float(np.square(errors).mean())
        errors *= 2 * self._weight / errors.size
        self._input_gradient = layer.input_gradient(errors)
        self._optimizer.step(linear_arrays("vectors", layer.weight_gradients(errors)), rate)
        return loss

    def input_gradient(self) -> Floats:
        return self._input_gradient


def _teacher_vectors(examples: Sequence[Example]) -> Floats:
    rows = [example.teacher_vectors for example in examples]
    return np.concatenate(rows, dtype=np.float32)  # type: ignore[arg-type]
