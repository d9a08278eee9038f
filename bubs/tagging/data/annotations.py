"""Spans given as character offsets, as labelling tools write them, turned into tagged sentences."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from bubs.errors import InputFileError, warn
from bubs.tagging.data.settings import Settings
from bubs.text.tokens import TokenizedText, tokenize

# Prodigy and `bubs tag` write the first. doccano has used each of the others.
_SPAN_FIELDS = ("spans", "label", "labels", "entities", "annotations", "ents")
_SPAN_WORDS = (*_SPAN_FIELDS, "entity", "ent")
_EXAMPLE = '{"text": "Anna left.", "spans": [[0, 4, "PER"]]}'
_FAULTS_SHOWN = 20


class _Annotation(NamedTuple):
    start: int
    end: int
    label: str
    quoted: str | None  # The span's text, where the file repeats it.
    has_gap: bool = False


def tag_annotated(
    records: Iterable[tuple[str, Any]], settings: Settings
) -> tuple[list[list[str]], list[list[str]]]:
    """Return the sentences and BIO tags of `(place, record)` pairs. Report what cannot be used."""
    sentences: list[list[str]] = []
    tags: list[list[str]] = []
    faults: list[str] = []
    refused: list[str] = []
    first_place, has_spans = None, False
    for place, record in records:
        first_place = first_place or place
        text, annotations = _parse(record, place)
        annotations = [
            each._replace(label=label)
            for each in annotations
            if (label := settings.named([each.label], place)[0]) != "O"  # It marks no span.
        ]
        has_spans = has_spans or any(name in record for name in _SPAN_FIELDS)
        if record.get("answer") in ("reject", "ignore"):
            refused.append(place)
            continue
        if not any(name in record for name in _SPAN_FIELDS):
            unread = [name for name in record if _is_like_span_field(f"{name}")]
            faults += [f'{place}: {name!r} is not read. Call it "spans".' for name in unread]
        tokenized = record.get("tokens")
        if not isinstance(tokenized, TokenizedText):
            tokenized = tokenize(text, settings.tokenizer, split=settings.split)
        placed = _Placed(text, tokenized, annotations)
        if placed.faults and max(text, default="") > "\uffff":
            # A browser counts an emoji as two characters, and so do doccano's offsets.
            recounted = _Placed(text, tokenized, _from_utf16(text, annotations))
            if len(recounted.faults) < len(placed.faults):
                placed = recounted
                placed.faults.insert(0, "its offsets are read as UTF-16 units, which fit better")
        faults += [f"{place}: {fault}." for fault in placed.faults]
        for sentence in placed.usable_sentences():
            sentences.append(tokenized.tokens[sentence])
            tags.append(placed.tags[sentence])
    if first_place and not has_spans:
        raise InputFileError(
            f"{first_place} has no spans, nor has any record after it. Expected {_EXAMPLE}."
        )
    if refused:
        warn(f"Left out {len(refused)} rejected or ignored text(s), the first at {refused[0]}.")
    for start in range(0, len(faults), _FAULTS_SHOWN):
        warn("\n".join(faults[start : start + _FAULTS_SHOWN]))
    places = Counter(tag[0] for row in tags for tag in row)
    if not places["O"] and places["B"] > 9 * places["I"]:
        # Nearly every token is a span by itself, which is how `bubs tag` writes parts of speech.
        tags = [[tag[2:] for tag in row] for row in tags]
    if doubled := {tag[2:] for row in tags for tag in row if tag[:4] in ("B-B-", "B-I-")}:
        warn(
            f"The label {min(doubled)!r} has a prefix, which is taken as part of its type. "
            "Give one span for all of a name's tokens, with the type alone."
        )
    return sentences, tags


def _is_like_span_field(name: str) -> bool:
    return bool(difflib.get_close_matches(name.lower(), _SPAN_WORDS, 1, 0.85))


class _Placed:
    """One text's annotations, laid on its tokens."""

    def __init__(self, text: str, tokenized: TokenizedText, annotations: list[_Annotation]) -> None:
        self.tags = ["O"] * len(tokenized.tokens)
        self.faults: list[str] = []
        self._text, self._sentences = text, tokenized.sentences
        self._starts, self._ends = np.ascontiguousarray(tokenized.offsets.T)
        self._is_doubtful = np.zeros(len(self.tags), bool)
        self._furthest = _Annotation(0, 0, "", None)
        for annotation in sorted(dict.fromkeys(annotations), key=lambda each: each[:3]):
            self._place(annotation)

    def usable_sentences(self) -> Iterator[slice]:
        """Yield the sentences with no faulty span. Those that one span crosses are joined."""
        first = 0
        for sentence in self._sentences:
            if sentence.stop < len(self.tags) and self.tags[sentence.stop].startswith("I-"):
                continue
            if not self._is_doubtful[first : sentence.stop].any():
                yield slice(first, sentence.stop)
            first = sentence.stop

    def _place(self, annotation: _Annotation) -> None:
        start, end, label, quoted, has_gap = annotation
        piece = self._text[start:end]
        named = f"the {label} span {start}-{end} ({piece[:60]!r})"
        # A mouse often takes the space beside a word along.
        start, end = start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        first, stop = self._ends.searchsorted(start, "right"), self._starts.searchsorted(end)
        other, fault = self._furthest, None
        if annotation.end > len(self._text):
            fault = f"ends after the text's {len(self._text)} characters"
        elif first >= stop:
            fault = "holds no token"
        elif has_gap:
            fault = "is in several pieces"
        elif start < other.end:
            fault = f"overlaps the {other.label} span {other.start}-{other.end}"
        elif (start, end) != (self._starts[first], self._ends[stop - 1]):
            touched = self._text[self._starts[first] : self._ends[stop - 1]]
            fault = f"does not meet the token borders of {touched[:60]!r}"
        if other.end < end and annotation.end <= len(self._text):
            self._furthest = _Annotation(start, end, label, None)
        if fault:
            self.faults.append(f"{named} {fault}, so its sentence is left out")
            self._is_doubtful[min(first, len(self.tags) - 1) : max(stop, first + 1)] = True
            return
        if quoted is not None and quoted.split() != piece.split():
            self.faults.append(f"{named} is quoted as {quoted[:60]!r}, but its offsets are used")
        self.tags[first:stop] = [f"B-{label}"] + [f"I-{label}"] * (stop - first - 1)


