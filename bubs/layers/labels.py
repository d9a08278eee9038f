"""Labels and sample weights as users have them, checked and turned into numbers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np

from bubs.arrays import Array, Integers
from bubs.layers._columns.classes import are_names, class_names, numbered
from bubs.layers._columns.nests import Output, holds_outputs, split_outputs
from bubs.layers._columns.rows import as_rows, checked_rows, pad_rows, stack_rows


class Labels:
    """One output's labels and sample weights, each given per token or per row."""

    def __init__(self, output: Output, lengths: Sequence[int]) -> None:
        name = f"labels{output.path}"
        rows, per_token = as_rows(name, output.labels), output.per_token
        if output.classes is not None:
            # A list of names can only be tags, so a wrong length must not pass as a label per row.
            if per_token is None and any(np.ndim(row) and are_names(row) for row in rows):
                per_token = True
            rows = numbered(rows, class_names(output.classes), output.path)
        self._labels, self._per_token = checked_rows(name, rows, lengths, per_token)
        self._weights = None
        if output.sample_weights is not None:
            self._weights, weights_per_token = checked_rows(
                f"sample_weights{output.path}", output.sample_weights, lengths, None
            )
            if weights_per_token and not self._per_token:
                raise ValueError(
                    f"sample_weights can be per token only if the labels are. {name} is not."
                )

    @property
    def has_weights(self) -> bool:
        """Whether any weight can differ from 1."""
        return self._per_token or self._weights is not None

    def labels(self, rows: Integers, is_token: Array) -> Array:
        """Return the labels of some rows."""
        if self._per_token:
            return pad_rows(self._labels, rows, is_token)
        return stack_rows(self._labels, rows)

    def weights(self, rows: Integers, is_token: Array) -> Array:
        """Return the weights of some rows, which leave the padding out of the loss."""
        if self._weights is None:
            return (is_token if self._per_token else np.ones(len(rows))).astype(np.float32)
        if not self._per_token:
            return stack_rows(self._weights, rows).astype(np.float32)
        if self._weights[0].ndim:
            return pad_rows(self._weights, rows, is_token).astype(np.float32)
        return (stack_rows(self._weights, rows)[:, None] * is_token).astype(np.float32)


def make_labels(given: Output, lengths: Sequence[int]) -> Any:
    """Check labels against the sentences and the classes. Return a nest of `Labels`, or `None`."""
    if given.labels is None:
        if given.sample_weights is not None:
            raise ValueError("sample_weights need labels, but there are none.")
        return None
    outputs = split_outputs(given, partial(holds_outputs, row_count=len(lengths)))
    return keras.tree.map_structure(lambda output: Labels(output, lengths), outputs)


def batch_of_labels(nest: Any, rows: Integers, is_token: Array) -> tuple[Any, ...]:
    """Return some rows' labels and, if any output needs them, weights in the same nest."""
    outputs = keras.tree.flatten(nest)
    labels = [output.labels(rows, is_token) for output in outputs]
    if not any(output.has_weights for output in outputs):
        return (keras.tree.pack_sequence_as(nest, labels),)
    weights = [output.weights(rows, is_token) for output in outputs]
    return keras.tree.pack_sequence_as(nest, labels), keras.tree.pack_sequence_as(nest, weights)
