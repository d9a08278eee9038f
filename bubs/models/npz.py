"""Language models in bubs's own `.npz` format, and in that of bubs 0.1.0."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Array
from bubs.errors import ModelFileError, require_one_of
from bubs.files import PathLike
from bubs.models.archive import prefixed, read_archive, under, write_archive
from bubs.models.legacy import from_legacy_arrays
from bubs.models.limits import MAX_STACKED, check_count
from bubs.models.records import CharacterModel, LanguageModel
from bubs.text.codes import Alphabet, Reading


def write_model(model: LanguageModel, path: PathLike, dtype: str) -> None:
    """Write a model with its alphabets and decoders."""
    require_one_of(("float32", "float16"), dtype=dtype)
    header, arrays = pack_model(model)
    if max(np.abs(array).max() for array in arrays.values()) > np.finfo(dtype).max:
        raise ValueError(f"Some weights are too large for {dtype}. Save as float32.")
    stored = {name: array.astype(dtype, copy=False) for name, array in arrays.items()}
    write_archive(path, "language model", header, stored)


def read_model(path: Path) -> LanguageModel:
    """Read a model's file of either layout, or the model inside a tagger's file."""
    header, arrays = read_archive(path)
    if not header:
        return LanguageModel(path.stem, from_legacy_arrays(arrays))
    if "parts" not in header:
        raise ModelFileError(f"it is a {header['kind']} that holds no language model")
    return unpack_model(header, arrays)


def pack_model(model: LanguageModel) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a model as header entries and arrays."""
    arrays: dict[str, Array] = {}
    for index, part in enumerate(model.parts):
        arrays |= prefixed(f"part{index}.", part.arrays())
    return {"name": model.name, "parts": [pack_reading(p.reading) for p in model.parts]}, arrays


def unpack_model(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> LanguageModel:
    """Undo `pack_model`."""
    check_count("stacked models", len(header["parts"]), MAX_STACKED)
    parts = tuple(
        CharacterModel.from_arrays(unpack_reading(reading), under(f"part{index}.", arrays))
        for index, reading in enumerate(header["parts"])
    )
    if not parts:
        raise ModelFileError("it holds no language model")
    return LanguageModel(str(header["name"]), parts)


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
