"""The taggers and classifiers that have names: our bundled ones, and those that Flair publishes."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from urllib.parse import urljoin


@dataclass(frozen=True)
class TaskModel:
    """A tagger or a classifier. A bundled one has no address."""

    kind: str
    names: list[str]
    address: str = ""
    is_transformer: bool = False


@cache
def task_models() -> tuple[TaskModel, ...]:
    """List them all, without a download."""
    stored = json.loads(resources.files("bubs.models").joinpath("task_models.json").read_bytes())
    models = []
    for kind in ("tagger", "classifier"):
        for entry in stored[kind]:
            if "address" in entry:
                entry["address"] = urljoin(stored["server"], entry["address"])
            models.append(TaskModel(kind, **entry))
    return tuple(models)
