"""Tables of word vectors beside the character models: the sublayer, and what a config keeps."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Floats, Tensor
from bubs.models.byte_pairs import BytePairVectors
from bubs.models.tagger import StaticVectors
from bubs.models.word_vectors import WordVectors

_ROWS_AT_ONCE = 4096


class WordTables(keras.layers.Layer):
    """Turns `(batch, tokens, look-ups)` rows into vectors. Its tables are never trained."""

    def __init__(self, tables: Sequence[StaticVectors], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tables = [
            self.add_weight(each.table.shape, "zeros", trainable=False, autocast=False)
            for each in tables
        ]
        self._table_of_column = tuple(
            index for index, each in enumerate(tables) for _ in range(count_look_ups(each))
        )
        self.built = True

    def fill(self, arrays: Sequence[Floats]) -> None:
        """Like `set_weights`, which on TensorFlow would hold each table twice more."""
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf
        if keras.backend.backend() != "tensorflow" or tf.distribute.has_strategy():
            self.set_weights(arrays)
            return
        for variable, array in zip(self.tables, arrays, strict=True):
            for start in range(0, len(array), _ROWS_AT_ONCE):
                rows = tf.cast(array[start : start + _ROWS_AT_ONCE], variable.dtype)
                place = {"begin": [start], "end": [start + len(rows)], "strides": [1]}
                tf.raw_ops.ResourceStridedSliceAssign(
                    ref=variable.value.handle, value=rows, **place
                )

    def call(self, rows: Tensor) -> Tensor:
        vectors = [
            ops.take(self.tables[index], ops.cast(rows[..., column], "int32"), axis=0)
            for column, index in enumerate(self._table_of_column)
        ]
        return ops.cast(ops.concatenate(vectors, axis=-1), self.compute_dtype)


def count_look_ups(table: StaticVectors) -> int:
    """How many rows of the table make one token's vector."""
    return table.dim // int(table.table.shape[1])


def pack_words(table: StaticVectors) -> dict[str, Any]:
    """Return all of a table but its numbers, as plain JSON."""
    shape = {"shape": list(table.table.shape)}
    if isinstance(table, BytePairVectors):
        model = base64.b64encode(table.model).decode()
        return shape | {"sentencepiece": model, "zeroes_digits": table.zeroes_digits}
    # One string, because Keras would visit each of several hundred thousand entries.
    return shape | {"rows": json.dumps(table.rows)}


def unpack_words(packed: Mapping[str, Any]) -> StaticVectors:
    """Undo `pack_words`, with a table of zeros that takes no memory."""
    table = np.broadcast_to(np.float32(0), packed["shape"])
    if "rows" in packed:
        return WordVectors(json.loads(packed["rows"]), table)
    model = base64.b64decode(packed["sentencepiece"])
    return BytePairVectors(model, table, packed["zeroes_digits"])
