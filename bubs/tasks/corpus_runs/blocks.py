"""Embeds documents a block of rows at a time, from any point."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from bubs.arrays import Array
from bubs.engine.embedder import CHUNK_TOKENS, Embedder, chunked
from bubs.tasks.corpus_runs.vectors import Vectors
from bubs.text.documents import Documents

Position: TypeAlias = tuple[int, int]  # A document, and a sentence in it.

_ROUGH_TOKEN = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Survey:
    """What one quick reading of the input tells. It also finds every unreadable row."""

    documents: int
    rough_tokens: int
    signature: str


def survey(documents: Documents) -> Survey:
    """Count and hash the documents, without tokenizing them."""
    digest, count, tokens = hashlib.sha256(), 0, 0
    for record in documents:
        digest.update(ascii(record).encode())
        count += 1
        tokens += len(record.tokens or _ROUGH_TOKEN.findall(record.text))
    return Survey(count, tokens, digest.hexdigest()[:16])


class _Sentence(NamedTuple):
    position: Position
    id: str | None
    tokens: list[str]
    offsets: Array


@dataclass(frozen=True)
class Job:
    """What to embed, and how."""

    documents: Documents
    embedder: Embedder
    pooling: str | None = None
    dtype: str = "float32"

    def blocks(
        self, start: Position = (0, 0), size: int = CHUNK_TOKENS
    ) -> Iterator[tuple[Vectors, Position]]:
        """Yield blocks of about `size` tokens, each with the position at which the next starts."""
        records = islice(enumerate(self.documents), start[0], None)
        texts = ((at, each.id, each.tokenized(self.embedder.tokenizer)) for at, each in records)
        if self.pooling:
            for chunk in chunked(texts, lambda item: len(item[2].tokens), size):
                numbers, ids, tokenized = zip(*chunk, strict=True)
                vectors = self.embedder.pool_tokenized(tokenized, self.pooling)
                yield (
                    self._rows(vectors, np.array(numbers), np.array(ids, str)),
                    (numbers[-1] + 1, 0),
                )
            return
        # Sentence by sentence, so that not even one huge document has to fit in memory.
        sentences = (
            _Sentence((number, index), name, text.tokens[sentence], text.offsets[sentence])
            for number, name, text in texts
            for index, sentence in enumerate(text.sentences)
            if (number, index) >= start
        )
        for batch in chunked(sentences, lambda sentence: len(sentence.tokens), size):
            number, index = batch[-1].position
            yield self._token_rows(batch), (number, index + 1)

    def no_rows(self) -> Vectors:
        """Return an empty block with this job's columns."""
        if self.pooling:
            return self._rows(np.zeros((0, self.embedder.dim)), np.zeros(0), np.zeros(0, str))
        return self._token_rows([_Sentence((0, 0), None, [], np.zeros((0, 2), np.int64))])

    def _token_rows(self, sentences: list[_Sentence]) -> Vectors:
        positions, ids, tokens, offsets = zip(*sentences, strict=True)
        counts = list(map(len, tokens))
        return self._rows(
            np.concatenate(self.embedder.embed_tokens(tokens)),
            np.repeat([number for number, _ in positions], counts),
            np.repeat(np.array(ids, str), counts),
            np.array([token for sentence in tokens for token in sentence], str),
            np.concatenate(offsets),
        )

    def _rows(
        self,
        vectors: Array,
        document: Array,
        ids: Array,
        tokens: Array | None = None,
        offsets: Array | None = None,
    ) -> Vectors:
        model = self.embedder.model
        return Vectors(
            vectors.astype(self.dtype, copy=False),
            document.astype(np.int64),
            model.name,
            model.fingerprint,
            tokens,
            offsets,
            ids if self.documents.id_column else None,
        )
