"""From a user's file or pipe, plain or compressed, to numbered lines of text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import filterfalse, islice, takewhile
from typing import Any

import chardet

from bubs.errors import InputFileError, warn
from bubs.files import PathLike, user_path
from bubs.readers.sources import STANDARD_INPUT

MAX_LINE_CHARACTERS = 10_000_000
BAD_BYTE = re.compile("[\udc80-\udcff]")

_OPENERS: dict[bytes, Callable[..., Any]] = {  # By whole signatures, as a pipe has no name.
    rb"\x1f\x8b\x08": gzip.open,
    rb"(?s)BZh\d(1AY&SY....[\0-\x06]|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ESCAPE = "surrogateescape"  # Lets a bad byte be blamed on its line, not on the block around it.
_LINES_SAMPLED = 100


def read_lines(
    path: PathLike | zipfile.Path,
    encoding: str | None = None,
    *,
    newline: str | None = None,
    lax: bool = False,
    in_pieces: bool = False,
) -> Iterator[tuple[int, str]]:
    """Yield numbered lines as they arrive.

    With `lax`, guess nothing and keep each `BAD_BYTE`. With `in_pieces`, a line over the limit is
    not refused, but comes as several.
    """
    number, name = 0, encoding
    try:
        with open_bytes(path) as stream:
            # UTF-16 must be known before lines are cut. Otherwise ASCII lines need no decision.
            head = b"" if encoding else stream.peek(4)
            if re.search(rb"\0|^\xff\xfe|^\xfe\xff", head) and not (name := _detect(head)):
                raise _refusal(path, "NUL bytes, as in a binary file or in UTF-16")
            text = io.TextIOWrapper(stream, name or "utf-8", _ESCAPE, newline)
            lines = iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), "")
            for number, line in enumerate(lines, 1):
                if not in_pieces:
                    check_length(line, f"{path}, line {number}")
                if not (name or lax or line.isascii()):
                    name = _encoding_of(path, line)
                if not encoding and name == "Windows-1252":
                    line = line.encode(text.encoding, _ESCAPE).decode(name, _ESCAPE)
                if not (lax or line.isascii()) and BAD_BYTE.search(line):
                    raise _refusal(path, f"line {number}: not valid {name}")
                yield number, line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError as error:
        raise _refusal(path, f"line {number + 1} or below: not valid {name}") from error
    except LookupError as error:
        raise InputFileError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from error
    if not encoding and name == "Windows-1252":
        warn(f"{path} is not Unicode, and is read as {name}. If that is wrong, pass `encoding=`.")


@contextmanager
def open_bytes(path: PathLike | zipfile.Path) -> Iterator[Any]:
    """Open a file, a pipe or a member of a zip file, and decompress it if need be."""
    opener: Any = path.open if isinstance(path, zipfile.Path) else user_path(path).open
    try:
        with open(0, "rb", closefd=False) if path is STANDARD_INPUT else opener("rb") as file:
            yield next((_OPENERS[s](file) for s in _OPENERS if re.match(s, file.peek(16))), file)
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputFileError(f"{path} cannot be decompressed: {error}") from error


def check_length(text: str, place: str) -> None:
    """Refuse a line, or one text, that is over the limit."""
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputFileError(
            f"{place}: over {MAX_LINE_CHARACTERS:,} characters. Break it into lines."
        )


def _encoding_of(path: Any, first: str) -> str:
    """UTF-8 stands if most lines with accents are valid in it. A pipe shows only the first."""
    sample = [first]
    if (
        not isinstance(path, zipfile.Path)
        and user_path(path).is_file()
        and path is not STANDARD_INPUT
    ):
        lines: Iterator[str] = (
            line for _, line in read_lines(path, "utf-8", lax=True, in_pieces=True)
        )
        lines = takewhile(lambda line: len(line) <= MAX_LINE_CHARACTERS, lines)
        sample = list(islice(filterfalse(str.isascii, lines), _LINES_SAMPLED)) or sample
    others = [line[found.start() :][:1000] for line in sample if (found := BAD_BYTE.search(line))]
    is_other = 2 * len(others) >= len(sample)
    return (is_other and _detect("".join(others).encode(errors=_ESCAPE))) or "utf-8"


@lru_cache(1024)  # Commands read a file more than once.
def _detect(sample: bytes) -> str | None:
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]


def _refusal(path: object, cause: str) -> InputFileError:
    return InputFileError(f"{path}, {cause}. Name the encoding with `encoding=`.")
