"""Embeds documents a block of rows at a time, from any point."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from bubs.arrays import Array
from bubs.chunks import CHUNK_TOKENS, chunked
from bubs.corpus.strings import column_of
from bubs.corpus.vectors import Vectors
from bubs.engine.embedder import Embedder
from bubs.readers.documents import Documents, Record

Position: TypeAlias = tuple[int, int]  # A document, and a sentence in it.


class _Sentence(NamedTuple):
    position: Position
    record: Record
    tokens: list[str]
    offsets: Array


@dataclass(frozen=True)
class Job:
    """What to embed, and how."""

    documents: Documents
    embedder: Embedder
    pooling: str | None = None
    dtype: str = "float32"
    knows_abbreviations: bool = True

    def blocks(
        self,
        start: Position = (0, 0),
        size: int = CHUNK_TOKENS,
        checked: Iterable[Record] | None = None,
    ) -> Iterator[tuple[Vectors, Position]]:
        """Yield blocks of about `size` tokens, each with the position at which the next starts.

        `checked` is a reading of the documents to use in place of a plain one.
        """
        records = islice(enumerate(checked or self.documents), start[0], None)
        rules = self.embedder.tokenizer, self.embedder.split, self.knows_abbreviations
        texts = ((number, record, record.tokenized(*rules)) for number, record in records)
        if self.pooling:
            for chunk in chunked(texts, lambda item: len(item[2].tokens), size):
                numbers, sources, tokenized = zip(*chunk, strict=True)
                vectors = self.embedder.pool_tokenized(tokenized, self.pooling)
                yield self._rows(vectors, numbers, sources, 1), (numbers[-1] + 1, 0)
            return
        # Sentence by sentence, so that not even one huge document has to fit in memory.
        sentences = (
            _Sentence((number, index), record, text.tokens[sentence], text.offsets[sentence])
            for number, record, text in texts
            for index, sentence in enumerate(text.sentences)
            if (number, index) >= start
        )
        for batch in chunked(sentences, lambda sentence: len(sentence.tokens), size):
            number, index = batch[-1].position
            yield self._token_rows(batch), (number, index + 1)

    def no_rows(self) -> Vectors:
        """Return an empty block with this job's columns."""
        if self.pooling:
            return self._rows(np.zeros((0, self.embedder.dim)), [], [], 1)
        return self._token_rows([_Sentence((0, 0), Record(""), [], np.zeros((0, 2), np.int64))])

    def _token_rows(self, sentences: list[_Sentence]) -> Vectors:
        positions, records, tokens, offsets = zip(*sentences, strict=True)
        vectors = np.concatenate(self.embedder.embed_tokens(tokens))
        numbers = [number for number, _ in positions]
        return replace(
            self._rows(vectors, numbers, records, list(map(len, tokens))),
            tokens=column_of(token for sentence in tokens for token in sentence),
            offsets=np.concatenate(offsets),
        )

    def _rows(
        self,
        vectors: Array,
        numbers: Sequence[int],
        records: Sequence[Record],
        repeats: int | list[int],
    ) -> Vectors:
        model, documents = self.embedder.model, self.documents
        ids, files = (
            column_of(each.id for each in records),
            column_of(each.file for each in records),
        )
        return Vectors(
            vectors.astype(self.dtype, copy=False),
            np.array(numbers, np.int64).repeat(repeats),
            model.name,
            model.fingerprint,
            ids=ids.repeat(repeats) if documents.has_ids else None,
            files=files.repeat(repeats) if documents.has_files else None,
        )
