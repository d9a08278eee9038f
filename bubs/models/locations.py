"""Where models are kept on this machine."""

import os
from importlib import resources
from pathlib import Path

import platformdirs

from bubs.errors import ModelNotFoundError
from bubs.models.presets import BUNDLED_MODEL, PublishedFile, presets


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
    folders = [weights_folder()] if name == BUNDLED_MODEL else [weights_folder(), cache_folder()]
    return next((path for folder in folders if (path := folder / f"{name}.npz").is_file()), None)


def find_published(file: PublishedFile) -> Path | None:
    """Look for one of Flair's files in bubs's cache and then in Flair's."""
    paths = [cache_folder() / file.local_name]
    if file.has_own_file_name:
        flair_cache = Path(os.environ.get("FLAIR_CACHE_ROOT") or "~/.flair").expanduser()
        paths.append(flair_cache / "embeddings" / file.file_name)
    return next((path for path in paths if path.is_file()), None)


def is_on_disk(name: str) -> bool:
    """Whether a preset, or the bundled model, can be loaded with no download."""
    return bool(find_converted(name)) or (
        name in presets() and all(map(find_published, presets()[name]))
    )
