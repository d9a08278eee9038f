"""The rules of `"graph-1"`, which is what `"graph"` meant in the first releases.

They never change, so that what was stored with them gives the tokens that it gave.
"""

import re
import unicodedata

from bubs.text.rules import CUT
from bubs.text.shapes import HIDDEN, INVISIBLE, LINE_BREAKS, ShapeTable

_CURLY = "\x03"  # A typographic apostrophe.
_SYMBOL = "\x04"
_KEPT = "\x05"  # A dot that belongs to its word.
_STOP = "\x06"  # A mark that ends a sentence.

_SPECIAL_SHAPES = {
    character: shape
    for shape, characters in {
        "\n": LINE_BREAKS,
        HIDDEN: INVISIBLE,
        _CURLY: "\u00b4\u02b9\u02bc\u2019\u2032",
        "-": "\u00ad\u2010\u2011\u2012",
        '"': "\u201d",
        "!": "\u203c\u203d\u3002\uff01\uff0e\uff1f\uff61",
    }.items()
    for character in characters
}


def shape_of(character: str) -> str:
    """Return the ASCII character that stands for this one."""
    if character in _SPECIAL_SHAPES:
        return _SPECIAL_SHAPES[character]
    if character.isspace():
        return " "
    if " " < character <= "~":
        return character
    category = unicodedata.category(character)
    if category[0] in "LM":
        return "Q" if category in ("Lu", "Lt") else "q"  # No rule spells a word with these.
    return "0" if category in ("Nd", "Nl") else _SYMBOL


_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez|Mqr"
_ABBREVIATIONS = (
    "Mrs?|Dr|St|Sr|Sgt|Capt|Col|Gen|Mt|[Pp]rof|Sept|[Nn]r|No|[Vv]ol|[Vv]s|[Cc]f|[Ff]igs?|[Aa]pprox|"
    rf"[Ee]\.?g|[Ii]\.?e|z\.B|U\.[SK]|E\.U|{_MONTHS}"
)
_CONTINUATIONS = "and|are|by|between|from|has|in?to|is|of|or|tha[nt]|via|was|were|with"
_CLOSERS = rf"""['"{_CURLY}\])]{{0,4}}"""
_DOTS = f".{_KEPT}"
_LETTER = "(?:[0-9](?::[0-9])*|[A-Za-z])"
_WORD = f"(?:{_LETTER}(?:[,'-]?{_LETTER})*[{_DOTS}]?|{_CURLY})+"
_HOST = rf"[\w-]{{1,63}}(?:[{_DOTS}][\w-]{{1,63}}){{1,8}}"
_URL = rf"""[A-Za-z]{{1,16}}://{_HOST}(?::\d+)?(?:[/?#][^ \n'">)\]}}{_STOP}]*)?"""
_ADDRESS = rf"\w[\w{_DOTS}{_SYMBOL}+%'-]{{0,63}}@{_HOST}"
_MARKS = f"(?:[,;:]{{0,3}}[^ \nA-Za-z0-9,;:{_CURLY}{_STOP}])+"

# Each pattern is replaced all through the shape, in this order. The shape ends in a line break.
RULES = (
    # An ellipsis is one mark.
    (r"\.\.\.", _SYMBOL * 3),
    # A line's last mark is a stop, even after an abbreviation.
    (rf"[.!?]({_CLOSERS} *\n)", rf"{_STOP}\1"),
    # Dots that end no sentence: of abbreviations, numbered items, initials and dates.
    (rf"\b({_ABBREVIATIONS})\.", rf"\1{_KEPT}"),
    (r"(?m)^( *(?:[0-9]+|[A-Za-z]))\.", rf"\1{_KEPT}"),
    (r"\b([A-Z][a-z]+ +[A-Z]|(?:,|and|[Bb]y) [A-Z])\.( +[A-Z])", rf"\1{_KEPT}\2"),
    (rf"\b([0-3]?[0-9])\.( +(?:{_MONTHS}|[1-9]))", rf"\1{_KEPT}\2"),
    (r"\b([A-Za-z][a-z]?)\.( +[a-z])", rf"\1{_KEPT}\2"),
    (rf"\.( +(?:{_CONTINUATIONS})\b)", rf"{_KEPT}\1"),
    (r"""\.((?:"|[\])])[\])]{0,3} +[a-z])""", rf"{_KEPT}\1"),
    # Any other before a space does.
    (rf"[.!?]({_CLOSERS} )", rf"{_STOP}\1"),
    # A token is a URL, an address, a word, a run of marks, or else one character.
    (f"({_URL}|{_ADDRESS}|{_WORD}|{_MARKS}|[^ \n])", rf"\1{CUT}"),
    # Contractions and possessives are split off.
    (
        f"([A-Za-z0-9])((?:n['{_CURLY}]t|['{_CURLY}](?:[sSdm]|ll|re|ve)){CUT})",
        rf"\1{CUT}\2",
    ),
    (f"([A-Za-z0-9][sS])({_CURLY}{CUT})", rf"\1{CUT}\2"),
)

_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in RULES]
_SENTENCE_END = re.compile(rf"""{_STOP}{CUT}(?:['"{_CURLY}\])]+{CUT})*[ \n]""")
_SHAPES = ShapeTable(shape_of)


def split_by_rules(line: str) -> list[list[tuple[int, int]]]:
    """Return the spans of the tokens of each sentence."""
    shape = line.translate(_SHAPES) + "\n"
    for pattern, replacement in _COMPILED:
        shape = pattern.sub(replacement, shape)
    sentences, end = [], 0
    for sentence in _SENTENCE_END.sub(lambda found: found[0] + "\0", shape).split("\0"):
        spans = []
        for piece in sentence.split(CUT):
            end += len(piece)
            if length := len(piece.lstrip(" \n")):
                spans.append((end - length, end))
        sentences.append(spans)
    return sentences
