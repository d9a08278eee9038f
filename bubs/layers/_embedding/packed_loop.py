"""One direction's LSTMs as a loop of stock TensorFlow operations that computes no padding.

It is for exports. Rows are sorted by length, and each leaves the batch after its last read. Its
operations are all known to tf2onnx and the TFLite converter, to which users pass their exports.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras

from bubs.arrays import Tensor
from bubs.layers._ops import export_loops

_FEW_ROWS = 5
_PANEL_OUTPUTS = 32


def can_run(layers: Sequence[Any]) -> bool:
    """Whether these sublayers are what the loop does: LSTMs in float32, on TensorFlow."""
    is_plain = all(each.compute_dtype == "float32" for each in layers)
    has_gru = any(isinstance(each, keras.layers.GRU) for each in layers)
    return keras.backend.backend() == "tensorflow" and is_plain and not has_gru


def read_vectors(layers: Sequence[Any], codes: Tensor, positions: Tensor) -> Tensor:
    """Return the `(batch, tokens, dim)` vectors at these positions. Those at -1 mean nothing."""
    import tensorflow as tf

    embedding, *rest = layers
    lstms = [each for each in rest if isinstance(each, keras.layers.LSTM)]
    cells = [[tf.convert_to_tensor(each) for each in lstm.weights] for lstm in lstms]
    recurrents = [tf.transpose(recurrent) for _, recurrent, _ in cells]
    table = tf.matmul(tf.convert_to_tensor(embedding.embeddings), cells[0][0]) + cells[0][2]

    lengths = tf.reduce_max(positions, axis=1) + 1
    order = tf.argsort(lengths, direction="DESCENDING")
    by_step = tf.transpose(tf.gather(tf.cast(codes, tf.int32), order))
    batch, steps = tf.size(order), tf.maximum(tf.reduce_max(lengths), 1)

    def step(time: Tensor, states: list[list[Tensor]]) -> tuple[Tensor, list[list[Tensor]]]:
        rows = tf.reduce_sum(tf.cast(lengths > time, tf.int32))
        following: list[list[Tensor]] = []
        for (kernel, _, bias), matrix, (hidden, cell) in zip(
            cells, recurrents, states, strict=True
        ):
            if following:
                projections = tf.matmul(following[-1][0], kernel) + bias
            else:
                projections = tf.gather(table, by_step[time, :rows])
            gates = tf.split(projections + _product(hidden[:rows], matrix), 4, axis=1)
            cell = tf.sigmoid(gates[1]) * cell[:rows] + tf.sigmoid(gates[0]) * tf.tanh(gates[2])
            following.append([tf.sigmoid(gates[3]) * tf.tanh(cell), cell])
        return tf.pad(following[-1][0], [[0, batch - rows], [0, 0]]), following

    zeros = [[tf.zeros([batch, lstm.units])] * 2 for lstm in lstms]
    outputs = export_loops.loop(step, steps, zeros, lstms[-1].units)
    places = tf.maximum(positions, 0) * batch + tf.argsort(order)[:, None]
    vectors = tf.gather(tf.reshape(outputs, [-1, lstms[-1].units]), places)
    return rest[-1](vectors) if len(rest) > len(lstms) else vectors


def _product(rows: Tensor, matrix: Tensor) -> Tensor:
    """Multiply by an `(outputs, inputs)` matrix, in a way that is fast with oneDNN and without.

    TensorFlow rearranges the matrix for every product, which with few rows takes longer than the
    arithmetic. Products with single vectors do not, and share each panel while it is in the cache.
    """
    import tensorflow as tf

    outputs, inputs = matrix.shape

    def row_by_row() -> Tensor:
        panels = tf.reshape(matrix, [-1, 1, math.gcd(outputs, _PANEL_OUTPUTS), inputs])
        products = tf.matmul(panels, rows[None, :, :, None])[..., 0]
        return tf.reshape(tf.transpose(products, [1, 0, 2]), [-1, outputs])

    def together() -> Tensor:
        return tf.transpose(tf.matmul(matrix, tf.transpose(rows)))

    if export_loops.is_for_litert():  # LiteRT rearranges the matrix only once.
        return tf.matmul(rows, matrix, transpose_b=True)
    return tf.cond(tf.shape(rows)[0] <= _FEW_ROWS, row_by_row, together)
