"""A model as a SavedModel from strings to vectors, for serving without Python."""

import json
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from bubs.arrays import Floats, Tensor
from bubs.layers import sublayers
from bubs.models.records import CharacterModel, LanguageModel
from bubs.text.codes import UNKNOWN_CODE, Reading


def write_saved_model(model: LanguageModel, folder: Path) -> None:
    """Write a signature from `texts`, each of tokens joined by spaces, to `vectors` and `mask`."""
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"A SavedModel needs KERAS_BACKEND=tensorflow, not {keras.backend.backend()}."
        )
    stacks = [
        _stack(part, name) for part, name in zip(model.parts, model.part_names(), strict=True)
    ]
    gather, mask_padding = sublayers.Gather(dtype="float32"), sublayers.Mask(dtype="float32")

    def serve(texts: Tensor) -> dict[str, Tensor]:
        tokens = tf.strings.split(texts)
        mask = tf.sequence_mask(tokens.row_lengths())
        sides = []
        for part, stack in zip(model.parts, stacks, strict=True):
            states, positions = _frame(part.reading, tokens)
            for layer in stack:
                states = layer(states)
            sides.append(mask_padding(gather(states, positions), mask))
        return {"vectors": tf.concat(sides, axis=-1), "mask": mask}

    module = tf.Module()
    module.weights = [each.value for stack in stacks for layer in stack for each in layer.weights]
    module.serve = tf.function(serve, [tf.TensorSpec([None], tf.string, "texts")], autograph=False)
    tf.saved_model.save(module, str(folder), module.serve.get_concrete_function())
    (folder / "assets.extra").mkdir()
    facts = {"model": model.name, "fingerprint": model.fingerprint}
    (folder / "assets.extra/bubs.json").write_text(json.dumps(facts))


def run_saved_model(loaded: Any, sentences: list[list[str]]) -> list[Floats]:
    """Run such a SavedModel on one batch."""
    texts = tf.constant([" ".join(tokens) for tokens in sentences])
    outputs = loaded.signatures["serving_default"](texts=texts)
    rows = zip(outputs["vectors"].numpy(), outputs["mask"].numpy(), strict=True)
    return [vectors[mask] for vectors, mask in rows]


def _stack(part: CharacterModel, name: str) -> list[Any]:
    stack = sublayers.make_sublayers(sublayers.describe(part), name, "float32")
    sublayers.assign_weights(stack, part)
    sublayers.allow_cudnn(stack, False)
    return stack


def _frame(reading: Reading, tokens: Any) -> tuple[Tensor, Tensor]:
    """`Reading.frame` in TensorFlow's operations, for a ragged batch."""
    if reading.lower:
        tokens = tokens.with_flat_values(tf.strings.lower(tokens.flat_values, "utf-8"))
    lengths = tf.strings.length(tokens, unit="UTF8_CHAR").to_tensor(-1)
    spans = tf.cumsum(lengths + 1, axis=1, reverse=not reading.is_forward)
    positions = len(reading.delimiter) + spans - 1 - int(not reading.with_whitespace)

    points = tf.strings.unicode_decode(
        tf.strings.reduce_join(tokens, axis=1, separator=" "), "UTF-8"
    )
    points = points if reading.is_forward else tf.reverse(points, [1])
    table = reading.alphabet.codes_by_point.clip(UNKNOWN_CODE)
    # Padding with spaces also supplies the space that follows the text.
    padded = tf.pad(points.to_tensor(ord(" ")), [[0, 0], [0, 1]], constant_values=ord(" "))
    codes = tf.gather(table, tf.minimum(padded, len(table) - 1))
    delimiter = tf.tile(reading.alphabet.encode(reading.delimiter)[None], [tf.shape(codes)[0], 1])
    return tf.concat([delimiter, codes], axis=1), tf.where(lengths < 0, 0, tf.maximum(positions, 0))
