"""The rules of the `"graph"` tokenizers, which Python and TensorFlow both apply.

A rule is a pattern and its replacement, applied all through a text's shape. Together they insert
`CUT` after each token, and `END` after the `CUT` of each sentence's last. The patterns keep to what
RE2 has, and bound what Python could backtrack over.

Word rules never look across white space, so Python remembers their result for each word. Context
rules then settle the dots, and start with a rare character, which Python finds quickly.
"""

import re
from functools import lru_cache
from typing import TypeAlias

from bubs.text import abbreviations
from bubs.text.shapes import (
    CLOSING_QUOTE,
    ELLIPSIS,
    HIDDEN,
    JOINER,
    SOFT_HYPHEN,
    SYMBOL,
    UNSPACED,
    WIDE_STOP,
)

Rules: TypeAlias = tuple[tuple[str, str], ...]

# These two stand for no character of the text.
CUT = "\x01"
END = "\x10"

# What a dot is known to be.
_KEPT = "\x11"  # A part of its word, or one that ends no sentence.
_TRAILING = "\x12"  # A part of its word, which may end a sentence as well: "Inc."
_DOUBTFUL = "\x13"  # A part of its word, unless the sentence ends: "F.", "Mass."
_NUMBERING = "\x14"  # A part of its word if a number follows: "No."
_ORDINAL = "\x15"  # After a small number.
_LOWER_INITIAL = "\x16"  # After one lower-case letter.

_LONGEST_REMEMBERED = 60


def _any_of(words: frozenset[str]) -> str:
    return "|".join(map(re.escape, sorted(words)))


_ALNUM = "[A-Za-z0-9]"
_DOMAINS = "com|org|net|edu|gov|info|io|ai|co|uk|de|fr|eu|ca|au|ru|ch|nl|ly|tv"
_EXTENSIONS = "js|py|txt|pdf|docx?|xlsx?|pptx?|csv|json|xml|html?|md|jpe?g|png|gif|zip|exe"
_SUFFIX = rf"\.(?:{_DOMAINS}|{_EXTENSIONS}|NET|COM|Com)\b"
_IN_PATH = rf"[\w{UNSPACED}/=#%&+~@$-]"
_PATH = rf"(?:[.:;!?*']{{0,3}}(?:{_IN_PATH}|,[0-9]|\({_IN_PATH}{{1,80}}\)))*"
_URL = (
    rf"(?:[A-Za-z]{{2,16}}://|(?:www|WWW)\.\w|(?:[\w-]{{1,63}}\.){{1,4}}(?:{_DOMAINS})/[a-z0-9])"
    + _PATH
)
# A capitalized word after the domain starts the next sentence.
_EMAIL = (
    rf"(?:mailto:)?{_ALNUM}(?:[\w+%'=-]|\.[\w+-]){{0,63}}(?:\.\.\.)?@[\w-]{{1,63}}\.[\w-]{{1,63}}"
    r"(?:\.(?:[a-z0-9][\w-]{0,62}|[A-Z]{2,63})){0,7}"
)
_HTML_TAG = "</?(?:[a-z][a-z0-9]{0,15}|[A-Z][A-Z0-9]{0,15})/?>"
_FOOTNOTE = r"\[\^?[0-9]{1,3}\]"
_ENTITY = "&(?:[a-z]{2,6}|#[0-9]{2,6}|#x[0-9A-Fa-f]{2,5});"
# The tokens that no name holds, nor runs across.
BARRIER = rf"{_URL}|{_EMAIL}|{_HTML_TAG}|{_FOOTNOTE}|[|<>=*;{{}}{SYMBOL}{JOINER}]+|-+>"
_HTML_NAME = "[A-Za-z][A-Za-z0-9:_.-]*"
_HTML_VALUE = r""" ?= ?(?:"[^"<\n]*"|'[^'<\n]*'|[^ "'<>\n]+)"""
# Such a tag is several tokens, so it is sought in their shapes, with one space for each gap.
# It needs a value, unlike "<Tom Weller>". No match is tried beyond the next "<".
TAG_WITH_ATTRIBUTES = (
    f"<{_HTML_NAME}(?: {_HTML_NAME})+{_HTML_VALUE}(?: {_HTML_NAME}(?:{_HTML_VALUE})?)* ?/?>"
)
# The tokens that no name starts or ends with.
NO_WORD = f"[^A-Za-z0-9{UNSPACED}]*|{_ENTITY}"

