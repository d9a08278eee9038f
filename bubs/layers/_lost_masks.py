"""Finding out, while a model is built, that the embedding's mask will not reach a layer.

The masks of symbolic tensors cannot tell. They outlive `MultiHeadAttention`, which drops the real
one, and are missing after a nested model, which keeps it. So the layers before are run once, on a
made-up batch with padding, unless all of them are known to keep a mask.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from typing_extensions import Self

from bubs.arrays import Tensor
from bubs.layers import _compat
from bubs.layers._ops.masks import mask_of
from bubs.layers.embedding import ContextualizedEmbedding

# Each of these takes one tensor, and hands its mask on.
MASK_KEEPERS = (
    layers.Activation,
    layers.Dense,
    layers.Dropout,
    layers.GaussianNoise,
    layers.LayerNormalization,
    layers.SpatialDropout1D,
)
_TRIAL_TOKENS = 24  # Enough for the usual windows and strides.


class NeedsMask(layers.Layer):
    """A layer that would read padding as data, and so refuses to lose the embedding's mask."""

    _is_from_config = False
    _expects_mask: bool | None = None  # It is known once the layer is in a functional model.

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, keras.KerasTensor) and not self._is_from_config:
            is_given = kwargs.get("mask", args[0] if args else None) is not None
            has_padding = not is_given and is_padded(inputs)
            if has_padding and not _surely_keeps_mask(inputs) and loses_mask_in_trial(inputs):
                raise ValueError(_lost_mask_message(self))
            self._expects_mask = has_padding and self._expects_mask is not False
        return super().__call__(inputs, *args, **kwargs)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        layer = cls(**config)
        # A stored model is rebuilt as it was, with or without a mask.
        layer._is_from_config = True
        return layer

    def _tokens_of(self, values: Tensor, mask: Tensor) -> Tensor:
        """Return `(batch, tokens)` booleans that are false for padding."""
        if mask is not None:
            return ops.cast(mask, "bool")
        if self._expects_mask:
            # Attention in another branch of the model has taken the mask off a shared tensor.
            raise ValueError(_lost_mask_message(self))
        return ops.cast(ops.ones_like(values[..., 0]), "bool")


def is_padded(tensor: Tensor) -> bool:
    """Whether a symbolic tensor has the token axis of an embedding that emits a mask."""
    for ancestor in _ancestors(tensor, lambda other: len(other.shape) >= 3):
        operation = _compat.origin(ancestor)[0]
        if isinstance(operation, ContextualizedEmbedding):
            emits_mask = operation.max_token_sequence_len is None
            if emits_mask and tensor.shape[1] in (None, ancestor.shape[1]):
                return True
        elif tensor.shape[1] in (None, ancestor.shape[1]) and _gives_padding(operation):
            return True
    return False


def _lost_mask_message(layer: Any) -> str:
    return (
        f"The layer {layer.name!r} ({type(layer).__name__}) gets no mask for the embedding's "
        "padding, so a text's result would depend on its batch. An earlier layer has dropped the "
        "mask, as attention, convolutions, arithmetic and Keras's recurrent layers do. Put "
        "`x = bubs.layers.RestoreMask()([x, vectors])` before this layer, where `vectors` is the "
        "embedding's output. If the number of tokens has changed, pass `mask=` yourself."
    )


def _gives_padding(operation: Any) -> bool:
    """Whether this is a nested model with the embedding inside."""
    outputs = getattr(operation, "outputs", None) if isinstance(operation, keras.Model) else None
    return any(map(is_padded, outputs or ()))


def _ancestors(tensor: Tensor, is_followed: Callable[[Tensor], bool]) -> Iterator[Tensor]:
    """Yield a symbolic tensor and those that it is computed from, each once."""
    waiting, seen = [tensor], set()
    while waiting:
        tensor = waiting.pop()
        if id(tensor) not in seen and is_followed(tensor):
            seen.add(id(tensor))
            yield tensor
            waiting += _compat.origin(tensor)[1]


def _surely_keeps_mask(tensor: Tensor) -> bool:
    operation, inputs = _compat.origin(tensor)
    # A subclass counts too, unless it computes something else.
    known_calls = [keeper.call for keeper in MASK_KEEPERS]
    while getattr(type(operation), "call", None) in known_calls:
        operation, inputs = _compat.origin(inputs[0])
    # Our other layers have been checked in their turn.
    return isinstance(operation, ContextualizedEmbedding | NeedsMask)


def loses_mask_in_trial(tensor: Tensor) -> bool:
    """Whether the layers up to a symbolic tensor leave a made-up batch's padding unmasked."""
    ancestors = _ancestors(tensor, lambda _: True)
    inputs = [ancestor for ancestor in ancestors if not _compat.origin(ancestor)[1]]
    # Only by its name or its strings can an input be given padding.
    if not any(source.dtype == "string" or "mask_input" in source.name for source in inputs):
        return False
    try:
        # The scope keeps the trial from changing a variable.
        with warnings.catch_warnings(), keras.StatelessScope():
            warnings.simplefilter("ignore")
            mask = mask_of(keras.Function(inputs, tensor)(list(map(_made_up, inputs))))
            return mask is None or bool(ops.all(mask))
    except Exception:
        # A user's layer may refuse made-up inputs. A missing mask then raises at the first batch.
        return False


def _made_up(source: Tensor) -> Tensor:
    """Return a batch for a `keras.Input`, whose first row is half padding."""
    rows = source.shape[0] or 2
    shape = (rows, *(size or _TRIAL_TOKENS for size in source.shape[1:]))
    if source.dtype == "string" and len(shape) == 1:
        texts = ["a " * (_TRIAL_TOKENS // 2)] + ["a " * _TRIAL_TOKENS] * (rows - 1)
        return ops.convert_to_tensor(texts, "string")
    if source.dtype == "string":
        tokens = np.full(shape, "a", object)
        tokens[0, shape[1] // 2 :] = ""
        return ops.convert_to_tensor(tokens, "string")
    values = np.zeros(shape, np.float32)
    if "mask_input" in source.name:
        values[:] = 1
        values[0, shape[1] // 2 :] = 0
    return ops.cast(values, source.dtype)
