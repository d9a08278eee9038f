"""A table from strings to numbers that is made of constants.

TensorFlow's own tables are resources, which an export must be told of and a server must fill.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from bubs.arrays import Integers, Tensor


class Lookup:
    """Gives each of `(n,)` strings its number, or -1. Strings are told apart by a 63-bit hash."""

    def __init__(self, keys: Sequence[str], numbers: Integers) -> None:
        with tf.init_scope():
            encoded = [key.encode("utf-8", "surrogatepass") for key in keys]
            hashes = _hash(tf.constant(encoded, tf.string)).numpy()
        order = np.argsort(hashes)
        # The last entry serves all that lie beyond the others.
        self._hashes = np.append(hashes[order], np.iinfo(np.int64).max)
        self._numbers = np.append(numbers[order], -1).astype(np.int32)

    def __call__(self, strings: Tensor) -> Tensor:
        known, hashes = tf.constant(self._hashes), _hash(strings)
        places = tf.searchsorted(known, hashes)
        return tf.where(tf.gather(known, places) == hashes, tf.gather(self._numbers, places), -1)


def _hash(strings: Tensor) -> Tensor:
    return tf.strings.to_hash_bucket_fast(strings, np.iinfo(np.int64).max)
