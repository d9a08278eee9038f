"""Character codes, and the one rule for where a token's vector is read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from itertools import accumulate

import numpy as np

from bubs.arrays import Integers
from bubs.chunks import split_rows
from bubs.errors import warn

UNKNOWN_CODE = 0


@dataclass(frozen=True)
class Alphabet:
    """A model's characters, in the order of their codes. Any other character gets code 0."""

    items: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def codes_by_point(self) -> Integers:
        """Each code point's code, or -1."""
        known = {ord(item): code for code, item in enumerate(self.items) if len(item) == 1}
        # The last entry stays unknown, and serves all code points beyond the table.
        table = np.full(max(known, default=0) + 2, -1, np.int32)
        table[list(known)] = list(known.values())
        table[0xD800:0xE000] = -1  # Surrogates stand for bytes that were not UTF-8.
        return table

    def _look_up(self, text: str) -> Integers:
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        return self.codes_by_point.take(points, mode="clip")

    def as_dict(self) -> dict[str, int]:
        """Map each item to its code."""
        return {item: code for code, item in enumerate(self.items)}

    def encode(self, text: str) -> Integers:
        """Return one int32 code per code point."""
        return np.maximum(self._look_up(text), UNKNOWN_CODE)

    def count_unknown(self, text: str) -> int:
        """Count the characters of `text` that are not in the alphabet."""
        return int(np.count_nonzero(self._look_up(text) < 0))


@cache
def common_alphabet() -> Alphabet:
    """Return the 275 characters of Flair's fast English models, and of bubs 0.1.0."""
    stored = resources.files("bubs.text").joinpath("common_alphabet.json").read_text("utf-8")
    return Alphabet(tuple(json.loads(stored)))


@dataclass(frozen=True)
class Reading:
    """How one model reads a sentence."""

    alphabet: Alphabet
    is_forward: bool
    delimiter: str = "\n"
    lower: bool = False
    with_whitespace: bool = True

    @property
    def direction(self) -> str:
        return "forward" if self.is_forward else "backward"

    def encode(self, text: str) -> Integers:
        """Return the codes of `text` in reading order, with no markers."""
        text = text.lower() if self.lower else text
        return self.alphabet.encode(text if self.is_forward else text[::-1])

    def frame(self, tokens: Sequence[str]) -> tuple[Integers, Integers]:
        """Return the codes that the model reads, and the step at which each token's vector is."""
        return self.frame_all([tokens])[0]

    def frame_all(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Integers, Integers]]:
        """Return what `frame` gives for each sentence, from arrays that they all share."""
        direction = 1 if self.is_forward else -1
        # A vector is read at the space after its token, or else at the token's last character.
        origin = len(self.delimiter) - (1 if self.with_whitespace else 2)
        texts, steps = [], []
        for tokens in sentences:
            if self.lower:
                tokens = [token.lower() for token in tokens]
            texts.append(f"{self.delimiter}{' '.join(tokens)[::direction]} ")
            widths = [len(token) + 1 for token in tokens][::direction]
            steps += list(accumulate(widths, initial=origin))[1:][::direction]
        codes = self.alphabet.encode("".join(texts))
        positions = np.maximum(np.array(steps, np.int64), 0)
        by_row = split_rows(codes, map(len, texts)), split_rows(positions, map(len, sentences))
        return list(zip(*by_row, strict=True))

    def unknown_share(self, text: str) -> float:
        """Return the share of the characters of `text`, spaces aside, that the model lacks."""
        if not any(len(item.strip()) == 1 for item in self.alphabet.items):
            return 0.0  # It stands in for a direction that a stack lacks, and reads nothing.
        visible = "".join((text.lower() if self.lower else text).split())
        return self.alphabet.count_unknown(visible) / max(len(visible), 1)


def warn_if_mostly_unknown(readings: Sequence[Reading], sentences: list[list[str]]) -> bool:
    """Warn when a model cannot read most of the text, and say whether a warning was given."""
    text = "".join(map("".join, sentences))
    share = max((reading.unknown_share(text) for reading in readings), default=0)
    if share > 0.5:
        warn(
            f"{share:.0%} of this text is outside the model's alphabet, so its vectors say little. "
            "`bubs models` lists models for other languages."
        )
    return share > 0.5
