"""Spoils sentences as people do. A spoilt sentence keeps what the teacher said of the clean one."""

import random
import string

LOWER_CASE, CAPITALS, TITLE_CASE, CARELESS_CASE = 0.17, 0.05, 0.02, 0.04
TYPOS, INFORMAL, CURLY_QUOTES = 0.12, 0.08, 0.15
TYPOS_PER_WORD = 0.15

_SHORT_FORMS = {
    "you": "u", "your": "ur", "are": "r", "and": "&", "with": "w/", "because": "cuz", "to": "2",
    "people": "ppl", "please": "pls", "thanks": "thx", "though": "tho", "the": "da", "I": "i",
    "n't": "nt", "'s": "s", "'m": "m", ".": "...", "!": "!!!", "?": "??",
}  # fmt: skip


def spoil(tokens: list[str], rng: random.Random) -> list[str]:
    """Return the sentence, often unchanged. Its last token may be missing, but no other."""
    if rng.random() < CURLY_QUOTES:
        tokens = _curl(tokens)
    if rng.random() < INFORMAL:
        tokens = [_informal(token) if rng.random() < 0.5 else token for token in tokens]
        if len(tokens) > 1 and tokens[-1] == ".":
            tokens = tokens[:-1]
    if rng.random() < TYPOS:
        tokens = [mistype(each, rng) if rng.random() < TYPOS_PER_WORD else each for each in tokens]
    odds = [LOWER_CASE, CAPITALS, TITLE_CASE, CARELESS_CASE]
    (change,) = rng.choices(
        [
            str.lower,
            str.upper,
            lambda token: token[0].upper() + token[1:],
            lambda token: token.lower() if rng.random() < 0.5 else token,
            str,
        ],
        [*odds, 1 - sum(odds)],
    )
    return list(map(change, tokens))


def mistype(word: str, rng: random.Random) -> str:
    """Drop, double, swap or replace one letter of a word, but never its first."""
    if len(word) < 4 or not word.isalpha():
        return word
    at = rng.randrange(1, len(word) - 1)
    this, following = word[at], word[at + 1]
    other = rng.choice(string.ascii_lowercase)
    pair = rng.choice([following, this * 2 + following, following + this, other + following])
    return word[:at] + pair + word[at + 2 :]


def _informal(token: str) -> str:
    return _SHORT_FORMS.get(token) or (
        token[:-1] if len(token) > 5 and token.endswith("ing") else token
    )


def _curl(tokens: list[str]) -> list[str]:
    curled, is_open = [], False
    for token in tokens:
        is_open ^= token == '"'
        curled.append(("“" if is_open else "”") if token == '"' else token.replace("'", "’"))
    return curled
