"""A linear-chain conditional random field, with its loss and its decoder."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from typing_extensions import Self

from bubs.arrays import Floats, Tensor
from bubs.errors import require_at_least
from bubs.layers._compat import compiles_loops
from bubs.layers._lost_masks import NeedsMask
from bubs.layers._ops.crf_math import Chain, Pairwise
from bubs.layers._ops.sequences import column, largest
from bubs.models.tagger import Transitions
from bubs.tags.sequences import FORBIDDEN, allowed_transitions


@keras.saving.register_keras_serializable(package="bubs")
class CRF(NeedsMask):
    """A conditional random field, which scores whole sequences of tags.

    Compile the model with `loss=crf.loss`, and read its tags with `crf.decode`. The input is
    `(batch, tokens, num_tags)` scores, and another width goes through a linear layer first. Masked
    tokens are skipped wherever they lie.

    The output is `(batch, num_tags + 2 + tokens, num_tags + 1)`: the transitions, and then each
    token's scores and mask. It is for `loss`, `decode` and `bubs.metrics` to read.

    Args:
        num_tags: How many tags there are.
        tags: Their names. With BIO or BIOES names, sequences such as `O I-PER` are forbidden.
        compact: If false, the output is `(batch, tokens, num_tags, num_tags)`: the log probability
            of each tag (last axis), given the tag before it and the whole sentence. That grows with
            the square of the tags.
        constrain: If false, the names forbid nothing.
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Example:
        ```python
        >>> crf = bubs.layers.CRF(3, tags=["O", "B-PER", "I-PER"])
        >>> outputs = crf(np.array([[[0.0, 1.0, 2.0], [0.0, 0.0, 2.0]]]))
        >>> keras.ops.convert_to_numpy(crf.decode(outputs)).tolist()
        [[1, 2]]

        ```
    """

    def __init__(
        self,
        num_tags: int,
        *,
        tags: Sequence[str] | None = None,
        compact: bool = True,
        constrain: bool = True,
        **kwargs: Any,
    ) -> None:
        require_at_least(1, num_tags=num_tags)
        if tags is not None and len(tags) != num_tags:
            raise ValueError(f"num_tags is {num_tags}, but {len(tags)} tags are named.")
        # Sums of log probabilities need float32. Older releases of Keras lose a mask in autocast.
        super().__init__(**{**kwargs, "dtype": "float32", "autocast": False})
        self.supports_masking = True
        self.supports_jit = compiles_loops()
        self.num_tags = num_tags
        self.tags = None if tags is None else tuple(tags)
        self.compact = compact
        self.constrain = constrain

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

    def call(self, scores: Tensor, mask: Tensor = None) -> Tensor:
        is_token = self._tokens_of(scores, mask)
        scores = ops.cast(scores, "float32")
        scores = scores if self.dense is None else self.dense(scores)
        transitions = map(ops.add, (self.start, self.pairs, self.end), self._penalties())
        chain = Chain(ops.where(column(is_token), scores, 0), is_token, *transitions)
        return chain.pack() if self.compact else chain.pairwise()

    def decode(self, outputs: Tensor, *, return_scores: bool = False, padding: int = -1) -> Any:
        """Find the best sequence of tags.

        Args:
            outputs: The CRF's output: a tensor inside a model, or the array from `predict`.
            return_scores: Also return Flair's confidence in each tag.
            padding: The number that masked tokens get.

        Returns:
            `(batch, tokens)` integers, each an index into the tags. With `return_scores`, a pair of
            those and the confidences.

        Raises:
            ValueError: Scores are asked of a CRF that is not compact.
        """
        if hasattr(outputs, "to_tensor") and hasattr(outputs, "numpy"):
            outputs = outputs.to_tensor().numpy()  # Ragged, as its batches differed in width.
        found = Viterbi(return_scores=return_scores, padding=padding)(outputs)
        is_array = isinstance(outputs, np.ndarray)
        return keras.tree.map_structure(ops.convert_to_numpy, found) if is_array else found

    def log_likelihood(self, outputs: Tensor, tags: Tensor) -> Tensor:
        """Score given sequences of tags.

        Args:
            outputs: The CRF's output.
            tags: `(batch, tokens)` integers.

        Returns:
            Each row's log probability.
        """
        return -ops.sum(crf_loss(tags, outputs), axis=1)

    def transitions(self) -> Transitions:
        """Read the learned scores for the order of tags.

        Returns:
            A record of NumPy arrays: `start`, `pairs` as `[from, to]`, and `end`. Forbidden ones
            are very low.
        """
        weights = (self.start, self.pairs, self.end)
        return Transitions(
            *(w.numpy() + p for w, p in zip(weights, self._penalties(), strict=True))
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        (rows, tokens), count = input_shape[:2], self.num_tags
        if self.compact:
            return rows, tokens and count + 2 + tokens, count + 1
        return rows, tokens, count, count

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("num_tags", "compact", "constrain")}
        return {**super().get_config(), **own, "tags": self.tags and list(self.tags)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        # The first release had only the other form.
        return super().from_config({"compact": False, **config})

    def _penalties(self) -> list[Floats]:
        names = self.tags if self.tags and self.constrain else ["O"] * self.num_tags
        return [
            np.where(each, 0, FORBIDDEN).astype(np.float32) for each in allowed_transitions(names)
        ]


@keras.saving.register_keras_serializable(package="bubs")
def crf_loss(tags: Tensor, outputs: Tensor) -> Tensor:
    """The loss of a `CRF`, which is also its attribute `loss`.

    Args:
        tags: The right tags, as `(batch, tokens)` integers.
        outputs: The CRF's output.

    Returns:
        `(batch, tokens)` losses, which add up to each row's negative log likelihood.

    Raises:
        ValueError: A tag is out of range. In a compiled graph that cannot raise, the loss is NaN.
    """
    return read_chain(outputs).losses(tags)


@keras.saving.register_keras_serializable(package="bubs")
class Viterbi(keras.layers.Layer):
    """The layer behind `CRF.decode`: it turns a CRF's output into the best tags.

    Args:
        return_scores: Also return Flair's confidence in each tag.
        padding: The number that masked tokens get.
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Example:
        ```python
        >>> outputs = bubs.layers.CRF(2)(np.array([[[0.0, 1.0], [1.0, 0.0]]]))
        >>> keras.ops.convert_to_numpy(bubs.layers.Viterbi()(outputs)).tolist()
        [[1, 0]]

        ```
    """

    def __init__(self, *, return_scores: bool = False, padding: int = -1, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32", "autocast": False})
        self.supports_masking = True
        self.supports_jit = compiles_loops()
        self.return_scores = return_scores
        self.padding = padding

    def build(self, input_shape: Any) -> None:
        if self.return_scores and len(input_shape) != 3:
            raise ValueError("return_scores needs the output of CRF(..., compact=True).")

    def call(self, outputs: Tensor) -> Any:
        chain = read_chain(outputs)
        tags, best = chain.best_path()
        tags = ops.where(chain.is_token, tags, self.padding)
        if not self.return_scores:
            return tags
        return tags, ops.where(chain.is_token, largest(ops.softmax(best), axis=-1), 0)

    def compute_output_spec(self, outputs: Tensor) -> Any:
        rows, tokens, width, *pairs = outputs.shape
        shape = rows, tokens if pairs else tokens and tokens - width - 1
        tags = keras.KerasTensor(shape, "int32")
        return (tags, keras.KerasTensor(shape, "float32")) if self.return_scores else tags

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "return_scores": self.return_scores,
            "padding": self.padding,
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        # The first release always padded with 0.
        return cls(**{"padding": 0, **config})


def read_chain(outputs: Tensor) -> Chain | Pairwise:
    """Read either form of a `CRF`'s output."""
    outputs = ops.convert_to_tensor(outputs, "float32")
    return Pairwise(outputs) if len(outputs.shape) == 4 else Chain.unpack(outputs)
