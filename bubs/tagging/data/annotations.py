"""What every tool's spans go through: parsing, the file's way of counting, and checks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bubs.errors import InputFileError, warn
from bubs.tagging.data.corpus import AnnotatedText, Annotation, Corpus
from bubs.tagging.data.counting import CHARACTERS, in_characters
from bubs.tagging.data.settings import Settings
from bubs.text.shapes import INVISIBLE

_FAULTS_SHOWN = 20


def is_list(value: Any) -> bool:
    """Whether a value is a list. pandas gives Parquet's lists as arrays."""
    return isinstance(value, list | tuple | np.ndarray)


def parse_span(span: Any, place: str) -> Annotation:
    """Read `[start, end, label]`, or an object with those keys or with doccano's."""
    fields, quote = span, None
    if isinstance(span, Mapping):
        start = span.get("start", span.get("start_offset"))
        end = span.get("end", span.get("end_offset"))
        fields, quote = (start, end, span.get("label")), span.get("text")
    shown = repr(span)
    if is_list(fields) and len(fields) == 3:
        start, end, label = ("" if value is None else str(value).strip() for value in fields)
        start, end = start.removesuffix(".0"), end.removesuffix(".0")  # As pandas writes them.
        are_offsets = all(offset.isdecimal() and len(offset) < 12 for offset in (start, end))
        if are_offsets and label and int(start) < int(end):
            return Annotation(int(start), int(end), label, str(quote) if quote else None)
        shown = f"from {start!r} to {end!r} with the label {label!r}"
    raise InputFileError(
        f"{place}: a span needs a start, a greater end and a label, but one is {shown[:100]}."
    )


def corpus_of(
    texts: Sequence[AnnotatedText], source: str, settings: Settings, counting: str = CHARACTERS
) -> Corpus:
    """Return one file's texts, ready to use. `counting` is the usual way of the file's tool."""
    return checked_corpus(in_characters(texts, source, settings.offsets, counting), settings)


def checked_corpus(texts: Sequence[AnnotatedText], settings: Settings) -> Corpus:
    """Tidy spans whose offsets count characters, and report those that miss their text."""
    faults = [fault for text in texts for fault in _faults(text)]
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"And {len(faults) - _FAULTS_SHOWN:,} more such spans."]
    if faults:
        warn("\n".join(faults))
    tidied = [_tidied(text, settings) for text in texts]
    labels = {span.label for text in tidied for span in text.spans}
    if prefixed := {label for label in labels if label.startswith(("B-", "I-"))}:
        warn(
            f"The label {min(prefixed)!r} has a prefix, which is taken as part of its type. "
            "Give one span for all of a name's tokens, with the type alone."
        )
    return Corpus(texts=tidied)


def _faults(annotated: AnnotatedText) -> Iterator[str]:
    for span in annotated.spans:
        covered = annotated.text[span.start : span.end]
        is_misquoted = span.quote is not None and span.quote.split() != covered.split()
        named = f"{annotated.place}: the {span.label!r} span {span.start}-{span.end}"
        if span.end > len(annotated.text):
            yield (
                f"{named} ends after the text's {len(annotated.text)} characters. It cannot be "
                "learned, and counts as missed."
            )
        elif not annotated.is_on_text(span):
            yield f"{named} holds no token. It cannot be learned, and counts as missed."
        elif is_misquoted and not span.fragments:
            yield (
                f"{named} covers {covered[:60]!r} and is quoted as {str(span.quote)[:60]!r}. "
                "Its offsets are used."
            )


def _tidied(annotated: AnnotatedText, settings: Settings) -> AnnotatedText:
    """Name the labels, trim the spans, sort them, and keep one of each."""
    spans = set()
    for span in annotated.spans:
        [label] = settings.named([span.label], annotated.place)
        start, end = span.start, span.end
        if annotated.is_on_text(span):
            start, end = _trimmed(annotated.text, start, end)
        if label != "O":  # It marks no span.
            spans.add(Annotation(start, end, label, None, span.fragments))
    return annotated._replace(spans=sorted(spans))


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """A mouse often takes the space beside a word along."""
    while start < end - 1 and (text[start].isspace() or text[start] in INVISIBLE):
        start += 1
    covered = text[start:end]
    # A selector or a joiner may end a word, but after a space it belongs to no token.
    while covered[-1:].isspace() or covered.rstrip(INVISIBLE)[-1:].isspace():
        covered = covered.rstrip(INVISIBLE).rstrip()
    return start, start + len(covered)
