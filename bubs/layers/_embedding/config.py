"""What the layer's config keeps in place of its weights, and how those are found again."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bubs.files import user_path
from bubs.layers._embedding import sublayers
from bubs.models.loading import ModelSource
from bubs.models.presets import list_models
from bubs.models.records import LanguageModel
from bubs.models.tagger import StaticVectors, table_from_config
from bubs.models.word_sources import WordSource, listed

_VERSION = 1


class Architecture:
    """Holds the config's JSON away from Keras, which wraps every list and dict that it sees."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        if config["version"] > _VERSION:
            raise ValueError(
                f"This layer was saved in format version {config['version']}, by a newer bubs. "
                "Upgrade bubs."
            )
        self.config, self.name, self.parts = dict(config), config["name"], config["parts"]
        self.dims = [part["projection"] or part["layers"][-1]["units"] for part in self.parts]
        self.cells = [layer["cell"] for part in self.parts for layer in part["layers"]]
        self.words = [table_from_config(table) for table in config.get("words", [])]
        self.word_dim = sum(each.dim for each in self.words)

    def note_sources(self, model: ModelSource | None, words: WordSource) -> None:
        """Record the names and paths that the weights came from."""
        if names := _names(model):
            self.config["sources"] = names
        if paths := _names(listed(words)):
            self.config["word_sources"] = paths

    def sources(self) -> tuple[list[str], list[str]] | None:
        """Return the model's sources and the word tables', if there is one for each."""
        names = self.config.get("sources") or self.name.split("+")
        paths = self.config.get("word_sources", [])
        is_named = "sources" in self.config or set(names) <= set(list_models())
        return (names, paths) if is_named and len(paths) == len(self.words) else None


class ConfigWithVariables(dict[str, Any]):
    """An architecture as `get_config` hands it out, from which `clone_model` has the weights.

    It points to the layer's variables. No copy of it does, and neither does JSON.
    """

    variables: Sequence[Any] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def describe(model: LanguageModel, words: Sequence[StaticVectors]) -> dict[str, Any]:
    """Return all of a model and of its word tables but the weights, as plain JSON."""
    parts = [sublayers.describe(part) for part in model.pair()]
    config = {"version": _VERSION, "name": model.name, "parts": parts}
    if words:
        config["words"] = [table.to_config() for table in words]
    return config


def digest(variables: Iterable[Any]) -> str:
    """Return a hash of the values that some variables or arrays hold now."""
    found = hashlib.sha256()
    for variable in variables:
        values = variable if isinstance(variable, np.ndarray) else variable.numpy()
        found.update(np.ascontiguousarray(values, "<f4").data)
    return found.hexdigest()[:16]


def _names(source: Any) -> list[str] | None:
    if isinstance(source, list | tuple):
        names = list(map(_names, source))
        return [name for each in names for name in each or ()] if all(names) else None
    if not isinstance(source, str | os.PathLike):
        return None
    path = user_path(source)
    return [str(path.absolute() if path.exists() and source not in list_models() else source)]
