"""A tagger, or its head alone, as Keras layers."""

from typing import Any

import keras

from bubs.arrays import Tensor
from bubs.layers._convert.pieces import apply, apply_dense, apply_recurrent
from bubs.layers._convert.stacks import embed_stack
from bubs.layers._embedding.sublayers import recurrent_to_keras
from bubs.layers.bilstm import BiLSTM
from bubs.layers.crf import CRF
from bubs.models.tagger import Head, TaggerModel

_DROPOUT = 0.25


def keras_tagger(tagger: TaggerModel, **options: Any) -> Any:
    """Return the model from the encoder's inputs to the head's output."""
    options = {"tokenizer": tagger.tokenizer, **options}
    inputs, vectors, columns = embed_stack(tagger.model_name, tagger.embeddings, **options)
    outputs = apply_head(tagger.head.for_other_columns(columns), vectors)
    return keras.Model(inputs, outputs, name="tagger")


def apply_head(head: Head, values: Tensor) -> Tensor:
    """Run symbolic, masked vectors through new layers that have the head's weights."""
    if head.reprojection:
        values = apply_dense(values, head.reprojection, "reprojection")
    for number, sides in enumerate(head.layers, 1):
        if sides[0].cell == "gru":
            values = apply_recurrent(values, sides, f"recurrent_{number}")
            continue
        layer = BiLSTM(sides[0].units, name=f"recurrent_{number}" if number > 1 else "recurrent")
        values = apply(layer, values, *recurrent_to_keras(sides[0]), *recurrent_to_keras(sides[1]))
        values = keras.layers.Dropout(_DROPOUT, (None, 1, None), seed=number + 1)(values)
    values = apply_dense(values, head.scores, "scores")
    if not head.crf:
        return values
    # What the head forbids is in its weights, and one of Flair's forbids almost nothing.
    crf = CRF(len(head.tags), tags=head.tags, compact=True, constrain=False, name="crf")
    return apply(crf, values, head.crf.start, head.crf.pairs, head.crf.end)
