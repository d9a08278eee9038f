"""`BiLSTM`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Array, Floats, Tensor
from bubs.engine.gradients import BidirectionalPass
from bubs.engine.kernels import is_native
from bubs.engine.threads import available_cores
from bubs.errors import require_at_least
from bubs.layers import _compat
from bubs.layers._embedding import sublayers
from bubs.layers._lost_masks import NeedsMask
from bubs.layers._native.numpy_bridge import Differentiable, can_call_back
from bubs.layers._ops import export_loops
from bubs.layers._ops.sequences import column, take_from_rows, tokens_first


@keras.saving.register_keras_serializable(package="bubs")
class BiLSTM(NeedsMask):
    """Keras's `Bidirectional(LSTM(units, return_sequences=True))`, but faster and mask-safe.

    It has the same weights and results. It turns `(batch, tokens, width)` into `(batch, tokens, 2 *
    units)`, with zeros for masked tokens, and passes the mask on. On a CPU it runs bubs's native
    kernels, which have no gradient of a gradient.

    Args:
        units: The width of each direction.
        dropout: The share of the inputs' components that training sets to zero. As in Keras's LSTM,
            they are the same for all tokens of a row.
        seed: Decides the dropout. By default `keras.utils.set_random_seed` does.
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Example:
        ```python
        >>> tuple(bubs.layers.BiLSTM(4)(np.ones((2, 5, 3))).shape)
        (2, 5, 8)

        ```
    """

    def __init__(
        self, units: int, *, dropout: float = 0.0, seed: int | None = None, **kwargs: Any
    ) -> None:
        require_at_least(1, units=units)
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, but is {dropout}.")
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_masking = True
        self.supports_jit = _compat.compiles_loops()
        self.units = units
        self.dropout = dropout
        self.seed = seed
        if dropout:
            self.input_dropout = keras.layers.Dropout(
                dropout, noise_shape=(None, 1, None), seed=seed, dtype=self.dtype_policy
            )
        lstm = keras.layers.LSTM(units, return_sequences=True, dtype=self.dtype_policy)
        self.stock = keras.layers.Bidirectional(lstm, dtype=self.dtype_policy)
        for layer in (self.stock, self.stock.forward_layer, self.stock.backward_layer):
            layer.supports_masking = True  # Or Keras 3.16 warns of a lost mask.
        self._kernels = Differentiable(_Pass)

    def build(self, input_shape: Any) -> None:
        if len(input_shape) != 3:
            raise ValueError(f"BiLSTM takes (batch, tokens, width), but got {input_shape}.")
        self.stock.build(input_shape)

    def call(self, vectors: Tensor, mask: Tensor = None, training: bool | None = None) -> Tensor:
        vectors = ops.cast(vectors, self.compute_dtype)
        is_token = self._tokens_of(vectors, mask)
        if self.dropout:
            vectors = self.input_dropout(vectors, training=training)
        if self.compute_dtype == "float32" and is_native(["lstm"]) and can_call_back(vectors):
            return self._kernels(
                [is_token],
                [vectors, *(each.value for each in self.stock.weights)],
                self.compute_output_shape(vectors.shape),
                None if training else lambda *arrays: _Pass(*arrays).outputs,
            )
        sides = self.stock.forward_layer, self.stock.backward_layer
        if export_loops.is_for_litert():
            halves = [export_loops.run_recurrent(side, vectors, is_token) for side in sides]
            return ops.where(column(is_token), ops.concatenate(halves, axis=-1), 0)
        # cuDNN takes only rows that are padded on the right, and have a token.
        order, places = tokens_first(is_token)
        is_read = ops.logical_or(take_from_rows(is_token, order), ops.equal(order, order[:, :1]))
        _compat.allow_cudnn(sides, not _compat.is_exporting())
        outputs = self.stock(take_from_rows(vectors, order), mask=is_read)
        return ops.where(column(is_token), take_from_rows(outputs, places), 0)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], 2 * self.units)

    def get_config(self) -> dict[str, Any]:
        config = {"units": self.units, "dropout": self.dropout, "seed": self.seed}
        return {**super().get_config(), **config}


class _Pass:
    def __init__(self, is_token: Array, vectors: Floats, *weights: Floats) -> None:
        self._is_token, self._shape = is_token, vectors.shape
        forward = sublayers.recurrent_from_keras(*weights[:3])
        backward = sublayers.recurrent_from_keras(*weights[3:])
        lengths = is_token.sum(1).tolist()
        self._pass = BidirectionalPass(
            (forward, backward), vectors[is_token], lengths, available_cores()
        )
        self.outputs = np.zeros((*is_token.shape, 2 * forward.units), np.float32)
        self.outputs[is_token] = self._pass.outputs

    def backward(self, upstream: Floats) -> list[Floats]:
        grad_tokens, (forward, backward) = self._pass.backward(upstream[self._is_token])
        grad_vectors = np.zeros(self._shape, np.float32)
        grad_vectors[self._is_token] = grad_tokens
        return [
            grad_vectors,
            *sublayers.recurrent_to_keras(forward),
            *sublayers.recurrent_to_keras(backward),
        ]
