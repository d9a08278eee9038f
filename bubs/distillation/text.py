"""The unlabelled text, as a stream of sentences in a random order, in constant memory."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from bubs.arrays import Array, Integers
from bubs.readers.documents import Record
from bubs.text.tokens import join_tokens, tokenize

# A repeated sentence, such as a signature, is skipped while its hash is in a table of this size.
_REMEMBERED_SENTENCES = 2**17


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence as it was written, and its tokens with their `(start, end)` in that text."""

    text: str
    tokens: list[str]
    offsets: Integers

    @classmethod
    def of_tokens(cls, tokens: list[str]) -> "Sentence":
        """Return the sentence that has a space between these tokens."""
        return cls(" ".join(tokens), tokens, join_tokens(tokens).offsets)

    def word_starts(self) -> Array:
        """Return whether each token begins a word, as the default tokenizer cuts those."""
        words = tokenize(self.text, split="none")
        return np.isin(self.offsets[:, 0], [0, *words.offsets[:, 0]])


class ShuffledText:
    """Copies documents into a scratch file, from which they can be read in any order.

    Attributes:
        fingerprint: A hash of all the documents.
    """

    def __init__(self, documents: Iterable[Record], scratch: IO[bytes]) -> None:
        self._scratch, self._starts = scratch, array("q")
        digest = xxh3_64()
        for document in documents:
            line = json.dumps([document.text, document.tokens]).encode() + b"\n"
            self._starts.append(scratch.tell())
            scratch.write(line)
            digest.update(line)
        self.fingerprint = digest.hexdigest()

    def sentences(self, tokenizer: str, split: str) -> Iterator[Sentence]:
        """Yield the sentences, always in the same order. Only those reached are tokenized."""
        recent = np.zeros(_REMEMBERED_SENTENCES, np.uint64)
        for start in np.random.default_rng(0).permutation(self._starts):
            self._scratch.seek(start)
            text, tokens = json.loads(self._scratch.readline())
            for sentence in sentences_of(Record(text, tokens=tokens), tokenizer, split):
                key = xxh3_64_intdigest(ascii(sentence.tokens).encode())
                if recent.item(key % len(recent)) != key:
                    recent[key % len(recent)] = key
                    yield sentence


def sentences_of(document: Record, tokenizer: str, split: str) -> Iterator[Sentence]:
    """Split one document, as `Tagger.tag` would."""
    tokenized = document.tokenized(tokenizer, split)
    for rows in tokenized.sentences:
        offsets = tokenized.offsets[rows]
        start, end = offsets[0, 0], offsets[-1, 1]
        yield Sentence(document.text[start:end], tokenized.tokens[rows], offsets - start)
