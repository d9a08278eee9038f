"""Tagged records in memory, each kind known by its keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from bubs.errors import InputFileError
from bubs.tagging.data.annotations import tag_annotated
from bubs.tagging.data.label_studio import from_label_studio, is_label_studio
from bubs.tagging.data.settings import Placed, Sentences, Settings
from bubs.tagging.data.spacy_docs import from_spacy, is_spacy
from bubs.tagging.data.tables import has_tokens, read_rows


def is_record(item: Any) -> bool:
    """Whether something is a dict, a document of spaCy's, or `(text, {"entities": ...})`."""
    return isinstance(item, Mapping) or is_spacy(item) or _is_text_and_dict(item)


def read_objects(data: Any, source: str, settings: Settings) -> Sentences:
    """Read a list of records, a Hugging Face `Dataset` or a `DataFrame`."""
    features = (
        {
            name: names
            for name, feature in (getattr(data, "features", None) or {}).items()
            if (names := getattr(getattr(feature, "feature", feature), "names", None))
        }
        if not hasattr(data, "columns")
        else {}
    )
    rows = data.to_dict("records") if hasattr(data, "columns") else list(data)
    if len(rows) == 1 and isinstance(rows[0], Mapping):
        if splits := [name for name, each in rows[0].items() if hasattr(each, "features")]:
            raise InputFileError(f"Choose one split as {source}, such as data[{splits[0]!r}].")
        if isinstance(next(iter(rows[0].get("tokens", ())), None), list):  # A slice of a `Dataset`.
            rows = [
                dict(zip(rows[0], each, strict=True))
                for each in zip(*rows[0].values(), strict=True)
            ]
    placed = [(f"Text {index} of {source}", row) for index, row in enumerate(rows)]
    return read_records(placed, source.capitalize(), settings, features)


def read_records(
    records: Sequence[Placed],
    source: str,
    settings: Settings,
    features: Mapping[str, Sequence[str]],
) -> Sentences:
    """Read records that are all of one kind."""
    if len(records) == 2 and _is_text_and_dict(pair := [record for _, record in records]):
        records = [(records[0][0], pair)]  # A file of one such line looks like an array of two.
    first = records[0][1] if records else None
    if isinstance(first, Mapping) and "paragraphs" in first:
        raise InputFileError(
            f"{source} is spaCy 2's JSON. Make a .spacy file with `spacy convert`."
        )
    if any(is_label_studio(record) for _, record in records):
        records = list(from_label_studio(records, source))
    elif any(is_spacy(record) for _, record in records):
        records = list(from_spacy(records, source, settings.tag_column))
    elif has_tokens(first, settings):
        return read_rows(records, source, settings, features)
    texts = (
        (place, {**each[1], "text": each[0]} if _is_text_and_dict(each) else each)
        for place, each in records
    )
    return tag_annotated(texts, settings)


def _is_text_and_dict(item: Any) -> bool:
    is_pair = isinstance(item, list | tuple) and len(item) == 2
    return is_pair and isinstance(item[0], str) and isinstance(item[1], Mapping)
