"""Reading a tensor's mask."""

import keras
from keras import ops

from bubs.arrays import Tensor


def mask_of(tensor: Tensor) -> Tensor:
    """Return the `(batch, tokens)` mask that a tensor carries, or `None`."""
    mask = _MaskOf()(tensor)
    return mask if len(mask.shape) else None


class _MaskOf(keras.layers.Layer):
    """Keras shows a tensor's mask only to a layer."""

    def __init__(self) -> None:
        super().__init__(name="mask_of", autocast=False)
        self.supports_masking = self.built = True

    def call(self, outputs: Tensor, mask: Tensor = None) -> Tensor:
        return ops.ones(()) if mask is None else ops.copy(mask)
