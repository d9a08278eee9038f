"""The names by which pickles refer to bubs's classes, which stay when the code moves.

A pickle stores a class as its module and its name. So each public name reports its public module,
as NumPy's do, and the records inside public objects report this one. The modules that earlier
releases wrote into pickles still answer.
"""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import wrapt

# What public objects hold, and the module that defines each.
_RECORDS = {
    "Alphabet": "text.codes",
    "BytePairVectors": "models.byte_pairs",
    "CharacterModel": "models.parts",
    "EncodedBatches": "layers._encoding.batches",
    "ExtraInputs": "layers._columns.rows",
    "Head": "models.tagger",
    "Labels": "layers.labels",
    "LegacyWeights": "models.legacy",
    "Linear": "models.parts",
    "PooledMemory": "models.pooled",
    "Reading": "text.codes",
    "Recurrent": "models.parts",
    "RepeatingBatches": "layers._encoding.batches",
    "Score": "tags.scores",
    "SentenceSpans": "tags.scores",
    "TagScheme": "tags.schemes",
    "TaggerModel": "models.tagger",
    "Transitions": "models.tagger",
    "Vectors": "corpus.vectors",
    "WordVectors": "models.word_vectors",
}

# Released pickles name classes in these modules. Pickle imports a module's parents too.
_REMOVED_MODULES = (
    "tagging.evaluation",
    "tagging.mistakes",
    "tasks",
    "tasks.corpus_runs",
    "tasks.corpus_runs.vectors",
    "tasks.tagging",
    "tasks.tagging.data",
    "tasks.tagging.tagger",
    "tasks.training",
    "tasks.training.recipe",
    "text.spans",
)
# And in these, which still exist but no longer define them.
_FORMER_HOMES = ("layers.encoder", "models.records", "tagging.tagger")
_RENAMED = {"_EncodedBatches": "EncodedBatches", "_Repeating": "RepeatingBatches"}


def __getattr__(name: str) -> Any:
    return _find(_RECORDS, __name__, name)


def keep_names_stable(public_homes: Mapping[str, str]) -> None:
    """Prepare for new and old pickles, given the modules that define the names in `bubs`.

    Nothing is imported here: each module is adjusted when something else imports it.
    """
    for public_module, homes in (("bubs", public_homes), (__name__, _RECORDS)):
        for name, home in homes.items():
            _once_imported(home, partial(_publish, name, public_module))

    def forward_old_names(module: ModuleType) -> None:
        homes = {**public_homes, **_RECORDS}
        vars(module)["__getattr__"] = partial(_find, homes, module.__name__)

    for home in _FORMER_HOMES:
        _once_imported(home, forward_old_names)
    for name in _REMOVED_MODULES:
        forward_old_names(sys.modules.setdefault(f"bubs.{name}", ModuleType(f"bubs.{name}")))


def _once_imported(module: str, action: Callable[[ModuleType], None]) -> None:
    wrapt.register_post_import_hook(action, f"bubs.{module}")


def _publish(name: str, public_module: str, home: ModuleType) -> None:
    value = vars(home)[name]
    # A layer is pickled as a `.keras` file, whose loader looks in the module that defines it.
    if not hasattr(value, "compute_output_spec"):
        value.__module__ = public_module


def _find(homes: Mapping[str, str], asked_module: str, name: str) -> Any:
    current_name = _RENAMED.get(name, name)
    if current_name not in homes:
        raise AttributeError(f"module {asked_module!r} has no attribute {name!r}")
    return vars(import_module(f"bubs.{homes[current_name]}"))[current_name]
