"""Takes a tagger out of a Keras model, and checks that both give the same results."""

import os
from collections.abc import Sequence
from typing import Any
from zipfile import ZipFile

import keras
import numpy as np
from keras import ops

from bubs.engine.crf import Lattice
from bubs.engine.head import HeadRunner
from bubs.errors import ModelFileError
from bubs.files import user_path
from bubs.layers._convert.extraction import extract_tagger
from bubs.layers.crf import CRF, crf_loss
from bubs.models.limits import reading_model
from bubs.models.tagger import TaggerModel
from bubs.tagging.features import Features

_TRIAL = "Anna Reed left New York for the Bank of Japan in 1990 , said Zoë ."
_TOLERANCE = 1e-3  # Of the best path's log probability, for each token.


def checked_tagger(model: Any, tags: Sequence[str] | None) -> TaggerModel:
    """Return the weights of a model or of a `.keras` file."""
    if isinstance(model, str | os.PathLike):
        with reading_model(model, "a Keras model"):
            ZipFile(user_path(model)).close()  # Keras says "not found" whatever is wrong.
            model = keras.models.load_model(user_path(model), compile=False)
    tagger, embedding = extract_tagger(model, tags)
    tokens = _TRIAL.split()[: embedding.max_token_sequence_len]
    vectors = Features("", tagger.embeddings, embedding.compute_type or "float32", 1)([tokens])
    runner = HeadRunner(tagger.head)
    path, _ = runner.predict(vectors, [len(tokens)])
    loss = Lattice(runner.scores(vectors, [len(tokens)]), [len(tokens)], tagger.head.crf).loss(
        path
    )[0]

    outputs, is_token = _run(model, embedding.encoder, tokens)
    difference = 0.0
    if outputs.ndim == 2:
        found = outputs[is_token]
    elif tagger.head.crf:
        padded = CRF(1).decode(outputs)
        found = padded[is_token]
        difference = ops.convert_to_numpy(crf_loss(padded, outputs))[is_token].mean() - loss
    else:
        rows = outputs[is_token]
        is_softmax = rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=0.01)
        scores = np.log(rows + 1e-30) if is_softmax else rows
        found, difference = rows.argmax(1), Lattice(scores, [len(rows)], None).loss(path)[0] - loss
    is_exact = all(each.compute_dtype == "float32" for each in model.layers)
    if found.tolist() != path.tolist() or not abs(difference) <= (_TOLERANCE if is_exact else 0.1):
        raise ModelFileError(
            "The model gives other results than a tagger with its weights. It may use a layer "
            "twice, or let padding reach a recurrent layer. bubs.to_spans works with any model."
        )
    return tagger


def _run(model: Any, encoder: Any, tokens: list[str]) -> tuple[Any, Any]:
    """Return the model's output for one sentence, and where its tokens are."""
    encoded = encoder.encode_tokens([tokens])
    given: Any = keras.tree.map_structure(lambda each: encoded.get(each.name), model.input)
    if len(model.inputs) == 1:
        given = ops.convert_to_tensor(
            [tokens if len(model.inputs[0].shape) > 1 else " ".join(tokens)]
        )
    elif any(each.name not in encoded for each in model.inputs):
        given = list(encoded.values())
    (outputs,) = keras.tree.flatten(model(given, training=False))
    return ops.convert_to_numpy(ops.cast(outputs, "float32")), encoded["forward_mask_input"] > 0
