"""The documents in users' files. Every command reads its input through this module."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import is_normalized

from bubs.errors import InputFileError, warn
from bubs.readers.conll import conll_tokens
from bubs.readers.decoding import read_lines
from bubs.readers.json_rows import read_json_rows
from bubs.readers.sources import files_in, format_named, is_pipe, may_be_text, name_of
from bubs.readers.tables import read_table
from bubs.text.tokenizers import DEFAULT_SPLIT
from bubs.text.tokens import TokenizedText, join_tokens, split_text

FORMATS = ("text", "document", "conll", "csv", "jsonl")
DEFAULT_COLUMN = "text"

_BRAT_SETTINGS = ("annotation.conf", "visual.conf", "tools.conf", "kb_shortcuts.conf")
_JSON_START = re.compile(r'\[?\s*\{\s*"')


@dataclass(frozen=True)
class Record:
    """One document: a line, a file, a cell, a JSON field, or a CoNLL sentence with its tokens."""

    text: str
    id: str | None = None
    tokens: list[str] | None = None
    # Not in the repr, whose hash tells whether a stored run can be resumed.
    file: str | None = field(default=None, repr=False)

    def tokenized(
        self, tokenizer: str, split: str = DEFAULT_SPLIT, knows_abbreviations: bool = True
    ) -> TokenizedText:
        if self.tokens is None:
            return split_text(self.text, tokenizer, split, knows_abbreviations)
        return join_tokens(self.tokens)


class Documents:
    """Texts and then files, in constant memory. They can be read again unless `is_stream`.

    Args:
        paths: Files, folders and pipes. The attribute lists each folder's files in its place.
        names: What the user calls a path, where that is a copy of a pipe.
        leave_out: Files and folders that are no input, though they lie in one of the folders.
    """

    def __init__(
        self,
        paths: Sequence[Path] = (),
        texts: Sequence[str] = (),
        format: str | None = None,
        column: str | None = None,
        id_column: str | None = None,
        encoding: str | None = None,
        names: Mapping[Path, str] | None = None,
        leave_out: Sequence[Path] = (),
    ) -> None:
        self.texts, self.format, self.encoding = texts, format, encoding
        self.column, self.id_column = column, id_column
        self._names = names or {}
        files = [(file, path) for path in paths for file in files_in([path], leave_out)]
        self._files = _without_brat_files(files)
        self.paths = [file for file, _ in self._files]
        self.has_ids = bool(id_column) or format == "document"
        self.has_files = len(paths) > 1 or self.paths != list(paths)
        self.is_stream = any(map(is_pipe, paths))

    def __iter__(self) -> Iterator[Record]:
        if self.texts and self.id_column:
            raise ValueError("`id_column=` needs a CSV or JSON Lines file, but a text is given.")
        for text in self.texts:
            yield Record(text, "" if self.has_ids else None, file="" if self.has_files else None)
        for path, given in self._files:
            file, is_composed = self._names.get(path) or name_of(path), True
            name = Path(file).name if path == given else name_of(path.relative_to(given))
            for record in self._read(path, name):
                is_composed = is_composed and check_composed(record.text, file)
                yield replace(record, file=file) if self.has_files else record

    def _read(self, path: Path, name: str) -> Iterator[Record]:
        if not self.format and not may_be_text(path):
            raise InputFileError(f"{path} is not a text file. Save it as CSV or as plain text.")
        has_columns = bool(self.column or self.id_column)
        kind = format_of(path, self.format, has_columns)
        if kind in ("csv", "jsonl"):
            columns = list(filter(None, (self.column or DEFAULT_COLUMN, self.id_column)))
            rows = (read_table if kind == "csv" else read_json_rows)(path, columns, self.encoding)
            return (Record(row[0], row[1] if self.id_column else None) for _, row in rows)
        if has_columns:
            raise InputFileError(f"{path} is read as {kind}, which has no named columns.")
        if kind == "conll":
            # A pipe's first sentence must not wait for later ones.
            sentences = conll_tokens(path, self.encoding, 1 if is_pipe(path) else 50)
            return (Record(" ".join(tokens), tokens=tokens) for tokens in sentences)
        if kind == "document":
            lines = read_lines(path, self.encoding, newline="")
            return iter([Record("".join(line for _, line in lines), name)])
        return self._lines(path)

    def _lines(self, path: Path) -> Iterator[Record]:
        for number, line in read_lines(path, self.encoding):
            if number == 1 and not self.format and _JSON_START.match(line):
                warn(f"{path.name} is read as plain text. If it is JSON, pass `format=jsonl`.")
            if line.removeprefix("\ufeff").strip():
                yield Record(line.removesuffix("\n"))


def _without_brat_files(files: list[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
    """Leave out brat's annotations and settings, which lie among its texts. One alone is read."""
    brat = [file for file, _ in files if file.suffix == ".ann" or file.name in _BRAT_SETTINGS]
    if not brat or len(brat) == len(files):
        return files
    warn(f"Left out {len(brat):,} file(s) of brat's annotations and settings, the first {brat[0]}.")
    skipped = set(brat)
    return [(file, path) for file, path in files if file not in skipped]


def check_composed(text: str, file: object) -> bool:
    """Return whether a text is in NFC, with a warning if it is not."""
    if not (is_composed := is_normalized("NFC", text)):
        warn(
            f"{file} has accents stored apart from their letters, which a model reads "
            "as characters of their own. Normalize it to NFC for the usual vectors."
        )
    return is_composed


def format_of(path: Path, format: str | None, has_columns: bool) -> str:
    """Return the format in which a file is read."""
    return format or format_named(path) or ("csv" if has_columns else "text")
