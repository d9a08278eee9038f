"""The spaCy component `"bubs"`. spaCy finds it by itself, so there is nothing to import."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from bubs.errors import needs_extra, require_one_of
from bubs.tagging.loading import default_compute_type
from bubs.tagging.tagger import Tagger
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.tokens import tokenize

with needs_extra("spacy"):
    from spacy.language import Language
    from spacy.parts_of_speech import IDS
    from spacy.tokens import Span
    from spacy.util import minibatch

_FILE = "tagger.npz"


class Component:
    """Tags spaCy's own tokens, and sets `doc.ents` or their parts of speech.

    It reads sentence by sentence: those of an earlier component, or else bubs's own. Entities that
    an earlier component has set are kept. The tagger is saved with the pipeline.

    Args:
        tagger: A name or a file, as for `Tagger.load`.
        sets: `"ents"`, `"pos"` or `"tag"`. By default span tags go to `doc.ents`, universal parts
            of speech to `token.pos_`, and other plain tags to `token.tag_`.
        compute_type: As for `Tagger.load`.
        threads: How many threads to use. By default, one per core.

    Example:
        ```python
        >>> import spacy
        >>> nlp = spacy.blank("en")
        >>> component = nlp.add_pipe("bubs", config={"tagger": "bubs-ner"})
        >>> nlp("Anna went to Paris.").ents
        (Anna, Paris)

        ```
    """

    def __init__(
        self,
        tagger: str,
        sets: str | None = None,
        compute_type: str | None = None,
        threads: int | None = None,
    ) -> None:
        require_one_of(("ents", "pos", "tag", None), sets=sets)
        self._source, self._sets, self._threads = tagger, sets, threads
        self._compute_type = compute_type or default_compute_type(tagger)

    @cached_property
    def tagger(self) -> Tagger:
        """The tagger. It is opened on first use, as a saved pipeline brings its own copy."""
        return Tagger.load(self._source, compute_type=self._compute_type, threads=self._threads)

    def __call__(self, doc: Any) -> Any:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Any], batch_size: int = 256) -> Iterator[Any]:
        """Tag documents in batches, as `nlp.pipe` does.

        Args:
            docs: spaCy's documents.
            batch_size: How many are tagged together.

        Returns:
            An iterator over the same documents.
        """
        scheme = TagScheme.of(self.tagger.tags, self.tagger.model.scheme)
        sets = self._sets or _default_field(self.tagger.tags, scheme)
        for batch in minibatch(docs, batch_size):
            by_doc = list(map(self._sentences, batch))
            rows = [[token.text for token in each] for sentences in by_doc for each in sentences]
            found = iter(self.tagger.tag_tokens(rows))
            for doc, sentences in zip(batch, by_doc, strict=True):
                spans = [
                    Span(doc, tokens[first].i, tokens[stop - 1].i + 1, label)
                    for tokens, tags in zip(sentences, islice(found, len(sentences)), strict=True)
                    for first, stop, label in scheme.lenient_spans(tags)
                ]
                _annotate(doc, spans, sets)
                yield doc

    def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
        """Save the tagger. `nlp.to_disk` calls this.

        Args:
            path: The component's folder.
            exclude: Ignored.
        """
        self.tagger.save(Path(path, _FILE))

    def from_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> "Component":
        """Open the saved tagger. `spacy.load` calls this.

        Args:
            path: The component's folder.
            exclude: Ignored.

        Returns:
            The component itself.
        """
        self.tagger = Tagger.load(
            Path(path, _FILE), compute_type=self._compute_type, threads=self._threads
        )
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Serialize the tagger. `nlp.to_bytes` calls this.

        Args:
            exclude: Ignored.

        Returns:
            What its file would hold.
        """
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(Path(folder))
            return Path(folder, _FILE).read_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "Component":
        """Open a serialized tagger. `nlp.from_bytes` calls this.

        Args:
            data: What `to_bytes` returned.
            exclude: Ignored.

        Returns:
            The component itself.
        """
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _FILE).write_bytes(data)
            return self.from_disk(Path(folder))

    def _sentences(self, doc: Any) -> list[list[Any]]:
        if doc.has_annotation("SENT_START"):
            starts = {sentence.start_char for sentence in doc.sents}
        else:
            own = tokenize(doc.text, self.tagger.model.tokenizer)
            starts = {own.offsets.item(sentence.start, 0) for sentence in own.sentences}
        sentences: list[list[Any]] = [[]]
        for token in doc:
            if token.idx in starts:
                sentences.append([])
            if not token.is_space:
                sentences[-1].append(token)
        return list(filter(None, sentences))


def _default_field(tags: Iterable[str], scheme: TagScheme) -> str:
    if scheme.name != PLAIN:
        return "ents"
    # Flair's tag sets also hold markers, such as "<unk>", which no token is given.
    labels = {tag for tag in tags if not tag.startswith("<")} - {"O", "_"}
    return "pos" if labels <= IDS.keys() else "tag"


def _annotate(doc: Any, spans: list[Span], sets: str) -> None:
    if sets == "ents":
        taken = {token.i for entity in doc.ents for token in entity}
        free = [span for span in spans if taken.isdisjoint(range(span.start, span.end))]
        doc.ents = [*doc.ents, *free]
        return
    for span in spans:
        label = span.label_ if sets == "tag" or span.label_ in IDS else "X"
        for token in span:
            setattr(token, f"{sets}_", label)


@Language.factory(
    "bubs",
    default_config={"tagger": "bubs-ner", "sets": None, "compute_type": None, "threads": None},
)
def _make(
    nlp: Any,
    name: str,
    tagger: str,
    sets: str | None,
    compute_type: str | None,
    threads: int | None,
) -> Component:
    return Component(tagger, sets, compute_type, threads)
