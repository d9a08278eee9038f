"""A model as a SavedModel from strings to vectors, for serving without Python."""

import json
from pathlib import Path
from typing import Any

import tensorflow as tf

from bubs.arrays import Floats, Tensor
from bubs.layers import _compat
from bubs.layers._embedding import packed_loop, sublayers
from bubs.layers._embedding.input_spec import split_directions
from bubs.layers.encoder import InputEncoder
from bubs.layers.preprocessor import Preprocessor
from bubs.models.parts import CharacterModel
from bubs.models.records import LanguageModel
from bubs.text.codes import Reading


def write_saved_model(model: LanguageModel, folder: Path) -> None:
    """Write a signature from `texts`, each of tokens joined by spaces, to `vectors` and `mask`."""
    stacks = [
        _stack(part, name) for part, name in zip(model.parts, model.part_names(), strict=True)
    ]
    gather, mask_padding = sublayers.Gather(dtype="float32"), sublayers.Mask(dtype="float32")

    def serve(texts: Tensor) -> dict[str, Tensor]:
        tokens = tf.strings.split(texts)
        sides = []
        for part, stack in zip(model.parts, stacks, strict=True):
            states, indices, mask = split_directions(_preprocessor(part.reading)(tokens))[0]
            if packed_loop.can_run(stack):
                vectors = packed_loop.read_vectors(
                    stack, states, tf.where(mask > 0, indices[..., 1], -1)
                )
            else:
                for layer in stack:
                    states = layer(states)
                vectors = gather(states, indices[..., 1])
            sides.append(mask_padding(vectors, mask))
        return {"vectors": tf.concat(sides, axis=-1), "mask": mask > 0}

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
    _compat.allow_cudnn(stack, False)
    return stack


def _preprocessor(reading: Reading) -> Preprocessor:
    """A model can have any number of parts, so each takes one side of a preprocessor of its own."""
    return Preprocessor(InputEncoder(None, None, readings=[reading] * 2, padding="right"))
