"""The token vectors that a tagger's head takes."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from bubs.arrays import Floats
from bubs.chunks import chunked, split_rows
from bubs.engine.embedder import Embedder, Known
from bubs.models.parts import CharacterModel
from bubs.models.pooled import CallMemory, PooledMemory
from bubs.models.records import LanguageModel
from bubs.models.tagger import Embedding, character_models

_Memories = dict[PooledMemory, CallMemory]


class Features:
    """Stacks the vectors of some embeddings, in the order given.

    A pooled memory starts each call from what is stored, and takes in all of the call's sentences
    before it gives a vector.
    """

    def __init__(
        self, name: str, embeddings: Sequence[Embedding], compute_type: str, threads: int | None
    ) -> None:
        self._embeddings = embeddings
        self._pooled = [each for each in embeddings if isinstance(each, PooledMemory)]
        model = LanguageModel(name, character_models(embeddings))
        self._embedder = Embedder(model, compute_type=compute_type, threads=threads)
        self.threads = self._embedder.thread_count
        # As in `Embedder`, nothing is left for a first call to prepare, so that a fork is safe.
        for embedding in embeddings:
            if isinstance(embedding, PooledMemory):
                _ = embedding.pools
            elif not isinstance(embedding, CharacterModel):
                embedding.look_up(["a"])

    @property
    def has_memory(self) -> bool:
        """Whether a sentence's vectors depend on the other sentences of the call."""
        return bool(self._pooled)

    def __call__(self, sentences: list[list[str]], known: Known | None = None) -> Floats:
        """Return one array for the tokens of all the sentences."""
        contextual = self._embedder.embed_flat(sentences, known)
        memories = {each: CallMemory(each) for each in self._pooled}
        if memories:
            pairs = zip(sentences, split_rows(contextual, map(len, sentences)), strict=True)
            # Flair reads the longest sentence first, and a fading memory depends on the order.
            for tokens, vectors in sorted(pairs, key=lambda pair: -len(pair[0])):
                self._remember(memories, tokens, vectors)
        return self._stack(sentences, contextual, memories)

    def in_chunks(
        self, sentences: list[list[str]], known: Known | None = None
    ) -> Iterator[tuple[list[list[str]], Floats]]:
        """Yield the same vectors for a few sentences at a time, each lot with its sentences."""
        chunks = list(chunked(sentences, len))
        if len(chunks) == 1:
            yield sentences, self(sentences, known)
            return
        memories = {each: CallMemory(each) for each in self._pooled}
        # Reading twice keeps the cost in memory to a vector per word, not per token.
        for chunk in chunked(sorted(sentences, key=len, reverse=True), len) if memories else ():
            self._remember(memories, list(chain(*chunk)), self._embedder.embed_flat(chunk))
        for chunk in chunks:
            yield chunk, self._stack(chunk, self._embedder.embed_flat(chunk), memories)

    def _remember(self, memories: _Memories, tokens: list[str], contextual: Floats) -> None:
        by_part = self._by_part(contextual)
        for stored, memory in memories.items():
            memory.remember(tokens, by_part[stored.source])

    def _stack(self, sentences: list[list[str]], contextual: Floats, memories: _Memories) -> Floats:
        if all(isinstance(each, CharacterModel) for each in self._embeddings):
            return contextual
        tokens, by_part = list(chain.from_iterable(sentences)), self._by_part(contextual)
        sides = []
        for each in self._embeddings:
            if isinstance(each, CharacterModel):
                sides.append(by_part[each])
            elif isinstance(each, PooledMemory):
                sides.append(memories[each].recall(tokens, by_part[each.source]))
            else:
                sides.append(each.look_up(tokens))
        return np.hstack(sides)

    def _by_part(self, contextual: Floats) -> dict[CharacterModel, Floats]:
        parts = self._embedder.model.parts
        columns = split_rows(contextual.T, (part.dim for part in parts))
        return {part: each.T for part, each in zip(parts, columns, strict=True)}
