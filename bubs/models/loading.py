"""`load_language_model`: from every way of naming a model to its weights."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from bubs.errors import ModelFileError, ModelNotFoundError
from bubs.files import PathLike, user_path
from bubs.models.archive import is_archive, read_archive
from bubs.models.downloads import download, download_from_hub
from bubs.models.flair.embeddings import read_character_models
from bubs.models.flair.language_model import stored_parts
from bubs.models.flair.torch_files import TorchFile
from bubs.models.legacy import LegacyWeights, common_readings, from_legacy_arrays, from_legacy_dict
from bubs.models.limits import check_parts, reading_model
from bubs.models.locations import (
    HUB_PREFIX,
    find_converted,
    find_published,
    find_task_model,
    task_model_named,
)
from bubs.models.npz import FOLDER_MODEL_FILE, unpack_parts
from bubs.models.parts import CharacterModel
from bubs.models.presets import (
    BUNDLED_MODELS,
    DEFAULT_MODEL,
    PublishedFile,
    closest_preset,
    preset_named,
    presets,
)
from bubs.models.records import LanguageModel
from bubs.text.codes import Reading

ModelSource: TypeAlias = PathLike | LanguageModel | Mapping[str, Any] | Sequence["ModelSource"]

_WAYS_OUT = (
    "Ways out: use a bundled model, which is not Flair's (BUBS_MODEL=bubs-en, or name "
    "bubs-en in the call); name a local file; set BUBS_MIRROR; or, for news-fast, take "
    "the pair inside hf://flair/chunk-english-fast."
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


def locate_file(source: PathLike) -> Path:
    """Return the path of a file, fetching it first if it has a name or is `hf://org/repo`."""
    if model := task_model_named(source):
        if model.is_transformer:
            raise ModelFileError(
                f"Flair's {source} is built on a transformer, which bubs cannot run."
            )
        if model.address.startswith(HUB_PREFIX):
            return download_from_hub(model.address)
        return find_task_model(model) or download(
            PublishedFile(str(source), model.address), TorchFile
        )
    if isinstance(source, str) and source.startswith(HUB_PREFIX):
        return download_from_hub(source)
    return user_path(source)


def head_of(source: object) -> str | None:
    """Return "tagger" or "classifier" if the name of a model that has loaded is that of one."""
    if not isinstance(source, str | os.PathLike) or _preset(source):
        return None
    if not (path := locate_file(source)).is_file():
        return None
    if path.suffix == ".keras":
        return "tagger"
    if is_archive(path):
        return "tagger" if read_archive(path)[0].get("kind") == "tagger" else None
    content = TorchFile(path).content
    if "tag_dictionary" in content:
        return "tagger"
    return "classifier" if "document_embeddings" in content else None


@cache
def _announce(name: str) -> None:
    print(f"bubs: using {name} in place of {DEFAULT_MODEL}, as $BUBS_MODEL says.", file=sys.stderr)


def _preset(source: object) -> str | None:
    return preset_named(source) if isinstance(source, str) else None


def _load(source: ModelSource) -> LanguageModel:
    if isinstance(source, LanguageModel):
        return source
    if preset := _preset(source):
        return _load_preset(preset)
    if isinstance(source, str) and source.startswith(HUB_PREFIX):
        return replace(_load_file(locate_file(source)), name=source)
    if isinstance(source, str | os.PathLike):
        return _load_path(locate_file(source))
    if isinstance(source, Mapping):
        return from_legacy_dict(source)
    if not isinstance(source, list | tuple) or not source:
        raise TypeError(
            f"A model is a name, a path, a loaded model or a list of these, not {source!r}."
        )
    models = [_load(item) for item in source]
    name = "+".join(model.name for model in models)
    return LanguageModel(name, tuple(part for model in models for part in model.parts))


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


def _load_path(path: Path) -> LanguageModel:
    if (path / FOLDER_MODEL_FILE).is_file():
        return _load_file(path / FOLDER_MODEL_FILE)
    if path.is_dir():
        stored = stored_parts(path)
        if files := [file for file in stored if not file.name[0].isdigit()] or stored:
            return replace(_load(files), name=path.resolve().name)
        raise ModelNotFoundError(
            f"The folder {path} holds neither {FOLDER_MODEL_FILE} nor forward.pt and backward.pt."
        )
    if not path.exists():
        close = closest_preset(str(path))
        hint = f"Did you mean {close!r}?" if close else "`bubs models` lists the presets."
        raise ModelNotFoundError(f"{str(path)!r} is neither a preset nor a file. {hint}")
    return _load_file(path)


def _load_file(path: Path) -> LanguageModel:
    with reading_model(path):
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
