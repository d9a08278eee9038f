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
from itertools import filterfalse, islice
from typing import Any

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
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("gb18030", "big5", "cp932", "cp949"),
)
_WESTERN = "Windows-1252"
_LEAST_CONFIDENCE = 0.05  # An answer on an accent or two is below it, and one on a word above.
_WORD = re.compile(rb"[@-\xff]+")  # The second byte of a Japanese letter may be any of these.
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
    number, name, is_legacy = 0, encoding, False
    try:
        with open_bytes(path) as stream:
            # UTF-16 must be known before lines are cut. Otherwise ASCII lines need no decision.
            name = encoding or _wide_encoding_of(path, stream.peek(4))
            text = io.TextIOWrapper(stream, name or "utf-8", _ESCAPE, newline)
            lines = iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), "")
            for number, line in enumerate(lines, 1):
                if not in_pieces:
                    check_length(line, f"{path}, line {number}")
                if not (name or lax or line.isascii()):
                    name = _encoding_of(path, line)
                    is_legacy = not name.lower().startswith("utf")
                if is_legacy:
                    line = line.encode(errors=_ESCAPE).decode(str(name), _ESCAPE)
                if not (lax or line.isascii()) and BAD_BYTE.search(line):
                    raise _refusal(path, f"line {number}: not valid {name}")
                yield number, line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError as error:
        raise _refusal(path, f"line {number + 1} or below: not valid {name}") from error
    except LookupError as error:
        raise InputFileError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from error
    if is_legacy:
        warn(f"{path} is not Unicode, and is read as {name}. If that is wrong, pass `encoding=`.")


@contextmanager
def open_bytes(path: PathLike | zipfile.Path) -> Iterator[Any]:
    """Open a file, a pipe or a member of a zip file, and decompress it if need be."""
    opener: Any = path.open if isinstance(path, zipfile.Path) else user_path(path).open
    try:
        with open(0, "rb", closefd=False) if path is STANDARD_INPUT else opener("rb") as file:
            head = file.peek(16)
            signature = next((pattern for pattern in _OPENERS if re.match(pattern, head)), None)
            yield _OPENERS[signature](file) if signature else file
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputFileError(f"{path} cannot be decompressed: {error}") from error


def check_length(text: str, place: str) -> None:
    """Refuse a line, or one text, that is over the limit."""
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputFileError(
            f"{place}: over {MAX_LINE_CHARACTERS:,} characters. Break it into lines."
        )


def _wide_encoding_of(path: object, head: bytes) -> str | None:
    """Return the encoding of a file that begins with a wide byte-order mark, or has NUL bytes."""
    if not re.search(rb"\0|^\xff\xfe|^\xfe\xff", head):
        return None
    name = _detect(head)
    if name is None or not name.lower().startswith("utf"):
        raise _refusal(path, "NUL bytes, as in a binary file or in UTF-16")
    return name


def _encoding_of(path: Any, first: str) -> str:
    """Return a file's encoding, given its first line that is not ASCII. A pipe shows no more."""
    if not BAD_BYTE.search(first):
        return "utf-8"
    later: list[str] = []
    is_file = not isinstance(path, zipfile.Path) and path is not STANDARD_INPUT
    if is_file and user_path(path).is_file():
        lines = (line for _, line in read_lines(path, "utf-8", lax=True, in_pieces=True))
        later = list(islice(filterfalse(str.isascii, lines), 1, _LINES_SAMPLED))
    # The later lines are asked, so that one stray byte does not decide for a file in UTF-8.
    # ASCII words are left out, as they would drown the others.
    content = "".join(later or [first]).encode(errors=_ESCAPE)
    words = (word for word in _WORD.findall(content) if not word.isascii())
    return _detect(b" ".join(words) + b"\n") or _WESTERN


@lru_cache(64)  # Commands read a file more than once.
def _detect(sample: bytes) -> str | None:
    import chardet  # It is slow to import, and UTF-8 does not need it.

    answer = chardet.detect(sample, include_encodings=_ENCODINGS)
    return answer["encoding"] if answer["confidence"] >= _LEAST_CONFIDENCE else None


def _refusal(path: object, cause: str) -> InputFileError:
    return InputFileError(f"{path}, {cause}. Name the encoding with `encoding=`.")
