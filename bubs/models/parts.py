"""Frozen records of the parts of a model, in Keras's layout: `(inputs, outputs)`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xxhash import xxh3_128

from bubs.arrays import Array, Floats
from bubs.errors import ModelFileError
from bubs.text.codes import Reading

# The columns of a kernel hold one block per gate, in this order. It is torch's.
GATES = {"lstm": ("input", "forget", "candidate", "output"), "gru": ("reset", "update", "new")}


@dataclass(frozen=True, eq=False)
class Linear:
    """`inputs @ kernel + bias`."""

    kernel: Floats
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        outputs: Floats = inputs @ self.kernel
        outputs += self.bias
        return outputs


@dataclass(frozen=True, eq=False)
class Recurrent:
    """One recurrent layer. Only a GRU has a recurrent bias; an LSTM's is part of `input`."""

    input: Linear
    recurrent_kernel: Floats
    recurrent_bias: Floats | None = None

    @property
    def cell(self) -> str:
        return "lstm" if self.recurrent_bias is None else "gru"

    @property
    def units(self) -> int:
        return len(self.recurrent_kernel)


@dataclass(frozen=True, eq=False, repr=False)
class CharacterModel:
    """One direction: an embedding, recurrent layers, and perhaps a projection and a decoder."""

    reading: Reading
    embedding: Floats
    layers: tuple[Recurrent, ...]
    projection: Linear | None = None
    decoder: Linear | None = None

    @property
    def dim(self) -> int:
        """The width of a token's vector."""
        return len(self.projection.bias) if self.projection else self.layers[-1].units

    @cached_property
    def identity(self) -> tuple[Reading, bytes]:
        """Equal for two models that give the same vectors, wherever they came from."""
        digest = xxh3_128()
        for name, array in self.arrays().items():
            if not name.startswith("decoder"):
                digest.update(np.ascontiguousarray(array).data)
        return self.reading, digest.digest()

    def arrays(self) -> dict[str, Floats]:
        """Return all weights under the names that `from_arrays` takes."""
        arrays = {"embedding": self.embedding}
        for index, layer in enumerate(self.layers):
            arrays |= recurrent_arrays(f"layer{index}", layer)
        arrays |= linear_arrays("projection", self.projection)
        return arrays | linear_arrays("decoder", self.decoder)

    @classmethod
    def from_arrays(cls, reading: Reading, arrays: Mapping[str, Array]) -> "CharacterModel":
        """Build a model from named arrays of any numeric type, checking every shape."""
        embedding = checked_array(arrays, "embedding", None, None)
        if len(embedding) != len(reading.alphabet):
            raise ModelFileError(
                f"the weights are for an alphabet of {len(embedding)} characters, "
                f"but the alphabet given has {len(reading.alphabet)}"
            )
        width = embedding.shape[1]
        layers: list[Recurrent] = []
        while not layers or f"layer{len(layers)}.kernel" in arrays:
            layers.append(checked_recurrent(arrays, f"layer{len(layers)}", width))
            width = layers[-1].units
        projection = decoder = None
        if "projection.kernel" in arrays:
            projection = checked_linear(arrays, "projection", width, None)
            width = len(projection.bias)
        if "decoder.kernel" in arrays:
            decoder = checked_linear(arrays, "decoder", width, len(embedding))
        return cls(reading, embedding, tuple(layers), projection, decoder)


def linear_arrays(name: str, linear: Linear | None) -> dict[str, Floats]:
    """Name a linear layer's arrays as `checked_linear` expects them."""
    return {f"{name}.kernel": linear.kernel, f"{name}.bias": linear.bias} if linear else {}


def recurrent_arrays(name: str, layer: Recurrent) -> dict[str, Floats]:
    """Name a recurrent layer's arrays as `checked_recurrent` expects them."""
    arrays = linear_arrays(name, layer.input) | {f"{name}.recurrent_kernel": layer.recurrent_kernel}
    if layer.recurrent_bias is not None:
        arrays[f"{name}.recurrent_bias"] = layer.recurrent_bias
    return arrays


def checked_array(arrays: Mapping[str, Array], name: str, *shape: int | None) -> Floats:
    """Return a finite float32 array of the given shape, in which `None` is any size above 0."""
    if name not in arrays:
        raise ModelFileError(f"it has no array {name!r}")
    array = np.asarray(arrays[name])
    if array.dtype.kind not in "fiu" and array.dtype.name != "bfloat16":
        raise ModelFileError(f"{name!r} must hold numbers, but holds {array.dtype}")
    fits = all(wanted in (size, None) for size, wanted in zip(array.shape, shape, strict=False))
    if array.ndim != len(shape) or not fits or not array.size:
        raise ModelFileError(f"{name!r} must have the shape {shape}, but has {array.shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.ascontiguousarray(array, np.float32)
    # The extremes tell of NaN too, and need no second array beside a large table.
    if not np.isfinite([floats.min(), floats.max()]).all():
        raise ModelFileError(f"{name!r} holds numbers that are not finite")
    return floats


def checked_linear(
    arrays: Mapping[str, Array], name: str, inputs: int, outputs: int | None
) -> Linear:
    """Read `name.kernel` and `name.bias`."""
    kernel = checked_array(arrays, f"{name}.kernel", inputs, outputs)
    return Linear(kernel, checked_array(arrays, f"{name}.bias", kernel.shape[1]))


def checked_recurrent(arrays: Mapping[str, Array], name: str, inputs: int) -> Recurrent:
    """Read a recurrent layer, which is a GRU if it has a recurrent bias."""
    is_gru = f"{name}.recurrent_bias" in arrays
    recurrent_kernel = checked_array(arrays, f"{name}.recurrent_kernel", None, None)
    units = len(recurrent_kernel)
    columns = units * len(GATES["gru" if is_gru else "lstm"])
    if recurrent_kernel.shape[1] != columns:
        raise ModelFileError(
            f"'{name}.recurrent_kernel' must have the shape {(units, columns)}, "
            f"but has {recurrent_kernel.shape}"
        )
    recurrent_bias = checked_array(arrays, f"{name}.recurrent_bias", columns) if is_gru else None
    return Recurrent(
        checked_linear(arrays, name, inputs, columns), recurrent_kernel, recurrent_bias
    )
