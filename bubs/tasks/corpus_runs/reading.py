"""`read_vectors`."""

import zipfile
from pathlib import Path

from bubs.errors import BubsError, InputFileError
from bubs.files import PathLike
from bubs.tasks.corpus_runs.shards import read_shards
from bubs.tasks.corpus_runs.vectors import Vectors, read_npz


def read_vectors(path: PathLike) -> Vectors:
    """Read what `bubs embed` wrote: an `.npz` file, a `.parquet` file or a folder of shards."""
    path = Path(path)
    try:
        if path.is_dir():
            return read_shards(path)
        if path.suffix.lower() == ".parquet":
            from bubs.tasks.corpus_runs.parquet import read_parquet

            return read_parquet(path)
        return read_npz(path)
    except BubsError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputFileError(f"{path} is damaged, or is not from `bubs embed`: {error}") from error
