"""`RestoreMask`."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from bubs.arrays import Tensor
from bubs.layers import _compat
from bubs.layers._lost_masks import MASK_KEEPERS, NeedsMask, is_padded, loses_mask_in_trial
from bubs.layers.embedding import ContextualizedEmbedding


@keras.saving.register_keras_serializable(package="bubs")
class RestoreMask(NeedsMask):
    """Gives a tensor the embedding's mask again, after a layer that dropped it.

    Call it on `[x, vectors]`, where `x` is `(batch, tokens, ...)` and `vectors` is the output of a
    `ContextualizedEmbedding`, or of `Masking`. It returns `x` with zeros for padding, so that a
    convolution reads none, and with the mask of `vectors`.

    Args:
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Example:
        ```python
        >>> vectors = bubs.ContextualizedEmbedding.from_preset("bubs-en-small")(["A cat.", "No"])
        >>> x = bubs.layers.RestoreMask()([keras.ops.ones_like(vectors), vectors])
        >>> keras.ops.convert_to_numpy(x)[..., 0].tolist()
        [[1.0, 1.0, 1.0], [1.0, 0.0, 0.0]]

        ```
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})

    def __call__(self, inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if not isinstance(inputs, list | tuple) or len(inputs) != 2:
            raise ValueError(
                "RestoreMask takes a list of two tensors: `RestoreMask()([x, vectors])`, where "
                "`vectors` is the embedding's output."
            )
        values, source = inputs
        if not isinstance(source, keras.KerasTensor) or self._is_from_config:
            return super().__call__([values, source], *args, **kwargs)
        source = _before_mask_keepers(source)
        outputs = super().__call__([values, source], *args, **kwargs)
        is_doubtful = is_padded(source) and not _has_zeros_for_padding(source)
        if is_doubtful and loses_mask_in_trial(outputs):
            raise ValueError(
                "RestoreMask's second tensor has lost the mask too. Pass the embedding's output."
            )
        return outputs

    def build(self, input_shape: Any) -> None:
        shape, source_shape = input_shape
        has_tokens = len(shape) >= 3 and len(source_shape) == 3
        if not has_tokens or len({shape[1], source_shape[1]} - {None}) > 1:
            raise ValueError(
                "RestoreMask takes two tensors of (batch, tokens, width), with as many tokens, "
                f"but got {shape} and {source_shape}."
            )

    def call(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor:
        values = inputs[0]
        is_token = self.compute_mask(inputs, mask)
        while len(is_token.shape) < len(values.shape):
            is_token = ops.expand_dims(is_token, -1)
        return ops.where(is_token, values, ops.zeros_like(values))

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Any = None) -> Tensor:
        if previous_mask is not None and previous_mask[1] is not None:
            return ops.cast(previous_mask[1], "bool")
        # MultiHeadAttention takes the mask off its inputs, but the zeros of padding remain.
        return ops.any(ops.not_equal(inputs[1], 0), axis=-1)

    def compute_output_spec(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor:
        return keras.KerasTensor(inputs[0].shape, inputs[0].dtype)


def _before_mask_keepers(tensor: Tensor) -> Tensor:
    """Go back to where the mask came from, as only there is padding sure to be zeros."""
    operation, inputs = _compat.origin(tensor)
    return _before_mask_keepers(inputs[0]) if type(operation) in MASK_KEEPERS else tensor


def _has_zeros_for_padding(tensor: Tensor) -> bool:
    return isinstance(_compat.origin(tensor)[0], ContextualizedEmbedding | NeedsMask)
