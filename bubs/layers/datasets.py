"""Batches for `fit`, `evaluate` and `predict`: of encoded text, or of vectors."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from bubs.arrays import Array, Integers
from bubs.errors import require_at_least, warn
from bubs.layers._columns.nests import Output
from bubs.layers._columns.rows import ExtraInputs
from bubs.layers.labels import batch_of_labels, make_labels

_VECTORS_INPUT = "vectors"


class Batches(keras.utils.PyDataset):
    """Deals rows into batches, and pads them to a few sizes so that little is compiled twice.

    With `shuffle`, rows of like length share a batch, and they are dealt anew for each epoch.
    Without it they keep their order, and if there are no labels all batches have one token
    width, so that `predict` can join them.

    Args:
        sizes: For each row, its number of tokens and then any other lengths that are padded.
        labels: What `make_labels` returned.
        token_width: The token width of every batch, if the model has a fixed one.
        same_width: If false, batches without labels keep their own token widths too.
    """

    _extra_inputs: ExtraInputs | None = None  # Older pickles have none.

    def __init__(
        self,
        sizes: Integers,
        *,
        batch_size: int,
        labels: Any = None,
        extra_inputs: ExtraInputs | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        token_width: int | None = None,
        same_width: bool = True,
    ) -> None:
        super().__init__()
        require_at_least(1, batch_size=batch_size)
        self._sizes = sizes
        self._labels = labels
        self._extra_inputs = extra_inputs
        self._batch_size = batch_size
        self._shuffle = shuffle
        if shuffle and seed is None:
            # Keras's layers draw their seeds from here too, as `set_random_seed` seeds it.
            seed = random.getrandbits(64)
        self._rng = np.random.default_rng(seed)
        self._token_width = token_width
        if shuffle and labels is None:
            warn(
                "This dataset is shuffled and has no labels, so `predict` returns its rows in "
                "another order than they were given. Leave `shuffle` out."
            )
        if token_width is None and labels is None and same_width:
            self._token_width = int(sizes[:, 0].max(initial=1))
        self.on_epoch_end()

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Any:
        rows = self._batches[index]
        widths = self._widths(rows)
        if index == 1:
            # Keras fixes any size that the first two batches share, and later ones then fail.
            is_shared = widths == self._widths(self._batches[0])
            widths = np.where(is_shared, [_padded(width + 1) for width in widths], widths)
        inputs, is_token = self._inputs(rows, self._token_width or int(widths[0]), widths[1:])
        if self._extra_inputs:
            inputs = inputs | self._extra_inputs.batch(rows, is_token)
        if self._labels is None:
            return (inputs,)
        return inputs, *batch_of_labels(self._labels, rows, is_token)

    def on_epoch_end(self) -> None:
        order = np.arange(len(self._sizes))
        if self._shuffle:
            # The noise mixes neighbouring lengths, so that a batch's company varies.
            order = np.argsort((self._sizes[:, 0] + 1) * self._rng.uniform(0.85, 1.15, len(order)))
        starts = np.arange(0, len(order), self._batch_size)
        starts = self._rng.permutation(starts) if self._shuffle else starts
        self._batches = [order[start : start + self._batch_size] for start in starts]

    def _widths(self, rows: Integers) -> Integers:
        return np.array([_padded(size) for size in self._sizes[rows].max(0)])

    def _inputs(self, rows: Integers, tokens: int, other_widths: Integers) -> tuple[Any, Array]:
        """Return the model's inputs for some rows, and where their tokens are."""
        raise NotImplementedError


class VectorDataset(Batches):
    """Batches of vectors that were computed once, for a model that is trained for many epochs.

    Batches are `(batch, tokens, dim)`, padded with zeros, so start the model with
    `keras.layers.Masking()`.

    Args:
        vectors: A `(tokens, dim)` array for each sentence, as from `Embedder.embed_tokens`.
        labels: A label for each row, or a list with a label for each of its tokens. Padding gets a
            sample weight of 0. For several outputs, a dict or a tuple of those, nested as the
            model's outputs are. `sample_weights`, `per_token` and `classes` can be nested alike.
        batch_size: The rows in each batch.
        shuffle: Mix the rows anew for each epoch, keeping those of like length together. Leave it
            off for `predict`.
        sample_weights: A weight for each row, or for each token.
        per_token: Whether the labels are for tokens. By default they are if every row has as many
            labels as tokens. Pass `False` if they are vectors for whole rows, which could have just
            that length by chance.
        seed: Decides the shuffling. By default `keras.utils.set_random_seed` does.
        classes: If the labels are names, all the names in the order of the model's outputs. For
            tags, use `bubs.tag_names(tags)`.
        row_inputs: Further inputs of the model by name, each with a number or an array for each
            row. With any further input, a batch is a dict, and has the vectors as `"vectors"`.
        token_inputs: Likewise, with a number or an array for each token. They are padded with 0.
        same_width: Without labels, pad all batches to one length, which `predict` needs in order to
            join outputs per token. Turn it off for a model that pools, to save memory.

    Example:
        ```python
        >>> vectors = bubs.Embedder("bubs-en-small").embed_tokens([["Anna", "left"]])
        >>> dataset = bubs.VectorDataset(vectors, [["B-PER", "O"]], classes=["O", "B-PER"])
        >>> inputs, labels, weights = dataset[0]
        >>> inputs.shape, labels.tolist(), weights.tolist()
        ((1, 4, 768), [[1, 0, 0, 0]], [[1.0, 1.0, 0.0, 0.0]])

        ```
    """

    def __init__(
        self,
        vectors: Sequence[Array],
        labels: Any = None,
        batch_size: int = 32,
        shuffle: bool = False,
        *,
        sample_weights: Any = None,
        per_token: Any = None,
        seed: int | None = None,
        classes: Any = None,
        row_inputs: Mapping[str, Any] | None = None,
        token_inputs: Mapping[str, Any] | None = None,
        same_width: bool = True,
    ) -> None:
        self._vectors = [np.asarray(array) for array in vectors]
        for row, array in enumerate(self._vectors):
            if array.ndim != 2 or array.shape[1] != self._vectors[0].shape[1]:
                raise ValueError(
                    f"Each sentence needs a (tokens, dim) array, of one dim, but sentence {row} "
                    f"has the shape {array.shape}."
                )
        lengths = [len(array) for array in self._vectors]
        super().__init__(
            np.reshape(lengths, (-1, 1)),
            batch_size=batch_size,
            labels=make_labels(Output(labels, sample_weights, classes, per_token), lengths),
            extra_inputs=ExtraInputs(row_inputs, token_inputs, lengths, [_VECTORS_INPUT]),
            shuffle=shuffle,
            seed=seed,
            same_width=same_width,
        )

    def _inputs(self, rows: Integers, tokens: int, other_widths: Integers) -> tuple[Any, Array]:
        is_token = np.arange(tokens) < self._sizes[rows]
        batch = np.zeros((len(rows), tokens, self._vectors[0].shape[1]), np.float32)
        batch[is_token] = np.concatenate([self._vectors[row] for row in rows])
        return {_VECTORS_INPUT: batch} if self._extra_inputs else batch, is_token


def _padded(size: int) -> int:
    """Round up to 4, 6, 8, 12, 16, 24 and so on."""
    power = 1 << (max(int(size), 4) - 1).bit_length()
    return power * 3 // 4 if 4 < size <= power * 3 // 4 else power
