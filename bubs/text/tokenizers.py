"""The tokenizers, held to one contract: exact spans, in linear time, on any string."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import groupby
from string import ascii_letters, digits
from typing import Any, TypeAlias

from bubs.errors import needs_full_install, require_one_of
from bubs.text.abbreviations import sentence_goes_on
from bubs.text.first_rules import split_by_rules
from bubs.text.rules import COARSE_RULES, CUT, END, FINE_RULES, Marker, Rules
from bubs.text.shapes import LINE_BREAKS, shape

Bounds: TypeAlias = tuple[int, int]

DEFAULT_TOKENIZER = "graph"
FINE_TOKENIZER = "graph-fine"
FIRST_GRAPH_TOKENIZER = "graph-1"
WORD_RULES = {DEFAULT_TOKENIZER: COARSE_RULES, FINE_TOKENIZER: FINE_RULES}
# What is stored says which rules its "graph" means. The first releases did not.
RULES_KEY = "tokenizer_rules"
RULES_VERSION = 2

DEFAULT_SPLIT = "auto"
SPLITS = ("auto", "lines", "paragraphs", "none")

# Both libraries are quadratic on some text, so they never see more than this at once.
MAX_SENTENCE_CHARACTERS = 3000
CHARACTER_STOPS = "。！？"

_LINE = re.compile(f"[^{LINE_BREAKS}]+")
_LOOSE_ACCENT = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"\S+")
_CHARACTER = re.compile(r"\S")
_LONGEST_REMEMBERED = 60
_SHAPES = str.maketrans(ascii_letters + digits, "a" * len(ascii_letters) + "0" * len(digits))


class Tokenizer(ABC):
    """Finds the sentences and the tokens of a text."""

    @abstractmethod
    def sentences(self, text: str, knows_abbreviations: bool) -> Iterator[list[Bounds]]:
        """Yield the spans of each sentence's tokens. A line break always ends a sentence."""


class _Graph(Tokenizer):
    """bubs's own rules. They take a text from `lay_out`, and always know abbreviations."""

    def __init__(self, word_rules: Rules) -> None:
        self._marker = Marker(word_rules)

    def sentences(self, text: str, knows_abbreviations: bool) -> Iterator[list[Bounds]]:
        end = 0
        for sentence in self._marker.mark(shape(text)).split(END):
            *pieces, gap = sentence.split(CUT)
            spans = []
            for piece in pieces:
                end += len(piece)
                spans.append((end - len(piece.lstrip()), end))
            end += len(gap)
            if len(sentence) > MAX_SENTENCE_CHARACTERS:
                yield from _in_parts(spans)
            elif spans:
                yield spans


class _FirstGraph(Tokenizer):
    def sentences(self, text: str, knows_abbreviations: bool) -> Iterator[list[Bounds]]:
        for line in _LINE.finditer(text):
            sentence: list[Bounds] = []
            for spans in split_by_rules(line[0]):
                if sentence and not (
                    knows_abbreviations and sentence_goes_on(text, sentence[-1][1])
                ):
                    yield sentence
                    sentence = []
                for start, end in spans:
                    start, end = line.start() + start, line.start() + end
                    if sentence and end - sentence[0][0] > MAX_SENTENCE_CHARACTERS:
                        yield sentence
                        sentence = []
                    sentence.append((start, end))
            yield sentence


class _Characters(Tokenizer):
    """For scripts without spaces: each character is a token, and their stops end a sentence."""

    _SENTENCE = re.compile(
        f"[^{LINE_BREAKS}{CHARACTER_STOPS}]{{1,{MAX_SENTENCE_CHARACTERS}}}[{CHARACTER_STOPS}]?"
        f"|[{CHARACTER_STOPS}]"
    )

    def sentences(self, text: str, knows_abbreviations: bool) -> Iterator[list[Bounds]]:
        for sentence in self._SENTENCE.finditer(text):
            yield [each.span() for each in _CHARACTER.finditer(text, *sentence.span())]


