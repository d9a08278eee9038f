"""Where models are kept on this machine."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import platformdirs

from bubs.errors import ModelNotFoundError
from bubs.models.presets import BUNDLED_MODELS, PublishedFile, presets
from bubs.models.task_models import TaskModel

HUB_PREFIX = "hf://"
# The files by which a folder names a model: from `bubs distill`, and from `bubs train-lm`.
FOLDER_TAGGER = "tagger.npz"
FOLDER_DISTILLED_MODEL = "language-model.npz"
FOLDER_TRAINED_MODEL = "model.npz"
FOLDER_LANGUAGE_MODELS = (FOLDER_DISTILLED_MODEL, FOLDER_TRAINED_MODEL)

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
        if not (match := _HUB_ADDRESS.fullmatch(address.removeprefix(HUB_PREFIX).strip("/"))):
            raise ValueError(
                f"An address on Hugging Face is hf://org/repo[@revision][/file], not {address!r}."
            )
        repository, revision, name = match.groups()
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
        copy = huggingface_hub.try_to_load_from_cache(
            file.repository, file.name, cache_dir=cache, revision=file.revision
        )
        if isinstance(copy, str):
            return Path(copy), cache
    return None


def find_task_model(model: TaskModel) -> Path | None:
    """Look for a tagger or a classifier in the package, or in bubs's and Flair's caches."""
    if model.address.startswith(HUB_PREFIX):
        copy = find_hub_copy(HubFile.at(model.address))
        return copy[0] if copy else None
    if model.address:
        name = model.address.rpartition("/")[2]
        paths = [cache_folder() / name, _flairs_cache() / "models" / name]
    else:
        paths = [weights_folder() / f"{model.names[0]}.npz"]
    return next(filter(Path.is_file, paths), None)


def is_on_disk(name: str) -> bool:
    """Whether a preset, or the bundled model, can be loaded with no download."""
    return bool(find_converted(name)) or (
        name in presets() and all(map(find_published, presets()[name]))
    )


def models_in(folder: Path) -> list[Path]:
    """Return the files by which a folder names a model."""
    patterns = (
        *FOLDER_LANGUAGE_MODELS,
        FOLDER_TAGGER,
        "forward.pt",
        "backward.pt",
        "[0-9]*-*ward.pt",
    )
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _flairs_cache() -> Path:
    return Path(os.environ.get("FLAIR_CACHE_ROOT") or "~/.flair").expanduser()
