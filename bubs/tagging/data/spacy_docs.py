"""spaCy's documents, as texts with spans that keep spaCy's own tokens and sentences."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bubs.errors import InputFileError, needs_extra, warn
from bubs.tagging.data.settings import Placed
from bubs.text.tokens import TokenizedText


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


def from_spacy(records: Sequence[Placed], source: str, field: object) -> Iterator[Placed]:
    """Take the entities or, if `field` is `"pos"` or `"tag"`, that attribute of each token."""
    unlabelled = groups = 0
    for place, record in records:
        doc: Any = getattr(record, "reference", record)
        if not isinstance(doc, Mapping):
            is_whole = doc.has_annotation("ENT_IOB", require_complete=True)
            doc = {name: each for name, each in doc.to_json().items() if is_whole or name != "ents"}
        try:
            groups += sum(map(len, doc.get("spans", {}).values()))
            spans = doc.get("ents")
            if field in ("pos", "tag"):
                words = [
                    each
                    for each in doc["tokens"]
                    if doc["text"][int(each["start"]) : int(each["end"])].strip()
                ]
                is_whole = all(each.get(field) for each in words)
                spans = [{**each, "label": each[field]} for each in words] if is_whole else None
            unlabelled += spans is None
            if spans is not None:
                yield place, {"text": doc["text"], "spans": spans, "tokens": _tokenized(doc)}
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputFileError(f"{place} is not as spaCy's Doc.to_json writes it.") from error
    if unlabelled == len(records):
        raise InputFileError(
            f'{source} has no {field or "doc.ents"}. For parts of speech, pass `tag_column="pos"`.'
        )
    if unlabelled:
        warn(
            f"{source}: left out {unlabelled:,} documents with unlabelled tokens. "
            "To say that a document has no entities, set doc.ents = []."
        )
    if groups:
        warn(f"{source}: left out {groups:,} spans in doc.spans. Only doc.ents is read.")


def _tokenized(doc: Mapping[str, Any]) -> TokenizedText:
    text, bounds = doc["text"], ((int(each["start"]), int(each["end"])) for each in doc["tokens"])
    offsets = [(start, end) for start, end in bounds if text[start:end].strip()]
    firsts = {bisect_left(offsets, (int(each["start"]), 0)) for each in doc.get("sents", ())}
    sentences = [slice(*pair) for pair in pairwise(sorted({0, *firsts, len(offsets)}))]
    tokens = [text[start:end] for start, end in offsets]
    return TokenizedText(tokens, np.array(offsets, np.int64).reshape(-1, 2), sentences)
