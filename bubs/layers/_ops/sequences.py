"""Work along the token axis that every backend can differentiate, compile and export."""

from collections.abc import Callable
from typing import TypeAlias

import keras
from keras import ops

from bubs.arrays import Tensor
from bubs.layers._ops import export_loops

Step: TypeAlias = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def take_from_rows(values: Tensor, places: Tensor) -> Tensor:
    """Return `values[row, places[row, index]]`."""
    rows, steps = ops.shape(values)[:2]
    flat = ops.arange(0, rows, dtype="int32")[:, None] * steps + places
    taken = ops.take(ops.reshape(values, (rows * steps, *values.shape[2:])), flat, axis=0)
    return ops.reshape(taken, (*ops.shape(flat), *values.shape[2:]))  # JAX flattens an empty batch.


def largest(values: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    """`ops.max`, which as it stands refuses a batch of no rows on TensorFlow and on torch."""
    if keras.backend.backend() == "tensorflow":
        return ops.max(values, axis, keepdims, initial=float("-inf"))
    if keras.backend.backend() == "torch":
        return values.amax(axis, keepdims)
    return ops.max(values, axis, keepdims)


def index_of_largest(values: Tensor) -> Tensor:
    """`ops.argmax` along the last axis, which uses bit operations that ONNX and LiteRT lack."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return tf.argmax(values, axis=-1, output_type=tf.int32)
    return ops.cast(ops.argmax(values, axis=-1), "int32")


def column(values: Tensor) -> Tensor:
    """`values[..., None]`, which LiteRT can run only at fixed shapes."""
    return ops.expand_dims(values, -1)


def tokens_first(is_token: Tensor) -> tuple[Tensor, Tensor]:
    """Return the order that puts each row's tokens before its padding, and its inverse."""
    counted = ops.cumsum(ops.cast(is_token, "int32"), axis=1)
    others = ops.cumsum(ops.cast(ops.logical_not(is_token), "int32"), axis=1) + counted[:, -1:]
    places = ops.where(is_token, counted, others) - 1
    return ops.cast(ops.argsort(places, axis=1), "int32"), places


def scan(step: Step, inputs: Tensor, is_token: Tensor, state: Tensor, *, backward: bool) -> Tensor:
    """Return what `step(input, state)` gives beside each new state. Padding leaves the state alone.

    It runs in an RNN, the one loop that trains everywhere. An output is as wide as the state.
    """
    if export_loops.is_for_litert():
        width = state.shape[-1]
        return export_loops.scan(step, inputs, is_token, state, width=width, backward=backward)
    marked = ops.concatenate([inputs, ops.cast(is_token, "float32")[..., None]], axis=-1)
    cell = _Cell(step, state.shape[-1])
    loop = keras.layers.RNN(cell, return_sequences=True, dtype="float32")
    outputs = loop(ops.flip(marked, 1) if backward else marked, initial_state=[state])
    return ops.flip(outputs, 1) if backward else outputs


class _Cell(keras.layers.Layer):
    def __init__(self, step: Step, width: int) -> None:
        super().__init__(name="step", dtype="float32")
        self.step, self.state_size, self.output_size, self.built = step, width, width, True

    def call(self, marked: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        output, state = self.step(marked[:, :-1], states[0])
        return output, [ops.where(marked[:, -1:] > 0, state, states[0])]
