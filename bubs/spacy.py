"""The spaCy component `"bubs"`. spaCy finds it by itself, so there is nothing to import."""

import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from bubs.errors import ModelNotFoundError, needs_extra, require_one_of, warn
from bubs.files import PathLike
from bubs.models.names import resolve
from bubs.tagging.loading import default_compute_type
from bubs.tagging.tagger import Tagger
from bubs.tagging.texts import Span
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.tokenizers import WORD_RULES
from bubs.text.tokens import tokenize

with needs_extra("spacy"):
    from spacy.language import Language
    from spacy.parts_of_speech import IDS
    from spacy.scorer import Scorer, get_ner_prf
    from spacy.tokens import Span as SpacySpan
    from spacy.util import minibatch

_FILE = "tagger.npz"
_SPACE_LABELS = {"pos": "SPACE", "tag": "_SP"}  # As spaCy's own pipelines give them.


class Component:
    """Sets `doc.ents` to the spans that `Tagger.tag` finds, or the tokens' parts of speech.

    Entities that an earlier component has set are kept. The tagger is saved with the pipeline.

    Args:
        tagger: A name or a file, as for `Tagger.load`.
        sets: `"ents"`, `"pos"` or `"tag"`. By default span tags go to `doc.ents`, universal parts
            of speech to `token.pos_`, and other plain tags to `token.tag_`.
        compute_type: As for `Tagger.load`.
        threads: How many threads to use. By default, one per core.
        split_tokens: Whether to split a token of spaCy's where an entity starts or ends inside
            it. Otherwise the entity takes the whole token. By default tokens are split, unless the
            tagger has another tokenizer than `"graph"` or `"graph-fine"`.
        vote: As in `Tagger.tag`.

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
        split_tokens: bool | None = None,
        vote: bool = False,
    ) -> None:
        require_one_of(("ents", "pos", "tag", None), sets=sets)
        self._source, self._sets, self._threads = tagger, sets, threads
        self._split_tokens, self._vote = split_tokens, vote
        self._compute_type = compute_type or default_compute_type(tagger)
        self._tagger: Tagger | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Earlier pickles lack the last two arguments, and hold an open tagger under its name."""
        earlier = {"_tagger": state.pop("tagger", None), "_split_tokens": None, "_vote": False}
        vars(self).update(earlier | state)

    @property
    def tagger(self) -> Tagger:
        """The tagger. A saved pipeline brings its own copy, so it is opened on first use."""
        if self._tagger is None:
            self._tagger = self._load(self._source)
        return self._tagger

    @tagger.setter
    def tagger(self, tagger: Tagger) -> None:
        self._tagger = tagger

    @property
    def labels(self) -> tuple[str, ...]:
        """The entity types or parts of speech that it gives, once its tagger is open."""
        if self._tagger is None:  # spaCy asks for them while it opens a saved pipeline.
            return ()
        parts = map(self._scheme().split, self.tagger.tags)
        # Flair's tag sets also hold markers, such as "<unk>", which no token is given.
        return tuple(sorted({kind for _, kind in parts if kind and not kind.startswith("<")}))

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
        field = self._field()
        for batch in minibatch(docs, batch_size):
            if field == "ents":
                self._set_entities(batch)
            else:
                self._set_token_labels(batch, field)
            yield from batch

    def initialize(self, get_examples: Any = None, *, nlp: Any = None) -> None:
        """Open the tagger, unless it is open. `nlp.initialize` calls this.

        Args:
            get_examples: Ignored.
            nlp: Ignored.
        """
        if self._tagger is None:
            self._tagger = self._load(self._source)

    def score(self, examples: Iterable[Any], **kwargs: Any) -> dict[str, Any]:
        """Score what the component sets. `nlp.evaluate` calls this.

        Args:
            examples: spaCy's examples.
            **kwargs: spaCy's own settings for scorers, none of which applies.

        Returns:
            `ents_p`, `ents_r`, `ents_f` and `ents_per_type`; or `pos_acc`; or `tag_acc`.
        """
        field = self._field()
        if field == "ents":
            return dict(get_ner_prf(examples))
        return dict(Scorer.score_token_attr(examples, field))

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
        self.tagger = self._load(Path(path, _FILE))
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

    def _load(self, source: PathLike) -> Tagger:
        return Tagger.load(source, compute_type=self._compute_type, threads=self._threads)

    def _scheme(self) -> TagScheme:
        return TagScheme.of(self.tagger.tags, self.tagger.model.scheme)

    def _field(self) -> str:
        if self._sets:
            return self._sets
        if self._scheme().name != PLAIN:
            return "ents"
        return "pos" if set(self.labels) - {"O", "_"} <= IDS.keys() else "tag"

    def _set_entities(self, docs: list[Any]) -> None:
        splits = self._split_tokens
        if splits is None:  # So the pipelines that earlier releases saved keep their tokens.
            splits = self.tagger.model.tokenizer in WORD_RULES
        by_doc = self.tagger.tag_texts([doc.text for doc in docs], vote=self._vote)
        for doc, spans in zip(docs, by_doc, strict=True):
            taken = {token.i for entity in doc.ents for token in entity}
            starts = [token.idx for token in doc]
            free = [span for span in spans if taken.isdisjoint(_tokens_under(span, starts))]
            if splits:
                _split_at_edges(doc, free, starts)
            doc.ents = [*doc.ents, *_as_entities(doc, free)]

    def _set_token_labels(self, docs: list[Any], field: str) -> None:
        """Tag spaCy's own tokens, since each of them needs a label."""
        sentences = [sentence for doc in docs for sentence in self._sentences(doc)]
        tag_lists = self.tagger.tag_tokens([token.text for token in row] for row in sentences)
        scheme = self._scheme()
        for tokens, tags in zip(sentences, tag_lists, strict=True):
            for first, stop, label in scheme.lenient_spans(tags):
                for token in tokens[first:stop]:
                    setattr(token, f"{field}_", label if field == "tag" or label in IDS else "X")
        for doc in docs:
            for token in doc:
                if token.is_space:
                    setattr(token, f"{field}_", _SPACE_LABELS[field])

    def _sentences(self, doc: Any) -> list[list[Any]]:
        """Group the tokens. A sentence ends where bubs says so, or an earlier component."""
        tokenized = tokenize(doc.text, self.tagger.model.tokenizer)
        starts = {tokenized.offsets.item(sentence.start, 0) for sentence in tokenized.sentences}
        sentences: list[list[Any]] = [[]]
        for token in doc:
            if token.is_sent_start or token.idx in starts:
                sentences.append([])
            if not token.is_space:
                sentences[-1].append(token)
        return list(filter(None, sentences))