class _Library(Tokenizer):
    """A subclass supplies a library's splitting, and this finds where the pieces lie."""

    def sentences(self, text: str, knows_abbreviations: bool) -> Iterator[list[Bounds]]:
        joined: list[Bounds] = []
        for start, end in self.sentence_spans(text):
            may_join = (
                knows_abbreviations and joined and end - joined[-1][0] <= MAX_SENTENCE_CHARACTERS
            )
            if may_join and sentence_goes_on(text, joined[-1][1]):
                start = joined.pop()[0]
            joined.append((start, end))
        return (self.token_spans(text, sentence) for sentence in joined)

    @abstractmethod
    def _split_sentences(self, line: str) -> Iterable[str]: ...

    @abstractmethod
    def _split_tokens(self, sentence: str) -> Iterable[str]: ...

    def sentence_spans(self, text: str) -> Iterator[Bounds]:
        """Yield each sentence's span."""
        for line in _LINE.finditer(text):
            start, end = line.span()
            while end - start > MAX_SENTENCE_CHARACTERS:
                window = text[start : start + MAX_SENTENCE_CHARACTERS]
                spans = _locate(self._split_sentences(window), window, start)
                if len(spans) > 1:
                    # The last one may go on beyond the window, so it is split again.
                    yield from spans[:-1]
                    start = spans[-1][0]
                elif spans and spans[0][0] > start:
                    start = spans[0][0]
                else:
                    cut = _place_to_cut(window)
                    yield from _locate([window[:cut]], window[:cut], start)
                    start += cut
            rest = text[start:end]
            yield from _locate(self._split_sentences(rest), rest, start)

    def token_spans(self, text: str, sentence: Bounds) -> list[Bounds]:
        """Return the spans, in `text`, of the tokens of one of its sentences."""
        start, end = sentence
        spans = []
        while start < end:
            piece = text[start : min(end, start + MAX_SENTENCE_CHARACTERS)]
            if start + len(piece) < end:
                piece = piece[: _place_to_cut(piece)]
            piece = _LOOSE_ACCENT.sub("a", piece)  # Or segtok would cut the word there.
            for first, last in _locate(self._split_tokens(piece), piece, start):
                spans += [word.span() for word in _WORD.finditer(text, first, last)]
            start += len(piece)
        return spans


class Segtok(_Library):
    """segtok, with URLs and e-mail addresses kept whole."""

    def __init__(self) -> None:
        from segtok import segmenter, tokenizer

        self._segmenter, self._words = segmenter, tokenizer
        self._spans_in = lru_cache(2**15)(self._find_spans_in)

    def token_spans(self, text: str, sentence: Bounds) -> list[Bounds]:
        """Go word by word, which is many times faster, as most words are plain or have been seen.

        segtok splits each word alone, except near a sentence's end and before an address.
        """
        start, end = sentence
        piece = text[start:end]
        words = piece.split(" ")
        is_ordinary = piece.isprintable() and "@" not in piece and "://" not in piece and all(words)
        if (
            not is_ordinary
            or max(map(len, words)) > _LONGEST_REMEMBERED
            or len(piece) > MAX_SENTENCE_CHARACTERS
        ):
            return super().token_spans(text, sentence)
        # It looks for the full stop in the last three tokens, as far back as a word.
        ending = 1 if words[-1][0].isascii() and words[-1][0].isalnum() else 3
        spans = []
        for word in words[:-ending]:
            if word.isascii() and word.isalpha():
                spans.append((start, start + len(word)))
            else:
                found = self._spans_in(_shape(word), " a")
                spans += [(start + at, start + to) for at, to in found]
            start += len(word) + 1
        found = self._spans_in(_shape(text[start:end]), "")
        return spans + [(start + at, start + to) for at, to in found]

    def _find_spans_in(self, piece: str, following: str) -> list[Bounds]:
        spans = super().token_spans(piece + following, (0, len(piece + following)))
        return spans[:-1] if following else spans

    def _split_sentences(self, line: str) -> Iterable[str]:
        return list(self._segmenter.split_single(line))

    def _split_tokens(self, sentence: str) -> Iterator[str]:
        for part, is_address in self._around_addresses(sentence):
            if is_address:
                yield part
                continue
            for word in self._words.word_tokenizer(part):
                pieces = self._words.split_possessive_markers(
                    self._words.split_contractions([word])
                )
                # segtok can repeat text when a word has several apostrophes.
                yield from pieces if "".join(pieces) == word else [word]

    def _around_addresses(self, sentence: str) -> Iterator[tuple[str, bool]]:
        """Cut out URLs and e-mail addresses, word by word so that none spans a space."""
        done = 0
        for word in _WORD.finditer(sentence):
            if "@" not in word[0] and "://" not in word[0]:
                continue
            cursor = word.start()
            for index, part in enumerate(self._words.web_tokenizer.split(word[0])):
                if index % 2:
                    yield sentence[done:cursor], False
                    yield part, True
                    done = cursor + len(part)
                cursor += len(part)
        yield sentence[done:], False


