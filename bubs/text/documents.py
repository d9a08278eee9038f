"""The documents in users' files. Every command reads its input through this module."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.text.conll import iterate_conll
from bubs.text.decoding import MAX_LINE_CHARACTERS, format_suffix, read_lines
from bubs.text.tokens import TokenizedText, join_tokens, tokenize

FORMATS = ("text", "conll", "csv", "jsonl")
DEFAULT_COLUMN = "text"

_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".tab": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_SUFFIXES[".json"] = "jsonl"
_CONLL_NAME = re.compile(r"\.(conll\w*|iob2?|bio|bioes)(\.|$)")
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".parquet", ".zip", ".npz")
_DELIMITERS = (",", "\t", ";", "|")
_LINES_ABOVE_HEADER = 30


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
        readers = {
            "text": self._text,
            "conll": self._conll,
            "csv": self._table,
            "jsonl": self._json,
        }
        for path in self.paths:
            kind = self.format or self._format_of(path)
            if kind in ("text", "conll") and (self.column or self.id_column):
                raise InputFileError(f"{path} is read as {kind}, which has no named columns.")
            yield from readers[kind](path)

    def _format_of(self, path: Path) -> str:
        suffix = format_suffix(path)
        if suffix in _NOT_TEXT:
            raise InputFileError(f"{path} is not a text file. Save it as CSV or as plain text.")
        if suffix in _SUFFIXES:
            return _SUFFIXES[suffix]
        if _CONLL_NAME.search(path.name.lower()):
            return "conll"
        return "csv" if self.column or self.id_column else "text"

    def _text(self, path: Path) -> Iterator[Record]:
        lines = read_lines(path, self.encoding)
        return (Record(line.removesuffix("\n")) for _, line in lines if line.strip())

    def _conll(self, path: Path) -> Iterator[Record]:
        sentences = iterate_conll(path, None, None, self.encoding)
        return (Record(" ".join(tokens), tokens=tokens) for tokens, _ in sentences)

    def _json(self, path: Path) -> Iterator[Record]:
        for number, line in read_lines(path, self.encoding):
            if not line.strip():
                continue
            place = f"{path}, line {number}"
            try:
                fields = json.loads(line, parse_int=str, parse_float=str)
            except (ValueError, RecursionError) as error:
                raise InputFileError(f"{place}: not one JSON value to a line ({error}).") from error
            fields = {DEFAULT_COLUMN: fields} if isinstance(fields, str) else fields
            if not isinstance(fields, dict):
                raise InputFileError(
                    f'{place}: expected one object to a line, as in {{"text": "..."}}.'
                )
            values = list(fields.values())
            cells = [_json_text(values[at], place) for at in self._find(list(fields), place)]
            yield Record(cells[0], cells[1] if self.id_column else None)

    def _table(self, path: Path) -> Iterator[Record]:
        lines = list(islice(read_lines(path, self.encoding), _LINES_ABOVE_HEADER))
        if not any(line.strip() for _, line in lines):
            return
        number, delimiter, header = _find_header(path, lines, self.column or DEFAULT_COLUMN)
        columns = self._find(header, str(path))

        def rows(quoting: Any) -> Iterator[list[str]]:
            below = (line for _, line in islice(read_lines(path, self.encoding), number, None))
            csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
            reader = csv.reader(
                below, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True
            )
            least = len(header) if quoting == csv.QUOTE_NONE else max(columns) + 1
            first = number + 1
            try:
                for cells in reader:
                    # In a table of one column, "" is how programs write an empty text.
                    if "".join(cells).strip() or (cells == [""] and len(header) == 1):
                        if len(cells) < least or "".join(cells[len(header) :]).strip():
                            raise csv.Error(f"{len(cells)} cells, but the header has {len(header)}")
                        yield cells
                    first = number + reader.line_num + 1
            except csv.Error as error:
                raise InputFileError(
                    f"{path}, line {first}: {error}. Check the row's quote marks and separators."
                ) from error

        # Spreadsheets quote cells in tab-separated files, but most programs never do. If every
        # line is a whole row, quote marks that would join or break lines are text.
        is_literal = delimiter == "\t" and (
            _count(rows(csv.QUOTE_NONE)) > _count(rows(csv.QUOTE_MINIMAL))
        )
        for cells in rows(csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL):
            yield Record(cells[columns[0]], cells[columns[1]].strip() if self.id_column else None)

    def _find(self, names: list[str], place: str) -> list[int]:
        """Return the index of the text's column and, if there is one, of the id's."""
        indices: list[int] = []
        for wanted in filter(None, (self.column or DEFAULT_COLUMN, self.id_column)):
            found = [index for index, name in enumerate(names) if name == wanted]
            found = found or [
                index for index, name in enumerate(names) if _key(name) == _key(wanted)
            ]
            if len(found) != 1:
                raise InputFileError(
                    f"{place} has {len(found) or 'no'} columns named {wanted!r}. Choose with "
                    f"{'--id-column' if indices else '--column'} from: "
                    f"{', '.join(map(repr, names))}. If the format is wrong, pass --format."
                )
            indices += found
        return indices


def _find_header(
    path: Path, lines: list[tuple[int, str]], column: str
) -> tuple[int, str, list[str]]:
    """Return the number, delimiter and cells of the first line that names the column."""
    candidates = [
        (number, mark, next(csv.reader([line[:100_000]], delimiter=mark, skipinitialspace=True)))
        for number, line in lines
        for mark in _DELIMITERS
        if line.strip()
    ]
    naming = [each for each in candidates if _key(column) in map(_key, each[2])]
    naming = [each for each in naming if each[0] == naming[0][0]]
    # Without the name, the first of the fullest lines is the best guess to show in the error.
    number, delimiter, cells = max(naming or candidates, key=lambda each: _count_names(each[2]))
    for above, mark, others in candidates:
        if above < number and mark == delimiter and _count_names(others) >= max(2, len(cells)):
            if any(cell.strip().isdigit() for cell in cells):
                return above, mark, others  # The name was only a value in a row.
            warn(f"{path}: line {number} is taken as the header, and the lines above as a title.")
            break
    # In a table of one column, commas and semicolons are text.
    return number, delimiter if len(cells) > 1 else "\x1f", cells


def _count_names(cells: list[str]) -> int:
    return sum(0 < len(cell.split()) <= 3 for cell in cells)


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _count(rows: Iterable[list[str]]) -> int:
    """Count rows, or return -1 if they cannot be read."""
    with suppress(InputFileError):
        return sum(1 for _ in rows)
    return -1


def _json_text(value: object, place: str) -> str:
    if not isinstance(value, str | None):
        raise InputFileError(f"{place}: expected text, but found a {type(value).__name__}.")
    if value and (half := re.search("[\ud800-\udfff]", value)):
        raise InputFileError(f"{place}: character {half.start()} is half of an emoji, {half[0]!a}.")
    return value or ""
