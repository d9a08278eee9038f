"""Keeps what a tagger knew of the types that new data does not label.

Such a type is unlabelled in the data, not absent from it. The tagger is held to its old
probabilities for it, on the new sentences and on a sample of general text.
"""

import lzma
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from bubs.arrays import Floats
from bubs.chunks import split_rows
from bubs.engine.head import HeadRunner
from bubs.models.locations import weights_folder
from bubs.models.tagger import Head
from bubs.tagging.training.examples import Example
from bubs.tagging.training.vectors import TokenVectors
from bubs.tags.schemes import TagScheme
from bubs.text.tokens import tokenize

_GENERAL_TEXT = "general-text.txt.xz"
_MEASURED_SENTENCES = 200  # Of the general text. They are not trained on.


def unlabelled_tags(head: Head, scheme: str | None, used_tags: Collection[str]) -> list[str]:
    """Return a head's tags of the types that the data never uses."""
    tag_scheme = TagScheme.of({*head.tags, *used_tags}, scheme)
    used_types = {tag_scheme.split(tag)[1] for tag in used_tags} | {"", "O"}
    # Flair's tag sets also hold markers, such as "<unk>".
    tags = (tag for tag in head.tags if not tag.startswith("<"))
    return [tag for tag in tags if tag_scheme.split(tag)[1] not in used_types]


class Retention:
    """Gives examples the probabilities that keep a tagger's unlabelled types.

    Args:
        old_head: The head as it was.
        tags: Its tags, and after them the new ones.
        unlabelled: Those of its tags that the data says nothing of.

    Attributes:
        general: Examples of general text, to learn from beside the data.
        measured: Others, on which the old behaviour is compared with the new.
    """

    def __init__(
        self,
        old_head: Head,
        tags: Sequence[str],
        unlabelled: Collection[str],
        token_vectors: TokenVectors,
        tokenizer: str,
        threads: int,
    ) -> None:
        self._old, self._tags = HeadRunner(old_head, threads), tags
        self._token_vectors = token_vectors
        self._is_unlabelled = np.array([tag in unlabelled for tag in tags])
        self._is_new = np.arange(len(tags)) >= len(old_head.tags)
        lines = lzma.decompress((weights_folder() / _GENERAL_TEXT).read_bytes()).decode()
        examples = [Example(tokenize(line, tokenizer).tokens) for line in lines.splitlines()]
        token_vectors.prepare(examples, is_exact=False)
        self.measured, self.general = examples[:_MEASURED_SENTENCES], examples[_MEASURED_SENTENCES:]
        for example, old in zip(self.general, self._old_probabilities(self.general), strict=True):
            example.probabilities, example.open_tags = old, self._is_new

    def complete(self, examples: Sequence[Example]) -> None:
        """Where the examples' tags are O, let the old tagger say what the unlabelled types do."""
        outside = self._tags.index("O") if "O" in self._tags else -1
        certain = np.eye(len(self._tags), dtype=np.float32)
        for example, old in zip(examples, self._old_probabilities(examples), strict=True):
            probabilities = old * self._is_unlabelled
            probabilities[:, outside] = np.maximum(1 - probabilities.sum(1), 0)
            is_outside = np.equal(example.tags, outside)[:, None]  # type: ignore[arg-type]
            example.probabilities = np.where(is_outside, probabilities, certain[example.tags])

    def _old_probabilities(self, examples: Sequence[Example]) -> list[Floats]:
        padding = (0, 0), (0, self._is_new.sum())
        chunks = self._token_vectors.in_chunks(examples)
        return list(
            chain.from_iterable(
                split_rows(np.pad(self._old.probabilities(vectors, lengths), padding), lengths)
                for vectors, lengths in chunks
            )
        )
