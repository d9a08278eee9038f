"""Tokenized text, and the checks on texts and token lists that callers hand over."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np

from bubs.arrays import Integers
from bubs.errors import require_one_of, warn
from bubs.text.layout import lay_out
from bubs.text.shapes import INVISIBLE
from bubs.text.tokenizers import (
    DEFAULT_SPLIT,
    DEFAULT_TOKENIZER,
    SPLITS,
    WORD_RULES,
    Bounds,
    get_tokenizer,
)

# A page break is no blank line: it can fall inside a sentence.
_BLANK_LINE = re.compile(r"\u2029|[\n\r\x85\u2028].*?[\n\r\x85\u2028]")
# Thai, Lao, Burmese, Khmer, kana and Han, in runs that are longer than most words.
_WITHOUT_SPACES = re.compile(
    "[\u4e00-\u9fff]{5,}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u4e00-\u9fff]{12,}"
)
_TOKENS_SAMPLED = 1000


@dataclass(frozen=True, eq=False)
class TokenizedText:
    """A text that has been split, from `tokenize`.

    Attributes:
        tokens: The tokens.
        offsets: Each token's start and end in the text, as `(tokens, 2)`.
        sentences: A slice for each sentence, into the tokens and the offsets.
    """

    tokens: list[str]
    offsets: Integers
    sentences: list[slice]

    def token_lists(self) -> list[list[str]]:
        """Group the tokens by sentence.

        Returns:
            A list of tokens for each sentence.
        """
        return [self.tokens[sentence] for sentence in self.sentences]


def tokenize(
    text: str, tokenizer: str = DEFAULT_TOKENIZER, *, split: str = DEFAULT_SPLIT
) -> TokenizedText:
    """Split a text into sentences and tokens.

    Args:
        text: Any string.
        tokenizer: `"graph"`, bubs's own rules, which also run inside a Keras model; `"graph-fine"`,
            which also cuts at hyphens, slashes and between digits and letters; `"segtok"`, as in
            Flair; `"nltk"`; or `"characters"`, for scripts without spaces.
        split: Which line breaks end a sentence: all but those of wrapped text (`"auto"`), all
            (`"lines"`), or only blank lines (`"paragraphs"`). `"none"` makes one sequence.

    Returns:
        The tokens, their offsets and the sentences. `text[start:end]` is each token.

    Raises:
        TypeError: `text` is not a string.
    """
    return split_text(text, tokenizer, split, knows_abbreviations=True)


def split_text(text: str, tokenizer: str, split: str, knows_abbreviations: bool) -> TokenizedText:
    """`tokenize`, which can also end sentences where bubs 1.0 did."""
    check_text(text)
    may_hide = not text.isascii()
    spans: list[Bounds] = []
    sentences = []
    for bounds in sentence_bounds(text, tokenizer, split, knows_abbreviations=knows_abbreviations):
        if may_hide:
            bounds = [(start, end) for start, end in bounds if text[start:end].strip(INVISIBLE)]
        if bounds:
            sentences.append(slice(len(spans), len(spans) + len(bounds)))
            spans += bounds
    tokens = [text[start:end] for start, end in spans]
    offsets = np.fromiter(chain.from_iterable(spans), np.int64, 2 * len(spans))
    return TokenizedText(tokens, offsets.reshape(-1, 2), sentences)


def sentence_bounds(
    text: str, tokenizer: str, split: str, *, knows_abbreviations: bool
) -> Iterable[list[Bounds]]:
    """Return where the tokens of each sentence lie, invisible ones too."""
    require_one_of(SPLITS, split=split)
    sentences = partial(get_tokenizer(tokenizer).sentences, knows_abbreviations=knows_abbreviations)
    has_rules = tokenizer in WORD_RULES
    if split == "none":
        return [list(chain.from_iterable(sentences(lay_out(text, "auto") if has_rules else text)))]
    if has_rules or split == "auto":
        return sentences(lay_out(text, split))
    if split == "lines":
        return sentences(text)
    # Every gap becomes one character, so that no way of wrapping or indenting changes a token.
    shifts = np.zeros(len(text) + 1, np.int64)
    removed = 0

    def unwrap(gap: re.Match[str]) -> str:
        nonlocal removed
        shifts[gap.start() - removed + 1] = len(gap[0]) - 1
        removed += len(gap[0]) - 1
        return "\n" if _BLANK_LINE.search(gap[0].replace("\r\n", "\n")) else " "

    unwrapped = re.sub(r"\s\s+|[^\S ]", unwrap, text)
    places = np.arange(len(shifts)) + np.cumsum(shifts)
    return (
        [(int(places[start]), int(places[end])) for start, end in sentence]
        for sentence in sentences(unwrapped)
    )


def warn_if_unsplit(text: str, tokenized: TokenizedText, tokenizer: str) -> bool:
    """Warn where a clause of Chinese or the like was left whole, and say whether one was."""
    if text.isascii() or not _WITHOUT_SPACES.search(" ".join(tokenized.tokens)):
        return False
    warn(
        f"The tokenizer {tokenizer!r} needs spaces, and leaves a run of Chinese, Japanese, Thai or "
        'the like as one token. Train with tokenizer="characters", or split the text yourself and '
        "call tag_tokens."
    )
    return True


def join_tokens(tokens: list[str]) -> TokenizedText:
    """Treat given tokens as one sentence, with offsets into their space-joined text."""
    lengths = np.array([len(token) for token in tokens], np.int64)
    ends = np.cumsum(lengths + 1) - 1
    sentences = [slice(0, len(tokens))] if tokens else []
    return TokenizedText(tokens, np.stack([ends - lengths, ends], axis=1), sentences)


def check_text(text: object, name: str = "The text") -> str:
    """Return `text` if it is a string."""
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a string, but is {_describe(text)}.")
    return text


def check_texts(texts: Iterable[str]) -> Iterator[str]:
    """Refuse a bare string or a table at once, and an item that is no string when it is read."""
    if isinstance(texts, str | bytes):
        raise TypeError(f"Expected many texts, but got {_describe(texts)}. Pass [text].")
    # A loop over either would give the names of the columns.
    if isinstance(texts, Mapping) or hasattr(type(texts), "columns"):
        raise TypeError(
            f"Expected many texts, but got a {type(texts).__name__}. Pass one of its columns, "
            'such as table["text"], or a dict\'s values().'
        )
    return (check_text(text, f"Text {index}") for index, text in enumerate(texts))


def check_sentences(sentences: Iterable[Iterable[str]]) -> list[list[str]]:
    """Return the sentences as lists of strings, or name the first part that is something else."""
    hint = "Pass lists of tokens, such as [['A', 'cat']] or bubs.tokenize(text).token_lists()."
    if isinstance(sentences, str | bytes | TokenizedText):
        raise TypeError(f"Expected token lists, but got {_describe(sentences)}. {hint}")
    checked = []
    for row, sentence in enumerate(sentences):
        if isinstance(sentence, str | bytes) or not isinstance(sentence, Iterable):
            raise TypeError(f"Sentence {row} is {_describe(sentence)}, not a token list. {hint}")
        checked.append(list(sentence))
        for index, token in enumerate(checked[-1]):
            if not isinstance(token, str):
                check_text(token, f"Token {index} of sentence {row}")
    first = list(islice(chain.from_iterable(checked), _TOKENS_SAMPLED))
    if 2 * sum(" " in token.strip() and len(token) > 5 for token in first) > len(first) + 1:
        warn(
            f"Most tokens are several words, such as {reprlib.repr(max(first, key=len))}. A row is "
            "read as the tokens of one text. For two texts per example, give `encoder.dataset` a "
            'dict such as {"left_": texts, "right_": other_texts}.'
        )
    return checked


def _describe(value: object) -> str:
    return f"the {type(value).__name__} {reprlib.repr(value)}"
