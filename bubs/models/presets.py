"""The registry of published models. Listing it needs no download."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from urllib.parse import urljoin

DEFAULT_MODEL = "news-fast"
BUNDLED_MODEL = "bubs-en"


@dataclass(frozen=True)
class PublishedFile:
    """One direction of a model that Flair publishes."""

    name: str
    url: str
    bytes: int | None = None
    lower: bool = False

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def has_own_file_name(self) -> bool:
        """Several models are called `best-lm.pt`, and overwrite each other in Flair's cache."""
        return self.file_name != "best-lm.pt"

    @property
    def local_name(self) -> str:
        """The file's name in bubs's cache and on a mirror."""
        return self.file_name if self.has_own_file_name else f"{self.name}.pt"


@cache
def presets() -> dict[str, tuple[PublishedFile, ...]]:
    """Map each preset's name to its files: one direction, or a pair with forward first."""
    stored = json.loads(resources.files("bubs.models").joinpath("presets.json").read_text("utf-8"))
    files = {
        name: PublishedFile(name, **entry | {"url": urljoin(stored["server"], entry["url"])})
        for name, entry in stored["models"].items()
    }
    table: dict[str, tuple[PublishedFile, ...]] = {name: (file,) for name, file in files.items()}
    for name, file in files.items():
        partner = files.get(name.replace("-forward", "-backward"))
        if "-forward" in name and partner:
            table[name.replace("-forward", "")] = (file, partner)
    return dict(sorted(table.items()))


def list_models() -> list[str]:
    """Return the name of the bundled model, then that of every preset."""
    return [BUNDLED_MODEL, *presets()]