def _tokens_under(span: Span, starts: list[int]) -> range:
    return range(bisect_right(starts, span.start) - 1, bisect_left(starts, span.end))


def _split_at_edges(doc: Any, spans: list[Span], starts: list[int]) -> None:
    """Split the tokens that a span starts or ends inside, as in `Lisbon.</p>`."""
    cuts: dict[int, set[int]] = {}
    for span in spans:
        for edge in (span.start, span.end):
            token = doc[bisect_right(starts, edge) - 1]
            if 0 < edge - token.idx < len(token):
                cuts.setdefault(token.i, set()).add(edge - token.idx)
    if not cuts:
        return
    is_parsed = doc.has_annotation("DEP")
    sentence_starts = {token.idx: token.is_sent_start for token in doc}
    with doc.retokenize() as retokenizer:
        for index, places in cuts.items():
            token = doc[index]
            bounds = pairwise([0, *sorted(places), len(token)])
            pieces = [token.text[start:end] for start, end in bounds]
            # The first piece takes the token's place in the parse, and the others depend on it.
            head = (token, 0) if token.head == token else token.head
            heads = [head, *[(token, 0)] * (len(pieces) - 1)]
            labels = {"DEP": [token.dep_, *["dep"] * (len(pieces) - 1)]} if is_parsed else {}
            retokenizer.split(token, pieces, heads, labels)
    if not is_parsed:  # spaCy has worked them out again, from a parse that is not there.
        for token in doc:
            token.is_sent_start = sentence_starts.get(token.idx, False)


def _as_entities(doc: Any, spans: list[Span]) -> Iterator[Any]:
    """Widen spans to whole tokens. Of two that then share a token, the first stays."""
    starts, done = [token.idx for token in doc], 0
    for span in spans:
        tokens = _tokens_under(span, starts)
        if tokens.start >= done:
            yield SpacySpan(doc, tokens.start, tokens.stop, span.label)
            done = tokens.stop


@Language.factory(
    "bubs",
    default_config={
        "tagger": "bubs-ner",
        "sets": None,
        "compute_type": None,
        "threads": None,
        "split_tokens": None,
        "vote": False,
    },
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "token.pos", "token.tag"],
    retokenizes=True,
    default_score_weights={
        "ents_f": 1.0,
        "ents_p": 0.0,
        "ents_r": 0.0,
        "ents_per_type": None,
        "pos_acc": 0.0,
        "tag_acc": 0.0,
    },
)
def _make(
    nlp: Any,
    name: str,
    tagger: str,
    sets: str | None,
    compute_type: str | None,
    threads: int | None,
    split_tokens: bool | None,
    vote: bool,
) -> Component:
    component = Component(tagger, sets, compute_type, threads, split_tokens, vote)
    # A saved pipeline brings its tagger next, and the source may be gone by now. The public
    # `nlp.meta` lists only the components that have been added.
    is_being_loaded = name in nlp._meta.get("components", ())
    if not is_being_loaded:
        _open_early(component, tagger)
    return component


def _open_early(component: Component, source: str) -> None:
    """Open the tagger, so that a misspelt one is named here and not at the first text."""
    try:
        component.initialize()
    except ModelNotFoundError as error:
        is_unknown_name = source == Path(source).stem and resolve(source).listed is None
        if is_unknown_name:
            raise
        # Nothing tells this call from that of `from_config`, which `from_bytes` may follow.
        warn(f"{error} The component cannot run, unless `from_bytes` or `from_disk` fills it.")
