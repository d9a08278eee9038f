"""Character codes and read positions."""

import tensorflow as tf

from bubs.arrays import Tensor
from bubs.layers._tf_text.characters import lower_points
from bubs.text.codes import UNKNOWN_CODE, Reading


def frame(reading: Reading, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """`Reading.frame` for a ragged batch: padded codes, and the positions of all its tokens."""
    # Each token gets its space on the side that is read last.
    spaced = tokens.values + " " if reading.is_forward else " " + tokens.values
    decoded = lower_points(spaced) if reading.lower else tf.strings.unicode_decode(spaced, "UTF-8")
    bounds = tf.gather(decoded.row_splits, tokens.row_splits)
    points = tf.RaggedTensor.from_row_splits(decoded.values, bounds, validate=False)
    rows = tokens.value_rowids()
    if reading.is_forward:
        read = decoded.row_limits() - tf.gather(points.row_starts(), rows)
    else:
        read = tf.gather(points.row_limits(), rows) - decoded.row_starts()
        mirrors = tf.gather(points.row_starts() + points.row_limits() - 1, points.value_rowids())
        places = tf.range(tf.size(points.values, tf.int64))
        points = points.with_values(tf.gather(points.values, mirrors - places))
    markers = len(reading.delimiter)
    positions = tf.maximum(read + markers - 1 - int(not reading.with_whitespace), 0)

    # A blank row is a space, and no batch is narrower than two characters.
    padded = points.to_tensor(ord(" "))
    missing = tf.maximum(max(1, 2 - markers) - tf.shape(padded)[1], 0)
    padded = tf.pad(padded, [[0, 0], [0, missing]], constant_values=ord(" "))
    table = reading.alphabet.codes_by_point.clip(UNKNOWN_CODE)
    codes = tf.gather(table, tf.minimum(padded, len(table) - 1))
    delimiter = tf.tile(reading.alphabet.encode(reading.delimiter)[None], [tf.shape(codes)[0], 1])
    return tf.concat([delimiter, codes], axis=1), tf.cast(positions, tf.int32)
