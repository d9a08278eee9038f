"""Fetching published models: from Flair's server or a mirror, and from Hugging Face."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bubs.errors import ModelFileError, ModelNotFoundError, warn
from bubs.models.flair.embeddings import read_character_models
from bubs.models.limits import reading_model
from bubs.models.locations import HubFile, cache_folder, find_hub_copy
from bubs.models.presets import PublishedFile

_RETRIES = 2
_CONNECT_SECONDS = 3  # With the retries, a dead server costs about 12.
_READ_SECONDS = 30


def download(file: PublishedFile, check: Callable[[Path], object] = read_character_models) -> Path:
    """Fetch a file into the cache. It appears there whole and readable, or not at all."""
    if forbidden := offline_setting():
        raise ModelNotFoundError(f"{file.name} is not on this machine, and {forbidden} is set.")
    import filelock
    import pooch

    mirror = os.environ.get("BUBS_MIRROR")
    url = f"{mirror.rstrip('/')}/{file.local_name}" if mirror else file.url
    seconds = _connect_seconds()
    timeouts = seconds, max(seconds, _READ_SECONDS)

    def fetch_and_check(url: str, path: str, store: Any) -> None:
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**18, timeout=timeouts)(url, path, store)
        # No checksums are published. Reading the file catches error pages and cut transfers.
        with reading_model(url):
            check(Path(path))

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
        advice = "\nTo wait longer, set BUBS_TIMEOUT to the seconds." * ("timed out" in str(error))
        raise ModelNotFoundError(
            f"{file.name} could not be fetched from {url}: {error}{advice}"
        ) from error
    return path


def download_from_hub(address: str) -> Path:
    """Fetch `hf://org/repo[@revision][/file]`. A cached copy is brought up to date, if possible."""
    import huggingface_hub

    file = HubFile.at(address)
    copy, cache = find_hub_copy(file) or (None, None)
    if forbidden := offline_setting():
        if copy:
            return copy
        raise ModelNotFoundError(f"{address} is not on this machine, and {forbidden} is set.")
    options: dict[str, Any] = {"revision": file.revision}
    if copy or "BUBS_TIMEOUT" in os.environ:
        options |= {"cache_dir": cache, "etag_timeout": _connect_seconds()}
    try:
        return Path(huggingface_hub.hf_hub_download(file.repository, file.name, **options))
    except Exception as error:  # Its errors have no common base, and change with its HTTP library.
        if copy:
            warn(f"{address} could not be brought up to date, so its cached copy is used: {error}")
            return copy
        raise ModelNotFoundError(
            f"{file.name} could not be fetched from {address}: {error}"
        ) from error


def _connect_seconds() -> float:
    setting = os.environ.get("BUBS_TIMEOUT") or _CONNECT_SECONDS
    with suppress(ValueError):
        if 0 < float(setting) < math.inf:
            return float(setting)
    raise ValueError(f"$BUBS_TIMEOUT must be a number of seconds above 0, but is {setting!r}.")


def offline_setting() -> str | None:
    """Name the environment variable that forbids downloads, if one does."""
    for name in ("BUBS_OFFLINE", "HF_HUB_OFFLINE"):
        if os.environ.get(name, "").lower() not in ("", "0", "false", "no", "off"):
            return f"${name}"
    return None
