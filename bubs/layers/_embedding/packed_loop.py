"""One direction's LSTMs as a loop of stock TensorFlow operations that computes no padding.

It is for exports. Rows are sorted by length, and each leaves the batch after its last read.
"""

from collections.abc import Sequence
from typing import Any

import keras

from bubs.arrays import Tensor

_PANEL_COLUMNS = 64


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
    recurrents = [_in_panels(recurrent) for _, recurrent, _ in cells]
    table = tf.matmul(tf.convert_to_tensor(embedding.embeddings), cells[0][0]) + cells[0][2]

    lengths = tf.reduce_max(positions, axis=1) + 1
    order = tf.argsort(lengths, direction="DESCENDING")
    by_step = tf.transpose(tf.gather(tf.cast(codes, tf.int32), order))
    # The reads, in the order of their steps: each one's place in the result, and its sorted row.
    flat = tf.reshape(positions, [-1])
    places = tf.argsort(flat)
    ranks = tf.gather(tf.argsort(order), places // tf.shape(positions)[1])
    steps = tf.maximum(tf.reduce_max(lengths), 0)
    firsts = tf.searchsorted(tf.gather(flat, places), tf.range(steps + 1))
    counts = tf.searchsorted(-tf.gather(lengths, order), -tf.range(steps))

    def step(time: Tensor, states: list[list[Tensor]], read: Tensor) -> list[Any]:
        rows = counts[time]
        following: list[list[Tensor]] = []
        for (kernel, _, bias), panels, (hidden, cell) in zip(
            cells, recurrents, states, strict=True
        ):
            if following:
                addend = tf.matmul(following[-1][0], kernel) + bias
            else:
                addend = tf.gather(table, by_step[time, :rows])
            products = tf.transpose(tf.matmul(hidden[None, :rows], panels), [1, 0, 2])
            gates = tf.split(addend + tf.reshape(products, [-1, bias.shape[0]]), 4, axis=1)
            cell = tf.sigmoid(gates[1]) * cell[:rows] + tf.sigmoid(gates[0]) * tf.tanh(gates[2])
            following.append([tf.sigmoid(gates[3]) * tf.tanh(cell), cell])
        now = slice(firsts[time], firsts[time + 1])
        found = tf.gather(following[-1][0], ranks[now])
        return [time + 1, following, tf.tensor_scatter_nd_update(read, places[now, None], found)]

    zeros = [[tf.zeros([tf.size(order), each.units])] * 2 for each in lstms]
    start = [tf.constant(0), zeros, tf.zeros([tf.size(flat), lstms[-1].units])]
    any_rows = tf.nest.map_structure(lambda each: tf.TensorShape([None, *each.shape[1:]]), start)
    any_rows[0] = tf.TensorShape([])
    read = tf.while_loop(lambda time, *_: time < steps, step, start, any_rows)[2]
    vectors = tf.reshape(read, [*tf.unstack(tf.shape(positions)), lstms[-1].units])
    return rest[-1](vectors) if len(rest) > len(lstms) else vectors


def _in_panels(matrix: Tensor) -> Tensor:
    """Return `(panels, inputs, columns)`.

    TensorFlow rearranges a matrix for every product, which with few rows takes longer than the
    arithmetic. A narrow panel stays in the cache meanwhile.
    """
    import tensorflow as tf

    inputs, outputs = matrix.shape
    columns = outputs if outputs % _PANEL_COLUMNS else _PANEL_COLUMNS
    return tf.transpose(tf.reshape(matrix, [inputs, -1, columns]), [1, 0, 2])