_INITIALS = r"(?:(?:[A-Z]\.){2,8}|(?:[a-z]\.){2,8}|Ph\.D\.|z\.B\.)"
_SHORT_INITIALS = r"[A-Z](?:\.[A-Z]){1,7}\b"
_INSIDE_WORD = f"[{JOINER}{SOFT_HYPHEN}]{{1,3}}|'"
_LETTERS = f"[A-Za-z]+(?:(?:{_INSIDE_WORD})[A-Za-z]+)*"
_NUMBER = "[0-9]+(?:[.,:][0-9]+)*"
_CODE = rf"[A-Z]{{1,4}}&[A-Z]{{1,4}}\b|[CF]#|C\+\+|{_INITIALS}|{_SHORT_INITIALS}"
_RUNS = "|".join(f"{re.escape(mark)}{{2,}}" for mark in ".-*_=#~+/`")
_MARKS = (
    rf"-{{1,2}}>|{_RUNS}|[!?]+|[:;]-?[()]\B|[{SYMBOL}][{SYMBOL}{JOINER}]*|[{HIDDEN}{JOINER}]+|"
    r"[^ \n]"
)

_PART = rf"(?:{_CODE}|(?:{_LETTERS}|[0-9]+(?:[.,:/][0-9]+)*)+)"
_WORD = (
    rf"(?:[a-z][a-z0-9-]{{1,40}}(?:\.[a-z][a-z0-9]{{1,40}}){{1,8}}\b|{_PART})"
    rf"(?:[_-]{_PART}|{_SUFFIX}|'[sS]\b)*"
)
_FINE_WORD = rf"(?:{_CODE}|{_LETTERS}(?:{_SUFFIX})*|{_NUMBER})(?:'[sS]\b)?"


def _word_rules(word: str) -> Rules:
    token = f"{_URL}|{_EMAIL}|{word}|{UNSPACED}+|{_HTML_TAG}|{_FOOTNOTE}|{_ENTITY}|{_MARKS}"
    start, dot = rf"(^|[ \n{CUT}])", rf"{CUT}\.{CUT}"
    return (
        (f"({token})", rf"\1{CUT}"),
        # Contractions, possessives and the articles of French and Italian are split off.
        (
            f"([A-Za-z0-9.+#])((?:n't|N'T|'(?:[sSdm]|ll|re|ve|LL|RE|VE)){CUT})",
            rf"\1{CUT}\2",
        ),
        (f"{start}((?:[ld]|(?:de|da|ne|su|a)ll)')([A-Z])", rf"\1\2{CUT}\3"),
        # Abbreviations get their dots.
        (rf"\b({_any_of(abbreviations.ENDINGS)}){CUT}\.\.{CUT}", rf"\1.{CUT}.{CUT}"),
        (rf"\b({_any_of(abbreviations.TITLES)}){dot}", rf"\1{_KEPT}{CUT}"),
        (rf"\b(e\.g|i\.e|z\.B|d\.h)\.{CUT}", rf"\1{_KEPT}{CUT}"),
        (rf"([A-Za-z])\.{CUT}", rf"\1{_TRAILING}{CUT}"),
        (rf"\b({_any_of(abbreviations.ENDINGS)}){dot}", rf"\1{_TRAILING}{CUT}"),
        (rf"\b({_any_of(abbreviations.BEFORE_NUMBERS)}){dot}", rf"\1{_NUMBERING}{CUT}"),
        (rf"\b({_any_of(abbreviations.ALSO_WORDS)}){dot}", rf"\1{_DOUBTFUL}{CUT}"),
        (f"{start}([A-HJ-Z]){dot}", rf"\1\2{_DOUBTFUL}{CUT}"),
        (f"{start}([a-z]){dot}", rf"\1\2{_LOWER_INITIAL}{CUT}"),
        (f"{start}([0-9]{{1,2}}){dot}", rf"\1\2{_ORDINAL}{CUT}"),
    )


