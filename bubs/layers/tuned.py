"""The layer's tuned path: the engine, called from a Keras model through a host callback."""

import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Array, Floats, Integers, Tensor
from bubs.engine.engine import Engine, Row
from bubs.layers.sublayers import from_keras_weights

_EXPORTERS = ("keras.src.export", "tensorflow.python.saved_model", "tensorflow.lite", "tf2onnx")


def is_exporting() -> bool:
    """Whether an exporter is tracing the model. Keras has no flag for it, so the callers tell."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(str(module).startswith(_EXPORTERS) for module in modules)


def is_inside_xla() -> bool:
    """Whether TensorFlow is compiling with XLA, which cannot call back into Python."""
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def is_safe_by_default() -> bool:
    """Only TensorFlow tells enough about a trace, and an accelerator beats the engine."""
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not is_inside_xla() and not tf.config.get_visible_devices("GPU")


class EngineCall(keras.layers.Layer):
    """Returns both directions' vectors, concatenated, in float32.

    It is a layer only so that it reads the variables outside its parent's mixed precision.
    """

    def __init__(self, host: "Host", variables: Callable[[], Sequence[Any]], **kwargs: Any) -> None:
        super().__init__(dtype="float32", autocast=False, **kwargs)
        self._host, self._get_variables = host, variables

    def call(self, inputs: list[Tensor]) -> Tensor:
        # The weights travel with each call: they may have been assigned since the last, and JAX
        # empties the variables themselves while it runs.
        weights = [
            ops.stop_gradient(ops.cast(each.value, "float32")) for each in self._get_variables()
        ]
        tensors, shape = [*inputs, *weights], (*inputs[1].shape, self._host.dim)
        if keras.backend.backend() == "jax":
            import jax

            return jax.pure_callback(self._host, jax.ShapeDtypeStruct(shape, "float32"), *tensors)
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            graph = tf.compat.v1.get_default_graph()
            if hasattr(graph, "mark_as_unsaveable"):
                graph.mark_as_unsaveable(
                    "This function was traced with bubs's kernels, which a SavedModel cannot hold. "
                    "Use model.export(), or save the tf.function and not a concrete function."
                )

            # Unlike numpy_function, py_function and memoryview do not copy the weights.
            @tf.autograph.experimental.do_not_convert
            def host(*given: Tensor) -> Floats:
                return self._host(*[memoryview(each) for each in given])

            return tf.stop_gradient(
                tf.ensure_shape(tf.py_function(host, tensors, "float32"), shape)
            )
        return ops.convert_to_tensor(self._host(*(each.detach().cpu() for each in tensors)))


class Host:
    """The Python side of the callback. It packs the weights again whenever they have changed."""

    def __init__(
        self, descriptions: Sequence[Mapping[str, Any]], dims: Sequence[int], compute_type: str
    ) -> None:
        self._descriptions, self._dims, self._compute_type = descriptions, dims, compute_type
        self.dim = sum(dims)
        self._lock = threading.Lock()
        self._weights: list[Array] = []

    def __call__(self, *tensors: Tensor) -> Floats:
        """Take each direction's codes and positions (-1 for padding), and then the weights."""
        arrays = [np.asarray(tensor) for tensor in tensors]
        codes, positions, engine = arrays[0:4:2], arrays[1:4:2], self._engine_for(arrays[4:])
        result = np.zeros((*positions[0].shape, self.dim), np.float32)
        slots = [np.flatnonzero(each >= 0) for each in positions]
        columns = slice(0, self._dims[0]), slice(self._dims[0], None)

        def store(part: int, places: Integers, vectors: Floats) -> None:
            result.reshape(-1, self.dim)[slots[part][places], columns[part]] = vectors

        engine.run(list(map(self._rows, self._descriptions, codes, positions)), store)
        return result

    def _engine_for(self, weights: list[Array]) -> Engine:
        with self._lock:
            if not self._weights or not all(map(np.array_equal, weights, self._weights)):
                copies = [array.copy() for array in weights]
                remaining = iter(copies)
                parts = [from_keras_weights(each, remaining) for each in self._descriptions]
                self._engine, self._weights = Engine(parts, self._compute_type), copies
            return self._engine

    @staticmethod
    def _rows(description: Mapping[str, Any], codes: Array, positions: Array) -> list[Row]:
        size = len(description["reading"]["alphabet"])
        if codes.min(initial=0) < 0 or codes.max(initial=0) >= size:
            raise ValueError(
                f"The layer's alphabet has {size} characters, but it got codes from {codes.min()} "
                f"to {codes.max()}. Encode with the layer's own `encoder`."
            )
        if positions.max(initial=0) >= codes.shape[1]:
            raise ValueError(
                f"A token is read at position {positions.max()}, but rows have {codes.shape[1]} "
                "characters. Pass the six inputs in the documented order, or as a dict."
            )
        # A row ends where its last vector is read, so its padding is never computed.
        return [
            (row[: wanted.max(initial=-1) + 1], wanted[wanted >= 0])
            for row, wanted in zip(codes, positions, strict=True)
        ]
