"""brat's standoff files: `NAME.txt` has the text, and `NAME.ann` its annotations."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bubs.errors import InputFileError, warn
from bubs.readers.decoding import read_lines
from bubs.tagging.data.settings import Placed

_SPAN = re.compile(r"T\S*\s+(\S+) +(\d{1,11} \d{1,11}(?:;\d{1,11} \d{1,11})*)(?:\s(.*))?")
_OTHER = re.compile(r"[REAMN#*]\d*\s")


def from_brat(files: Sequence[Path], encoding: str | None) -> Iterator[Placed]:
    """Yield the text and the spans of each `.ann` file."""
    others = 0
    for path in files:
        if not (beside := path.with_suffix(".txt")).exists():
            raise InputFileError(f"{path} needs its text in {beside.name} beside it.")
        found = []
        for number, line in read_lines(path, encoding):
            if match := _SPAN.fullmatch(line.strip()):
                found.append((match[1], list(map(int, re.split("[ ;]", match[2]))), match[3] or ""))
            elif _OTHER.match(line):
                others += 1
            elif line.strip():
                raise InputFileError(
                    f"{path}, line {number}: expected a span such as 'T1\\tPER 0 4\\tAnna'."
                )
        raw = "".join(line for _, line in read_lines(beside, encoding, newline=""))
        # Releases of brat count a line's end and a byte-order mark differently. The quotes tell.
        texts = [
            mark + each for mark in ("", "\ufeff") for each in (raw, re.sub("\r\n?", "\n", raw))
        ]
        text = max(
            texts, key=lambda text: sum(text[at[0] : at[-1]] == quote for _, at, quote in found)
        )
        spans = []
        for label, at, quote in found:
            # brat cuts a span at a line break. Any other gap is more than tags can say.
            has_gap = any(
                text[end:start].strip() for end, start in zip(at[1::2], at[2::2], strict=False)
            )
            spans.append(
                {"start": at[0], "end": at[-1], "label": label, "text": quote, "has_gap": has_gap}
            )
        yield str(path), {"text": text, "spans": spans}
    if others:
        warn(f"{files[0].parent}: left out {others:,} of brat's relations, events and notes.")
