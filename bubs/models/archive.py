"""The container of all that bubs stores: an `.npz` of arrays, with a versioned JSON header."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Array
from bubs.errors import ModelFileError
from bubs.files import PathLike, replacing
from bubs.models.limits import check_archive
from bubs.outputs import check_output

HEADER = "header"
VERSIONS = {"language model": 1, "tagger": 4, "checkpoint": 1, "teacher outputs": 1}

# Other programs, and people, go by these names.
_FOREIGN_SUFFIXES = {
    ".keras": "For Keras, save `tagger.to_keras()` or a model that has the layer.",
    ".h5": "For Keras, save `tagger.to_keras()` or a model that has the layer.",
    ".onnx": "For ONNX, use `bubs convert --to onnx`.",
}


def check_archive_output(path: PathLike, kind: str, *inputs: object) -> Path:
    """`check_output` for a file of this kind, whose name must not promise another format."""
    suffix = Path(path).suffix.lower()
    if advice := _FOREIGN_SUFFIXES.get(suffix):
        raise ValueError(
            f"A {kind} is saved in bubs's own format, so name it .npz, not {path}. {advice}"
        )
    return check_output(path, *inputs, kinds=[kind])


def write_archive(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write arrays under a header that names the file's kind and its format version."""
    text = json.dumps({"kind": kind, "version": VERSIONS[kind], **header})
    members: dict[str, Any] = {HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    with replacing(check_archive_output(path, kind)) as temporary, temporary.open("wb") as file:
        np.savez(file, **members)


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header, which is empty in a plain `.npz`, and the arrays."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, Path(path).stat().st_size)
        arrays = {
            member.filename.removesuffix(".npy"): _read_array(archive, member)
            for member in archive.infolist()
        }
    if HEADER not in arrays:
        return {}, arrays
    header: dict[str, Any] = json.loads(arrays.pop(HEADER).tobytes())
    kind, version = header["kind"], header["version"]
    if version > VERSIONS.get(kind, 0):
        raise ModelFileError(
            f"it is a {kind} of format version {version}, which a newer bubs wrote. Upgrade bubs"
        )
    return header, arrays


def is_archive(path: PathLike) -> bool:
    """Tell an `.npz` file from one of torch's, by its content."""
    return any(name.endswith(".npy") for name in _members(path))


def _members(path: PathLike) -> list[str]:
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Put `prefix` before every name."""
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return the arrays whose names start with `prefix`, without it."""
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    npy = np.lib.format
    with archive.open(member) as file:
        is_short = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(
            file
        )
        # NumPy would allocate the declared size before finding the data missing.
        if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ModelFileError(f"{member.filename} declares the shape {shape}, but is shorter")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
