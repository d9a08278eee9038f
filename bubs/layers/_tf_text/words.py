"""The rows of tokens in a table of word vectors."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from bubs.arrays import Tensor
from bubs.layers._tf_text.characters import character_class, lower
from bubs.layers._tf_text.lookup import Lookup
from bubs.models.tagger import StaticVectors
from bubs.models.word_vectors import WordVectors

# From `(n,)` tokens to their `(n, look-ups)` rows, as int32.
WordFinder: TypeAlias = Callable[[Tensor], Tensor]


def word_finder(table: StaticVectors) -> WordFinder:
    """Return the table's `rows_of`, for tensors."""
    if not isinstance(table, WordVectors):
        from bubs.layers._tf_text.byte_pairs import byte_pair_finder

        return byte_pair_finder(table)
    look_up = Lookup(list(table.rows), np.fromiter(table.rows.values(), np.int32))

    def find(tokens: Tensor) -> Tensor:
        lowered, digit = lower(tokens), f"[{character_class(str.isdecimal)}]"
        rows = look_up(tokens)
        for form in (lowered, *(tf.strings.regex_replace(lowered, digit, each) for each in "#0")):
            rows = tf.where(rows < 0, look_up(form), rows)
        return tf.where(rows < 0, len(table.table) - 1, rows)[:, None]

    return find
