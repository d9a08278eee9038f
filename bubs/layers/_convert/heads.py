"""A tagger, or its head alone, as Keras layers."""

from collections.abc import Sequence
from typing import Any

import keras

from bubs.arrays import Tensor
from bubs.layers._convert.pieces import TagScores, apply, apply_dense, apply_recurrent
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
    head = tagger.head.for_other_columns(columns)
    outputs = apply_head(head, vectors, scheme=tagger.scheme, name_types=tagger.name_types)
    return keras.Model(inputs, outputs, name="tagger")


def apply_head(
    head: Head, values: Tensor, *, scheme: str | None = None, name_types: Sequence[str] = ()
) -> Tensor:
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
    scores = TagScores(
        len(head.tags),
        tags=head.tags,
        scheme=scheme,
        name_types=name_types,
        name="scores",
    )
    values = apply(scores, values, head.scores.kernel, head.scores.bias)
    if not head.crf:
        return values
    # What the head forbids is in its weights, and one of Flair's forbids almost nothing.
    crf = CRF(len(head.tags), tags=head.tags, constrain=False, name="crf")
    return apply(crf, values, head.crf.start, head.crf.pairs, head.crf.end)
