"""CSV and tab-separated files, as programs and spreadsheets write them."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.text.decoding import MAX_LINE_CHARACTERS, read_lines

_DELIMITERS = (",", "\t", ";", "|")
_LINES_ABOVE_HEADER = 30


def read_table(path: Path, wanted: list[str], encoding: str | None) -> Iterator[list[str]]:
    """Yield each row's cells in the `wanted` columns, of which the first is the text's."""
    lines = list(islice(read_lines(path, encoding), _LINES_ABOVE_HEADER))
    if not any(line.strip() for _, line in lines):
        return
    number, delimiter, header = _find_header(path, lines, wanted[0])
    columns = find_columns(header, wanted, str(path))

    def rows(quoting: Any) -> Iterator[list[str]]:
        below = (line for _, line in islice(read_lines(path, encoding), number, None))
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
        yield [cells[columns[0]], *(cells[column].strip() for column in columns[1:])]


def find_columns(names: list[str], wanted_names: list[str], place: str) -> list[int]:
    """Return the index of the text's column and, if there is one, of the id's."""
    indices: list[int] = []
    for wanted in wanted_names:
        found = [index for index, name in enumerate(names) if name == wanted]
        found = found or [index for index, name in enumerate(names) if _key(name) == _key(wanted)]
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
