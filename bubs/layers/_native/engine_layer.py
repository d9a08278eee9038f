"""The sublayer through which the embedding layer calls the engine."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from bubs.arrays import Array, Floats, Tensor
from bubs.layers._native.engine_runner import EngineRunner, TrainingPass
from bubs.layers._native.numpy_bridge import Differentiable, call_back_without_copy


class EngineLayer(keras.layers.Layer):
    """Returns both directions' vectors, concatenated, in float32.

    It is a layer only so that it reads the variables outside its parent's mixed precision.
    """

    def __init__(
        self, runner: EngineRunner, variables: Callable[[], Sequence[Any]], **kwargs: Any
    ) -> None:
        super().__init__(dtype="float32", autocast=False, **kwargs)
        self.runner, self._get_variables = runner, variables
        self._trained = Differentiable(lambda *arrays: TrainingPass(runner, arrays[:4], arrays[4:]))

    def call(self, inputs: list[Tensor], training: bool | None = None) -> Tensor:
        # The weights travel with each call: they may have been assigned since the last, and JAX
        # empties the variables themselves while it runs.
        variables, runner = self._get_variables(), self.runner
        weights = [ops.cast(each.value, "float32") for each in variables]
        is_frozen = not any(each.trainable for each in variables)
        # TensorFlow never writes to memory that two tensors share, so a variable that changes has
        # moved. JAX and torch update weights where they lie.
        is_tensorflow = keras.backend.backend() == "tensorflow"

        def padded(*arrays: Array) -> Floats:
            return runner(
                arrays[:4], arrays[4:], training=is_frozen and bool(training), is_held=is_tensorflow
            )

        shape = (*inputs[1].shape, runner.dim)
        if not is_frozen:
            return self._trained(inputs, weights, shape, None if training else padded)
        given = [*inputs, *map(ops.stop_gradient, weights)]
        return call_back_without_copy(padded, given, shape)