def _parse(record: Any, place: str) -> tuple[str, list[_Annotation]]:
    # doccano 1.3 to 1.5 calls the text "data".
    text = record.get("text", record.get("data")) if isinstance(record, Mapping) else None
    if not isinstance(text, str):
        raise InputFileError(f"{place}: expected a text and its spans, as in {_EXAMPLE}.")
    spans: Any = next(filter(None, (_listed(record.get(name)) for name in _SPAN_FIELDS)), [])
    if isinstance(spans, Mapping):
        raise InputFileError(
            f"{place}: its spans are in groups, as `bubs tag --also` writes them. Expected one "
            f"list of spans, as in {_EXAMPLE}."
        )
    if not isinstance(spans, list | tuple):
        raise InputFileError(f"{place}: expected a list of spans, as in {_EXAMPLE}.")
    kept = (s for s in spans if not isinstance(s, Mapping) or s.get("answer", "accept") == "accept")
    return text, [_parse_span(span, place) for span in kept]


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value  # As pandas reads Parquet.


def _parse_span(span: Any, place: str) -> _Annotation:
    fields, quoted, has_gap = span, None, False
    if isinstance(span, Mapping):
        start, end = (span.get(name, span.get(f"{name}_offset")) for name in ("start", "end"))
        fields, quoted = (start, end, span.get("label")), span.get("text")
        has_gap = span.get("has_gap") is True
    shown = str(span)
    if isinstance(fields, list | tuple | np.ndarray) and len(fields) == 3:
        start, end, label = (str(each).strip() if each is not None else "" for each in fields)
        start, end = start.removesuffix(".0"), end.removesuffix(".0")  # As pandas writes them.
        shown = f"{start or '?'}-{end or '?'} with the label {label!r}"
        are_offsets = all(each.isdecimal() and len(each) < 12 for each in (start, end))
        if are_offsets and label and int(start) < int(end):
            return _Annotation(
                int(start), int(end), label, str(quoted) if quoted else None, has_gap
            )
    raise InputFileError(
        f"{place}: a span needs a start, a greater end and a label, but one is {shown[:100]}."
    )


def _from_utf16(text: str, annotations: list[_Annotation]) -> list[_Annotation]:
    units = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    points = {unit: point for point, unit in enumerate(units)}
    if not all(each.start in points and each.end in points for each in annotations):
        return annotations
    return [each._replace(start=points[each.start], end=points[each.end]) for each in annotations]
