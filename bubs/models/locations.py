"""Where models are kept on this machine."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import platformdirs

from bubs.errors import ModelNotFoundError
from bubs.files import user_path
from bubs.models.presets import BUNDLED_MODELS, DEFAULT_MODEL, PublishedFile, preset_named, presets
from bubs.models.task_models import TaskModel, task_models

HUB_PREFIX = "hf://"

_HUB_FILE = "pytorch_model.bin"
_HUB_ADDRESS = re.compile(r"([^/@]+/[^/@]+)(?:@(refs/[^/]+/[^/]+|[^/]*))?(?:/(.+))?")


class HubFile(NamedTuple):
    """A file on Hugging Face."""

    repository: str
    name: str
    revision: str | None

    @classmethod
    def at(cls, address: str) -> "HubFile":
        """Parse an address. A revision's slashes are written `%2F`, but for those of `refs/`."""
        if not (found := _HUB_ADDRESS.fullmatch(address.removeprefix(HUB_PREFIX).strip("/"))):
            raise ValueError(
                f"An address on Hugging Face is hf://org/repo[@revision][/file], not {address!r}."
            )
        repository, revision, name = found.groups()
        return cls(repository, name or _HUB_FILE, unquote(revision) if revision else None)


def cache_folder() -> Path:
    """Return bubs's cache: `$BUBS_CACHE`, or the system's usual place."""
    return Path(os.environ.get("BUBS_CACHE") or platformdirs.user_cache_dir("bubs")).expanduser()


def weights_folder() -> Path:
    """Return the folder of the models that were installed with the package."""
    try:
        return Path(str(resources.files("bubs.weights")))
    except ModuleNotFoundError as error:
        raise ModelNotFoundError(
            "Python imported bubs from a source tree that is not installed, so it has neither its "
            "weights nor its kernels. Run `pip install -e .` there, or start in another folder."
        ) from error


def find_converted(name: str) -> Path | None:
    """Look for a preset, or the bundled model, as an `.npz` in the package and then the cache."""
    folders = [weights_folder()] if name in BUNDLED_MODELS else [weights_folder(), cache_folder()]
    return next((path for folder in folders if (path := folder / f"{name}.npz").is_file()), None)


def find_published(file: PublishedFile) -> Path | None:
    """Look for one of Flair's files in bubs's cache and then in Flair's."""
    paths = [cache_folder() / file.local_name]
    if file.name_in_flairs_cache:
        paths.append(_flairs_cache() / "embeddings" / file.name_in_flairs_cache)
    return next((path for path in paths if path.is_file()), None)


def find_hub_copy(file: HubFile) -> tuple[Path, Path | None] | None:
    """Look in Hugging Face's cache and then in Flair's. Return the copy, and Flair's if there."""
    import huggingface_hub

    for cache in (None, _flairs_cache() / "models" / file.repository.partition("/")[2]):
        found = huggingface_hub.try_to_load_from_cache(
            file.repository, file.name, cache_dir=cache, revision=file.revision
        )
        if isinstance(found, str):
            return Path(found), cache
    return None


def task_model_named(name: object) -> TaskModel | None:
    """Return the tagger or classifier of this name, unless a file or a model's folder has it."""
    if not isinstance(name, str) or os.path.isfile(name) or models_in(Path(name)):
        return None
    known = (
        each for each in task_models() if name in each.names or each.address == HUB_PREFIX + name
    )
    return next(known, None)


def find_task_model(model: TaskModel) -> Path | None:
    """Look for a tagger or a classifier in the package, or in bubs's and Flair's caches."""
    if model.address.startswith(HUB_PREFIX):
        return next(iter(paths_of(model.address)), None)
    name = model.address.rpartition("/")[2]
    paths = [cache_folder() / name, _flairs_cache() / "models" / name]
    return next(
        filter(Path.is_file, paths if name else [weights_folder() / f"{model.names[0]}.npz"]), None
    )


def is_on_disk(name: str) -> bool:
    """Whether a preset, or the bundled model, can be loaded with no download."""
    return bool(find_converted(name)) or (
        name in presets() and all(map(find_published, presets()[name]))
    )


def model_paths(source: object) -> list[Path]:
    """Return the files and folders that a model or a tagger would be read from, however named."""
    if source is None:
        return paths_of(os.environ.get("BUBS_MODEL") or DEFAULT_MODEL)
    if isinstance(source, list | tuple):
        return [path for item in source for path in model_paths(item)]
    return paths_of(os.fspath(source)) if isinstance(source, str | os.PathLike) else []


def paths_of(name: str) -> list[Path]:
    """Return the files and folders on this machine from which a model's name may be loaded."""
    if name.startswith(HUB_PREFIX):
        return [copy[0]] if (copy := find_hub_copy(HubFile.at(name))) else []
    if model := task_model_named(name):
        return list(filter(None, [find_task_model(model)]))
    if preset := preset_named(name):
        pair = preset.replace("-forward", "").replace("-backward", "")
        published = map(find_published, presets().get(preset, ()))
        return list(filter(None, [find_converted(preset), find_converted(pair), *published]))
    path = user_path(name)
    return [path, *models_in(path)]


def models_in(folder: Path) -> list[Path]:
    """Return the files by which a folder names a model."""
    patterns = "model.npz", "forward.pt", "backward.pt", "[0-9]*-*ward.pt"
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _flairs_cache() -> Path:
    return Path(os.environ.get("FLAIR_CACHE_ROOT") or "~/.flair").expanduser()
