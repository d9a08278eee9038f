"""What a training begins with: a language model, or a tagger with its head."""

from dataclasses import dataclass

import numpy as np

from bubs.errors import warn
from bubs.models.loading import ModelSource, load_language_model, names_a_tagger
from bubs.models.tagger import Embedding, Head, TaggerModel
from bubs.models.word_sources import WordSource, load_tables


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """A tagger that may have no head yet."""

    model_name: str
    embeddings: tuple[Embedding, ...]
    head: Head | None
    tokenizer: str
    scheme: str | None = None

    @classmethod
    def of(
        cls,
        start: TaggerModel | None,
        model: ModelSource | None,
        word_vectors: WordSource,
        tokenizer: str,
    ) -> "Origin":
        if start and model is not None:
            raise ValueError(
                "The tagger of `start_from=` has its own language model. Leave `model=` out."
            )
        words = load_tables(word_vectors)
        if start:
            head = start.head
            if words:  # The head ignores the new columns until it has learned from them.
                known = np.arange(sum(each.dim for each in start.embeddings))
                head = head.for_other_columns(np.append(known, [-1] * sum(w.dim for w in words)))
            return cls(start.model_name, (*start.embeddings, *words), head, tokenizer, start.scheme)
        loaded = load_language_model(model)
        for source in model if isinstance(model, list | tuple) else [model]:
            if names_a_tagger(source):
                warn(
                    f"{source} is a tagger, but `model=` takes only its language model, and a new "
                    "head is trained from nothing. To train it further, pass it as `start_from=`."
                )
        return cls(loaded.name, (*loaded.parts, *words), None, tokenizer)

    def with_head(self, head: Head) -> TaggerModel:
        return TaggerModel(self.model_name, self.embeddings, head, self.tokenizer, self.scheme)
