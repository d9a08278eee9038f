"""Tagged data from any of the forms that users have it in, to score or to learn from."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from bubs.errors import InputFileError, TrainingError, require_one_of, warn
from bubs.files import PathLike, user_path
from bubs.tagging.data.corpus import AnnotatedText
from bubs.tagging.data.corpus import Corpus as Corpus
from bubs.tagging.data.corpus import Sentences as Sentences
from bubs.tagging.data.files import read_paths
from bubs.tagging.data.objects import is_record, is_table, read_objects
from bubs.tagging.data.pairs import read_pairs
from bubs.tagging.data.sentences import TaggedSentence, are_tags_of_tokens, tagged_sentences
from bubs.tagging.data.settings import Settings as Settings
from bubs.tagging.data.spacy_docs import docs_in
from bubs.tagging.data.tokenizer_choice import choose_tokenizer
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.tags.sequences import TagLists, scheme_of, well_formed
from bubs.text.tokenizers import DEFAULT_SPLIT, SPLITS, TOKENIZERS

Tagged: TypeAlias = PathLike | Iterable[Any] | tuple[Sequence[Sequence[str]], TagLists] | Corpus
_Key: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]  # A sentence's tokens and tags.

HELD_OUT_SHARE = 0.1

_DEFAULTS = Settings()
_MANY_WITHOUT_SPANS = 0.25


@dataclass(frozen=True)
class TrainingData:
    """What a tagger learns from.

    Attributes:
        train: The training sentences and their tags.
        dev: The development sentences and their tags, if any were given.
        tokenizer: The tokenizer that cut them, which the tagger must keep.
        notes: Lines to print, on what was chosen.
    """

    train: Sentences
    dev: Sentences | None
    tokenizer: str
    notes: list[str]
    _excerpts: Mapping[_Key, list[AnnotatedText]] = field(repr=False)

    def annotations_of(self, held_out: Sentences) -> Corpus:
        """Return training sentences as they were annotated, so that a score counts every span."""
        corpus = Corpus()
        unused = {key: iter(excerpts) for key, excerpts in self._excerpts.items()}
        for tokens, tags in zip(*held_out, strict=True):
            excerpts = unused.get((tuple(tokens), tuple(tags)), iter(()))
            if excerpt := next(excerpts, None):
                corpus.texts.append(excerpt)
            else:
                corpus.sentences.append(tokens)
                corpus.tags.append(tags)
        return corpus


def read_tagged(data: Tagged, role: str, settings: Settings = _DEFAULTS) -> Corpus:
    """Read files, folders, records, a table or pairs. A corpus is returned as it is.

    Args:
        data: The data, in any form that `Tagger.train` takes.
        role: What messages call it, such as `"test"`.
        settings: How it is read.
    """
    if isinstance(data, Corpus):
        return data
    corpus = _without_unannotated(_read(data, role, settings), role, settings)
    if not any(corpus.sentences) and not any(text.text.strip() for text in corpus.texts):
        raise InputFileError(f"The {role} data has no tokens.")
    return corpus


def read_training_data(
    train: Tagged,
    dev: Tagged | None = None,
    settings: Settings = _DEFAULTS,
    *,
    tokenizer: str | None = None,
    start_tokenizer: str | None = None,
    split: str = DEFAULT_SPLIT,
) -> TrainingData:
    """Read both sets, choose the tokenizer, and cut their texts as `tag` would.

    Args:
        train: The training data.
        dev: The development data, if any.
        settings: How both are read.
        tokenizer: The tokenizer that the user named, if any.
        start_tokenizer: That of the tagger which is trained further, if any.
        split: Where sentences end, as in `Tagger.tag`.
    """
    require_one_of(SPLITS, split=split)
    train_corpus = read_tagged(train, "training", settings)
    dev_corpus = Corpus() if dev is None else read_tagged(dev, "development", settings)
    notes: list[str] = []
    if tokenizer is None:
        tokenizer, notes = choose_tokenizer(train_corpus, start_tokenizer, split)
    require_one_of(TOKENIZERS, tokenizer=tokenizer)

    train_sentences = tagged_sentences(train_corpus.texts, tokenizer, split, "training")
    dev_sentences = tagged_sentences(dev_corpus.texts, tokenizer, split, "development")
    if are_tags_of_tokens(train_sentences or dev_sentences):
        train_sentences, dev_sentences = _plain(train_sentences), _plain(dev_sentences)
    excerpts: dict[_Key, list[AnnotatedText]] = {}
    for tokens, tags, excerpt in train_sentences:
        excerpts.setdefault((tuple(tokens), tuple(tags)), []).append(excerpt)

    train_data = _all_sentences(train_corpus, train_sentences, "training")
    dev_data = None if dev is None else _all_sentences(dev_corpus, dev_sentences, "development")
    if set(chain(*train_data[1])) == {"O"}:
        warn("The training data has no spans: every tag is O.")
    return TrainingData(train_data, dev_data, tokenizer, notes, excerpts)


def _read(data: Any, role: str, settings: Settings) -> Corpus:
    if is_table(data):
        return read_objects(data, f"the {role} data", settings)
    if hasattr(data, "get_docs"):
        items = docs_in(data)
    elif isinstance(data, str | os.PathLike) or is_record(data) or not isinstance(data, Iterable):
        items = [data]
    else:
        items = list(data)
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return read_paths([user_path(item) for item in items], settings)
    if all(map(is_record, items)):
        return read_objects(items, f"the {role} data", settings)
    return read_pairs(items, isinstance(data, tuple), role, settings)


def _without_unannotated(corpus: Corpus, role: str, settings: Settings) -> Corpus:
    """A text that nobody opened looks like one without names, so only the user can tell."""
    bare = [text for text in corpus.texts if not text.spans and text.text.strip()]
    if not bare:
        return corpus
    counted = f"{len(bare):,} of the {len(corpus.texts):,} texts of the {role} data"
    if settings.skip_unannotated:
        warn(f"Left out {counted}, which have no span.")
        return replace(corpus, texts=[text for text in corpus.texts if text.spans])
    if len(bare) > 1 and len(bare) >= _MANY_WITHOUT_SPANS * len(corpus.texts):
        warn(
            f"{counted} have no span, the first at {bare[0].place}. They are taken to hold none. "
            "If nobody has annotated them, leave them out with `skip_unannotated=True`."
        )
    return corpus


def _plain(sentences: Sequence[TaggedSentence]) -> list[TaggedSentence]:
    return [
        sentence._replace(tags=[tag if tag == "O" else tag[2:] for tag in sentence.tags])
        for sentence in sentences
    ]


def _all_sentences(corpus: Corpus, of_texts: Sequence[TaggedSentence], role: str) -> Sentences:
    sentences = corpus.sentences + [sentence.tokens for sentence in of_texts]
    if not any(sentences):
        raise InputFileError(f"The {role} data has no sentence that can be used.")
    return sentences, corpus.tags + [sentence.tags for sentence in of_texts]


@dataclass(frozen=True)
class TaggedReader:
    """Reads tagged data as sentences, with a tokenizer that is already chosen."""

    tokenizer: str = "graph"
    split: str = DEFAULT_SPLIT
    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    tag_names: Sequence[str] | None = None

    def read(self, data: Tagged, role: str) -> Sentences:
        """Return the sentences and their tags."""
        names = "encoding", "token_column", "tag_column", "tag_names"
        corpus = read_tagged(data, role, Settings(**{name: getattr(self, name) for name in names}))
        return read_training_data(corpus, tokenizer=self.tokenizer, split=self.split).train


def tokenizer_for(sentences: list[list[str]]) -> str:
    """Return the tokenizer for a tagger that learns from these, where none is named."""
    return "characters" if all(len(token) == 1 for token in chain(*sentences)) else "segtok"


def hold_out(data: Sentences, seed: int) -> tuple[Sentences, Sentences]:
    """Set a tenth of the distinct sentences aside, but never a tag's last example."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, tokens in enumerate(data[0]):
        groups.setdefault(tuple(tokens), []).append(row)
    groups.pop((), None)
    rows_of = list(groups.values())
    tags_of = [{tag for row in rows for tag in data[1][row]} for rows in rows_of]
    left = Counter(tag for tags in tags_of for tag in tags)
    held: list[list[int]] = []
    for group in np.random.default_rng(seed).permutation(len(rows_of)):
        if len(held) < HELD_OUT_SHARE * len(rows_of) and all(left[t] > 1 for t in tags_of[group]):
            left.subtract(tags_of[group])
            held.append(rows_of[group])
    if not held:
        raise TrainingError(
            "No sentence can be held out to choose the best epoch, as each has a tag that no other "
            "has. Add sentences, or pass `dev=`, which may be the same data."
        )
    aside = {row for rows in held for row in rows}

    def part(is_aside: bool) -> Sentences:
        rows = [row for row in range(len(data[0])) if (row in aside) == is_aside]
        return [data[0][row] for row in rows], [data[1][row] for row in rows]

    return part(False), part(True)


def in_scheme_of(
    tags: TagLists, known: Sequence[str], scheme: str | None, known_scheme: str | None
) -> list[list[str]]:
    """Write new data's tags as a tagger with these tags would."""
    theirs, ours = scheme_of(tags, scheme or known_scheme), TagScheme.of(known, known_scheme)
    found = {tag for row in tags for tag in row}
    if (theirs.name == PLAIN) == (ours.name == PLAIN) or found <= set(known):
        return (
            [list(row) for row in tags]
            if ours.name == PLAIN or known_scheme
            else well_formed(tags, known, scheme)
        )
    if ours.name == PLAIN:
        # Corrected output of `bubs tag` has a span for each token that got a tag.
        bare = {tag: theirs.split(tag)[1] or "O" for tag in found}
        if set(bare.values()) & set(known) - {"O"}:
            return [[bare[tag] for tag in row] for row in tags]
    raise TrainingError(
        f"The tagger to start from has {ours.name} tags, but the data has {theirs.name} ones, such "
        f"as {min(found - set(known))!r}. For another task, train a new head with `model=`."
    )