class _Nltk(_Library):
    def __init__(self) -> None:
        with needs_full_install():
            from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

        self._sentences, self._words = PunktSentenceTokenizer(), NLTKWordTokenizer()

    def _split_sentences(self, line: str) -> Iterable[str]:
        return [line[start:end] for start, end in self._sentences.span_tokenize(line)]

    def _split_tokens(self, sentence: str) -> Iterable[str]:
        try:
            return [sentence[start:end] for start, end in self._words.span_tokenize(sentence)]
        except (ValueError, IndexError):
            # nltk rewrites quote marks, and loses its place in runs such as '''.
            return re.findall(r"\w+|\S", sentence)


TOKENIZERS: dict[str, Callable[[], Tokenizer]] = {
    DEFAULT_TOKENIZER: partial(_Graph, COARSE_RULES),
    FINE_TOKENIZER: partial(_Graph, FINE_RULES),
    "segtok": Segtok,
    "nltk": _Nltk,
    "characters": _Characters,
    FIRST_GRAPH_TOKENIZER: _FirstGraph,
}


@cache
def get_tokenizer(name: str) -> Tokenizer:
    """Return the tokenizer of that name, importing its library on first use."""
    require_one_of(TOKENIZERS, tokenizer=name)
    return TOKENIZERS[name]()


def upgraded_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return stored settings without `RULES_KEY`, and with today's names for their rules."""
    settings = {"split": "lines", **stored}
    if settings.pop(RULES_KEY, None) is None:
        settings["tokenizer"] = tokenizer_of_first_releases(stored["tokenizer"])
    return settings


def resumed_settings(stored: Mapping[str, Any], tokenizer: Any, split: str) -> dict[str, Any]:
    """Return the tokenizer and split with which a stored run goes on.

    The same call may have begun it under other defaults, so a default gives way to what is stored.
    """
    return {
        "tokenizer": stored["tokenizer"] if tokenizer == DEFAULT_TOKENIZER else tokenizer,
        "split": stored["split"] if split == DEFAULT_SPLIT else split,
    }


def tokenizer_of_first_releases(name: str) -> str:
    """Return today's name for the tokenizer that a file or pickle of the first releases names."""
    return FIRST_GRAPH_TOKENIZER if name == "graph" else name


def _in_parts(spans: list[Bounds]) -> Iterator[list[Bounds]]:
    """Cut a long sentence at fixed distances from its start, which a graph can do with no loop."""
    for _, part in groupby(spans, lambda span: (span[0] - spans[0][0]) // MAX_SENTENCE_CHARACTERS):
        yield list(part)


def _shape(piece: str) -> str:
    """Return a stand-in that segtok cuts in the same places. Only apostrophes make it spell."""
    return piece.translate(_SHAPES) if piece.isascii() and "'" not in piece else piece


def _place_to_cut(window: str) -> int:
    """Prefer a full stop, then a space, in the second half, so that every cut makes headway."""
    half = len(window) // 2
    return window.rfind(". ", half) + 1 or window.rfind(" ", half) + 1 or len(window)


def _locate(pieces: Iterable[str], text: str, offset: int) -> list[Bounds]:
    """Find consecutive pieces of `text`. What the pieces leave out becomes a span as well."""
    cuts = [0]
    for piece in pieces:
        if (found := text.find(piece, cuts[-1])) >= 0:
            cuts += [found, found + len(piece)]
    spans = []
    for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True):
        if length := len(text[start:end].strip()):
            start = end - len(text[start:end].lstrip())
            spans.append((offset + start, offset + start + length))
    return spans
