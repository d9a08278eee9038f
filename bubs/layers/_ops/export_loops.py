"""Loops for exports from TensorFlow, which run in LiteRT at any batch size and length.

Keras's `RNN` gathers its outputs in a tensor list, and LiteRT has such lists only at fixed shapes.
"""

from collections.abc import Callable
from typing import Any

import keras

from bubs.arrays import Tensor
from bubs.layers import _compat


def is_for_litert() -> bool:
    """Whether the model is being traced on TensorFlow for a LiteRT file."""
    return keras.backend.backend() == "tensorflow" and _compat.export_format() == "LiteRT"


def loop(
    step: Callable[[Tensor, Any], tuple[Tensor, Any]], steps: Tensor, state: Any, width: int
) -> Tensor:
    """Run `output, state = step(time, state)`, and return the `(steps, batch, width)` outputs.

    The state is a nest of `(rows, units)` tensors, whose rows may become fewer.
    """
    import tensorflow as tf

    has_lists = not is_for_litert()
    batch = tf.shape(tf.nest.flatten(state)[0])[0]
    if has_lists:
        static_batch = tf.nest.flatten(state)[0].shape[0]
        outputs = tf.TensorArray("float32", steps, element_shape=[static_batch, width])
    else:
        # Each step then copies the earlier outputs. LiteRT takes no empty tensor to begin with.
        outputs = tf.zeros([1, batch, width])

    def body(time: Tensor, state: Any, outputs: Any) -> list[Any]:
        output, state = step(time, state)
        if has_lists:
            return [time + 1, state, outputs.write(time, output)]
        return [time + 1, state, tf.concat([outputs, tf.expand_dims(output, 0)], axis=0)]

    shapes = [
        tf.TensorShape([]),
        tf.nest.map_structure(lambda part: tf.TensorShape([None, part.shape[1]]), state),
        tf.TensorShape(None if has_lists else [None, None, width]),
    ]
    outputs = tf.while_loop(lambda time, *_: time < steps, body, [0, state, outputs], shapes)[2]
    return outputs.stack() if has_lists else outputs[1:]


def scan(
    step: Callable[[Tensor, Any], tuple[Tensor, Any]],
    inputs: Tensor,
    is_token: Tensor,
    state: Any,
    *,
    width: int,
    backward: bool,
) -> Tensor:
    """Like `sequences.scan`, for a nest of states and outputs of any width."""
    import tensorflow as tf

    steps = tf.shape(inputs)[1]
    inputs_by_time = tf.transpose(inputs, [1, 0, 2])
    is_token_by_time = tf.expand_dims(tf.transpose(tf.cast(is_token, tf.float32)), -1)

    def masked_step(time: Tensor, old: Any) -> tuple[Tensor, Any]:
        time = steps - 1 - time if backward else time
        output, new = step(tf.gather(inputs_by_time, time), old)
        is_read = tf.gather(is_token_by_time, time) > 0
        return output, tf.nest.map_structure(lambda *pair: tf.where(is_read, *pair), new, old)

    outputs = loop(masked_step, steps, state, width)
    if backward:
        outputs = tf.gather(outputs, steps - 1 - tf.range(steps))
    return tf.ensure_shape(tf.transpose(outputs, [1, 0, 2]), [*inputs.shape[:2], width])


def run_recurrent(layer: Any, inputs: Tensor, is_token: Tensor) -> Tensor:
    """Run the cell of Keras's `LSTM` or `GRU`, in float32. The outputs are in the inputs' order."""
    import tensorflow as tf

    def step(values: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        output, states = layer.cell(values, states)
        return tf.cast(output, tf.float32), [tf.cast(state, tf.float32) for state in states]

    zeros = tf.zeros([tf.shape(inputs)[0], layer.units])
    states = [zeros] * (2 if isinstance(layer, keras.layers.LSTM) else 1)
    inputs = tf.cast(inputs, tf.float32)
    outputs = scan(step, inputs, is_token, states, width=layer.units, backward=layer.go_backwards)
    return tf.cast(outputs, layer.compute_dtype)
