"""Trained weights as single Keras layers, each applied to a symbolic tensor."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from bubs.arrays import Array, Tensor
from bubs.layers._embedding.sublayers import recurrent_to_keras
from bubs.layers._ops import export_loops
from bubs.layers._ops.sequences import column
from bubs.models.parts import Linear, Recurrent


class _WithoutCudnn:
    """cuDNN refuses a blank row and spoils an export, and Keras does not save `use_cudnn`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "use_cudnn": False})
        self.supports_masking = True

    def call(
        self,
        sequences: Tensor,
        initial_state: Any = None,
        mask: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        layer: Any = self
        if mask is None or not export_loops.is_for_litert():
            return super().call(sequences, initial_state, mask, training)  # type: ignore[misc]
        outputs = ops.where(column(mask), export_loops.run_recurrent(layer, sequences, mask), 0)
        # As in Keras, a backward layer gives its outputs in the order in which it read.
        return ops.flip(outputs, 1) if layer.go_backwards else outputs


@keras.saving.register_keras_serializable(package="bubs")
class PortableLSTM(_WithoutCudnn, keras.layers.LSTM):
    """Keras's LSTM, which never runs in cuDNN."""


@keras.saving.register_keras_serializable(package="bubs")
class PortableGRU(_WithoutCudnn, keras.layers.GRU):
    """Keras's GRU, which never runs in cuDNN."""


@keras.saving.register_keras_serializable(package="bubs")
class TagScores(keras.layers.Dense):
    """A tagger's last `Dense`, which also remembers how its tags are read, for `from_keras`."""

    def __init__(
        self,
        units: int,
        *,
        tags: Sequence[str],
        scheme: str | None,
        name_types: Sequence[str],
        **kwargs: Any,
    ) -> None:
        super().__init__(units, **kwargs)
        self.tags = tuple(tags)
        self.scheme = scheme
        self.name_types = tuple(name_types)

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        """Keras skips a subclass unless it is told that the arithmetic is the same."""
        super().quantize(*args, **{**kwargs, "type_check": False})

    def get_config(self) -> dict[str, Any]:
        reading = {"tags": list(self.tags), "name_types": list(self.name_types)}
        return {**super().get_config(), **reading, "scheme": self.scheme}


def apply(layer: Any, values: Tensor, *weights: Array) -> Tensor:
    """Apply a new layer, and give it these weights."""
    outputs = layer(values)
    layer.set_weights(weights)
    return outputs


def apply_dense(values: Tensor, linear: Linear, name: str, activation: str | None = None) -> Tensor:
    """Apply a new `Dense` with these weights."""
    layer = keras.layers.Dense(len(linear.bias), activation, name=name)
    return apply(layer, values, linear.kernel, linear.bias)


def apply_recurrent(values: Tensor, sides: Sequence[Recurrent], name: str) -> Tensor:
    """Apply a new LSTM or GRU, forward or in both directions, and keep the mask."""
    kind = {"lstm": PortableLSTM, "gru": PortableGRU}[sides[0].cell]
    layer = kind(sides[0].units, return_sequences=True, zero_output_for_mask=True, name=name)
    if len(sides) == 2:
        layer = keras.layers.Bidirectional(layer, name=name)
        layer.supports_masking = True
    outputs = apply(layer, values, *(each for side in sides for each in recurrent_to_keras(side)))
    # From Keras 3.16 `Bidirectional` drops the mask, and a saved model forgets the attribute above.
    return keras.layers.Masking(name=f"{name}_mask")(outputs)
