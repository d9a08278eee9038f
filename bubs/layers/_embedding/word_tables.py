"""Tables of word vectors beside the character models: their sublayer."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from bubs.arrays import Floats, Tensor
from bubs.models.tagger import StaticVectors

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
            index for index, table in enumerate(tables) for _ in range(table.look_ups)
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
