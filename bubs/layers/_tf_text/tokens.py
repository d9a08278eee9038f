"""The `"graph"` tokenizer."""

from functools import cache
from itertools import groupby

import numpy as np
import tensorflow as tf

from bubs.arrays import Integers, Tensor
from bubs.layers._tf_text.characters import assigned_characters
from bubs.text.rules import CUT, HIDDEN, RULES, shape_of


def tokenize(texts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the ragged tokens of UTF-8 texts, and their `(start, end)` in code points."""
    # The line break that the rules expect also keeps each text's last token from the next's first.
    texts = texts + "\n"
    points, first_bytes = tf.strings.unicode_decode_with_offsets(texts, "UTF-8")
    range_starts, range_shapes = _shape_ranges()
    ranges = tf.searchsorted(range_starts, points.values, "right") - 1
    shapes = tf.strings.unicode_encode(points.with_values(tf.gather(range_shapes, ranges)), "UTF-8")
    for pattern, replacement in RULES:
        shapes = tf.strings.regex_replace(shapes, pattern, replacement)

    # All texts are taken as one, so that the cost follows their total length.
    pieces = tf.strings.split(tf.strings.reduce_join(shapes), CUT)
    ends = tf.cumsum(tf.cast(tf.strings.length(pieces), tf.int64))
    pieces = tf.strings.strip(pieces)
    bounds = tf.stack([ends - tf.cast(tf.strings.length(pieces), tf.int64), ends], axis=1)
    bounds = tf.boolean_mask(bounds, ~tf.strings.regex_full_match(pieces, f"{HIDDEN}*"))

    rows = tf.gather(points.value_rowids(), bounds[:, 0])
    text_bytes = tf.cumsum(tf.cast(tf.strings.length(texts), tf.int64), exclusive=True)
    places = tf.gather(first_bytes.values, bounds) + tf.gather(text_bytes, rows)[:, None]
    starts, stops = tf.unstack(places, 2, axis=1)
    tokens = tf.strings.substr(tf.strings.reduce_join(texts), starts, stops - starts)
    offsets = bounds - tf.gather(points.row_starts(), rows)[:, None]
    ragged = tf.RaggedTensor.from_value_rowids(tokens, rows, points.nrows(), validate=False)
    return ragged, ragged.with_values(tf.cast(offsets, tf.int32))


@cache
def _shape_ranges() -> Integers:
    """Return the first code point of each run that has one shape, and that shape."""
    runs = groupby(assigned_characters(), shape_of)
    return np.array([(ord(next(run)), ord(shape)) for shape, run in runs], np.int32).T.copy()
