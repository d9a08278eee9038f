"""The one guard of every output, in Python and on the command line.

Before its work, a writer calls `check_output`, so that it replaces no input and no model of
another kind. It then writes through `bubs.files.replacing`, so that only a finished file takes the
name.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from bubs.errors import InputFileError, warn
from bubs.files import PathLike, user_path
from bubs.readers.sources import files_in, format_named, may_be_text

LANGUAGE_MODEL = "language model"
TAGGER = "tagger"
FLAIR_MODEL = "Flair model"
KERAS_MODEL = "Keras model"

# A member that only one kind of zip file has. bubs's own files name their kind in a header.
_KINDS_BY_MEMBER = {
    "char_embed_weights_forward.npy": LANGUAGE_MODEL,
    "data.pkl": FLAIR_MODEL,
    "model.weights.h5": KERAS_MODEL,
}
_OLD_TORCH_MAGIC = bytes.fromhex("6cfc9c46f9206aa85019")
_HEADER_KIND = re.compile(rb'\{"kind": "([a-z ]+)"')  # It comes first, before any word list.
_NUMPY_MAGIC = b"\x93NUMPY"
_BYTE_ARRAY = b"'descr': '|u1'"  # How NumPy declares the array that holds a header.
_DATA_SUFFIXES = (".txt", ".ann", ".parquet", ".spacy", ".vec", ".gz", ".bz2", ".xz")


def check_output(
    output: PathLike, *inputs: object, kinds: Collection[str] = (), may_be_folder: bool = False
) -> Path:
    """Refuse an output that would destroy something, and return it with `~` expanded.

    Args:
        output: The file or folder that is to be written.
        *inputs: What the work reads: paths of files and folders, or lists of them. Anything else,
            such as data in memory, is ignored. `model_paths` gives the paths for a model's name.
        kinds: The kinds of model that the output may replace. None, unless it is a model itself.
        may_be_folder: Whether the output may be an existing folder.

    Raises:
        ValueError: The output is one of the inputs, or a file in a folder among them.
        FileExistsError: A model would be replaced by something else, or data by a model.
        IsADirectoryError: A folder is where a file is to be.
    """
    path = user_path(output)
    target = Path(os.path.realpath(path))  # Where it would be written.
    if not (target.is_file() or target.is_dir()):
        return path
    if any(source.exists() and source.samefile(target) for source in _read_paths(inputs, target)):
        raise ValueError(f"{output} is also an input. Name another output.")
    if target.is_dir():
        if not may_be_folder:
            raise IsADirectoryError(f"{output} is a folder. Name a file to write.")
        return path
    stored_kind = kind_of_file(target)
    if stored_kind and stored_kind not in kinds:
        raise FileExistsError(
            f"{output} holds a model (a {stored_kind}), which only another {stored_kind} may "
            "replace. Name another output."
        )
    if kinds and not stored_kind and _holds_data(target):
        raise FileExistsError(f"{output} holds data, not a model. Name another output.")
    return path


def report_no_text(output: PathLike | None) -> None:
    """Say that the input was empty: with an error if an earlier result is at stake."""
    if output is not None and (path := user_path(output)).is_file() and path.stat().st_size:
        raise InputFileError(f"The input holds no text, so {output} is kept as it was.")
    warn("The input holds no text.")


def kind_of_file(path: Path) -> str | None:
    """Tell by its content which kind of model a file holds, if any, without loading it."""
    with suppress(OSError, zipfile.BadZipFile), path.open("rb") as file:
        if _OLD_TORCH_MAGIC in file.read(32):
            return FLAIR_MODEL
        archive = zipfile.ZipFile(file)
        if "header.npy" in archive.namelist():
            with archive.open("header.npy") as header:
                match = _HEADER_KIND.search(header.read(1024))
            return match[1].decode() if match else None
        for member in archive.namelist():
            if kind := _KINDS_BY_MEMBER.get(member.rpartition("/")[2]):
                return kind
    return None


def _holds_data(path: Path) -> bool:
    """Tell whether a file of no known kind is data, and not an empty or a damaged model."""
    if format_named(path) or path.suffix.lower() in _DATA_SUFFIXES:
        return path.stat().st_size > 0
    with suppress(OSError, EOFError, zipfile.BadZipFile, zlib.error), path.open("rb") as file:
        if file.read(len(_NUMPY_MAGIC)) == _NUMPY_MAGIC:
            return True
        archive = zipfile.ZipFile(file)
        names = archive.namelist()
        if names[:1] == ["header.npy"]:  # As in bubs's files, but a user may choose that name too.
            with archive.open(names[0]) as header:
                start = header.read(1024)
            return start.startswith(_NUMPY_MAGIC) and _BYTE_ARRAY not in start
        if names:
            # Opening fails if the name is only a damaged "header.npy". Encrypted files are data.
            with suppress(RuntimeError):
                archive.open(names[0]).close()
            return True
    return False


def _read_paths(inputs: Collection[object], target: Path) -> Iterator[Path]:
    """Yield the paths among the inputs, and the files of their folders if the target may be one."""
    for source in inputs:
        names = source if isinstance(source, list | tuple | set) else [source]
        for name in names:
            if not isinstance(name, str | os.PathLike):
                continue
            yield (path := user_path(name))
            if path.is_dir() and target.is_file() and may_be_text(target):
                yield from files_in([path], is_wanted=lambda _: True)
