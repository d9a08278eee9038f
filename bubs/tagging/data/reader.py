"""Tagged data from any of the forms that users have it in, to score or to learn from."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeAlias

from bubs.errors import InputFileError, require_one_of, warn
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
from bubs.tags.sequences import TagLists
from bubs.text.tokenizers import DEFAULT_SPLIT, SPLITS, TOKENIZERS

Tagged: TypeAlias = PathLike | Iterable[Any] | tuple[Sequence[Sequence[str]], TagLists] | Corpus
_Key: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]  # A sentence's tokens and tags.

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
