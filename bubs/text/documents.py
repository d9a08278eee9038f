"""The documents in users' files. Every command reads its input through this module."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import is_normalized

from bubs.errors import InputFileError, warn
from bubs.text.conll import iterate_conll
from bubs.text.decoding import format_suffix, read_lines
from bubs.text.json_rows import read_json_rows
from bubs.text.tables import read_table
from bubs.text.tokens import TokenizedText, join_tokens, tokenize

FORMATS = ("text", "conll", "csv", "jsonl")
DEFAULT_COLUMN = "text"

_SUFFIXES = dict.fromkeys((".csv", ".tsv", ".tab"), "csv")
_SUFFIXES |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
_CONLL_NAME = re.compile(r"\.(conll\w*|iob2?|bio|bioes)(\.|$)")
_JSON_START = re.compile(r'\[?\s*\{\s*"')
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".parquet", ".zip", ".npz")


@dataclass(frozen=True)
class Record:
    """One document: a line, a cell, a JSON field, or a CoNLL sentence with its own tokens."""

    text: str
    id: str | None = None
    tokens: list[str] | None = None

    def tokenized(self, tokenizer: str) -> TokenizedText:
        return tokenize(self.text, tokenizer) if self.tokens is None else join_tokens(self.tokens)


@dataclass(frozen=True)
class Documents:
    """Texts and then files, which can be read any number of times, in constant memory."""

    paths: Sequence[Path] = ()
    texts: Sequence[str] = ()
    format: str | None = None
    column: str | None = None
    id_column: str | None = None
    encoding: str | None = None

    def __iter__(self) -> Iterator[Record]:
        if self.texts and self.id_column:
            raise ValueError(
                "--id-column needs a CSV or JSON Lines file, and --text has no columns."
            )
        yield from map(Record, self.texts)
        for path in self.paths:
            is_composed = True
            for record in self._read(path):
                if is_composed and not (is_composed := is_normalized("NFC", record.text)):
                    warn(
                        f"{path} has accents stored apart from their letters, which a model reads "
                        "as characters of their own. Normalize it to NFC for the usual vectors."
                    )
                yield record

    def _read(self, path: Path) -> Iterator[Record]:
        kind = self.format or self._format_of(path)
        if kind in ("csv", "jsonl"):
            columns = list(filter(None, (self.column or DEFAULT_COLUMN, self.id_column)))
            rows = (read_table if kind == "csv" else read_json_rows)(path, columns, self.encoding)
            return (Record(row[0], row[1] if self.id_column else None) for row in rows)
        if self.column or self.id_column:
            raise InputFileError(f"{path} is read as {kind}, which has no named columns.")
        if kind == "conll":
            sentences = iterate_conll(path, None, None, self.encoding)
            return (Record(" ".join(tokens), tokens=tokens) for tokens, _ in sentences)
        lines = read_lines(path, self.encoding)
        return (Record(line.removesuffix("\n")) for _, line in lines if line.strip())

    def _format_of(self, path: Path) -> str:
        if format_suffix(path) in _NOT_TEXT:
            raise InputFileError(f"{path} is not a text file. Save it as CSV or as plain text.")
        if kind := format_named(path):
            return kind
        if self.column or self.id_column:
            return "csv"
        if any(_JSON_START.match(line) for _, line in islice(read_lines(path, self.encoding), 1)):
            warn(f"{path.name} is read as plain text. If it is JSON, pass --format jsonl.")
        return "text"


def format_named(path: Path) -> str | None:
    """Return the format that a file's name tells, if it tells one."""
    is_conll = _CONLL_NAME.search(path.name.lower())
    return _SUFFIXES.get(format_suffix(path), "conll" if is_conll else None)
