"""Refusing bad values inside a model, where not every graph can raise."""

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


def _has_values(tensor: Tensor) -> bool:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return bool(tf.executing_eagerly())
    if keras.backend.backend() == "jax":
        import jax

        return not isinstance(tensor, jax.core.Tracer)
    is_torch = keras.backend.backend() == "torch"
    return not (is_torch and (tensor.is_meta or _compat.is_exporting()))
