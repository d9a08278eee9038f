"""The registry of published models. Listing it needs no download."""

import difflib
import json
import os
import re
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any
from urllib.parse import urljoin

DEFAULT_MODEL = "news-fast"
BUNDLED_MODELS = ("bubs-en", "bubs-en-small")

_TYPO_LIKENESS = 0.8  # Any less, and one language passes for another: Serbian for Persian.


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
        """Several models are called `best-lm.pt`."""
        return self.file_name != "best-lm.pt"

    @property
    def local_name(self) -> str:
        """The file's name in bubs's cache and on a mirror."""
        return self.file_name if self.has_own_file_name else f"{self.name}.pt"

    @property
    def name_in_flairs_cache(self) -> str | None:
        """Its path among Flair's embeddings, unless several models overwrite each other there."""
        if "impresso-hipe" in self.name:
            return f"{self.name}/{self.file_name}"
        return self.file_name if self.has_own_file_name else None


@cache
def presets() -> dict[str, tuple[PublishedFile, ...]]:
    """Map each preset's name to its files: one direction, or a pair with forward first."""
    stored = _registry()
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
    """List the language models that can be named, without a download.

    Returns:
        The names of the bundled models, and then those of Flair's.
    """
    return [*BUNDLED_MODELS, *presets()]


def preset_named(name: str) -> str | None:
    """Return the listed name that `name` stands for, as Flair reads it: `French` is `fr`.

    A file or a folder that is called so comes before any spelling but the listed one.
    """
    if name in list_models():
        return name
    language, dash, rest = name.lower().partition("-")
    listed = f"{_registry()['languages'].get(language, language)}{dash}{rest}"
    return listed if listed in list_models() and not os.path.exists(name) else None


def closest_preset(name: str) -> str | None:
    """Return the listed name that a wrong one may have meant, and never another language's."""
    first, *rest = re.split(r"[-_. ]", name.lower())
    families = {listed.partition("-")[0]: listed.partition("-")[0] for listed in list_models()}
    families |= _registry()["languages"] | {"english": "en"}
    # One letter off, a language's code is that of another language.
    words = [word for word in families if len(word) > 3 or word == first]
    for word in difflib.get_close_matches(first, words, 1, _TYPO_LIKENESS):
        family = [listed for listed in list_models() if listed.partition("-")[0] == families[word]]
        return difflib.get_close_matches("-".join([families[word], *rest]), family, 1, 0)[0]
    return next((listed for listed in list_models() if listed.replace("-", "") == first), None)


@cache
def _registry() -> Any:
    return json.loads(resources.files("bubs.models").joinpath("presets.json").read_text("utf-8"))
