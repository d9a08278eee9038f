"""Language models in bubs's own `.npz` format."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bubs.arrays import Array
from bubs.errors import ModelFileError, require_one_of
from bubs.files import PathLike
from bubs.models.archive import prefixed, read_archive, under, write_archive
from bubs.models.limits import MAX_STACKED, check_count
from bubs.models.locations import weights_folder
from bubs.models.parts import CharacterModel
from bubs.models.presets import BUNDLED_MODELS
from bubs.text.codes import Alphabet, Reading


def write_parts(name: str, parts: Sequence[CharacterModel], path: PathLike, dtype: str) -> None:
    """Write a model with its alphabets and decoders."""
    require_one_of(("float32", "float16"), dtype=dtype)
    header, arrays = pack_parts(name, parts)
    if max(np.abs(array).max() for array in arrays.values()) > np.finfo(dtype).max:
        raise ValueError(f"Some weights are too large for {dtype}. Save as float32.")
    stored = {key: array.astype(dtype, copy=False) for key, array in arrays.items()}
    write_archive(path, "language model", header, stored)


def pack_parts(
    name: str, parts: Sequence[CharacterModel]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a model as header entries and arrays."""
    arrays: dict[str, Array] = {}
    for index, part in enumerate(parts):
        arrays |= prefixed(f"part{index}.", part.arrays())
    return {"name": name, "parts": [pack_reading(part.reading) for part in parts]}, arrays


def unpack_parts(
    header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> tuple[CharacterModel, ...]:
    """Undo `pack_parts`, for a model's file or a tagger's."""
    if name := header.get("bundled_model"):
        require_one_of(BUNDLED_MODELS, bundled_model=name)
        header, arrays = read_archive(weights_folder() / f"{name}.npz")
    if not header.get("parts"):
        raise ModelFileError(f"it is a {header.get('kind', 'file')} that holds no language model")
    check_count("stacked models", len(header["parts"]), MAX_STACKED)
    return tuple(
        CharacterModel.from_arrays(unpack_reading(reading), under(f"part{index}.", arrays))
        for index, reading in enumerate(header["parts"])
    )


def pack_reading(reading: Reading) -> dict[str, Any]:
    """Return a reading as plain JSON."""
    return {
        "alphabet": list(reading.alphabet.items),
        "is_forward": reading.is_forward,
        "delimiter": reading.delimiter,
        "lower": reading.lower,
        "with_whitespace": reading.with_whitespace,
    }


def unpack_reading(packed: Mapping[str, Any]) -> Reading:
    """Undo `pack_reading`."""
    if not all(isinstance(item, str) for item in [*packed["alphabet"], packed["delimiter"]]):
        raise ModelFileError("its alphabet or delimiter is not text")
    return Reading(
        Alphabet(tuple(packed["alphabet"])),
        bool(packed["is_forward"]),
        packed["delimiter"],
        bool(packed["lower"]),
        bool(packed["with_whitespace"]),
    )
