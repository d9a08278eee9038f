"""Fetching published models: from Flair's server or a mirror, and from Hugging Face."""

import os
from pathlib import Path
from typing import Any

from bubs.errors import ModelFileError, ModelNotFoundError
from bubs.models.flair.embeddings import read_character_models
from bubs.models.limits import reading_model
from bubs.models.locations import cache_folder
from bubs.models.presets import PublishedFile

HUB_PREFIX = "hf://"
_HUB_FILE = "pytorch_model.bin"

_RETRIES = 2
# Seconds to connect and to wait for the next bytes. With the retries, a dead server costs about 12.
_TIMEOUTS = (3, 30)


def download(file: PublishedFile) -> Path:
    """Fetch a file into the cache. It appears there whole and readable, or not at all."""
    if forbidden := _offline_setting():
        raise ModelNotFoundError(f"{file.name} is not on this machine, and {forbidden} is set.")
    import filelock
    import pooch

    mirror = os.environ.get("BUBS_MIRROR")
    url = f"{mirror.rstrip('/')}/{file.local_name}" if mirror else file.url

    def fetch_and_check(url: str, path: str, store: Any) -> None:
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**18, timeout=_TIMEOUTS)(
            url, path, store
        )
        # No checksums are published. Reading the file catches error pages and cut transfers.
        with reading_model(url):
            read_character_models(Path(path))

    folder = cache_folder()
    store = pooch.create(
        folder, "", registry={file.local_name: None}, urls={file.local_name: url},
        retry_if_failed=_RETRIES,
    )  # fmt: skip
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".lock"):
            path = Path(store.fetch(file.local_name, downloader=fetch_and_check))
        path.chmod(0o644)  # pooch leaves it private, which would break a shared cache.
    except (OSError, ModelFileError) as error:
        raise ModelNotFoundError(f"{file.name} could not be fetched from {url}: {error}") from error
    return path


def download_from_hub(address: str) -> Path:
    """Fetch `hf://org/repo`, or `hf://org/repo/file`, through Hugging Face's own cache."""
    pieces = address.removeprefix(HUB_PREFIX).strip("/").split("/", 2)
    if len(pieces) < 2:
        raise ValueError(f"An address on Hugging Face is hf://org/repo[/file], not {address!r}.")
    import huggingface_hub

    repository, _, revision = "/".join(pieces[:2]).partition("@")
    name = pieces[2] if len(pieces) > 2 else _HUB_FILE
    cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision or None)
    if isinstance(cached, str):
        return Path(cached)
    if forbidden := _offline_setting():
        raise ModelNotFoundError(f"{address} is not on this machine, and {forbidden} is set.")
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision or None))
    except Exception as error:  # Its errors have no common base, and change with its HTTP library.
        raise ModelNotFoundError(f"{name} could not be fetched from {address}: {error}") from error


def _offline_setting() -> str | None:
    for name in ("BUBS_OFFLINE", "HF_HUB_OFFLINE"):
        if os.environ.get(name, "").lower() not in ("", "0", "false", "no", "off"):
            return f"${name}"
    return None
