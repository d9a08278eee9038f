"""The lines of the training files, each with a teacher's targets where there are any."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bubs.arrays import Array
from bubs.errors import TrainingError
from bubs.readers.decoding import read_lines
from bubs.readers.documents import Documents, check_composed
from bubs.text.layout import soft_breaks

# Lines are shuffled and held out whole, so a book on one line has to be cut. A piece has up to
# 1,000 characters, and ends with a sentence if it can, or else with a word.
_LONGEST_LINE = 2000
_PIECE = re.compile(r".{500,998}(?:[.!?]\s|[。！？])|.{1,999}(?:\s|$)|.{1000}", re.DOTALL)
_PIECE_OF_TOKENS = re.compile(r".{500,998}[.!?] |.{1,999}(?: |$)|\S+")
_MOST_JOINED_LINES = 1000  # A file may have no blank line at all.
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Source:
    """A text file. With `targets`, it is tokenized, and that `.npy` has a row for each token."""

    text: Path
    targets: Path | None = None
    encoding: str | None = None
    format: str | None = None
    column: str | None = None

    def lines(self) -> Iterator[str]:
        """Yield the lines, stripped. A blank one follows each document of a table or the like."""
        if not self.column and self.format in (None, "text", "document"):
            is_composed = True
            for _, line in read_lines(self.text, self.encoding):
                is_composed = is_composed and check_composed(line, self.text)
                yield line.strip()
            return
        for record in Documents([self.text], (), self.format, self.column, None, self.encoding):
            yield from (*map(str.strip, record.text.splitlines()), "")


class Line(NamedTuple):
    text: str
    targets: Array | None  # A row per space-separated token.


class Lines:
    """Files that are read many times, and must be the same each time."""

    def __init__(self, sources: Sequence[Source], split: str) -> None:
        self._sources, self._split = sources, split
        paths = [source.targets for source in sources]
        self._targets = {path: _open_targets(path) for path in paths if path}
        widths = {targets.shape[1] for targets in self._targets.values()}
        if len(widths) > 1:
            raise TrainingError(f"All targets must be equally wide, but are {sorted(widths)}.")
        self.target_width = widths.pop() if widths else 0
        hashes = {path: _checked_hash(path, targets) for path, targets in self._targets.items()}
        self.target_hashes = [hashes[path] if path else None for path in paths]
        self.text_hash = ""  # Known after the first reading.

    def __iter__(self) -> Iterator[Line]:
        digest = hashlib.sha256()
        for source in self._sources:
            for line in self._read(source):
                digest.update(line.text.encode() + b"\n")
                yield from _pieces(line) if len(line.text) > _LONGEST_LINE else [line]
        found = digest.hexdigest()[:16]
        if self.text_hash not in ("", found):
            raise TrainingError(
                "The text changed during the run. Restore it, and go on with `resume=True`."
            )
        self.text_hash = found

    def _read(self, source: Source) -> Iterator[Line]:
        if source.targets is None:
            yield from (Line(text, None) for text in _joined(source.lines(), self._split))
            return
        targets, row = self._targets[source.targets], 0
        for tokens in map(str.split, filter(None, source.lines())):
            yield Line(" ".join(tokens), targets[row : row + len(tokens)])
            row += len(tokens)
        if row != len(targets):
            raise TrainingError(
                f"Targets need a row per token, but {source.text} has {row:,} tokens and "
                f"{source.targets} has {len(targets):,} rows."
            )


def _joined(lines: Iterable[str], split: str) -> Iterator[str]:
    """Yield the lines that are not blank or, unless they are the unit, their paragraphs."""
    most = 1 if split == "lines" else _MOST_JOINED_LINES
    for paragraph in (group for has_text, group in groupby(lines, bool) if has_text):
        while batch := list(islice(paragraph, most)):
            yield from _unwrapped(batch) if split == "auto" else [" ".join(batch)]


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """Join the lines that a sentence is wrapped over."""
    sentence = []
    for line, is_soft in zip(lines, [*soft_breaks(lines), False], strict=True):
        sentence.append(line)
        if not is_soft or line.endswith((".", "!", "?")):
            yield " ".join(sentence)
            sentence = []


def _pieces(line: Line) -> Iterator[Line]:
    row = 0
    for found in (_PIECE if line.targets is None else _PIECE_OF_TOKENS).finditer(line.text):
        if text := found[0].strip():
            first, row = row, row + text.count(" ") + 1
            yield Line(text, None if line.targets is None else line.targets[first:row])


def _open_targets(path: Path) -> Array:
    try:
        targets = np.asarray(np.lib.format.open_memmap(path, "r"))
    except ValueError as error:
        raise TrainingError(f"{path} is not a readable .npy file: {error}") from error
    if targets.ndim != 2 or targets.dtype.kind != "f":
        raise TrainingError(
            f"{path} must hold floats of shape (tokens, width), "
            f"but holds {targets.dtype} of shape {targets.shape}."
        )
    return targets


def _checked_hash(path: Path, targets: Array) -> str:
    digest = hashlib.sha256()
    for first in range(0, len(targets), _ROWS_AT_ONCE):
        rows = targets[first : first + _ROWS_AT_ONCE]
        if len(bad := np.flatnonzero(~np.isfinite(rows).all(1))):
            raise TrainingError(
                f"Targets must be finite, but row {first + bad[0]} of {path} is not."
            )
        digest.update(rows.tobytes())
    return digest.hexdigest()[:16]
