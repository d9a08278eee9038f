"""SentencePiece's normalization and byte-pair merges, as far as a token's first and last piece."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from bubs.arrays import Tensor
from bubs.errors import ModelFileError, needs_extra
from bubs.layers._tf_text.characters import character_class, lower
from bubs.layers._tf_text.lookup import Lookup
from bubs.models.byte_pairs import BytePairVectors

# A graph makes one merge per token at a time, which is quadratic in the token's length.
MAX_TOKEN_CHARACTERS = 3000

_SPACE = "\u2581"
_NO_MERGE = np.iinfo(np.int64).max


def byte_pair_finder(table: BytePairVectors) -> Callable[[Tensor], Tensor]:
    """Return the table's `rows_of`, from `(n,)` tokens to `(n, 2)` rows."""
    model = _parsed(table.model)
    rows = np.flatnonzero([piece.type == piece.NORMAL for piece in model.pieces])
    row_of = Lookup([model.pieces[row].piece for row in rows], rows)
    ranks = np.unique(-table.scores, return_inverse=True)[1].astype(np.int64)
    unknown, blank = table.processor.unk_id(), len(table.table) - 1

    def find(tokens: Tensor) -> Tensor:
        texts, places = tf.unique(tokens)
        is_blank = tf.strings.regex_full_match(texts, f"[{character_class(str.isspace)}]*")
        if table.zeroes_digits:
            texts = tf.strings.regex_replace(texts, f"[{character_class(str.isdecimal)}]", "0")
        texts = _normalized(lower(tf.where(is_blank, "", texts)), model.normalizer_spec)
        pieces = _merged(tf.strings.unicode_split(_limited(texts), "UTF-8"), row_of, ranks)
        found = row_of(pieces.values)
        found = tf.concat([tf.where(found < 0, unknown, found), [blank]], axis=0)
        ends = tf.stack([pieces.row_starts(), pieces.row_limits() - 1], axis=1)
        ends = tf.where(pieces.row_lengths()[:, None] > 0, ends, tf.size(pieces.values, tf.int64))
        return tf.gather(tf.gather(found, ends), places)

    return find


def _parsed(serialized: bytes) -> Any:
    with needs_extra("bytepair"):
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto.FromString(serialized)
    training, normalizer = model.trainer_spec, model.normalizer_spec
    unusual = {
        "a model_type other than bpe": training.model_type != training.BPE,
        "byte_fallback": training.byte_fallback,
        "treat_whitespace_as_suffix": training.treat_whitespace_as_suffix,
        "unescaped white space": not normalizer.escape_whitespaces,
        "user-defined or unused pieces": any(
            piece.type in (piece.USER_DEFINED, piece.UNUSED) for piece in model.pieces
        ),
    }
    if named := [name for name, is_used in unusual.items() if is_used]:
        raise ModelFileError(
            f"A graph cannot split tokens for a SentencePiece model with {' and '.join(named)}. "
            "The layer's `encoder` and bubs.Tagger can."
        )
    return model


def _limited(texts: Tensor) -> Tensor:
    longest = tf.reduce_max(tf.strings.length(texts, unit="UTF8_CHAR"))
    message = f"Byte pairs take tokens of up to {MAX_TOKEN_CHARACTERS} characters, but one has"
    # One more is the space that the normalizer puts in front.
    check = tf.Assert(longest <= MAX_TOKEN_CHARACTERS + 1, [message, longest])
    with tf.control_dependencies([check]):
        return tf.identity(texts)


