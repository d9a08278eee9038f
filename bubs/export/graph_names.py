"""`NameTrimmer.trim` in TensorFlow, for the tokens of many sentences at once."""

import tensorflow as tf

from bubs.arrays import Tensor
from bubs.layers._tf_text.layout import shifted
from bubs.layers._tf_text.tokens import Tokens
from bubs.tagging.names import PAIRED_MARKS, NameTrimmer
from bubs.text.rules import BARRIER, CUT, NO_WORD, TAG_WITH_ATTRIBUTES


def trim_names(trimmer: NameTrimmer, codes: Tensor, tokens: Tokens) -> Tensor:
    """Return each token's tag, as an index into the trimmer's `tags`, once names are trimmed."""
    if trimmer.outside is None or not trimmer.name_tags:
        return codes
    tags = trimmer.tags
    continues = [[_are_one_span(trimmer, first, second) for second in tags] for first in tags]
    joins_previous = tf.gather_nd(continues, tf.stack([shifted(codes, -1), codes], axis=1))
    joins_previous &= shifted(tokens.sentences + 1, -1) == tokens.sentences + 1
    is_name_tag = tf.gather([tag in trimmer.name_tags for tag in tags], codes)
    is_name = _count_in_run(~is_name_tag, ~joins_previous) == 0

    is_dropped = is_name & ~_is_kept(tokens, joins_previous)
    as_first = [tags.index(trimmer.as_first.get(tag, tag)) for tag in tags]
    as_last = [tags.index(trimmer.as_last.get(tag, tag)) for tag in tags]
    codes = tf.where(joins_previous & shifted(is_dropped, -1), tf.gather(as_first, codes), codes)
    codes = tf.where(shifted(joins_previous & is_dropped, 1), tf.gather(as_last, codes), codes)
    return tf.where(is_dropped, tags.index(trimmer.outside), codes)


def _are_one_span(trimmer: NameTrimmer, first: str, second: str) -> bool:
    return [span[:2] for span in trimmer.scheme.lenient_spans([first, second])] == [(0, 2)]


def _is_kept(tokens: Tokens, joins_previous: Tensor) -> Tensor:
    """Whether each token lies between two words of its span, with no barrier, or closes a pair."""
    is_barrier = tf.strings.regex_full_match(tokens.shapes, BARRIER) | _is_in_markup(tokens)
    starts_part = ~joins_previous | is_barrier | shifted(is_barrier, -1)
    is_word = ~is_barrier & ~tf.strings.regex_full_match(tokens.shapes, NO_WORD)
    parts = tf.cumsum(tf.cast(starts_part, tf.int32))
    words_before = tf.cumsum(tf.cast(is_word, tf.int32), exclusive=True)
    words_before -= tf.gather(tf.math.segment_min(words_before, parts), parts)
    has_words_after = words_before < _count_in_run(is_word, starts_part)
    is_inside = is_word | ((words_before > 0) & has_words_after)

    is_paired = tf.reduce_any(tokens.strings[:, None] == sorted(PAIRED_MARKS), axis=1)
    is_unbalanced = _count_in_run(is_inside & is_paired, starts_part) % 2 == 1
    is_partner = is_unbalanced & is_paired & ~is_inside
    closes = is_partner & ~starts_part & shifted(is_inside, -1)
    opens = is_partner & shifted(is_inside & ~starts_part, 1)
    return is_inside | closes | (opens & (_count_in_run(closes, starts_part) == 0))


def _is_in_markup(tokens: Tokens) -> Tensor:
    """Whether each token starts in a tag with attributes, as in `with_markup_barred`."""
    gaps = tf.where(tokens.offsets[:, 0] > shifted(tokens.offsets[:, 1], -1), " ", "")
    gaps = tf.where(tokens.texts == shifted(tokens.texts, -1), gaps, "\n")
    pieces = gaps + tokens.shapes
    starts = tf.cumsum(tf.strings.length(pieces)) - tf.strings.length(tokens.shapes)
    joined = tf.strings.reduce_join(pieces)
    marked = tf.strings.regex_replace(joined, TAG_WITH_ATTRIBUTES, rf"{CUT}\0{CUT}")
    # Text and tags take turns between the cuts.
    part_ends = tf.cumsum(tf.strings.length(tf.strings.split(marked, CUT)))
    return tf.searchsorted(part_ends, starts, "right") % 2 == 1


def _count_in_run(is_counted: Tensor, starts_run: Tensor) -> Tensor:
    runs = tf.cumsum(tf.cast(starts_run, tf.int32))
    return tf.gather(tf.math.segment_sum(tf.cast(is_counted, tf.int32), runs), runs)
