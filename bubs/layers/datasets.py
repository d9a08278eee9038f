"""Batches for `fit`, `evaluate` and `predict`: of encoded text, or of vectors."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from bubs.arrays import Array, Integers
from bubs.errors import require_at_least


class Labels:
    """Labels and sample weights, each given per token or per row."""

    def __init__(
        self, labels: Any, weights: Any, lengths: Sequence[int], per_token: bool | None
    ) -> None:
        self._labels, self._per_token = _check("labels", labels, lengths, per_token)
        self._weights = None
        if weights is not None:
            self._weights, per_token = _check("sample_weights", weights, lengths, None)
            if per_token and not self._per_token:
                raise ValueError("sample_weights can be per token only if the labels are.")

    def batch(self, rows: Integers, is_token: Array) -> tuple[Array, ...]:
        """Return the labels of some rows, and weights that leave the padding out of the loss."""
        if not self._per_token:
            labels = np.stack([self._labels[row] for row in rows])
            if self._weights is None:
                return (labels,)
            return labels, np.array([self._weights[row] for row in rows], np.float32)
        example = next((each for each in self._labels if len(each)), np.zeros(0, np.int32))
        labels = np.zeros(is_token.shape + example.shape[1:], example.dtype)
        weights = is_token.astype(np.float32)
        for index, row in enumerate(rows):
            # A sentence that was cut to a limit loses the labels of its last tokens too.
            count = int(is_token[index].sum())
            if count:
                labels[index, is_token[index]] = self._labels[row][:count]
            if self._weights is not None:
                given = self._weights[row]
                weights[index, is_token[index]] = given[:count] if given.ndim else given
        return labels, weights


class Batches(keras.utils.PyDataset):
    """Deals rows into batches, and pads them to a few sizes so that little is compiled twice.

    With `shuffle`, rows of like length share a batch, and they are dealt anew for each epoch.
    Without it they keep their order, and if there are no labels all batches have one token
    width, so that `predict` can join them.

    Args:
        sizes: For each row, its number of tokens and then any other lengths that are padded.
        token_width: The token width of every batch, if the model has a fixed one.
    """

    def __init__(
        self,
        sizes: Integers,
        labels: Labels | None,
        batch_size: int,
        shuffle: bool,
        seed: int,
        token_width: int | None = None,
    ) -> None:
        super().__init__()
        require_at_least(1, batch_size=batch_size)
        self._sizes, self._labels, self._batch_size, self._shuffle = (
            sizes,
            labels,
            batch_size,
            shuffle,
        )
        self._rng = np.random.default_rng(seed)
        self._token_width = token_width
        if token_width is None and labels is None:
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
        return (inputs, *self._labels.batch(rows, is_token)) if self._labels else (inputs,)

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
    """Batches of vectors that were computed once, for a model that is trained many epochs.

    Batches are `(batch, tokens, dim)`, padded on the right with zeros: start the model with
    `keras.layers.Masking()`.

    Args:
        vectors: A `(tokens, dim)` array per sentence, as from `Embedder.embed_tokens`.
        labels: Numbers, per token or per sentence.
    """

    def __init__(
        self,
        vectors: Sequence[Array],
        labels: Any = None,
        batch_size: int = 32,
        shuffle: bool = False,
        *,
        sample_weights: Any = None,
        per_token: bool | None = None,
        seed: int = 0,
    ) -> None:
        self._vectors = [np.asarray(array) for array in vectors]
        for row, array in enumerate(self._vectors):
            if array.ndim != 2 or array.shape[1] != self._vectors[0].shape[1]:
                raise ValueError(
                    f"Each sentence needs a (tokens, dim) array, of one dim, but sentence {row} "
                    f"has the shape {array.shape}."
                )
        lengths = [len(array) for array in self._vectors]
        checked = make_labels(labels, sample_weights, lengths, per_token)
        super().__init__(np.reshape(lengths, (-1, 1)), checked, batch_size, shuffle, seed)

    def _inputs(self, rows: Integers, tokens: int, other_widths: Integers) -> tuple[Any, Array]:
        is_token = np.arange(tokens) < self._sizes[rows]
        batch = np.zeros((len(rows), tokens, self._vectors[0].shape[1]), np.float32)
        batch[is_token] = np.concatenate([self._vectors[row] for row in rows])
        return batch, is_token


def make_labels(
    labels: Any, weights: Any, lengths: Sequence[int], per_token: bool | None
) -> Labels | None:
    """Check labels and their weights against the sentences' lengths."""
    if labels is None and weights is not None:
        raise ValueError("sample_weights need labels, but there are none.")
    return None if labels is None else Labels(labels, weights, lengths, per_token)


def _check(
    name: str, values: Any, lengths: Sequence[int], per_token: bool | None
) -> tuple[list[Array], bool]:
    """Return an array per row, and whether they hold a value per token."""
    arrays = [np.asarray(value) for value in values]
    if len(arrays) != len(lengths):
        raise ValueError(f"There are {len(lengths)} sentences, but {name} has {len(arrays)} rows.")
    kinds = {array.dtype.kind for array in arrays if array.size}
    if not kinds <= set("biuf"):
        raise TypeError(f"{name} must be numbers. Map each tag or class to its index first.")
    arrays = [array.astype(np.float32 if "f" in kinds else np.int32) for array in arrays]
    misfits = [row for row, array in enumerate(arrays) if array.shape[:1] != (lengths[row],)]
    if misfits and (per_token or len({array.shape for array in arrays}) > 1):
        row = misfits[0]
        raise ValueError(
            f"{name} must have one entry per token, or one shape for all rows, but sentence {row} "
            f"has {lengths[row]} tokens and {name} of shape {arrays[row].shape}."
        )
    return arrays, not misfits and per_token is not False


def _padded(size: int) -> int:
    """Round up to 4, 6, 8, 12, 16, 24 and so on."""
    power = 1 << (max(int(size), 4) - 1).bit_length()
    return power * 3 // 4 if 4 < size <= power * 3 // 4 else power
