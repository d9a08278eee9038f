"""Records of a text and its spans, as doccano, Prodigy, `bubs tag` and scripts write them."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.tagging.data import prodigy
from bubs.tagging.data.annotations import corpus_of, is_list, parse_span
from bubs.tagging.data.corpus import AnnotatedText, Corpus, Placed
from bubs.tagging.data.counting import BROWSER, CHARACTERS
from bubs.tagging.data.settings import Settings

# Prodigy and `bubs tag` write the first. doccano has used each of the next four.
SPAN_FIELDS = ("spans", "label", "labels", "entities", "annotations", "ents")

_SPAN_WORDS = (*SPAN_FIELDS, "entity", "ent")
_DOCCANO_KEYS = {"Comments", "annotation_approver"}
_EXAMPLE = '{"text": "Anna left.", "spans": [[0, 4, "PER"]]}'


def holds_spans(value: Any) -> bool:
    """Whether a field's value is a list of spans, and not an empty one or one of tags."""
    if not is_list(value) or not len(value):
        return False
    return is_list(value[0]) or isinstance(value[0], Mapping)


def tool_span_field(records: Sequence[Placed]) -> str | None:
    """Return the field to which the file's tool writes spans, if its keys tell the tool.

    Both tools copy the fields that a text was imported with, which may hold older spans.
    """
    keys = _keys(records)
    if prodigy.KEYS & keys:
        return "spans"
    if not _DOCCANO_KEYS & keys:
        return None
    if {"entities", "relations"} <= keys:  # A project with relations.
        return "entities"
    return next((name for name in ("label", "labels", "annotations") if name in keys), None)


def read_span_records(records: Sequence[Placed], source: str, settings: Settings) -> Corpus:
    """Read one file's records. Its fields and its way of counting are chosen once."""
    if not records:
        return Corpus()
    text_field = _text_field(records, settings)
    for place, record in records:
        if not isinstance(record, Mapping) or not isinstance(record.get(text_field), str):
            raise InputFileError(
                f"{place}: expected a text and its spans, as in {_EXAMPLE}. If the text is in "
                "another field, name that with `token_column=`."
            )
    records = prodigy.accepted(records, source)
    span_fields = _span_fields(records, source, settings)
    texts = []
    for place, record in records:
        spans = [parse_span(span, place) for span in _spans(record, span_fields, place)]
        text = record[text_field]
        texts.append(AnnotatedText(place, text, spans, prodigy.tokens_of(record, text)))
    texts = prodigy.merged(texts, records)
    return corpus_of(texts, source, settings, _usual_counting(records, span_fields))


def _keys(records: Sequence[Placed]) -> set[Any]:
    return {key for _, record in records if isinstance(record, Mapping) for key in record}


def _text_field(records: Sequence[Placed], settings: Settings) -> str:
    keys = _keys(records)
    # One setting may serve files of several kinds, so it holds only where the field exists.
    if settings.token_column in keys:
        return str(settings.token_column)
    return "data" if "data" in keys and "text" not in keys else "text"  # doccano 1.3 to 1.5.


def _span_fields(records: Sequence[Placed], source: str, settings: Settings) -> list[str]:
    """Return the field with the spans. There are several only if no record has two of them."""
    keys = _keys(records)
    if settings.tag_column in keys:
        return [str(settings.tag_column)]
    present = [name for name in SPAN_FIELDS if name in keys]
    filled = [name for name in present if any(holds_spans(row.get(name)) for _, row in records)]
    if tool_field := tool_span_field(records):
        _say_field(source, tool_field, [name for name in filled if name != tool_field])
        return [tool_field]
    if records and not present:
        raise InputFileError(
            f"{records[0][0]} has no spans, nor has any record after it. Expected {_EXAMPLE}. "
            "If they are in another field, name that with `tag_column=`."
        )
    for place, record in records:
        rivals = [name for name in filled if is_list(record.get(name))]
        if len({repr(record[name]) for name in rivals}) > 1:
            raise InputFileError(
                f"{place} has spans under both {rivals[0]!r} and {rivals[1]!r}. "
                "Choose with `tag_column=`."
            )
    if filled:
        empty = [name for name in present if _is_always_empty(records, name)]
        _say_field(source, filled[0], empty)
    _warn_of_misspelt_fields(records)
    return filled or present[:1]


def _is_always_empty(records: Sequence[Placed], name: str) -> bool:
    return all(is_list(record.get(name)) and not len(record[name]) for _, record in records)


def _say_field(source: str, chosen: str, others: Sequence[str]) -> None:
    if others:
        warn(
            f"{source}: the spans under {chosen!r} are read, and not those under {others[0]!r}. "
            "Choose with `tag_column=`."
        )


def _warn_of_misspelt_fields(records: Sequence[Placed]) -> None:
    first_places: dict[str, str] = {}
    for place, record in records:
        if record.keys().isdisjoint(SPAN_FIELDS):
            for name in record:
                first_places.setdefault(str(name), place)
    for name, place in first_places.items():
        if difflib.get_close_matches(name.lower(), _SPAN_WORDS, 1, 0.85):
            warn(f'{place}: {name!r} is not read. Call it "spans".')


def _spans(record: Mapping[str, Any], fields: Sequence[str], place: str) -> list[Any]:
    # pandas has NaN where a record lacks the field.
    values = (record.get(name) for name in fields)
    spans: Any = next((value for value in values if not isinstance(value, float | None)), [])
    if isinstance(spans, Mapping) and spans:
        raise InputFileError(
            f"{place}: its spans are in groups, as `bubs tag --also` writes them. Expected one "
            f"list of spans, as in {_EXAMPLE}."
        )
    if not is_list(spans) and spans:
        raise InputFileError(f"{place}: expected a list of spans, as in {_EXAMPLE}.")
    return [span for span in spans if prodigy.is_accepted(span)] if is_list(spans) else []


def _usual_counting(records: Sequence[Placed], span_fields: Sequence[str]) -> str:
    """doccano is known by its keys, or by the names that it gives its spans."""
    keys = _keys(records)
    is_doccano = _DOCCANO_KEYS & keys or "relations" in keys or {"label", "labels"} & {*span_fields}
    return BROWSER if is_doccano and not prodigy.KEYS & keys else CHARACTERS
