"""The token vectors that a tagger's head takes."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from bubs.arrays import Floats
from bubs.engine.embedder import Embedder
from bubs.models.tagger import Embedding, language_model_of
from bubs.models.word_vectors import WordVectors


class Features:
    """Stacks character models' vectors and word vectors, in the order given."""

    def __init__(
        self, name: str, embeddings: Sequence[Embedding], compute_type: str, threads: int | None
    ) -> None:
        self._embeddings = embeddings
        model = language_model_of(name, embeddings)
        self._embedder = Embedder(model, compute_type=compute_type, threads=threads)

    def __call__(self, sentences: list[list[str]]) -> Floats:
        """Return one array for the tokens of all the sentences."""
        contextual = self._embedder.embed_flat(sentences)
        if not any(isinstance(each, WordVectors) for each in self._embeddings):
            return contextual
        sides = []
        for each in self._embeddings:
            if isinstance(each, WordVectors):
                sides.append(each.look_up(chain.from_iterable(sentences)))
            else:
                sides.append(contextual[:, : each.dim])
                contextual = contextual[:, each.dim :]
        return np.hstack(sides)
