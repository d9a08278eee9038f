"""`bubs.text.layout` in TensorFlow: which gaps between words end a sentence."""

import tensorflow as tf

from bubs.arrays import Tensor
from bubs.text import layout

_SPACE, _TAB, _LINE_FEED, _RETURN = map(ord, " \t\n\r")


def lay_out(points: Tensor, shapes: Tensor, is_text_end: Tensor) -> Tensor:
    """Return the shapes with `\\n` in the gaps that end a sentence, and spaces in the others.

    The arguments run over the characters of all texts, each of which ends in a line break.
    """
    # The return of a "\r\n" counts as white space at its line's end.
    is_paired = (points == _RETURN) & (shifted(points, 1) == _LINE_FEED)
    shapes = tf.where(is_paired & ~shifted(is_text_end, 1), _SPACE, shapes)
    is_break = shapes == _LINE_FEED
    breaks = tf.where(is_break)[:, 0]
    lines = tf.strings.unicode_encode(
        tf.RaggedTensor.from_row_limits(shapes, breaks + 1, validate=False), "UTF-8"
    )
    lines = tf.strings.regex_replace(lines, r"[ \t]*\n", "")
    is_last_line = tf.gather(is_text_end, breaks)
    separators = tf.constant(list(map(ord, layout.PARAGRAPH_SEPARATORS)))
    is_separator = tf.reduce_any(tf.gather(points, breaks)[:, None] == separators, axis=1)
    is_soft = _wrapped_breaks(lines, is_last_line) & ~is_separator
    is_hard = is_break & ~tf.gather(is_soft, tf.cumsum(tf.cast(is_break, tf.int32), exclusive=True))

    is_space = (shapes == _SPACE) | (shapes == _TAB) | is_break
    is_hard |= is_space & _is_between_cells(shapes, is_space, is_break)
    return tf.where(is_hard, _LINE_FEED, tf.where(is_space, _SPACE, shapes))


def _is_between_cells(shapes: Tensor, is_space: Tensor, is_break: Tensor) -> Tensor:
    """Whether the gap that each character is in, or before, is wide and inside one line."""
    gaps = tf.cumsum(tf.cast(~is_space, tf.int32))

    def count_in_gap(is_counted: Tensor) -> Tensor:
        return tf.gather(tf.math.segment_sum(tf.cast(is_counted, tf.int32), gaps), gaps)

    is_wide = (count_in_gap(is_space) >= layout.CELL_SPACES) | (count_in_gap(shapes == _TAB) > 0)
    return is_wide & (count_in_gap(is_break) == 0)


def _wrapped_breaks(lines: Tensor, is_last_line: Tensor) -> Tensor:
    texts = tf.cumsum(tf.cast(is_last_line, tf.int32), exclusive=True)

    def of_neighbour(values: Tensor, step: int) -> Tensor:
        return tf.where(shifted(texts, step) == texts, shifted(values, step), 0)

    lengths = tf.strings.length(lines)
    is_prose = tf.strings.regex_full_match(lines, layout.PROSE)
    widths = tf.where(is_prose & (lengths <= layout.POSSIBLE_WIDTHS[1]), lengths, 0)
    first_words = tf.strings.length(
        tf.strings.regex_replace(lines, layout.FIRST_WORD, r"\1", False)
    )
    first_words = tf.where(tf.strings.regex_full_match(lines, layout.ITEM), 0, first_words)
    runs_on = tf.strings.regex_full_match(lines, f"{layout.LOWER_CASE_START}|{layout.OPEN_END}")
    runs_on_nearby = (
        sum(of_neighbour(tf.cast(runs_on, tf.int32), step) for step in range(-1, 3)) > 0
    )

    next_words = of_neighbour(first_words, 1)
    needed = widths + 1 + next_words
    width = tf.reduce_max([of_neighbour(widths, -1), widths, of_neighbour(widths, 1)], axis=0)
    is_usual = (needed > layout.USUAL_WIDTHS[0]) & (widths <= layout.USUAL_WIDTHS[1])
    is_usual &= tf.strings.regex_full_match(lines, layout.RUNNING_TEXT)
    is_long = tf.where(runs_on_nearby, needed > layout.POSSIBLE_WIDTHS[0], is_usual)
    is_full = 100 * needed > layout.FULL_PERCENT * width
    return (widths > 0) & (next_words > 0) & is_long & is_full


def shifted(values: Tensor, step: int) -> Tensor:
    """Return `values[i + step]` at each `i`, and zero beyond the ends."""
    padded = tf.pad(values, [[abs(step), abs(step)]])
    return padded[abs(step) + step :][: tf.size(values)]
