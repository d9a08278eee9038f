"""Loops for exports from TensorFlow, which run in LiteRT at any batch size and length.

Keras's `RNN` gathers its outputs in a tensor list, and LiteRT has such lists only at fixed shapes.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import keras

from bubs.arrays import Tensor
from bubs.layers import _compat

Step: TypeAlias = Callable[[Tensor, Any], tuple[Tensor, Any]]

_STEPS_PER_CHUNK = 32


def is_for_litert() -> bool:
    """Whether the model is being traced on TensorFlow for a LiteRT file."""
    return keras.backend.backend() == "tensorflow" and _compat.export_format() == "LiteRT"


def loop(step: Step, steps: Tensor, state: Any, width: int) -> Tensor:
    """Run `output, state = step(time, state)`, and return the `(steps, batch, width)` outputs.

    The state is a nest of `(rows, units)` tensors, whose rows may become fewer.
    """
    import tensorflow as tf

    if is_for_litert():
        return _loop_without_lists(step, steps, state, width)

    def body(time: Tensor, state: Any, outputs: Any) -> list[Any]:
        output, state = step(time, state)
        return [time + 1, state, outputs.write(time, output)]

    static_batch = tf.nest.flatten(state)[0].shape[0]
    outputs = tf.TensorArray("float32", steps, element_shape=[static_batch, width])
    shapes = [tf.TensorShape([]), _with_any_rows(state), tf.TensorShape(None)]
    outputs = tf.while_loop(lambda time, *_: time < steps, body, [0, state, outputs], shapes)[2]
    return outputs.stack()


def _loop_without_lists(step: Step, steps: Tensor, state: Any, width: int) -> Tensor:
    """Appending copies all that came before, so steps are appended to chunks, and those to all."""
    import tensorflow as tf

    first = tf.zeros([1, tf.shape(tf.nest.flatten(state)[0])[0], width])  # It cannot be empty.
    shapes = [tf.TensorShape([]), _with_any_rows(state), tf.TensorShape([None, None, width])]

    def append_until(stop: Tensor, advance: Step, start: Tensor, state: Any) -> tuple[Tensor, Any]:
        def body(time: Tensor, state: Any, outputs: Tensor) -> list[Any]:
            more, state = advance(time, state)
            return [time + tf.shape(more)[0], state, tf.concat([outputs, more], axis=0)]

        values = [start, state, first]
        _, state, outputs = tf.while_loop(lambda time, *_: time < stop, body, values, shapes)
        return outputs[1:], state

    def one_step(time: Tensor, state: Any) -> tuple[Tensor, Any]:
        output, state = step(time, state)
        return tf.expand_dims(output, 0), state

    def one_chunk(time: Tensor, state: Any) -> tuple[Tensor, Any]:
        return append_until(tf.minimum(time + _STEPS_PER_CHUNK, steps), one_step, time, state)

    return append_until(steps, one_chunk, 0, state)[0]


def _with_any_rows(state: Any) -> Any:
    import tensorflow as tf

    return tf.nest.map_structure(lambda part: tf.TensorShape([None, part.shape[1]]), state)


def scan(
    step: Step,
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