def _merged(characters: Tensor, row_of: Lookup, ranks: Any) -> Tensor:
    """In each row, join the neighbours that make the best piece, for as long as any make one."""
    count = characters.nrows()

    def merge(symbols: Tensor, owners: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        joined = symbols + tf.roll(symbols, -1, 0)
        rows = row_of(joined)
        can_join = (rows >= 0) & (owners == tf.pad(owners, [[0, 1]], constant_values=-1)[1:])
        size = tf.size(symbols, tf.int64)
        # Of equal merges, the leftmost comes first.
        order = tf.gather(ranks, tf.maximum(rows, 0)) * size + tf.range(size)
        order = tf.where(can_join, order, _NO_MERGE)
        firsts = tf.math.unsorted_segment_min(order, owners, count)
        is_chosen = can_join & (order == tf.gather(firsts, owners))
        stays = ~tf.roll(is_chosen, 1, 0)
        return tf.where(is_chosen, joined, symbols)[stays], owners[stays], tf.reduce_any(is_chosen)

    symbols, owners, _ = tf.while_loop(
        lambda _symbols, _owners, goes_on: goes_on,
        merge,
        (characters.values, characters.value_rowids(), tf.size(characters.values) > 0),
        (tf.TensorShape([None]), tf.TensorShape([None]), tf.TensorShape([])),
    )
    return tf.RaggedTensor.from_value_rowids(symbols, owners, count, validate=False)


def _normalized(texts: Tensor, normalizer: Any) -> Tensor:
    if normalizer.precompiled_charsmap:
        texts = _replaced(texts, normalizer.precompiled_charsmap)
    if normalizer.remove_extra_whitespaces:
        texts = tf.strings.regex_replace(texts, f"^ +|[ {_SPACE}]+$", "")
        texts = tf.strings.regex_replace(texts, " +", " ")
    if normalizer.add_dummy_prefix:
        texts = tf.where(texts == "", texts, " " + texts)
    return tf.strings.regex_replace(texts, " ", _SPACE)


def _replaced(texts: Tensor, rules: bytes) -> Tensor:
    """Apply a model's rules from left to right, taking the longest that fits at each byte.

    They are stored as a size, a trie of that size, and replacements that each end in a zero.
    """
    size = int.from_bytes(rules[:4], "little")
    trie, replacements = np.frombuffer(rules, "<u4", size // 4, 4), rules[4 + size :]
    # UTF-8 never holds this byte, so no rule reaches from one text into the next.
    marked = texts + b"\xff"
    whole = tf.strings.reduce_join(marked)
    values = tf.cast(tf.reshape(tf.io.decode_raw(whole, tf.uint8), [-1]), tf.int32)
    lengths, found = _longest_matches(values, trie.astype(np.int64))
    places = tf.range(tf.size(values))

    def uncovered(is_start: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        counts = tf.cast(is_start, tf.int32)
        ended = tf.math.unsorted_segment_sum(counts, places + lengths - 1, tf.size(values))
        is_free = tf.ensure_shape(tf.cumsum(counts - ended, exclusive=True) == 0, [None])
        return is_free, tf.reduce_any(is_free != is_start)

    is_start, _ = tf.while_loop(
        lambda _is_start, has_changed: has_changed,
        uncovered,
        (places >= 0, True),
        (tf.TensorShape([None]), tf.TensorShape([])),
    )
    zeros = np.flatnonzero(np.frombuffer(replacements, np.uint8) == 0).astype(np.int32)
    sizes = tf.where(found < 0, 1, tf.gather(zeros, tf.searchsorted(zeros, found)) - found)
    starts = tf.where(found < 0, len(replacements) + places, found)
    sizes = tf.where(is_start & (values != 0xFF), sizes, 0)
    pieces = tf.strings.substr(replacements + whole, starts, sizes)
    by_text = tf.RaggedTensor.from_row_lengths(pieces, tf.strings.length(marked), validate=False)
    return tf.strings.reduce_join(by_text, axis=1)


def _longest_matches(values: Tensor, trie: Any) -> tuple[Tensor, Tensor]:
    """Walk a double-array trie from every byte. Return each match's length and value, or 1, -1."""
    payloads = (trie & 0x7FFFFFFF).astype(np.int32)
    labels = np.where(trie >> 31, -1, trie & 0xFF).astype(np.int32)
    jumps = ((trie >> 10) << ((trie & 0x200) >> 6)).astype(np.int32)
    has_leaf = (trie & 0x100) > 0

    def at(array: Any, nodes: Tensor) -> Tensor:
        return tf.gather(array, tf.clip_by_value(nodes, 0, len(trie) - 1))

    def step(depth: Tensor, nodes: Tensor, is_alive: Tensor, *best: Tensor) -> tuple[Tensor, ...]:
        current = tf.roll(values, -depth, 0)
        nodes = tf.bitwise.bitwise_xor(nodes, current)
        is_alive &= (at(labels, nodes) == current) & (current != 0xFF)
        is_match = is_alive & at(has_leaf, nodes)
        nodes = tf.bitwise.bitwise_xor(nodes, at(jumps, nodes))
        lengths = tf.where(is_match, depth + 1, best[0])
        return depth + 1, nodes, is_alive, lengths, tf.where(is_match, at(payloads, nodes), best[1])

    ones = tf.ones_like(values)
    *_, lengths, found = tf.while_loop(
        lambda _depth, _nodes, is_alive, *_: tf.reduce_any(is_alive),
        step,
        (0, ones * int(jumps[0]), ones > 0, ones, -ones),
        (tf.TensorShape([]), *[tf.TensorShape([None])] * 4),
    )
    return lengths, found
