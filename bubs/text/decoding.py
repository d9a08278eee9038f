"""From a user's file, plain or compressed, to numbered lines of text."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from bubs.errors import InputFileError, warn
from bubs.files import PathLike

MAX_LINE_CHARACTERS = 10_000_000

COMPRESSED = (".gz", ".bz2", ".xz")
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_SAMPLE_BYTES = 200_000


def format_suffix(path: PathLike) -> str:
    """Return the suffix that tells a file's format: `.csv` for `a.CSV` and `a.csv.gz`."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield `(line number, line)`. Every kind of line end arrives as one newline."""
    with open(path, "rb") as file:
        opener = _OPENERS.get(file.read(3), open)
    number = 0
    try:
        with opener(path, "rb") as stream:
            encoding = encoding or _detect_encoding(stream, path)
            stream.seek(0)
            # Escaping lets a bad byte be blamed on its own line, not on the block around it.
            with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
                lines = iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), "")
                for number, line in enumerate(lines, 1):
                    _check_line(line, path, number)
                    yield number, line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputFileError(
            f"{path}, line {number or 1}: not valid {encoding}. Name the encoding with --encoding."
        ) from error
    except LookupError as error:
        raise InputFileError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from error
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise InputFileError(f"{path} cannot be decompressed: {error}") from error


@contextmanager
def rereadable(name: str) -> Iterator[Path]:
    """Yield a path that can be read twice: `-` (standard input) and pipes are copied to disk."""
    if name != "-" and not Path(name).is_fifo():
        yield Path(name)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stdin" if name == "-" else Path(name).name)
        with path.open("wb") as copy, sys.stdin.buffer if name == "-" else open(name, "rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        try:
            yield path
        except InputFileError as error:
            known_as = "standard input" if name == "-" else name
            raise InputFileError(str(error).replace(str(path), known_as)) from error


def _detect_encoding(stream: BinaryIO, path: PathLike) -> str:
    # The detector reads only a sample, and ASCII lines would tell it nothing.
    sample = bytearray()
    for line in iter(partial(stream.readline, _SAMPLE_BYTES), b""):
        if sample or not line.isascii() or b"\0" in line:
            sample += line
        if len(sample) >= _SAMPLE_BYTES:
            break
    if not sample:
        return "utf-8"
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputFileError(
            f"{path} does not look like text. Save it as UTF-8 text, or pass --encoding."
        )
    if not encoding.lower().startswith("utf"):
        warn(
            f"{path} is not Unicode, and is read as {encoding}. If that is wrong, pass --encoding."
        )
    return encoding


def _check_line(line: str, path: PathLike, number: int) -> None:
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputFileError(
            f"{path}, line {number}: over {MAX_LINE_CHARACTERS:,} characters. Break it into lines."
        )
    line.encode()  # Raises on an escaped byte.
