"""Refusing bad values inside a model, where not every graph can raise."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from bubs.arrays import Tensor
from bubs.layers import _compat


def refused(is_bad: Tensor, message: str, values: Tensor) -> Tensor:
    """Raise if anything is bad or, in a compiled graph, return the values with NaN there."""
    if isinstance(is_bad, bool) or _has_values(is_bad):
        if is_bad if isinstance(is_bad, bool) else ops.any(is_bad):
            raise ValueError(message)
        return values
    # A product, so that the gradients are spoilt too.
    spoilt = values * ops.cast(ops.where(is_bad, np.float32("nan"), np.float32(1)), values.dtype)
    if keras.backend.backend() != "tensorflow" or _compat.is_inside_xla() or _compat.is_exporting():
        return spoilt
    import tensorflow as tf

    with tf.control_dependencies([tf.Assert(~tf.reduce_any(is_bad), [message])]):
        return tf.identity(spoilt)


def required(is_met: Callable[[], Tensor], message: str, values: Tensor) -> Tensor:
    """Raise unless a condition on the weights holds. It costs JAX a callback at each run."""
    if keras.backend.backend() == "tensorflow" and _compat.is_exporting():
        import tensorflow as tf

        with tf.init_scope():  # The exported weights are those of this moment.
            return refused(not is_met(), message, values)
    is_bad = ops.logical_not(is_met())
    if keras.backend.backend() == "jax" and not _has_values(is_bad) and not _compat.is_exporting():
        import jax

        jax.debug.callback(lambda value: refused(bool(value), message, None), is_bad)
    return refused(is_bad, message, values)


def _has_values(tensor: Tensor) -> bool:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return bool(tf.executing_eagerly())
    if keras.backend.backend() == "jax":
        import jax

        return not isinstance(tensor, jax.core.Tracer)
    is_torch = keras.backend.backend() == "torch"
    return not (is_torch and (tensor.is_meta or _compat.is_exporting()))
