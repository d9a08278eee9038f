"""`read_vectors`."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from bubs.corpus.shards import read_shards
from bubs.corpus.strings import fixed_if_small
from bubs.corpus.vectors import TEXT_ARRAYS, Vectors, read_npz
from bubs.errors import BubsError, InputFileError
from bubs.files import PathLike, user_path


def read_vectors(path: PathLike) -> Vectors:
    """Read what `bubs embed` wrote.

    Args:
        path: An `.npz` file, a `.parquet` file or a folder of shards.

    Returns:
        A record with a row for each token or document: `vectors` and `document` and, where the run
        made them, `tokens`, `offsets`, `ids` and `files`. `model` and `fingerprint` say which model
        it was.

    Raises:
        InputFileError: The output is damaged, unfinished or from a newer bubs.
    """
    try:
        rows = _read(user_path(path))
    except BubsError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputFileError(f"{path} is damaged, or is not from `bubs embed`: {error}") from error
    texts: dict[str, Any] = {
        name: fixed_if_small(column, rows.vectors.nbytes)
        for name in TEXT_ARRAYS
        if (column := getattr(rows, name)) is not None
    }
    return replace(rows, **texts)


def _read(path: Path) -> Vectors:
    if path.is_dir():
        return read_shards(path)
    if path.suffix.lower() == ".parquet":
        from bubs.corpus.parquet import read_parquet

        return read_parquet(path)
    return read_npz(path)
