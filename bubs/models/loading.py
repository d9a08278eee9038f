"""`load_language_model`: from every way of naming a model to its weights."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from bubs.errors import ModelFileError, ModelNotFoundError
from bubs.files import PathLike
from bubs.models.archive import is_archive, read_archive
from bubs.models.downloads import download
from bubs.models.flair.embeddings import read_character_models
from bubs.models.flair.language_model import stored_parts
from bubs.models.legacy import LegacyWeights, common_readings, from_legacy_arrays, from_legacy_dict
from bubs.models.limits import check_parts, reading_model
from bubs.models.locations import (
    HUB_PREFIX,
    find_converted,
    find_published,
)
from bubs.models.names import NamedModel, resolve
from bubs.models.npz import unpack_parts
from bubs.models.parts import CharacterModel
from bubs.models.presets import (
    BUNDLED_MODELS,
    DEFAULT_MODEL,
    preset_named,
    presets,
)
from bubs.models.records import LanguageModel
from bubs.outputs import KERAS_MODEL, LANGUAGE_MODEL, TAGGER, kind_of_file
from bubs.text.codes import Reading

ModelSource: TypeAlias = PathLike | LanguageModel | Mapping[str, Any] | Sequence["ModelSource"]

_WAYS_OUT = (
    "Ways out:\n"
    "- Use a bundled model, which is not Flair's: name bubs-en-small, or set "
    "BUBS_MODEL=bubs-en-small.\n"
    "- For a program that needs news-fast's width, as those of bubs 0.1.0 may, set "
    "BUBS_MODEL=bubs-en.\n"
    "- Name a local file, or set BUBS_MIRROR.\n"
    "- For news-fast, take the pair inside hf://flair/chunk-english-fast."
)


def load_language_model(
    model: ModelSource | None = None, *, lower: bool = False, with_whitespace: bool = True
) -> LanguageModel:
    """Load a language model's weights, to save, convert or reuse them.

    Args:
        model: The language model: a name such as `"bubs-en"`, a file, a folder, a list of these, or
            a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`.
        lower: Put text in lower case before reading it, as Flair's `is_lower` does.
        with_whitespace: Take a token's vector after the space that follows it. If false, take it at
            the token's own last character.

    Returns:
        The model.

    Raises:
        ModelNotFoundError: The model is not on this machine, and could not be downloaded.
        ModelFileError: Its file is damaged, or holds something that bubs cannot run.
    """
    loaded = _load(default_model() if model is None else model)
    if with_whitespace and not lower:
        return loaded
    parts = [_with_options(part, lower, with_whitespace) for part in loaded.parts]
    return LanguageModel(loaded.name, tuple(parts))


def load_weights_from_npz(weights_path: ModelSource | None = None) -> LegacyWeights:
    """Load a model's weights for the constructor of bubs 0.1.0.

    Args:
        weights_path: The language model: a name such as `"bubs-en"`, a file, a folder, a list of
            these, or a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`.

    Returns:
        The mapping that `ContextualizedEmbedding` takes as `custom_weights`.

    Raises:
        ModelNotFoundError: The model is not on this machine, and could not be downloaded.
        ModelFileError: Its file is damaged, or holds something that bubs cannot run.
    """
    return LegacyWeights(load_language_model(weights_path))


def legacy_readings() -> tuple[Reading, ...]:
    """Return how 0.1.0's encoder reads text. It opens a model only if `$BUBS_MODEL` names one."""
    if default_model() == DEFAULT_MODEL:
        return common_readings()
    return tuple(part.reading for part in load_language_model().pair())


def default_model() -> str:
    """Return the name of the model to use where none is named."""
    name = os.environ.get("BUBS_MODEL")
    if not name or preset_named(name) == DEFAULT_MODEL:
        return DEFAULT_MODEL
    _announce(name)
    return name


def names_a_tagger(source: object) -> bool:
    """Whether what is given as a language model is in fact a whole tagger."""
    return (
        isinstance(source, str | os.PathLike) and resolve(source, LANGUAGE_MODEL).kind() == TAGGER
    )


@cache
def _announce(name: str) -> None:
    print(f"bubs: using {name} in place of {DEFAULT_MODEL}, as $BUBS_MODEL says.", file=sys.stderr)


def _load(source: ModelSource) -> LanguageModel:
    if isinstance(source, LanguageModel):
        return source
    if isinstance(source, str | os.PathLike):
        return _load_named(resolve(source, LANGUAGE_MODEL))
    if isinstance(source, Mapping):
        return from_legacy_dict(source)
    if not isinstance(source, list | tuple) or not source:
        raise TypeError(
            f"A model is a name, a path, a loaded model or a list of these, not {source!r}."
        )
    models = [_load(item) for item in source]
    name = "+".join(model.name for model in models)
    return LanguageModel(name, tuple(part for model in models for part in model.parts))


def _load_named(named: NamedModel) -> LanguageModel:
    if named.is_preset:
        return _load_preset(named.name)
    path = named.fetch()
    if path.is_dir():
        stored = stored_parts(path)
        unnumbered = [file for file in stored if not file.name[0].isdigit()]
        return replace(_load(unnumbered or stored), name=path.resolve().name)
    model = _load_file(path)
    return replace(model, name=named.name) if named.name.startswith(HUB_PREFIX) else model


def _load_preset(name: str) -> LanguageModel:
    if path := find_converted(name):
        return replace(_load_file(path), name=name)
    if name in BUNDLED_MODELS:
        raise ModelNotFoundError(f"{name} is missing from this installation. Install bubs again.")
    parts: list[CharacterModel] = []
    for file in presets()[name]:
        pair = find_converted(file.name.replace("-forward", "").replace("-backward", ""))
        if pair:
            parts += [p for p in _load_file(pair).parts if p.reading.direction in file.name]
            continue
        try:
            path = find_published(file) or download(file)
        except ModelNotFoundError as error:
            raise ModelNotFoundError(f"{error}\n{_WAYS_OUT}") from error
        parts += [_with_options(part, file.lower, True) for part in _load_file(path).parts]
    return LanguageModel(name, tuple(parts))


def _load_file(path: Path) -> LanguageModel:
    with reading_model(path):
        if kind_of_file(path) == KERAS_MODEL:
            raise ModelFileError(
                "it is a Keras model. Load it with Keras, and call its embedding layer's "
                "`to_language_model()`"
            )
        if is_archive(path):
            model = _read_npz(path)
        else:
            model = LanguageModel(path.stem, read_character_models(path))
        check_parts(model.parts)
    return model


def _read_npz(path: Path) -> LanguageModel:
    header, arrays = read_archive(path)
    if not header:
        return LanguageModel(path.stem, from_legacy_arrays(arrays))
    parts = unpack_parts(header, arrays)
    return LanguageModel(str(header["name"]), parts)


def _with_options(part: CharacterModel, lower: bool, with_whitespace: bool) -> CharacterModel:
    """Apply the options that differ from the defaults, and keep what the model itself records."""
    reading = part.reading
    lower, with_whitespace = lower or reading.lower, with_whitespace and reading.with_whitespace
    return replace(part, reading=replace(reading, lower=lower, with_whitespace=with_whitespace))
