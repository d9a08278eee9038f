"""A text's shape, in which one ASCII character stands for each code point.

The tokenizer's rules work on shapes. So a place in the shape is an offset in the text, and no
regular expression depends on a Unicode table, where Python and TensorFlow differ.
"""

import re
import unicodedata
from collections.abc import Callable

LINE_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
# Zero-width characters and the emoji selector: alone, they make no token.
INVISIBLE = "\u200b\u200c\u200d\u2060\ufe0f\ufeff"
# Thai, Lao, Burmese, Khmer, kana and Han, to stand between the brackets of a pattern.
SCRIPTS_WITHOUT_SPACES = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)

# Control characters name the kinds that ASCII has no character for.
HIDDEN = "\x02"  # An invisible character that parts words.
JOINER = "\x03"  # One that is written inside words, as in Persian, and inside emoji.
SYMBOL = "\x04"  # An emoji or the like. A run of them is one token.
MARK = "\x05"  # Any other punctuation, or a currency sign.
CLOSING_QUOTE = "\x06"
WIDE_STOP = "\x07"  # A stop that needs no space after it.
UNSPACED = "\x08"  # A letter of a script without spaces.
SOFT_HYPHEN = "\x0e"
ELLIPSIS = "\x0f"

_SPECIAL_SHAPES = {
    character: shape
    for shape, characters in {
        "\n": LINE_BREAKS,
        "\t": "\t",
        HIDDEN: "\u200b\ufeff",
        JOINER: "\u200c\u200d\u2060\ufe0f",
        SOFT_HYPHEN: "\u00ad",
        ELLIPSIS: "\u2026",
        "'": "\u00b4\u02b9\u02bc\u2019\u2032\u05f3",
        "-": "\u2010\u2011\u2012",
        "(": "\uff08",
        ")": "\uff09",
        "|": "\u2502\u2503\u2551\uff5c",
        "*": "\u2022\u2023\u25aa\u25cf\u25e6",
        CLOSING_QUOTE: "\u201d\u00bb\u203a\u300d\u300f",
        "!": "\u203c\u203d\u0589\u061f\u06d4\u0964\u0965\u104b\u1362\u1367\u17d4",
        WIDE_STOP: "\u3002\uff01\uff1f\uff61",
        SYMBOL: "\u20e3\u2139",  # These emoji are a mark and a letter to Unicode.
    }.items()
    for character in characters
}
_UNSPACED = re.compile(f"[{SCRIPTS_WITHOUT_SPACES}]")


def shape_of(character: str) -> str:
    """Return the ASCII character that stands for this one."""
    if character in _SPECIAL_SHAPES:
        return _SPECIAL_SHAPES[character]
    if character.isspace():
        return " "
    if " " < character <= "~":
        return character
    category = unicodedata.category(character)
    if category in ("Lu", "Lt"):
        return "Q"  # No rule spells a word with this letter.
    if category[0] in "LM":
        return UNSPACED if _UNSPACED.match(character) else "q"
    if category in ("Nd", "Nl"):
        return "0"
    return SYMBOL if category in ("So", "Sk", "Cn") else MARK


class ShapeTable(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __init__(self, shape_of: Callable[[str], str]) -> None:
        self._shape_of = shape_of

    def __missing__(self, point: int) -> str:
        return self.setdefault(point, self._shape_of(chr(point)))


_SHAPES = ShapeTable(shape_of)


def shape(text: str) -> str:
    """Return the shape of a text, which has the same length."""
    if text.isascii() and text.isprintable():
        return text
    return text.translate(_SHAPES)
