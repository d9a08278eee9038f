"""spaCy's documents, as texts with spans that keep spaCy's tokens and any sentence boundaries."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from bubs.errors import InputFileError, needs_extra, warn
from bubs.tagging.data.annotations import checked_corpus, parse_span
from bubs.tagging.data.corpus import AnnotatedText, Corpus, Placed
from bubs.tagging.data.settings import Settings
from bubs.text.tokenizers import DEFAULT_TOKENIZER
from bubs.text.tokens import tokenize

_TOKEN_ATTRIBUTES = ("pos", "tag")


def is_spacy(record: Any) -> bool:
    """Whether a record is a `Doc`, an `Example`, or what `Doc.to_json` gives."""
    if isinstance(record, Mapping):
        tokens = record.get("tokens")
        first = tokens[0] if isinstance(tokens, list) and tokens else None
        return isinstance(first, Mapping) and "start" in first and "text" not in first
    return hasattr(getattr(record, "reference", record), "has_annotation")


def docs_in(doc_bin: Any) -> list[Any]:
    """Return the documents of a `DocBin`."""
    from spacy.vocab import Vocab

    return list(doc_bin.get_docs(Vocab()))


def read_doc_bin(path: Path) -> list[Placed]:
    """Return the documents of a `.spacy` file."""
    with needs_extra("spacy"):
        from spacy.tokens import DocBin
    try:
        docs = docs_in(DocBin().from_disk(path))
    except (ValueError, KeyError, TypeError) as error:
        raise InputFileError(
            f"{path} is not a DocBin. Write it again with DocBin.to_disk."
        ) from error
    return [(f"{path}, document {number}", doc) for number, doc in enumerate(docs, 1)]


def read_spacy(records: Sequence[Placed], source: str, settings: Settings) -> Corpus:
    """Take the entities or, if `tag_column` is `"pos"` or `"tag"`, that attribute of each token."""
    attribute = settings.tag_column if settings.tag_column in _TOKEN_ATTRIBUTES else None
    parts, grouped_spans = [], 0
    for place, record in records:
        try:
            doc = _as_json(record)
            grouped_spans += sum(map(len, doc.get("spans", {}).values()))
            part = _tagged_tokens(doc, str(attribute)) if attribute else _entities(doc, place)
        except InputFileError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputFileError(f"{place} is not as spaCy's Doc.to_json writes it.") from error
        if part:
            parts.append(part)
    if not parts:
        raise InputFileError(
            f"{source} has no {attribute or 'doc.ents'}. For parts of speech, pass "
            '`tag_column="pos"`.'
        )
    if unlabelled := len(records) - len(parts):
        warn(
            f"{source}: left out {unlabelled:,} documents with unlabelled tokens. "
            "To say that a document has no entities, set doc.ents = []."
        )
    if grouped_spans:
        warn(f"{source}: left out {grouped_spans:,} spans in doc.spans. Only doc.ents is read.")
    corpus = Corpus.joined(parts)
    return corpus if attribute else checked_corpus(corpus.texts, settings)


def _as_json(record: Any) -> Mapping[str, Any]:
    doc = getattr(record, "reference", record)
    if isinstance(doc, Mapping):
        text, parts = doc["text"], [*doc["tokens"], *doc.get("sents", ())]
        offsets = [int(part[key]) for part in parts for key in ("start", "end")]
        if not isinstance(text, str) or not all(0 <= offset <= len(text) for offset in offsets):
            raise ValueError("Its tokens and sentences must lie within its text.")
        return doc
    fields: dict[str, Any] = doc.to_json()
    if not doc.has_annotation("ENT_IOB", require_complete=True):
        fields.pop("ents", None)
    return fields


def _entities(doc: Mapping[str, Any], place: str) -> Corpus | None:
    if doc.get("ents") is None:
        return None
    spans = [parse_span(entity, place) for entity in doc["ents"]]
    tokens = [(int(token["start"]), int(token["end"])) for token in doc["tokens"]]
    return Corpus(texts=[AnnotatedText(place, doc["text"], spans, tokens, _sentence_starts(doc))])


def _tagged_tokens(doc: Mapping[str, Any], attribute: str) -> Corpus | None:
    text = doc["text"]
    starts = _sentence_starts(doc)
    if not starts:
        tokenized = tokenize(text, DEFAULT_TOKENIZER)
        starts = [tokenized.offsets.item(sentence.start, 0) for sentence in tokenized.sentences]

    def word_of(token: Mapping[str, Any]) -> str:
        return str(text[int(token["start"]) : int(token["end"])])

    words = [token for token in doc["tokens"] if word_of(token).strip()]
    if not all(token.get(attribute) for token in words):
        return None
    corpus = Corpus()
    for _, group in groupby(words, lambda token: bisect_right(starts, int(token["start"]))):
        sentence = list(group)
        corpus.sentences.append([word_of(token) for token in sentence])
        corpus.tags.append([token[attribute] for token in sentence])
    return corpus


def _sentence_starts(doc: Mapping[str, Any]) -> list[int]:
    """Return none for a document of one sentence: a `DocBin` gives that to any without them."""
    starts = sorted(int(sentence["start"]) for sentence in doc.get("sents", ()))
    return starts if len(starts) > 1 else []
