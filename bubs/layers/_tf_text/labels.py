"""Labels, sample weights and further inputs in `tf.data`: what `encoder.dataset` does to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from bubs.arrays import Array, Tensor
from bubs.layers._columns.classes import class_names, numbered
from bubs.layers._columns.nests import Output, holds_outputs, split_outputs
from bubs.layers._tf_text.inputs import spread


def labels_and_weights(given: Output, is_token: Tensor, given_width: int | None) -> tuple[Any, ...]:
    """Return the labels and, if any output needs them, weights that leave padding out of the loss.

    Args:
        given: The labels and their companions, each perhaps a nest.
        is_token: `(batch, tokens)` booleans.
        given_width: The length of the rows of tokens, if they came padded to a known one.
    """
    nest = split_outputs(given, lambda values: _is_nest(values, is_token.shape[0]))
    outputs = tf.nest.flatten(nest)
    labels, weights, needs_weights = [], [], False
    for output in outputs:
        values = _as_tensor(output.labels)
        per_token = output.per_token
        if per_token is None:
            per_token = _is_per_token(values, is_token, given_width)
        labels.append(_labels(output, values, is_token if per_token else None))
        weights.append(_weights(output, is_token, per_token=per_token))
        needs_weights = needs_weights or per_token or output.sample_weights is not None
    nests = [labels, weights] if needs_weights else [labels]
    return tuple(tf.nest.pack_sequence_as(nest, flat) for flat in nests)


def further_input(name: str, values: Any, is_token: Tensor) -> Tensor:
    """Pad a ragged input as the tokens are padded. Any other stays as it is."""
    if isinstance(values, Mapping):
        return values
    values = _as_tensor(values)
    return _padded(name, values, is_token) if isinstance(values, tf.RaggedTensor) else values


def _is_nest(values: Any, row_count: int | None) -> bool:
    has_tensors = any(map(tf.is_tensor, tf.nest.flatten(values)))
    return has_tensors or row_count is None or holds_outputs(values, row_count)


def _as_tensor(values: Any) -> Tensor:
    if tf.is_tensor(values):
        return values
    try:
        array = np.asarray(values)
    except ValueError:
        return tf.ragged.constant(values, ragged_rank=1)
    return tf.convert_to_tensor(array.tolist() if array.dtype == object else values)


def _is_per_token(values: Tensor, is_token: Tensor, given_width: int | None) -> bool:
    """Dense labels are for tokens if their width varies from batch to batch, or is the tokens'."""
    if isinstance(values, tf.RaggedTensor):
        return True
    has_second_axis = (values.shape.rank or 0) >= 2
    return has_second_axis and values.shape[1] in (None, is_token.shape[1], given_width)


def _labels(output: Output, values: Tensor, is_token: Tensor | None) -> Tensor:
    """`is_token` is `None` for labels per row."""
    name = f"labels{output.path}"
    if is_token is None:
        return values if output.classes is None else _numbered(output, values, None)
    values = _padded(name, values, is_token)
    return values if output.classes is None else _numbered(output, values, is_token)


def _weights(output: Output, is_token: Tensor, *, per_token: bool) -> Tensor:
    weights = tf.ones(tf.shape(is_token)[:1])
    if output.sample_weights is not None:
        weights = tf.cast(_as_tensor(output.sample_weights), tf.float32)
    if not per_token:
        if isinstance(weights, tf.RaggedTensor):
            raise ValueError(
                "sample_weight can be per token only if the labels are. "
                f"labels{output.path} is not."
            )
        return weights
    if isinstance(weights, tf.RaggedTensor):
        weights = _padded(f"sample_weight{output.path}", weights, is_token)
    elif weights.shape.rank == 1:
        weights = weights[:, None]
    return tf.where(is_token, weights, 0.0)


def _padded(name: str, values: Tensor, is_token: Tensor) -> Tensor:
    """Return values per token as a dense tensor, since Keras takes no ragged one."""
    if not isinstance(values, tf.RaggedTensor):
        width, given = tf.shape(is_token)[1], tf.shape(values)[1]
        message = (
            f"{name} must be ragged or as wide as the tokens. For a vector per row, pass "
            "per_token=False. The tokens' width and its width are"
        )
        with tf.control_dependencies([tf.Assert(width == given, [message, width, given])]):
            return tf.identity(values)
    counts, given = tf.math.count_nonzero(is_token, 1), tf.cast(values.row_lengths(), tf.int64)
    flat = values.values.to_tensor() if values.ragged_rank > 1 else values.values
    message = f"{name} needs one entry per token, but the rows' tokens and entries number"
    with tf.control_dependencies(
        [tf.Assert(tf.reduce_all(counts == given), [message, counts, given], summarize=32)]
    ):
        if flat.dtype != tf.string:
            return spread(tf.identity(flat), is_token)
        places = spread(tf.range(1, tf.size(flat) + 1), is_token)
        return tf.gather(tf.concat([[""], flat], axis=0), places)


def _numbered(output: Output, values: Tensor, is_token: Tensor | None) -> Tensor:
    """Labels are never exported, so Python numbers them, by the rules of `encoder.dataset`."""
    names = class_names(output.classes)

    def number(labels: Array, is_kept: Array) -> Array:
        if labels.dtype.kind in "OS":
            labels = np.char.decode(labels.astype(bytes), "utf-8")
        if is_token is None:
            return np.array(numbered(list(labels), names, output.path), np.int32)
        rows = [row[kept] for row, kept in zip(labels, is_kept, strict=True)]
        codes = np.zeros(labels.shape, np.int32)
        codes[is_kept] = [code for row in numbered(rows, names, output.path) for code in row]
        return codes

    codes = tf.numpy_function(number, [values, True if is_token is None else is_token], tf.int32)
    return tf.ensure_shape(codes, values.shape)
