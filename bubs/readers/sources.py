"""Where input comes from: files, folders and pipes, and the format that a name tells."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bubs.errors import InputFileError, warn
from bubs.files import PathLike, user_path

STANDARD_INPUT = Path("standard input")  # This very object stands for it, and no equal path.
COMPRESSED = (".gz", ".bz2", ".xz")

_FORMATS = dict.fromkeys((".csv", ".tsv", ".tab"), "csv")
_FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
_CONLL_NAME = re.compile(r"\.(conll\w*|\w+_conll|iob2?|bio|bioes|bmes)(\.|$)")
_NOT_TEXT = re.compile(r"\.(xlsx?|ods|docx|pdf|parquet|spacy|zip|npz|npy|png|jpe?g|gif)")


def format_named(path: Path) -> str | None:
    """Return the format that a file's name tells, if it tells one."""
    is_conll = _CONLL_NAME.search(path.name.lower())
    return _FORMATS.get(_format_suffix(path), "conll" if is_conll else None)


def may_be_text(path: Path) -> bool:
    """Whether a file is no workbook, picture, model or other binary file."""
    if path.suffix == ".pt" and path.is_file():  # torch's, or else Portuguese.
        with path.open("rb") as file:
            return not file.read(4).startswith((b"PK\3\4", b"\x80"))
    return not _NOT_TEXT.fullmatch(_format_suffix(path))


def is_pipe(path: Path) -> bool:
    """Whether a source can be read only once."""
    return path is STANDARD_INPUT or path.is_fifo()


def files_in(
    paths: Iterable[PathLike],
    leave_out: Iterable[PathLike] = (),
    is_wanted: Callable[[Path], bool] = may_be_text,
) -> list[Path]:
    """Put in each folder's place the text files at any depth in it, sorted, but no hidden ones.

    What is in `leave_out`, such as a command's own output, is not found in a folder.
    """
    skipped = frozenset(Path(os.path.realpath(user_path(path))) for path in leave_out)
    files: list[Path] = []
    for path in map(user_path, paths):
        if path is STANDARD_INPUT or not path.is_dir():
            files.append(path)
            continue
        found = list(_walk(path, skipped))
        if others := [each for each in found if not is_wanted(each)]:
            shown = f"{others[0]}, ..." if others[1:] else others[0]
            warn(f"Left out {len(others):,} of the files in {path} as not text: {shown}")
        if len(others) == len(found):
            raise InputFileError(f"The folder {path} holds no text files.")
        files += filter(is_wanted, found)
    return files


@contextmanager
def rereadable(name: str) -> Iterator[Path]:
    """Yield a path that can be read twice: `-` (standard input) and pipes are copied to disk."""
    if name != "-" and not user_path(name).is_fifo():
        yield user_path(name)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stdin" if name == "-" else Path(name).name)
        with (
            path.open("wb") as copy,
            sys.stdin.buffer if name == "-" else open(user_path(name), "rb") as pipe,
        ):
            shutil.copyfileobj(pipe, copy)
        try:
            yield path
        except InputFileError as error:
            known_as = str(STANDARD_INPUT) if name == "-" else name
            raise InputFileError(str(error).replace(str(path), known_as)) from error


def name_of(path: PathLike) -> str:
    """Return a path as text that any output can hold, whatever its bytes and the locale."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _walk(folder: Path, skipped: frozenset[Path]) -> Iterator[Path]:
    skipped |= {folder.resolve()}  # A link may lead back to it.
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or Path(os.path.realpath(path)) in skipped:
            continue
        if path.is_dir():
            yield from _walk(path, skipped)
        elif not (path.is_fifo() or path.is_socket()):
            yield path


def _format_suffix(path: Path) -> str:
    """Return `.csv` for `a.CSV` and `a.csv.gz`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix
