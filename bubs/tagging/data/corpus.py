"""Tagged data as it was read, before any tokenizer has touched it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from bubs.text.tokenizers import Bounds

Sentences: TypeAlias = tuple[list[list[str]], list[list[str]]]  # Their tokens, and their tags.
Placed: TypeAlias = tuple[str, Any]  # Where a record is, for messages, and the record.


class Annotation(NamedTuple):
    """A gold span, by its offsets."""

    start: int
    end: int
    label: str
    quote: str | None = None  # The span's text, where the file repeats it.
    fragments: tuple[Bounds, ...] = ()  # Only of a span that a tagger cannot give in one piece.


class AnnotatedText(NamedTuple):
    """A raw text with its gold spans."""

    place: str
    text: str
    spans: Sequence[Annotation]
    tokens: Sequence[Bounds] = ()  # Those of the annotation tool, if it has any.
    sentence_starts: Sequence[int] = ()  # Likewise, as offsets.

    def is_on_text(self, span: Annotation) -> bool:
        """Whether a span covers something visible, and does not run past the text's end."""
        return span.end <= len(self.text) and bool(self.text[span.start : span.end].strip())


@dataclass(frozen=True)
class Corpus:
    """Sentences of tokens with tags, texts with spans, or some of each."""

    sentences: list[list[str]] = field(default_factory=list)
    tags: list[list[str]] = field(default_factory=list)
    texts: list[AnnotatedText] = field(default_factory=list)
    files: tuple[Path, ...] = ()  # Those that it was read from, which no report may replace.

    @classmethod
    def joined(cls, parts: Iterable["Corpus"]) -> "Corpus":
        """Return one corpus with all that the parts hold."""
        corpus = cls()
        for part in parts:
            corpus.sentences.extend(part.sentences)
            corpus.tags.extend(part.tags)
            corpus.texts.extend(part.texts)
        return corpus
