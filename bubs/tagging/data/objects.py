"""Tagged records in memory. Their keys tell which tool's they are, once for all of them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.tagging.data.annotations import is_list
from bubs.tagging.data.corpus import Corpus, Placed
from bubs.tagging.data.label_studio import (
    has_label_studio_spans,
    is_label_studio,
    read_label_studio,
)
from bubs.tagging.data.settings import Settings
from bubs.tagging.data.spacy_docs import is_spacy, read_spacy
from bubs.tagging.data.span_records import (
    SPAN_FIELDS,
    holds_spans,
    read_span_records,
    tool_span_field,
)
from bubs.tagging.data.tables import SENTENCE_NAME, TOKEN_NAME, ClassNames, read_rows, tag_columns


def is_record(item: Any) -> bool:
    """Whether something is a dict, a document of spaCy's, or `(text, {"entities": ...})`."""
    return isinstance(item, Mapping) or is_spacy(item) or _is_text_and_dict(item)


def is_table(data: Any) -> bool:
    """Whether something is a `DataFrame`, a `pyarrow.Table` or a Hugging Face `Dataset`."""
    return hasattr(data, "columns") or hasattr(data, "features")


def read_objects(data: Any, source: str, settings: Settings) -> Corpus:
    """Read a list of records, or a table."""
    class_names: ClassNames = {}
    if hasattr(data, "to_pylist"):
        rows, class_names = data.to_pylist(), class_names_in(data.schema)
    elif hasattr(data, "to_dicts"):  # Polars.
        rows = data.to_dicts()
    elif hasattr(data, "columns"):
        rows = data.to_dict("records")
    else:
        rows, class_names = list(data), _class_names_of_dataset(data)
    if len(rows) == 1 and isinstance(rows[0], Mapping):
        rows = _rows_of_dict(rows[0], source)
    records = [(f"Text {index} of {source}", row) for index, row in enumerate(rows)]
    return read_records(records, source.capitalize(), settings, class_names)


def class_names_in(schema: Any) -> ClassNames:
    """Return the names that Hugging Face keeps in an Arrow schema, for columns of numbers."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    class_names = {}
    for column, feature in stored.get("info", {}).get("features", {}).items():
        element = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        class_names[column] = element.get("names")
    return class_names


def read_records(
    records: Sequence[Placed], source: str, settings: Settings, class_names: ClassNames
) -> Corpus:
    """Read the records of one file or one list."""
    records = _unwrapped(records, source)
    values = [record for _, record in records]
    if values and isinstance(values[0], Mapping) and "paragraphs" in values[0]:
        raise InputFileError(
            f"{source} is spaCy 2's JSON. Make a .spacy file with `spacy convert`."
        )
    if any(map(is_spacy, values)):
        return read_spacy(records, source, settings)
    # Each tool carries along the keys of a file that it imported from another.
    if tool_span_field(records) and not any(map(has_label_studio_spans, values)):
        return read_span_records(records, source, settings)
    if any(map(is_label_studio, values)):
        return read_label_studio(records, source, settings)
    if values and _are_tagged_tokens(values, source, settings):
        return read_rows(records, source, settings, class_names)
    return read_span_records(records, source, settings)


def _class_names_of_dataset(data: Any) -> ClassNames:
    features = getattr(data, "features", None) or {}
    elements = {name: getattr(feature, "feature", feature) for name, feature in features.items()}
    return {name: getattr(element, "names", None) for name, element in elements.items()}


def _rows_of_dict(fields: Mapping[str, Any], source: str) -> list[Any]:
    """A lone dict is one record, or a slice of a `Dataset`, which has a list for each column."""
    if splits := [name for name, value in fields.items() if hasattr(value, "features")]:
        raise InputFileError(f"Choose one split as {source}, such as data[{splits[0]!r}].")
    first_token = next(iter(fields.get("tokens", ())), None)
    if not isinstance(first_token, list):
        return [fields]
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _unwrapped(records: Sequence[Placed], source: str) -> list[Placed]:
    """Write spaCy's pairs as dicts, and take them out of the NER Annotator's wrapper."""
    if len(records) == 2 and _is_text_and_dict(pair := [record for _, record in records]):
        records = [(records[0][0], pair)]  # A file of one such line looks like an array of two.
    flat: list[Placed] = []
    skipped = 0
    for place, record in records:
        is_wrapper = isinstance(record, Mapping) and "classes" in record and "text" not in record
        if is_wrapper and is_list(record.get("annotations")):
            numbered = enumerate(record["annotations"], 1)
            flat += [(f"{place}, text {at}", pair) for at, pair in numbered if pair is not None]
            skipped += sum(pair is None for pair in record["annotations"])
        else:
            flat.append((place, record))
    if skipped:
        warn(f"{source}: left out {skipped:,} text(s) that were skipped in the annotator.")
    return [
        (place, {**record[1], "text": record[0]} if _is_text_and_dict(record) else record)
        for place, record in flat
    ]


def _are_tagged_tokens(records: Sequence[Any], source: str, settings: Settings) -> bool:
    """Whether the records are rows of tokens and tags, and not texts with spans."""
    if not all(isinstance(record, Mapping) for record in records[:1]):
        return False
    names = [str(name) for name in records[0]]
    text_field = settings.token_column if settings.token_column in names else "text"
    has_text = isinstance(records[0].get(text_field), str)
    has_tokens = settings.token_column in names or any(map(TOKEN_NAME.fullmatch, names))
    if not has_text:
        return has_tokens or any(map(SENTENCE_NAME.fullmatch, names))

    rows = [record for record in records if isinstance(record, Mapping)]
    fields = [settings.tag_column] if settings.tag_column in names else SPAN_FIELDS
    span_fields = [name for name in fields if any(holds_spans(row.get(name)) for row in rows)]
    tag_fields = [
        name
        for name in tag_columns(names, settings)
        if name not in span_fields and any(_holds_tags(row.get(name)) for row in rows)
    ]
    if not span_fields:
        has_no_spans = any(is_list(records[0].get(name)) for name in SPAN_FIELDS)
        return has_tokens and bool(tag_fields or not has_no_spans)
    if has_tokens and tag_fields:
        raise InputFileError(
            f"{source} has spans under {span_fields[0]!r} and tags under {tag_fields[0]!r}. "
            "Choose with `tag_column=`."
        )
    return False


def _holds_tags(value: Any) -> bool:
    return is_list(value) and len(value) > 0


def _is_text_and_dict(item: Any) -> bool:
    is_pair = isinstance(item, list | tuple) and len(item) == 2
    return is_pair and isinstance(item[0], str) and isinstance(item[1], Mapping)
