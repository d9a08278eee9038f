"""Code points, classes and lower case, from Python's own tables so that the two sides agree."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, groupby

import numpy as np
import tensorflow as tf

from bubs.arrays import Integers, Tensor

_SIGMA, _FINAL_SIGMA = "\u03a3", "\u03c2"


def assigned_characters() -> Iterable[str]:
    """Yield the planes in which Unicode has any character but private ones."""
    return map(chr, chain(range(0xD800), range(0xE000, 0x40000), range(0xE0000, 0xE0200)))


def require_utf8(strings: Tensor) -> Tensor:
    """Return the strings, in a way that fails if any is not UTF-8."""
    flat = tf.reshape(strings, [-1])
    # A bad sequence becomes a surrogate, which UTF-8 cannot hold.
    points = tf.strings.unicode_decode(flat, "UTF-8", replacement_char=0xD800)
    bad = tf.boolean_mask(points.value_rowids(), points.values == 0xD800)
    message = (
        "Strings must be UTF-8. Convert them first, as with "
        "tf.strings.unicode_transcode(strings, 'windows-1252', 'UTF-8'). This one is not:"
    )
    # Python could not decode an error that held the bad bytes.
    example = tf.strings.substr(tf.gather(flat, bad[:1]), 0, 80)
    example = tf.strings.unicode_transcode(example, "UTF-8", "UTF-8")
    with tf.control_dependencies([tf.Assert(tf.size(bad) == 0, [message, example])]):
        return tf.identity(strings)


@cache
def character_class(belongs: Callable[[str], bool]) -> str:
    """Spell out the ranges of a class, to stand between the brackets of a pattern."""
    runs = (list(run) for wanted, run in groupby(assigned_characters(), belongs) if wanted)
    return "".join(rf"\x{{{ord(run[0]):x}}}-\x{{{ord(run[-1]):x}}}" for run in runs)


def lower_points(strings: Tensor) -> Tensor:
    """Return the ragged code points of what `str.lower` makes of each string."""
    cased, skipped = character_class(_is_cased), character_class(_is_skipped)
    word_end = f"([{cased}][{skipped}]*){_SIGMA}([{skipped}]*(?:[^{cased}{skipped}]|$))"
    strings = tf.strings.regex_replace(strings, word_end, rf"\1{_FINAL_SIGMA}\2")
    # The only letter whose lower case is two characters.
    strings = tf.strings.regex_replace(strings, "\u0130", "\u0130".lower())
    points = tf.strings.unicode_decode(strings, "UTF-8")
    uppers, lowers = _case_pairs()
    places = tf.minimum(tf.searchsorted(uppers, points.values), len(uppers) - 1)
    is_upper = tf.gather(uppers, places) == points.values
    return points.with_values(tf.where(is_upper, tf.gather(lowers, places), points.values))


def lower(strings: Tensor) -> Tensor:
    """`str.lower`, for a vector of strings."""
    return tf.strings.unicode_encode(lower_points(strings), "UTF-8")


@cache
def _case_pairs() -> Integers:
    changed = (each for each in assigned_characters() if each.lower() != each)
    return np.array([(ord(each), ord(each.lower()[0])) for each in changed], np.int32).T.copy()


# Python has no test for the two properties that decide a final sigma, but shows them in `lower`.
def _is_cased(character: str) -> bool:
    return (character + _SIGMA).lower().endswith(_FINAL_SIGMA)


def _is_skipped(character: str) -> bool:
    return _is_cased(f"a{character}") and not _is_cased(character)
