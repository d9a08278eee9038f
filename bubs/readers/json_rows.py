"""JSON Lines, and JSON files that hold one array."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from bubs.errors import InputFileError
from bubs.files import PathLike
from bubs.readers.decoding import check_length, read_lines
from bubs.readers.tables import find_columns

# Numbers stay as they were written, so that an id keeps its digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
_VISIBLE = re.compile(r"\S")


def read_json_rows(
    path: Path, wanted: list[str], encoding: str | None
) -> Iterator[tuple[str, list[str]]]:
    """Yield each object's place and `wanted` fields. A string stands for `{"text": ...}`."""
    for place, value in read_json_values(path, encoding):
        fields = {"text": value} if isinstance(value, str) else value
        if not isinstance(fields, dict):
            raise InputFileError(f'{place}: expected an object, as in {{"text": "..."}}.')
        values = list(fields.values())
        columns = find_columns(list(fields), wanted, place)
        yield place, [_text(values[at], place) for at in columns]


def read_json_values(path: PathLike, encoding: str | None) -> Iterator[tuple[str, Any]]:
    """Yield each line's or item's place, for messages, and its value. Numbers come as strings."""
    # Joining files leaves their byte-order marks at the start of lines.
    pieces = read_lines(path, encoding, in_pieces=True)
    lines = ((number, line.removeprefix("\ufeff")) for number, line in pieces)
    for index, (number, line) in enumerate(each for each in lines if each[1].strip()):
        if index == 0 and (line.lstrip().startswith("[") or line.strip(" ") == "{\n"):
            whole = "".join(chain("\n" * (number - 1), [line], (rest for _, rest in lines)))
            values = _parse(whole, f"{path}: not one JSON array, or cut short")
            items = values[0] if len(values) == 1 and isinstance(values[0], list) else values
            yield from ((f"{path}, item {count}", item) for count, item in enumerate(items, 1))
        else:
            check_length(line, place := f"{path}, line {number}")
            complaint = f"{place}: not one JSON value to a line, nor one array"
            if len(values := _parse(line, complaint, number)) > 1:
                raise InputFileError(f"{complaint}.")
            yield place, values[0]


def _parse(text: str, complaint: str, first_line: int = 1) -> list[Any]:
    """Return the values that follow each other in a text."""
    values, end = [], 0
    try:
        while start := _VISIBLE.search(text, end):
            value, end = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputFileError(f"{complaint} ({error.msg}: {place}).") from error
    except (ValueError, RecursionError) as error:
        raise InputFileError(f"{complaint} ({error}).") from error
    return values


def _text(value: object, place: str) -> str:
    if not isinstance(value, str | None):
        raise InputFileError(f"{place}: expected text, but found a {type(value).__name__}.")
    check_length(value or "", place)
    if value and (half := re.search("[\ud800-\udfff]", value)):
        raise InputFileError(f"{place}: character {half.start()} is half of an emoji, {half[0]!a}.")
    return value or ""
