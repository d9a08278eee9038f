"""`TokenPooling`."""

from typing import Any

import keras
from keras import ops

from bubs.arrays import Tensor
from bubs.engine.embedder import POOLINGS
from bubs.errors import require_one_of
from bubs.layers._lost_masks import NeedsMask
from bubs.layers._ops.sequences import column, largest


@keras.saving.register_keras_serializable(package="bubs")
class TokenPooling(NeedsMask):
    """Turns `(batch, tokens, dim)` into `(batch, dim)`, from the unmasked tokens alone.

    A row with no tokens gives zeros.

    Args:
        mode: `"mean"`; `"max"`; `"attention"`, a mean with learned weights; or `"ends"`, the
            forward vector of the last token with the backward vector of the first.
        forward_dim: For `"ends"`, how many components are forward. By default half.
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Example:
        ```python
        >>> pooled = bubs.layers.TokenPooling("max")(np.array([[[1.0, 5.0], [3.0, 2.0]]]))
        >>> keras.ops.convert_to_numpy(pooled).tolist()
        [[3.0, 5.0]]

        ```
    """

    def __init__(
        self, mode: str = "mean", *, forward_dim: int | None = None, **kwargs: Any
    ) -> None:
        require_one_of((*POOLINGS, "attention"), mode=mode)
        # Older releases of Keras drop an input's mask when they cast it.
        super().__init__(**{**kwargs, "autocast": False})
        self.mode = mode
        self.forward_dim = forward_dim

    def build(self, input_shape: Any) -> None:
        if len(input_shape) != 3:
            raise ValueError(f"TokenPooling takes (batch, tokens, dim), but got {input_shape}.")
        if self.mode == "attention":
            # From zeros, attention starts as the mean.
            self.query = self.add_weight((input_shape[-1], 1), "zeros", name="query")

    def call(self, vectors: Tensor, mask: Tensor = None) -> Tensor:
        is_token = column(self._tokens_of(vectors, mask))
        vectors = ops.where(is_token, ops.cast(vectors, self.compute_dtype), 0)
        counted = ops.cumsum(ops.cast(is_token, "int32"), axis=1)
        total = counted[:, -1:]
        if self.mode == "max":
            lowest = -largest(-vectors, axis=1, keepdims=True)
            return largest(ops.where(is_token, vectors, lowest), axis=1)
        if self.mode == "ends":
            split = vectors.shape[-1] // 2 if self.forward_dim is None else self.forward_dim
            last = ops.where(ops.equal(counted, total), vectors[..., :split], 0)
            first = ops.where(ops.equal(counted, 1), vectors[..., split:], 0)
            return ops.sum(ops.concatenate([last, first], axis=-1), axis=1)
        if self.mode == "attention":
            scores = ops.cast(ops.matmul(vectors, self.query), "float32")
            weights = ops.softmax(ops.where(is_token, scores, -1e30), axis=1)
        else:
            weights = 1 / ops.cast(ops.maximum(total, 1), "float32")
        return ops.cast(ops.sum(ops.cast(vectors, "float32") * weights, axis=1), vectors.dtype)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor = None) -> None:
        return None

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode, "forward_dim": self.forward_dim}
