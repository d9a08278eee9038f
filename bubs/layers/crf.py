"""A linear-chain conditional random field, with its loss and its decoder."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Floats, Tensor
from bubs.errors import require_at_least
from bubs.layers.sublayers import compiles_loops
from bubs.models.tagger import Transitions
from bubs.text.spans import allowed_transitions

_FORBIDDEN = -1e4


@keras.saving.register_keras_serializable(package="bubs")
class CRF(keras.layers.Layer):
    """Scores whole sequences of tags. Compile with `loss=crf.loss`, and read tags with `decode`.

    The input is `(batch, tokens, num_tags)` scores; another width goes through a linear layer
    first. The output is float32 `(batch, tokens, num_tags, num_tags)`: the log probability of
    each tag (last axis) given the tag before it and the whole sentence. Along a path these add
    up to its log likelihood, so the loss is per token and needs no weights of this layer's.
    Masked tokens, on either side, give zeros.

    Args:
        num_tags: How many tags there are.
        tags: Their names. BIO or BIOES names forbid the sequences that are not well formed.
    """

    def __init__(self, num_tags: int, *, tags: Sequence[str] | None = None, **kwargs: Any) -> None:
        require_at_least(1, num_tags=num_tags)
        if tags is not None and len(tags) != num_tags:
            raise ValueError(f"num_tags is {num_tags}, but {len(tags)} tags are named.")
        # Sums of log probabilities need float32, whatever the model's policy.
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.supports_masking = True
        self.num_tags = num_tags
        self.tags = None if tags is None else tuple(tags)

    @property
    def loss(self) -> Any:
        """The negative log likelihood, per token, for integer tags."""
        return crf_loss

    def build(self, input_shape: Any) -> None:
        if len(input_shape) != 3:
            raise ValueError(f"CRF takes (batch, tokens, width), but got {input_shape}.")
        count = self.num_tags
        self.start = self.add_weight((count,), "zeros", name="start")
        self.pairs = self.add_weight((count, count), "zeros", name="pairs")
        self.end = self.add_weight((count,), "zeros", name="end")
        self.dense = None
        if input_shape[-1] != count:
            self.dense = keras.layers.Dense(count, dtype="float32", name="scores")
            self.dense.build(input_shape)
        self.chain = _Chain(count, "sum", name="chain")

    def call(self, scores: Tensor, mask: Tensor = None) -> Tensor:
        scores = scores if self.dense is None else self.dense(scores)
        is_token = ops.cast(ops.ones_like(scores[..., 0]) if mask is None else mask, "float32")
        around = ops.pad(is_token, [[0, 0], [1, 1]])[..., None, None]
        start, pairs, end = (
            ops.add(weight, penalty)
            for weight, penalty in zip(
                (self.start, self.pairs, self.end), self._penalties(), strict=True
            )
        )
        arriving = ops.where(around[:, :-2] > 0, pairs, start) + (1 - around[:, 2:]) * end
        steps = ops.where(around[:, 1:-1] > 0, scores[:, :, None] + arriving, 0)
        return ops.log_softmax(self.chain(steps)) * around[:, 1:-1]

    def decode(self, outputs: Tensor) -> Tensor:
        """Return the best path's `(batch, tokens)` tags, in a model or from `predict`'s array."""
        tags = Viterbi()(outputs)
        return ops.convert_to_numpy(tags) if isinstance(outputs, np.ndarray) else tags

    def log_likelihood(self, outputs: Tensor, tags: Tensor) -> Tensor:
        """Return the log probability of each row's tags."""
        return -ops.sum(crf_loss(tags, outputs), axis=1)

    def transitions(self) -> Transitions:
        """Return the learned scores, with the forbidden ones lowered."""
        weights = (self.start, self.pairs, self.end)
        return Transitions(
            *(w.numpy() + p for w, p in zip(weights, self._penalties(), strict=True))
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], self.num_tags, self.num_tags)

    def get_config(self) -> dict[str, Any]:
        tags = None if self.tags is None else list(self.tags)
        return {**super().get_config(), "num_tags": self.num_tags, "tags": tags}

    def _penalties(self) -> list[Floats]:
        allowed = allowed_transitions(self.tags or ["O"] * self.num_tags)
        return [np.where(each, 0, _FORBIDDEN).astype(np.float32) for each in allowed]


@keras.saving.register_keras_serializable(package="bubs")
def crf_loss(tags: Tensor, outputs: Tensor) -> Tensor:
    """Return the `(batch, tokens)` negative log probabilities of tags, from a `CRF`'s outputs."""
    tags = ops.reshape(ops.cast(tags, "int32"), ops.shape(outputs)[:2])
    chosen = ops.one_hot(ops.maximum(ops.pad(tags, [[0, 0], [1, 0]]), 0), outputs.shape[-1])
    return -ops.sum(outputs * chosen[:, :-1, :, None] * chosen[:, 1:, None, :], axis=(2, 3))


@keras.saving.register_keras_serializable(package="bubs")
class Viterbi(keras.layers.Layer):
    """Turns a `CRF`'s outputs into the int32 tags of the best path. Padding gets tag 0."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.supports_masking = True

    def build(self, input_shape: Any) -> None:
        self.chain = _Chain(input_shape[-1], "max", name="chain")
        self.follow = _Chain(input_shape[-1], "follow", name="follow")

    def call(self, outputs: Tensor) -> Tensor:
        return ops.cast(ops.argmax(self.follow(self.chain(outputs))[:, :, 0], axis=-1), "int32")

    def compute_output_spec(self, outputs: Tensor) -> Tensor:
        return keras.KerasTensor(outputs.shape[:2], "int32")


class _Chain(keras.layers.Layer):
    """One pass over `(batch, tokens, from, to)` scores, in an RNN: the loop that trains anywhere.

    `"sum"` and `"max"` run backward, and add to each step the total or the best score of what
    can follow it. `"follow"` runs forward, and keeps only the scores from the best tag before.
    """

    def __init__(self, count: int, mode: str, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.supports_masking = True
        self.supports_jit = compiles_loops()
        self.count, self.is_backward = count, mode != "follow"
        self.loop = keras.layers.RNN(_Step(count, mode), return_sequences=True, dtype="float32")
        self.loop.build((None, None, count * count))
        self.build(None)

    def call(self, steps: Tensor) -> Tensor:
        rows, tokens = ops.shape(steps)[:2]
        flat = ops.reshape(
            ops.flip(steps, 1) if self.is_backward else steps, (rows, tokens, self.count**2)
        )
        result = ops.reshape(self.loop(flat), (rows, tokens, self.count, self.count))
        return ops.flip(result, 1) if self.is_backward else result


class _Step(keras.layers.Layer):
    def __init__(self, count: int, mode: str) -> None:
        super().__init__(dtype="float32")
        self.state_size, self.output_size, self.mode = count, count * count, mode

    def call(self, flat: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        scores = ops.reshape(flat, (-1, self.state_size, self.state_size))
        if self.mode == "follow":
            before = ops.one_hot(ops.argmax(states[0], axis=-1), self.state_size)
            state = ops.sum(scores * before[..., None], axis=1)
            return ops.tile(state, (1, self.state_size)), [state]
        scores = scores + states[0][:, None]
        state = (ops.logsumexp if self.mode == "sum" else ops.max)(scores, axis=-1)
        state = state - ops.max(state, axis=-1, keepdims=True)
        return ops.reshape(scores, (-1, self.output_size)), [state]
