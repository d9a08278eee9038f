"""The pieces of `ContextualizedEmbedding`, and the order in which Keras keeps their weights."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Array, Tensor
from bubs.layers._ops.sequences import column, take_from_rows
from bubs.models.npz import pack_reading, unpack_reading
from bubs.models.parts import CharacterModel, Linear, Recurrent


class _Unquantized:
    """`model.quantize()` skips LSTMs, and would leave the rest of the model in another format."""

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("Flair's model is quantized through compute_type='int8' instead.")


class CharacterEmbedding(_Unquantized, keras.layers.Embedding):
    """A vector for each character code."""


class Projection(_Unquantized, keras.layers.Dense):
    """The linear layer that some models put after their last recurrent one."""


class Gather(keras.layers.Layer):
    """Takes `(batch, tokens, dim)` vectors from states, each from its own row."""

    def call(self, states: Tensor, positions: Tensor) -> Tensor:
        return take_from_rows(states, positions)


class Mask(keras.layers.Layer):
    """Zeroes the vectors of padding tokens."""

    def call(self, vectors: Tensor, weights: Tensor) -> Tensor:
        return vectors * column(ops.cast(weights, vectors.dtype))


def describe(part: CharacterModel) -> dict[str, Any]:
    """Return all of a model but its weights, as plain JSON."""
    return {
        "reading": pack_reading(part.reading),
        "embedding_size": part.embedding.shape[1],
        "layers": [{"cell": layer.cell, "units": layer.units} for layer in part.layers],
        "projection": part.dim if part.projection else None,
    }


def make_sublayers(description: Mapping[str, Any], direction: str, dtype: Any) -> list[Any]:
    """Build one direction's embedding, recurrent layers and projection, with zero weights."""
    width = description["embedding_size"]
    characters = len(description["reading"]["alphabet"])
    layers = [
        CharacterEmbedding(characters, width, "zeros", name=f"{direction}_embedding", dtype=dtype)
    ]
    layers[0].build()
    zeros = {"kernel_initializer": "zeros", "dtype": dtype}
    for index, layer in enumerate(description["layers"]):
        recurrent = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}[layer["cell"]]
        name = f"{direction}_{layer['cell']}_{index}"
        layers.append(
            recurrent(
                layer["units"],
                return_sequences=True,
                recurrent_initializer="zeros",
                name=name,
                **zeros,
            )
        )
        layers[-1].build((None, None, width))
        width = layer["units"]
    if description["projection"]:
        layers.append(
            Projection(description["projection"], name=f"{direction}_projection", **zeros)
        )
        layers[-1].build((None, None, width))
    return layers


def assign_weights(layers: Sequence[Any], part: CharacterModel) -> None:
    """Copy a model's weights into the sublayers that were made for it."""
    variables = (variable for layer in layers for variable in layer.weights)
    for variable, array in zip(variables, keras_weights(part), strict=True):
        variable.assign(array)


def keras_weights(part: CharacterModel) -> Iterator[Array]:
    """Yield a model's arrays in the order and the layout of its sublayers' variables."""
    yield part.embedding
    for layer in part.layers:
        yield from recurrent_to_keras(layer)
    if part.projection:
        yield from (part.projection.kernel, part.projection.bias)


def from_keras_weights(description: Mapping[str, Any], weights: Iterator[Array]) -> CharacterModel:
    """Undo `describe` and `assign_weights`, taking only as many weights as the model has."""
    arrays = (np.ascontiguousarray(array, np.float32) for array in weights)
    embedding = next(arrays)
    layers = [recurrent_from_keras(*islice(arrays, 3)) for _ in description["layers"]]
    reading = unpack_reading(description["reading"])
    projection = Linear(*islice(arrays, 2)) if description["projection"] else None
    return CharacterModel(reading, embedding, tuple(layers), projection)


def recurrent_to_keras(layer: Recurrent) -> list[Array]:
    """Return the weights of Keras's LSTM or GRU."""
    if layer.recurrent_bias is None:
        return [layer.input.kernel, layer.recurrent_kernel, layer.input.bias]
    biases = np.stack([layer.input.bias, layer.recurrent_bias])
    return list(map(_swap_gru_gates, (layer.input.kernel, layer.recurrent_kernel, biases)))


def recurrent_from_keras(kernel: Array, recurrent_kernel: Array, bias: Array) -> Recurrent:
    """Undo `recurrent_to_keras`."""
    if bias.ndim == 1:
        return Recurrent(Linear(kernel, bias), recurrent_kernel)
    kernel, recurrent_kernel, bias = map(_swap_gru_gates, (kernel, recurrent_kernel, bias))
    return Recurrent(Linear(kernel, bias[0]), recurrent_kernel, bias[1])


def _swap_gru_gates(array: Array) -> Array:
    """Keras puts a GRU's update gate before its reset gate. The swap is its own inverse."""
    first, second, new = np.split(array, 3, axis=-1)
    return np.concatenate([second, first, new], axis=-1)
