"""Fitting sentences to a largest number of tokens and characters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bubs.text.tokenizers import Bounds
from bubs.text.tokens import sentence_bounds


@dataclass(frozen=True)
class Limits:
    """The most tokens in a row, and the most characters in its space-joined text."""

    tokens: int | None
    characters: int | None

    def count_fitting(self, lengths: Iterable[int]) -> int:
        """Count how many tokens of these lengths fit in a row, from the first on."""
        count, characters = 0, -1
        for length in lengths:
            characters += length + 1
            if count == self.tokens or (
                self.characters is not None and characters > self.characters
            ):
                break
            count += 1
        return count

    def split_text(self, text: str, tokenizer: str, split: str = "lines") -> list[list[Bounds]]:
        """Return the spans of each row's tokens. A sentence over a limit takes several rows."""
        rows = []
        # Only 0.1.0's calls come here, and they keep its sentences.
        for sentence in sentence_bounds(text, tokenizer, split, knows_abbreviations=False):
            spans = list(cut_spans(sentence, self.characters))
            first = 0
            while first < len(spans):
                rest = (spans[index] for index in range(first, len(spans)))
                count = self.count_fitting(end - start for start, end in rest)
                rows.append(spans[first : first + count])
                first += count
        return rows


def cut_spans(spans: Iterable[Bounds], longest: int | None) -> Iterator[Bounds]:
    """Cut every span into pieces of at most `longest` characters."""
    for start, end in spans:
        step = longest or end - start
        yield from ((first, min(first + step, end)) for first in range(start, end, step))
