"""From a batch of strings to what an `InputEncoder` makes of them."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from bubs.arrays import Tensor
from bubs.layers._embedding.input_spec import WORD_INPUT, DirectionInputs, join_directions
from bubs.layers._encoding.arrays import code_dtype
from bubs.layers._tf_text.characters import require_utf8
from bubs.layers._tf_text.codes import frame
from bubs.layers._tf_text.tokens import tokenize
from bubs.layers._tf_text.words import WordFinder
from bubs.layers.encoder import InputEncoder
from bubs.text.codes import Reading


def as_strings(values: Any) -> Tensor:
    """Return a tensor for lists, arrays and columns of texts or of tokens."""
    if tf.is_tensor(values):
        return values
    if isinstance(values, str | bytes):
        raise TypeError(f"Expected many texts, but got {values[:40]!r}. Pass [text].")
    rows = [_as_bytes(row, index) for index, row in enumerate(values)]
    if len({isinstance(row, list) for row in rows}) > 1:
        raise TypeError("A batch must be all raw texts or all token lists, but has both.")
    if rows and isinstance(rows[0], list):
        flat = tf.constant([token for row in rows for token in row], tf.string)
        ragged = tf.RaggedTensor.from_row_lengths(flat, list(map(len, rows)))
        # An array's rows have one length, so its empty strings are padding.
        return ragged.to_tensor() if getattr(values, "ndim", 1) == 2 else ragged
    return tf.constant(rows, tf.string)


def encode(
    encoder: InputEncoder, finders: Sequence[WordFinder], strings: Tensor
) -> dict[str, Tensor]:
    """Return the encoder's arrays for raw texts, or for rows of tokens."""
    if strings.shape.rank == 1:
        tokens = tokenize(require_utf8(strings), encoder.string_tokenizer)[0]
    elif isinstance(strings, tf.RaggedTensor):
        tokens = strings.with_values(require_utf8(strings.values)).with_row_splits_dtype(tf.int64)
    else:
        tokens = tf.ragged.boolean_mask(require_utf8(strings), strings != "")
    if strings.shape.rank == 1 or isinstance(strings, tf.RaggedTensor):
        is_token = _token_places(encoder, tokens)
    else:
        # Tokens stay where they are, beside their labels.
        is_token = _widened(encoder, strings != "")

    rows = tf.broadcast_to(tf.range(tf.shape(is_token)[0])[:, None], tf.shape(is_token))
    directions = []
    for reading in encoder.readings:
        codes, positions = frame(reading, tokens)
        codes = _to_character_width(encoder, reading, codes)
        indices = tf.stack([rows, spread(positions, is_token)], axis=-1)
        mask = tf.cast(is_token, tf.float32)
        directions.append(DirectionInputs(tf.cast(codes, code_dtype(reading)), indices, mask))
    inputs = join_directions(*directions)
    if finders:
        found = tf.concat([find(tokens.values) for find in finders], axis=1)
        inputs[WORD_INPUT] = spread(found, is_token)
    return inputs


def padded_tokens(encoder: InputEncoder, texts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the tokens and their offsets, each in the place that its vector has."""
    tokens, offsets = tokenize(require_utf8(texts), encoder.string_tokenizer)
    is_token = _token_places(encoder, tokens)
    numbers = spread(tf.range(1, tf.size(tokens.values) + 1), is_token)
    choices = tf.concat([[""], tokens.values], axis=0)
    return tf.gather(choices, numbers), spread(offsets.values, is_token)


def _as_bytes(row: Any, index: int) -> Any:
    if isinstance(row, str):
        return row.encode("utf-8", "surrogatepass")  # So that the graph's check names it.
    if isinstance(row, bytes):
        return row
    if hasattr(row, "__iter__") and all(isinstance(token, str | bytes) for token in row):
        return [_as_bytes(token, index) for token in row]
    raise TypeError(f"Row {index} must be a text or a list of tokens, but is {row!r:.80}.")


def _to_character_width(encoder: InputEncoder, reading: Reading, codes: Tensor) -> Tensor:
    fixed = encoder._character_width
    if fixed is None:
        return codes
    width, space = tf.shape(codes)[1], int(reading.alphabet.encode(" ")[0])
    message = f"This encoder takes rows of up to {fixed} characters. The batch has a row of"
    with tf.control_dependencies([tf.Assert(width <= fixed, [message, width])]):
        padded = tf.pad(codes, [[0, 0], [0, fixed - width]], constant_values=space)
    return tf.ensure_shape(padded, (None, fixed))


def _token_places(encoder: InputEncoder, tokens: Tensor) -> Tensor:
    is_token = tf.sequence_mask(tokens.row_lengths())
    return _widened(encoder, is_token[:, ::-1] if encoder.padding == "left" else is_token)


def _widened(encoder: InputEncoder, is_token: Tensor) -> Tensor:
    width, fixed = tf.shape(is_token)[1], encoder.max_token_sequence_len
    missing = tf.maximum((fixed or 1) - width, 0)
    if fixed:
        message = (
            f"This layer takes rows of up to {fixed} tokens, and one from from_preset takes any. "
            "The batch has a row of"
        )
        with tf.control_dependencies([tf.Assert(width <= fixed, [message, width])]):
            missing = tf.identity(missing)
    sides = [missing, 0] if encoder.padding == "left" else [0, missing]
    return tf.ensure_shape(tf.pad(is_token, [[0, 0], sides]), (None, fixed))


def spread(values: Tensor, is_token: Tensor) -> Tensor:
    """Put a value per token in its place, with zeros in the others."""
    shape = tf.concat([tf.shape(is_token, tf.int64), tf.shape(values, tf.int64)[1:]], axis=0)
    spread = tf.scatter_nd(tf.where(is_token), values, shape)
    return tf.ensure_shape(spread, [*is_token.shape, *values.shape[1:]])
