"""Any stack of embeddings as Keras layers, all on the inputs of one encoder."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Array, Tensor
from bubs.errors import warn
from bubs.layers._embedding.input_spec import DirectionInputs, join_directions, split_directions
from bubs.layers.embedding import ContextualizedEmbedding
from bubs.models.parts import CharacterModel, Linear, Recurrent
from bubs.models.records import LanguageModel
from bubs.models.tagger import Embedding, StaticVectors, character_models, refuse_pooled
from bubs.text.codes import Alphabet, Reading


def embed_stack(
    name: str, embeddings: Sequence[Embedding], **options: Any
) -> tuple[dict[str, Tensor], Tensor, Array]:
    """Return the inputs, the vectors, and for each of their columns the stack's column, or -1.

    The layers are named "embedding", "embedding_2" and so on, and the first one's encoder serves
    them all. It also holds the word vectors.
    """
    refuse_pooled(embeddings, "A Keras model")
    parts = character_models(embeddings)
    sides = [[part for part in parts if part.reading.is_forward == way] for way in (True, False)]
    tables = [each for each in embeddings if isinstance(each, StaticVectors)]
    starts = np.cumsum([0, *(each.dim for each in embeddings)])
    start_of = dict(zip(embeddings, starts, strict=False))
    shared = [_on_one_alphabet(side) for side in sides]
    layers: list[ContextualizedEmbedding] = []
    columns: list[int] = []
    for index, pair in enumerate(list(zip_longest(*sides)) or [(None, None)]):
        readers = tuple(
            side[index] if index < len(side) else _idle(side[0].reading if side else None, way)
            for side, way in zip(shared, (True, False), strict=True)
        )
        words = [] if layers else tables
        layers.append(
            ContextualizedEmbedding.from_preset(
                LanguageModel(name, readers),
                word_vectors=words,
                name=f"embedding_{index + 1}" if layers else "embedding",
                **options,
            )
        )
        for each in (*pair, *words):
            columns += [-1] if each is None else list(start_of[each] + np.arange(each.dim))

    encoder = layers[0].encoder
    inputs = encoder.keras_inputs()
    vectors = [layers[0](inputs)]
    for layer in layers[1:]:
        framed = map(_reframed, split_directions(inputs), encoder.readings, layer.encoder.readings)
        vectors.append(layer(join_directions(*framed)))
    joined = vectors[0]
    if layers[1:]:  # Keras 3.8's Concatenate fails on masks of unknown length.
        joined = keras.layers.Masking(name="stack")(ops.concatenate(vectors, axis=-1))
    return inputs, joined, np.array(columns)


def _idle(reading: Reading | None, is_forward: bool) -> CharacterModel:
    """Stand in for a missing direction with one unit, which stays zero even in training."""
    reading = reading or Reading(Alphabet(("<unk>", " ", "\n")), is_forward)
    gates = Linear(np.zeros((1, 4), np.float32), np.zeros(4, np.float32))
    embedding = np.zeros((len(reading.alphabet), 1), np.float32)
    return CharacterModel(reading, embedding, (Recurrent(gates, gates.kernel),))


def _on_one_alphabet(parts: list[CharacterModel]) -> list[CharacterModel]:
    """Give one direction's models the same codes, by rearranging their tables of characters."""
    readings = [part.reading for part in parts]
    if len({(reading.alphabet, reading.lower) for reading in readings}) < 2:
        return parts
    known = {item for reading in readings for item in reading.alphabet.items if len(item) == 1}
    lower = all(reading.lower for reading in readings)
    if not lower and any(reading.lower for reading in readings):
        warn(
            "This model mixes cased and lower-case character models. In Keras the lower-case ones "
            "read İ as i, and a final Σ as σ, so the results for such words can differ."
        )
        known |= {each for each in map(chr, range(sys.maxunicode)) if each.lower()[0] in known}
    alphabet = Alphabet(("<unk>", *sorted(known)))

    def rearranged(part: CharacterModel) -> CharacterModel:
        seen = (each.lower()[0] if part.reading.lower else each for each in alphabet.items[1:])
        rows = [0, *part.reading.alphabet.encode("".join(seen))]
        reading = replace(part.reading, alphabet=alphabet, lower=lower)
        return replace(part, reading=reading, embedding=part.embedding[rows], decoder=None)

    return list(map(rearranged, parts))


def _reframed(inputs: DirectionInputs, given: Reading, wanted: Reading) -> DirectionInputs:
    """Turn one reading's inputs into those of another that has the same alphabet."""
    codes, indices, mask = inputs
    if wanted.delimiter != given.delimiter:
        column = codes[:, :1] * 0
        markers = [column + int(code) for code in wanted.alphabet.encode(wanted.delimiter)]
        codes = ops.concatenate([*markers, codes[:, len(given.delimiter) :]], axis=1)
    steps = [len(each.delimiter) + each.with_whitespace for each in (wanted, given)]
    if shift := steps[0] - steps[1]:
        indices = indices + shift
    return DirectionInputs(codes, indices, mask)
