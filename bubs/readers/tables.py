"""CSV and tab-separated files, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import util
from itertools import islice
from operator import ge
from pathlib import Path
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.readers.decoding import MAX_LINE_CHARACTERS, read_lines

_LINES_ABOVE_HEADER = 30
_NAME = re.compile(r"\s*[^\W\d][\w()/-]*( [^\W\d][\w()/-]*){0,2}\s*")

# The limit on a cell is a setting of the whole module, so bubs has an instance of its own.
_PARSER: Any = util.module_from_spec(util.find_spec("_csv"))  # type: ignore[arg-type]
_PARSER.__loader__.exec_module(_PARSER)
_PARSER.field_size_limit(MAX_LINE_CHARACTERS)


def read_table(
    path: Path, wanted: list[str], encoding: str | None
) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place and its cells in the `wanted` columns, the text's first."""
    top = [line[:100_000] for _, line in islice(read_lines(path, encoding), _LINES_ABOVE_HEADER)]
    if not "".join(top).strip():
        return
    at, mark, header = _find_header(top, wanted[0])
    columns = find_columns(header, wanted, str(path))
    if skipped := sum(bool(re.search(r"\w", line)) and line[:4] != "sep=" for line in top[:at]):
        warn(f"{path}: line {at + 1} is taken as the header. Lines skipped above it: {skipped}.")
    unquoted = re.sub(rf'(?m)(^|[{mark}])"([^"]|"")*"', r"\1", "".join(top[at:]))
    is_padded = f"{mark} " in unquoted.partition("\n")[0] or f'{mark} "' in unquoted
    at += "".join(header).count("\n")  # A quoted name may have line breaks.

    def rows(quoting: int) -> Iterator[tuple[str, list[str]]]:
        below = (line for _, line in islice(read_lines(path, encoding, newline=""), at + 1, None))
        style = {"delimiter": mark, "quoting": quoting, "skipinitialspace": is_padded}
        reader = _PARSER.reader(below, strict=True, **style)
        least = len(header) if quoting == csv.QUOTE_NONE else max(columns) + 1
        place, empty = f"{path}, line {at + 2}", {"", '""'} if quoting == csv.QUOTE_NONE else {""}
        try:
            for cells in reader:
                # In a table of one column, "" is how programs write an empty text.
                if set(map(str.strip, cells)) - empty or (cells == [""] and len(header) == 1):
                    if len(cells) < least or "".join(cells[len(header) :]).strip():
                        raise _PARSER.Error(f"{len(cells)} cells, but the header has {len(header)}")
                    yield (
                        place,
                        [
                            cells[columns[0]],
                            *(cells[n].strip() or cells[n].strip(" \t") for n in columns[1:]),
                        ],
                    )
                place = f"{path}, line {at + 2 + reader.line_num}"
        except _PARSER.Error as error:
            cause = str(error).replace("'\x1f'", "the line's end")
            raise InputFileError(f"{place}: {cause}. Check its quotes and separators.") from error

    def count(quoting: int) -> int:
        with suppress(InputFileError):
            return sum(1 for _ in rows(quoting))
        return -1

    # Spreadsheets quote cells in tab-separated files, but most programs never do. If every
    # line is a whole row, quote marks that would join or break lines are text.
    is_literal = mark == "\t" and count(csv.QUOTE_NONE) > count(csv.QUOTE_MINIMAL)
    yield from rows(csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL)


def find_columns(names: list[str], wanted_names: list[str], place: str) -> list[int]:
    """Return the index of the text's column and, if there is one, of the id's."""
    indices: list[int] = []
    for wanted in wanted_names:
        found = [index for index, name in enumerate(names) if name == wanted]
        found = found or [index for index, name in enumerate(names) if _key(name) == _key(wanted)]
        if len(found) != 1:
            raise InputFileError(
                f"{place} has {len(found) or 'no'} columns named {wanted!r}. Choose with "
                f"`{'id_column' if indices else 'column'}=` from: "
                f"{', '.join(map(repr, names))}. If the format is wrong, pass `format=`."
            )
        indices += found
    return indices


def _find_header(top: list[str], column: str) -> tuple[int, str, list[str]]:
    """Return the header's index, separator and cells: it is the first line to name the column."""
    splits = [
        (at, mark, next(_PARSER.reader(top[at : at + 9], delimiter=mark, skipinitialspace=True)))
        for at, line in enumerate(top)
        for mark in ",\t;|"
        if line.strip()
    ]
    naming = [each for each in splits if _key(column) in map(_key, each[2])]
    naming = [each for each in naming if each[0] == naming[0][0]]
    at, mark, cells = max(naming or splits, key=lambda each: _fullness(each[2]))
    # Under as full a line of names, the name is only a value, unless they are a header's two rows.
    has_number = any(cell.strip().isdigit() for cell in cells)
    is_header_like = len(cells) > 1 and not has_number
    is_set_apart = is_header_like and not re.search(r"\w", top[at - 1])
    for above, other_mark, others in [] if is_set_apart else splits:
        is_over_rows = above < at - (not has_number) and re.search(r"\w", top[above + 1])
        is_as_full = all(map(ge, _fullness(others)[has_number:], _fullness(cells)[has_number:]))
        if is_over_rows and other_mark == mark and is_as_full:
            return above, mark, others
    # In a table of one column, commas and semicolons are text.
    return at, mark if len(cells) > 1 else "\x1f", cells


def _fullness(cells: list[str]) -> tuple[int, int]:
    return sum(bool(_NAME.fullmatch(cell)) for cell in cells), len(cells)


def _key(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").replace("_", " ").casefold().split())
