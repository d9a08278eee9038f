"""From lists of tokens to the layer's inputs, as NumPy arrays."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from bubs.arrays import Array
from bubs.layers._embedding.input_spec import WORD_INPUT, DirectionInputs, join_directions
from bubs.models.tagger import StaticVectors
from bubs.text.codes import Reading

MARKERS = 2  # The delimiter before a row's text, and the space after it.

InputSpecs: TypeAlias = dict[str, tuple[tuple[int | None, ...], str]]


def input_specs(
    readings: Sequence[Reading],
    tables: Sequence[StaticVectors],
    token_width: int | None,
    character_width: int | None,
) -> InputSpecs:
    """Return each input's shape, without the batch, and its dtype."""
    directions = [
        DirectionInputs(
            codes=((character_width,), code_dtype(reading)),
            indices=((token_width, 2), "int32"),
            mask=((token_width,), "float32"),
        )
        for reading in readings
    ]
    specs = join_directions(*directions)
    if tables:
        look_ups = sum(table.look_ups for table in tables)
        specs[WORD_INPUT] = (token_width, look_ups), "int32"
    return specs


def token_places(sentences: list[list[str]], width: int | None, padding: str) -> Array:
    """Return `(batch, width)` booleans that are true for tokens. `None` fits the longest row."""
    lengths = np.array([len(sentence) for sentence in sentences], int).reshape(-1, 1)
    is_token = np.arange(width or lengths.max(initial=1)) < lengths
    return is_token[:, ::-1] if padding == "left" else is_token


def encode_direction(
    reading: Reading, sentences: list[list[str]], mask: Array, min_characters: int
) -> DirectionInputs:
    """Return one direction's codes, the positions of its tokens' vectors, and a copy of `mask`."""
    frames = reading.frame_all(sentences)
    width = max([min_characters, MARKERS, *(len(codes) for codes, _ in frames)])
    space = reading.alphabet.encode(" ")[0]
    codes = np.full((len(frames), width), space, code_dtype(reading))
    indices = np.zeros((*mask.shape, 2), np.int32)
    is_token = mask > 0
    for row, (row_codes, positions) in enumerate(frames):
        codes[row, : len(row_codes)] = row_codes
        indices[row, :, 0] = row
        indices[row, is_token[row], 1] = positions
    return DirectionInputs(codes, indices, mask.copy())


def encode_words(
    tables: Sequence[StaticVectors], sentences: list[list[str]], is_token: Array
) -> Array:
    """Return each token's rows in the tables, as `(batch, tokens, look-ups)`."""
    words = [token for sentence in sentences for token in sentence]
    rows = np.column_stack([table.rows_of(words) for table in tables])
    padded = np.zeros((*is_token.shape, rows.shape[1]), np.int32)
    padded[is_token] = rows
    return padded


def code_dtype(reading: Reading) -> str:
    """The smallest type for its codes, but no smaller than 0.1.0's."""
    return "int16" if len(reading.alphabet) <= 2**15 else "int32"