_CLOSER = rf"""(?:['")\]{CLOSING_QUOTE}]|\*+|_+|{_FOOTNOTE}|</[A-Za-z0-9]{{1,16}}>){CUT}"""
_CLOSERS = f"(?:{_CLOSER}){{0,6}}"
_OPENER = rf"""(?: +(?:[^A-Za-z0-9 \n]{CUT})?(?:{_any_of(abbreviations.OPENERS)}){CUT})"""
_CONTINUATIONS = "and|are|by|between|from|has|in?to|is|of|or|tha[nt]|via|was|were|with"
_MONTHS = "Jan|Feb|Mar|Mqr|Apr|Ma[iy]|Ju[nl]|Aug|Sep|O[ck]t|Nov|De[cz]|Jahrh"
_BLOCKS = "p|div|br|hr|li|[uo]l|d[ltd]|t[dhr]|table|h[1-6]|title|blockquote|pre|option|BR|P|TD|LI"

CONTEXT_RULES: Rules = (
    # The dots that stay on their words: of numbered items, dates, and abbreviations.
    (rf"(?m)^( *(?:[0-9]+|[a-z]))[{_ORDINAL}{_LOWER_INITIAL}]({CUT} +[^ \n])", rf"\1{_KEPT}\2"),
    (f"{_ORDINAL}({CUT} +(?:{_MONTHS})[a-z]*[{CUT}{_NUMBERING}])", rf"{_KEPT}\1"),
    (f"{_NUMBERING}({CUT} *(?:[0-9]|,))", rf"{_KEPT}\1"),
    (f"{_LOWER_INITIAL}({CUT} *[a-z0-9Q])", rf"{_KEPT}\1"),
    (f"{_DOUBTFUL}({CUT}{_CLOSERS}(?: *\n|{_OPENER}))", rf"{CUT}.\1"),
    (f"[{_ORDINAL}{_NUMBERING}{_LOWER_INITIAL}]", f"{CUT}."),
    (f"({_TRAILING}{CUT}{_CLOSERS})({_OPENER})", rf"\1{END}\2"),
    # Any other stop ends a sentence before a space, or before a capitalized word.
    (rf"([.!?]{CUT}{_CLOSERS})( |[A-Z][a-z])", rf"\1{END}\2"),
    (f"({WIDE_STOP}{CUT}(?:{WIDE_STOP}{CUT}|{_CLOSER})*)", rf"\1{END}"),
    (f"({ELLIPSIS}{CUT})({_OPENER})", rf"\1{END}\2"),
    # But not where the sentence plainly goes on.
    (f"([.!?]{CUT}){END}( +(?:{_CONTINUATIONS}){CUT})", r"\1\2"),
    (f"{END}( +[.,;:!?)])", r"\1"),
    (rf"(\.\.{CUT}){END}( +[a-z0-9])", r"\1\2"),
    (rf"""(['")\]{CLOSING_QUOTE}]{CUT}){END}( +[a-z])""", r"\1\2"),
    # A table's cells and HTML's blocks are read apart, like lines.
    (rf"(\|{CUT})", rf"{END}\1{END}"),
    (f"(</?(?:{_BLOCKS})/?>{CUT})", rf"{END}\1{END}"),
    (f"(<{CUT}(?:{_BLOCKS}){CUT} [^<>\n]{{0,400}}>{CUT})", rf"{END}\1{END}"),
    ("\n", f"{END}\n"),
)

COARSE_RULES = _word_rules(_WORD)
FINE_RULES = _word_rules(_FINE_WORD)


class Marker:
    """Applies word rules, and then the context rules, in Python."""

    def __init__(self, word_rules: Rules) -> None:
        self._word_rules = [(re.compile(pattern), to) for pattern, to in word_rules]
        self._context_rules = [(re.compile(pattern), to) for pattern, to in CONTEXT_RULES]
        self._remembered = lru_cache(2**15)(self._mark_word)

    def mark(self, shape: str) -> str:
        """Return a shape with its cuts and ends. Its only white space is spaces and `\\n`."""
        marked = "\n".join(map(self._mark_words, shape.split("\n"))) + "\n"
        for pattern, replacement in self._context_rules:
            if pattern.search(marked):  # Much cheaper than a `sub` that finds nothing.
                marked = pattern.sub(replacement, marked)
        return marked

    def _mark_words(self, line: str) -> str:
        words = []
        for word in line.split(" "):
            if word.isalpha():
                words.append(word + CUT)
            elif len(word) <= _LONGEST_REMEMBERED:
                words.append(self._remembered(word))
            else:
                words.append(self._mark_word(word))
        return " ".join(words)

    def _mark_word(self, word: str) -> str:
        for pattern, replacement in self._word_rules:
            if pattern.search(word):
                word = pattern.sub(replacement, word)
        return word
