"""A text classifier's weights as a Keras model."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np

from bubs.arrays import Array, Tensor
from bubs.layers._convert.pieces import apply_dense, apply_recurrent
from bubs.layers._convert.stacks import embed_stack
from bubs.layers.pooling import TokenPooling
from bubs.models.classifier import ClassifierModel
from bubs.models.parts import Linear


def keras_classifier(stored: ClassifierModel, **options: Any) -> Any:
    """Return the model from the encoder's inputs to each class's probability."""
    inputs, values, columns = embed_stack(stored.name, stored.embeddings, **options)
    stored = _for_other_columns(stored, columns)
    for index, linear in enumerate(stored.dense, 1):
        activation = "relu" if index < len(stored.dense) else None
        values = apply_dense(values, linear, f"dense_{index}", activation)
    for index, sides in enumerate(stored.recurrent, 1):
        values = apply_recurrent(values, sides, f"recurrent_{index}")
    activation = "sigmoid" if stored.is_multi_label else "softmax"
    outputs = apply_dense(_pooled(values, stored.pooling), stored.decoder, "decoder", activation)
    return keras.Model(inputs, outputs, name="classifier")


def _for_other_columns(stored: ClassifierModel, columns: Array) -> ClassifierModel:
    """Let the first weights read the layers' order of columns. One numbered -1 is ignored."""
    width = sum(each.dim for each in stored.embeddings)

    def rearranged(first: Linear) -> Linear:
        by_token = first.kernel.reshape(-1, width, len(first.bias))  # A decoder may read two.
        kernel = np.pad(by_token, ((0, 0), (0, 1), (0, 0)))[:, columns]
        return Linear(kernel.reshape(-1, len(first.bias)), first.bias)

    if stored.dense:
        return replace(stored, dense=(rearranged(stored.dense[0]), *stored.dense[1:]))
    if stored.recurrent:
        sides = tuple(replace(side, input=rearranged(side.input)) for side in stored.recurrent[0])
        return replace(stored, recurrent=(sides, *stored.recurrent[1:]))
    return replace(stored, decoder=rearranged(stored.decoder))


def _pooled(values: Tensor, pooling: str) -> Tensor:
    if pooling == "min":
        highest = TokenPooling("max", name="pooling")(keras.layers.Rescaling(-1.0)(values))
        return keras.layers.Rescaling(-1.0)(highest)
    if pooling in ("mean", "max"):
        return TokenPooling(pooling, name="pooling")(values)
    last = TokenPooling("ends", forward_dim=values.shape[-1], name="last_token")(values)
    if pooling == "last":
        return last
    first = TokenPooling("ends", forward_dim=0, name="first_token")(values)
    return keras.layers.Concatenate(name="pooling")([first, last])
