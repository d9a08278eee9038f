"""Other ways to write a sentence, each of which keeps what the teacher said of the clean one."""

import random
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bubs.arrays import Array
from bubs.tagging.training.augmentation import add_noise
from bubs.tagging.training.examples import Example

_MARKUP = (
    ("**", "**"), ("*", "*"), ("_", "_"), ("__", "__"), ("`", "`"),
    *((f"<{tag}>", f"</{tag}>") for tag in ("b", "i", "em", "strong", "p", "li", "td", "span")),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class TaughtSentence:
    """A sentence's tokens, and a row for each of them in every array.

    Attributes:
        probabilities: The teacher's, over the student's tags. With spans, `O` is the first.
        vectors: The principal components of the teacher's.
        word_starts: As in `Sentence`.
    """

    tokens: list[str]
    probabilities: Array
    vectors: Array
    word_starts: Array

    def __len__(self) -> int:
        return len(self.tokens)

    def example(self) -> Example:
        return Example(self.tokens, probabilities=self.probabilities, teacher_vectors=self.vectors)


def in_whole_words(sentence: TaughtSentence, tags: list[str]) -> TaughtSentence:
    """Join each word's tokens, unless a span begins or ends among them."""
    is_bound = [False, *(tag != last.replace("B-", "I-", 1) for last, tag in pairwise(tags))]
    words = sentence.word_starts.cumsum()
    left_apart = words[np.logical_and(is_bound, ~sentence.word_starts)]
    starts = np.flatnonzero(sentence.word_starts | np.isin(words, left_apart))
    bounds = list(pairwise([*starts, len(sentence)]))
    sums = np.add.reduceat(sentence.vectors, starts, dtype=np.float32)
    return TaughtSentence(
        ["".join(sentence.tokens[start:stop]) for start, stop in bounds],
        sentence.probabilities[starts],
        sums / np.diff(bounds).astype(np.float32),
        sentence.word_starts[starts],
    )


def with_markup(sentence: TaughtSentence, tags: list[str], rng: random.Random) -> TaughtSentence:
    """Put Markdown or HTML around a span, a word outside the spans, or the whole sentence."""
    starts = [index for index, tag in enumerate(tags) if not (index and tag.startswith("I-"))]
    pieces = list(pairwise([*starts, len(tags)]))
    spans = [(start, stop) for start, stop in pieces if tags[start] != "O"]
    start, stop = rng.choice(rng.choice([spans or pieces, pieces, [(0, len(tags))]]))
    tokens, (opening, closing) = sentence.tokens, rng.choice(_MARKUP)
    outside = np.eye(1, sentence.probabilities.shape[1])
    return TaughtSentence(
        [*tokens[:start], opening, *tokens[start:stop], closing, *tokens[stop:]],
        np.insert(sentence.probabilities, [start, stop], outside, axis=0),
        np.insert(sentence.vectors, [start, stop], 0, axis=0),  # That is the components' mean.
        np.insert(sentence.word_starts, [start, stop], True),
    )


def with_slips(sentence: TaughtSentence, rng: random.Random) -> TaughtSentence:
    """Change the case, or add typos or slang. A last full stop may be dropped."""
    tokens = add_noise(sentence.tokens, rng)
    kept = slice(len(tokens))
    return TaughtSentence(
        tokens, sentence.probabilities[kept], sentence.vectors[kept], sentence.word_starts[kept]
    )
