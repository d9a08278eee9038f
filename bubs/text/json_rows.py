"""JSON Lines, and JSON files that hold one array."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from bubs.errors import InputFileError
from bubs.text.decoding import read_lines
from bubs.text.tables import find_columns


def read_json_rows(path: Path, wanted: list[str], encoding: str | None) -> Iterator[list[str]]:
    """Yield each object's `wanted` fields as text. A string stands for `{"text": ...}`."""
    for place, value in _values(path, encoding):
        fields = {"text": value} if isinstance(value, str) else value
        if not isinstance(fields, dict):
            raise InputFileError(f'{place}: expected an object, as in {{"text": "..."}}.')
        values = list(fields.values())
        yield [_text(values[at], place) for at in find_columns(list(fields), wanted, place)]


def _values(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    lines = read_lines(path, encoding)
    for index, (number, line) in enumerate(each for each in lines if each[1].strip()):
        if index == 0 and line.lstrip().startswith("["):
            whole = "".join(chain("\n" * (number - 1), [line], (rest for _, rest in lines)))
            items = _parse(whole, f"{path}: not one JSON array")
            yield from ((f"{path}, item {count}", item) for count, item in enumerate(items, 1))
        else:
            place = f"{path}, line {number}"
            yield place, _parse(line, f"{place}: not one JSON value to a line, nor one array")


def _parse(text: str, complaint: str) -> Any:
    try:
        # Numbers stay as they were written, so that an id keeps its digits.
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise InputFileError(f"{complaint} ({error}).") from error


def _text(value: object, place: str) -> str:
    if not isinstance(value, str | None):
        raise InputFileError(f"{place}: expected text, but found a {type(value).__name__}.")
    if value and (half := re.search("[\ud800-\udfff]", value)):
        raise InputFileError(f"{place}: character {half.start()} is half of an emoji, {half[0]!a}.")
    return value or ""
