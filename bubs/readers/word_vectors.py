"""Tables of word vectors, as GloVe, word2vec and fastText publish them."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Floats
from bubs.errors import InputFileError, warn
from bubs.files import PathLike
from bubs.readers.decoding import BAD_BYTE, open_bytes, read_lines
from bubs.readers.sources import rereadable

_HEADER = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,18})\s*")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_FRACTION = re.compile(r"[-+]?\d*\.\d+(e[-+]?\d+)?")
_ROW_END = re.compile(rb"(?m)[ \t][-+.\deE]*\d[ \t\r]*$|\A\s*\Z")
_FASTTEXT_MAGIC = bytes.fromhex("ba164f2f")
_LONGEST_WORD, _WIDEST = 1000, 2**16
_ROWS_SAMPLED = 100
_FEW_ROWS = 100  # More broken rows than this, and than whole ones, mean another kind of file.
_ADVICE = "If the encoding is wrong, name it with `bubs.read_word_vectors(encoding=)`."


def read_vector_rows(path: PathLike, encoding: str | None) -> Iterator[tuple[str, Floats]]:
    """Yield each word and its vector. Published tables have broken rows, which get a warning."""
    with rereadable(str(path)) as given, open_bytes(source := _table_in(given)) as stream:
        first = stream.readline(100)
        if first.startswith(_FASTTEXT_MAGIC):
            raise InputFileError(f"{path} is a whole fastText model. Use the .vec file beside it.")
        header = _HEADER.fullmatch(first.decode("latin-1"))
        if header and not _ROW_END.search(stream.read(2**16)):
            stream.seek(len(first))
            yield from _binary_rows(path, stream, int(header[1]), int(header[2]), encoding)
        else:
            yield from _text_rows(source, encoding)


def _table_in(path: Path) -> Any:
    """Return the file, or the table in a zip file, which `glove.zip/50d.txt` can name."""
    archive = path if path.exists() else path.parent
    if zipfile.is_zipfile(archive):
        root = zipfile.Path(archive)
        members = [each for each in root.iterdir() if each.is_file()]
        found = [each for each in members if archive == path or each.name == path.name]
        if len(found) == 1:
            return found[0]
        names = ", ".join(each.name for each in members[:10])
        raise InputFileError(f"{archive} holds {names}. Name one table, as {archive}/NAME.")
    if not path.exists():
        raise FileNotFoundError(
            f"There is no file {path}. bubs downloads no word vectors, so give it a file, such as "
            "those at nlp.stanford.edu/projects/glove or fasttext.cc/docs/en/crawl-vectors.html."
        )
    return path


def _binary_rows(
    path: PathLike, stream: Any, count: int, dim: int, encoding: str | None
) -> Iterator[tuple[str, Floats]]:
    """In word2vec's layout, a word and a space are followed by its numbers as float32."""
    for number in range(1, count + 1):
        spelling = b"".join(islice(iter(lambda: stream.read(1), b" "), _LONGEST_WORD))
        numbers = stream.read(4 * min(dim, _WIDEST))
        if len(numbers) < 4 * dim or not dim:
            raise InputFileError(
                f"{path} ends in row {number:,} of the {count:,} that it declares."
            )
        word = spelling.lstrip(b"\n").decode(encoding or "utf-8", "surrogateescape")
        if np.isfinite(vector := np.frombuffer(numbers, "<f4")).all() and not BAD_BYTE.search(word):
            yield word, vector
        else:
            warn(f"{path}, row {number} is left out: its word or a number is broken. {_ADVICE}")


def _text_rows(path: Any, encoding: str | None) -> Iterator[tuple[str, Floats]]:
    lines = (each for each in read_lines(path, encoding, lax=True) if each[1].strip())
    sample = list(islice(lines, _ROWS_SAMPLED))
    header = _HEADER.fullmatch(sample[0][1]) if sample else None
    sample = sample[1:] if header else sample
    widths = Counter(filter(None, (_width(_cells(line)) for _, line in sample)))
    declared_rows, declared_width = map(int, header.groups()) if header else (0, 0)
    dim = (
        declared_width
        if declared_width in widths
        else max(widths, key=widths.__getitem__, default=0)
    )
    whole = broken = 0
    for number, line in chain(sample, lines) if dim else ():
        is_text = line.isascii() or not BAD_BYTE.search(line)
        if is_text and (row := _row(line, dim)):
            whole += 1
            yield row
            continue
        broken += 1
        if broken > max(_FEW_ROWS, whole):
            raise InputFileError(f"{path}: most rows up to line {number} are broken. {_ADVICE}")
        cause = (
            f"not valid {encoding or 'UTF-8'}" if not is_text else f"not a word and {dim} numbers"
        )
        warn(f"{path}, line {number} is left out: it is {cause}." + f" {_ADVICE}" * (not is_text))
    if not whole:
        raise InputFileError(
            f"{path} holds no word vectors. Each line must be text: a word, and then its numbers."
        )
    if whole + broken < declared_rows:
        warn(
            f"{path} ends after {whole + broken:,} of the {declared_rows:,} rows that it declares."
        )


def _cells(line: str) -> list[str]:
    """Split at spaces and tabs alone. A line that begins with one has an empty first cell."""
    return re.split("[ \t]+", line.rstrip(" \t\n"))


def _width(cells: list[str]) -> int:
    """Count the numbers at the end of a row, whose first cell is always its word."""
    ends = (count for count, cell in enumerate(cells[:0:-1]) if not _NUMBER.fullmatch(cell))
    return next(ends, len(cells) - 1)


def _row(line: str, dim: int) -> tuple[str, Floats] | None:
    cells = _cells(line)
    pieces = cells[:-dim]
    # A few of GloVe's words contain spaces, and in some tables a space is a word.
    word = " ".join(pieces).lstrip(" ") or line[: len(line) - len(line.lstrip(" \t"))][:-1]
    if not (pieces and word) or (" " in word and _FRACTION.fullmatch(pieces[-1])):
        return None
    with suppress(ValueError), np.errstate(over="ignore"):
        if np.isfinite(vector := np.array(cells[-dim:], np.float32)).all():
            return word, vector
    return None
