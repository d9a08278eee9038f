"""brat's standoff files: `NAME.txt` has the text, and `NAME.ann` its annotations."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from bubs.errors import InputFileError, warn
from bubs.readers.decoding import read_lines
from bubs.tagging.data.annotations import corpus_of
from bubs.tagging.data.corpus import AnnotatedText, Annotation, Corpus
from bubs.tagging.data.settings import Settings
from bubs.text.tokenizers import Bounds

_SPAN = re.compile(r"T\S*\s+(\S+) +(\d{1,11} \d{1,11}(?:;\d{1,11} \d{1,11})*)(?:\s(.*))?")
_OTHER = re.compile(r"[REAMN#*]\d*\s|[REAMN#]\d\S*\t")


class _TextBound(NamedTuple):
    """A `T` line."""

    label: str
    fragments: list[Bounds]
    quote: str | None


def read_brat(paths: Sequence[Path], settings: Settings) -> Corpus:
    """Read `.ann` files and their texts."""
    texts, others = [], 0
    for path in paths:
        text_path = path.with_suffix(".txt")
        if not text_path.exists():
            raise InputFileError(f"{path} needs its text in {text_path.name} beside it.")
        spans, count = _read_annotations(path, settings.encoding)
        others += count
        raw = "".join(line for _, line in read_lines(text_path, settings.encoding, newline=""))
        text = _as_counted(raw, spans)
        texts.append(AnnotatedText(str(path), text, [_annotation(span, text) for span in spans]))
    folder = str(paths[0].parent)
    if others:
        warn(f"{folder}: left out {others:,} of brat's relations, events and notes.")
    return corpus_of(texts, folder, settings)


def _read_annotations(path: Path, encoding: str | None) -> tuple[list[_TextBound], int]:
    """Return a file's spans, and how many other annotations it has."""
    spans, others = [], 0
    for number, line in read_lines(path, encoding):
        if match := _SPAN.fullmatch(line.strip()):
            offsets = [int(offset) for offset in re.split("[ ;]", match[2])]
            # brat keeps fragments in the order in which they were marked.
            fragments = sorted(zip(offsets[::2], offsets[1::2], strict=True))
            if any(start > end for start, end in fragments):
                raise InputFileError(f"{path}, line {number}: a span ends before its start.")
            spans.append(_TextBound(match[1], fragments, match[3] if len(offsets) == 2 else None))
        elif _OTHER.match(line):
            others += 1
        elif line.strip():
            raise InputFileError(
                f"{path}, line {number}: expected a span such as 'T1\\tPER 0 4\\tAnna'."
            )
    return spans, others


def _as_counted(raw: str, spans: Sequence[_TextBound]) -> str:
    """Return the text as brat saw it, which the quotes tell.

    Its releases differ on line ends and on the byte-order mark, and so do the files of one folder.
    """

    def count_quoted(text: str) -> int:
        return sum(text[slice(*span.fragments[0])] == span.quote for span in spans)

    normalized = re.sub("\r\n?", "\n", raw)
    return max(raw, normalized, "\ufeff" + raw, "\ufeff" + normalized, key=count_quoted)


def _annotation(span: _TextBound, text: str) -> Annotation:
    start, end = span.fragments[0][0], max(end for _, end in span.fragments)
    # brat cuts a span at every line break, which leaves no gap but white space.
    has_gap = any(text[first[1] : second[0]].strip() for first, second in pairwise(span.fragments))
    return Annotation(start, end, span.label, span.quote, tuple(span.fragments) if has_gap else ())
