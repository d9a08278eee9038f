"""`Vectors`, the rows that a corpus run writes, and their `.npz` form."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Array
from bubs.errors import InputFileError
from bubs.files import replacing

FORMAT_VERSION = 1
ROW_ARRAYS = ("vectors", "document", "tokens", "offsets", "ids")


@dataclass(frozen=True, eq=False)
class Vectors:
    """A row per token or, with pooling, per document. All arrays have the same rows."""

    vectors: Array
    document: Array  # Counted from 0, over all the input.
    model: str
    fingerprint: str
    tokens: Array | None = None
    offsets: Array | None = None  # `[start, end]` within the document.
    ids: Array | None = None

    def __len__(self) -> int:
        return len(self.vectors)


def concatenate(blocks: Sequence[Vectors]) -> Vectors:
    """Join one or more blocks of the same run."""
    present = [name for name in ROW_ARRAYS if getattr(blocks[0], name) is not None]
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(block, name) for block in blocks]) for name in present
    }
    return replace(blocks[0], **joined)


def write_npz(path: Path, rows: Vectors) -> None:
    """Write rows so that `numpy.load` reads them without pickle."""
    arrays = {name: value for name, value in vars(rows).items() if value is not None}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, **arrays)


def read_npz(path: Path) -> Vectors:
    """Undo `write_npz`."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
        check_version(path, int(stored["format_version"]))
        arrays: dict[str, Any] = {
            field.name: stored[field.name] for field in fields(Vectors) if field.name in stored
        }
    arrays.update({name: str(arrays[name]) for name in ("model", "fingerprint")})
    return Vectors(**arrays)


def check_version(path: Path, version: int) -> None:
    """Refuse an output that a newer release wrote."""
    if version > FORMAT_VERSION:
        raise InputFileError(
            f"{path} has format version {version}, from a newer bubs. Upgrade bubs."
        )
