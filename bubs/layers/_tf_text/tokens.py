"""The tokenizers that run in a graph."""

from collections.abc import Callable
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from bubs.arrays import Integers, Tensor
from bubs.layers._tf_text.characters import assigned_characters
from bubs.layers._tf_text.layout import lay_out
from bubs.text import first_rules
from bubs.text.rules import CONTEXT_RULES, CUT, END, Rules
from bubs.text.shapes import HIDDEN, JOINER, shape_of
from bubs.text.tokenizers import (
    CHARACTER_STOPS,
    MAX_SENTENCE_CHARACTERS,
    WORD_RULES,
)

_CHARACTER_RULES: Rules = ((r"([^ \n])", rf"\1{CUT}"), (f"(!{CUT}|\n)", rf"\1{END}"))


class Tokens(NamedTuple):
    """The tokens of a batch of texts, one after another."""

    strings: Tensor
    offsets: Tensor  # Each token's `(start, end)` in its text, in code points.
    shapes: Tensor
    texts: Tensor  # The number of each token's text.
    sentences: Tensor  # The number of its sentence, counted through the batch.


def tokenize(texts: Tensor, tokenizer: str) -> tuple[Tensor, Tensor]:
    """Return the ragged tokens of UTF-8 texts, and their `(start, end)` in code points.

    segtok and NLTK cannot run in a graph, and get the rules of `"graph-1"`, which follow segtok.
    """
    tokens = find_tokens(texts, tokenizer)
    count = tf.size(texts, tf.int64)
    ragged = tf.RaggedTensor.from_value_rowids(tokens.strings, tokens.texts, count, validate=False)
    return ragged, ragged.with_values(tokens.offsets)


def find_tokens(texts: Tensor, tokenizer: str) -> Tokens:
    """Split UTF-8 texts as `bubs.tokenize` does. `"graph-1"` marks no sentences."""
    # The line break that the rules expect also keeps each text's last token from the next's first.
    texts = texts + "\n"
    points, first_bytes = tf.strings.unicode_decode_with_offsets(texts, "UTF-8")

    # All texts are taken as one, so that the cost follows their total length.
    pieces = tf.strings.split(tf.strings.reduce_join(_marked_shapes(points, tokenizer)), CUT)
    lengths = tf.strings.length(pieces)
    pieces = tf.strings.regex_replace(pieces, END, "")
    starts_sentence = tf.strings.length(pieces) < lengths
    ends = tf.cumsum(tf.cast(tf.strings.length(pieces), tf.int64))
    shapes = tf.strings.strip(pieces)
    starts = ends - tf.cast(tf.strings.length(shapes), tf.int64)
    sentences = _number_sentences(starts_sentence, starts)

    invisible = f"[{HIDDEN}{JOINER}]*" if tokenizer in WORD_RULES else f"{HIDDEN}*"
    is_token = ~tf.strings.regex_full_match(shapes, invisible)
    bounds = tf.boolean_mask(tf.stack([starts, ends], axis=1), is_token)
    rows = tf.gather(points.value_rowids(), bounds[:, 0])
    text_bytes = tf.cumsum(tf.cast(tf.strings.length(texts), tf.int64), exclusive=True)
    places = tf.gather(first_bytes.values, bounds) + tf.gather(text_bytes, rows)[:, None]
    first, stop = tf.unstack(places, 2, axis=1)
    return Tokens(
        strings=tf.strings.substr(tf.strings.reduce_join(texts), first, stop - first),
        offsets=tf.cast(bounds - tf.gather(points.row_starts(), rows)[:, None], tf.int32),
        shapes=tf.boolean_mask(shapes, is_token),
        texts=rows,
        sentences=tf.unique(tf.boolean_mask(sentences, is_token), tf.int64).idx,
    )


def _marked_shapes(points: Tensor, tokenizer: str) -> Tensor:
    """Return each text's shape, with the cuts and ends that the rules insert."""
    if tokenizer in WORD_RULES:
        rules = WORD_RULES[tokenizer] + CONTEXT_RULES
        shapes = _laid_out(points)
    elif tokenizer == "characters":
        rules = _CHARACTER_RULES
        is_hard = _laid_out(points) == ord("\n")
        shapes = tf.where(is_hard, ord("\n"), _shapes(points.values, _character_shape))
    else:
        rules = first_rules.RULES
        shapes = _shapes(points.values, first_rules.shape_of)
    marked = tf.strings.unicode_encode(points.with_values(shapes), "UTF-8")
    for pattern, replacement in rules:
        marked = tf.strings.regex_replace(marked, pattern, replacement)
    return marked


def _laid_out(points: Tensor) -> Tensor:
    text_ends = tf.gather(points.row_limits(), points.value_rowids()) - 1
    is_text_end = tf.range(tf.size(points.values, tf.int64)) == text_ends
    return lay_out(points.values, _shapes(points.values, shape_of), is_text_end)


def _number_sentences(starts_sentence: Tensor, starts: Tensor) -> Tensor:
    """Return a number for each token, which also rises where a long sentence is cut."""
    sentences = tf.cumsum(tf.cast(starts_sentence, tf.int64))
    distances = starts - tf.gather(tf.math.segment_min(starts, sentences), sentences)
    parts = distances // MAX_SENTENCE_CHARACTERS
    starts_part = starts_sentence | (parts != tf.roll(parts, 1, axis=0))
    return tf.cumsum(tf.cast(starts_part, tf.int64))


def _character_shape(character: str) -> str:
    if character in CHARACTER_STOPS:
        return "!"
    if character.isspace():
        return " "
    return HIDDEN if shape_of(character) in (HIDDEN, JOINER) else "a"


def _shapes(points: Tensor, shape_of: Callable[[str], str]) -> Tensor:
    range_starts, range_shapes = _shape_ranges(shape_of)
    return tf.gather(range_shapes, tf.searchsorted(range_starts, points, "right") - 1)


@cache
def _shape_ranges(shape_of: Callable[[str], str]) -> Integers:
    """Return the first code point of each run that has one shape, and that shape."""
    # The last two planes are private, but for two code points at the end of each.
    last_planes = "\U000f0000\U000ffffe\U00100000\U0010fffe"
    runs = groupby(chain(assigned_characters(), last_planes), shape_of)
    return np.array([(ord(next(run)), ord(shape)) for shape, run in runs], np.int32).T.copy()
