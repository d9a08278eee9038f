"""Makes more examples of those that there are: by slips in the writing, and by swapping spans."""

import random
import string
from collections.abc import Callable, Sequence

from bubs.tags.schemes import TagScheme

LOWER_CASE, CAPITALS, TITLE_CASE, CARELESS_CASE = 0.17, 0.05, 0.02, 0.04
TYPOS, INFORMAL, CURLY_QUOTES = 0.12, 0.08, 0.15
TYPOS_PER_WORD = 0.15

_SHORT_FORMS = {
    "you": "u", "your": "ur", "are": "r", "and": "&", "with": "w/", "because": "cuz", "to": "2",
    "people": "ppl", "please": "pls", "thanks": "thx", "though": "tho", "the": "da", "I": "i",
    "n't": "nt", "'s": "s", "'m": "m", ".": "...", "!": "!!!", "?": "??",
}  # fmt: skip


def add_noise(tokens: list[str], rng: random.Random) -> list[str]:
    """Write a sentence as people do: often as it is, or in another case, with typos or slang.

    Each token keeps its place, and so its targets. Only a last full stop may be missing.
    """
    if rng.random() < CURLY_QUOTES:
        tokens = _with_curly_quotes(tokens)
    if rng.random() < INFORMAL:
        tokens = [_informal(token) if rng.random() < 0.5 else token for token in tokens]
        if len(tokens) > 1 and tokens[-1] == ".":
            tokens = tokens[:-1]
    if rng.random() < TYPOS:
        tokens = [mistype(word, rng) if rng.random() < TYPOS_PER_WORD else word for word in tokens]
    cases: list[tuple[float, Callable[[str], str]]] = [
        (LOWER_CASE, str.lower),
        (CAPITALS, str.upper),
        (TITLE_CASE, lambda token: token[:1].upper() + token[1:]),
        (CARELESS_CASE, lambda token: token.lower() if rng.random() < 0.5 else token),
    ]
    draw = rng.random()
    for probability, change_case in cases:
        if (draw := draw - probability) < 0:
            return list(map(change_case, tokens))
    return tokens


def mistype(word: str, rng: random.Random) -> str:
    """Drop, double, swap or replace one letter of a word, but never its first."""
    if len(word) < 4 or not word.isalpha():
        return word
    at = rng.randrange(1, len(word) - 1)
    this, following = word[at], word[at + 1]
    other = rng.choice(string.ascii_lowercase)
    pair = rng.choice([following, this * 2 + following, following + this, other + following])
    return word[:at] + pair + word[at + 2 :]


class SpanSwapper:
    """Replaces spans by others of the same type (Dai and Adel 2020), from well-formed sentences."""

    def __init__(
        self, sentences: Sequence[list[str]], tags: Sequence[list[str]], scheme: TagScheme
    ) -> None:
        self._scheme = scheme
        self._mentions: dict[str, list[tuple[list[str], list[str]]]] = {}
        for tokens, row in zip(sentences, tags, strict=True):
            for start, stop, kind in scheme.spans(row):
                self._mentions.setdefault(kind, []).append((tokens[start:stop], row[start:stop]))

    def swap(
        self, tokens: list[str], tags: list[str], share: float, rng: random.Random
    ) -> tuple[list[str], list[str]]:
        """Return a sentence and its tags, with about that share of its spans replaced."""
        tokens, tags = list(tokens), list(tags)
        for start, stop, kind in reversed(list(self._scheme.spans(tags))):
            if rng.random() < share:
                tokens[start:stop], tags[start:stop] = rng.choice(self._mentions[kind])
        return tokens, tags


def _informal(token: str) -> str:
    if len(token) > 5 and token.endswith("ing"):
        return token[:-1]
    return _SHORT_FORMS.get(token, token)


def _with_curly_quotes(tokens: list[str]) -> list[str]:
    curled, is_open = [], False
    for token in tokens:
        is_open ^= token == '"'
        curled.append(("“" if is_open else "”") if token == '"' else token.replace("'", "’"))
    return curled
