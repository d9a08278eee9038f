"""What a training begins with: a language model, or a tagger with its head."""

from dataclasses import dataclass

import numpy as np

from bubs.errors import warn
from bubs.models.loading import ModelSource, load_language_model, names_a_tagger
from bubs.models.tagger import Embedding, Head, TaggerModel
from bubs.models.word_sources import WordSource, load_tables


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """The embeddings to train on and, if training goes on from a tagger, its head for them."""

    model_name: str
    embeddings: tuple[Embedding, ...]
    head: Head | None = None
    tagger: TaggerModel | None = None

    @classmethod
    def of(
        cls, start: TaggerModel | None, model: ModelSource | None, word_vectors: WordSource
    ) -> "Origin":
        if start and model is not None:
            raise ValueError(
                "The tagger of `start_from=` has its own language model. Leave `model=` out."
            )
        tables = load_tables(word_vectors)
        if start:
            head = start.head
            if tables:  # The head ignores the new columns until it has learned from them.
                old_columns = np.arange(sum(embedding.dim for embedding in start.embeddings))
                new_columns = np.full(sum(table.dim for table in tables), -1)
                head = head.for_other_columns(np.append(old_columns, new_columns))
            return cls(start.model_name, (*start.embeddings, *tables), head, start)
        loaded = load_language_model(model)
        for source in model if isinstance(model, list | tuple) else [model]:
            if names_a_tagger(source):
                warn(
                    f"{source} is a tagger, but `model=` takes only its language model, and a new "
                    "head is trained from nothing. To train it further, pass it as `start_from=`."
                )
        return cls(loaded.name, (*loaded.parts, *tables))

    @property
    def width(self) -> int:
        return sum(embedding.dim for embedding in self.embeddings)
