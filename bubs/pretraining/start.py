"""What a run starts from: its folder, its files and its first weights, each checked."""

import os
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

import numpy as np

from bubs.arrays import Array
from bubs.errors import TrainingError, warn
from bubs.files import PathLike, user_path
from bubs.models.archive import prefixed
from bubs.models.locations import models_in
from bubs.models.records import LanguageModel
from bubs.pretraining.checkpoint import CHECKPOINT_FILE, CURVE_FILE
from bubs.pretraining.lines import Source
from bubs.pretraining.recipe import NEW_MODEL_ONLY, Recipe, Schedule
from bubs.pretraining.shuffling import Corpus
from bubs.pretraining.weights import new_weights
from bubs.readers.sources import files_in, format_named
from bubs.text.codes import Reading, common_alphabet

_MAX_UNKNOWN_SHARE = 0.005


def require_no_run(folder: Path) -> None:
    """Refuse a folder in which a new run would overwrite something."""
    if (folder / CHECKPOINT_FILE).exists():
        raise TrainingError(
            f"{folder} already holds a run. Pass `resume=True`, or name a new folder."
        )
    if models_in(folder):
        raise TrainingError(
            f"{folder} holds a model, but no checkpoint to resume. Name a new folder, and pass "
            f"`start_from={folder}` to start from that model."
        )
    if (folder / CURVE_FILE).exists():
        raise TrainingError(f"A run would replace {folder / CURVE_FILE}. Name a new folder.")


def sources(
    files: PathLike | Iterable[PathLike],
    targets: Mapping[PathLike, PathLike],
    output: PathLike,
    **reading: str | None,
) -> list[Source]:
    """Pair each file with its targets, if any. In a folder, those and the run are no text."""
    named = [files] if isinstance(files, str | os.PathLike) else files
    paths = files_in(named, leave_out=[output, *targets.values()])
    taught = {user_path(text).resolve(): user_path(vectors) for text, vectors in targets.items()}
    if strays := taught.keys() - {path.resolve() for path in paths}:
        raise TrainingError(f"There are targets for {strays.pop()}, which is not among the files.")
    if not (reading["format"] or reading["column"]):
        for path in islice(filter(format_named, paths), 1):
            warn(
                f"{path} is read as plain text, with all its markup. To train on its text alone, "
                f"pass `format={format_named(path)}`."
            )
    return [Source(path, taught.get(path.resolve()), **reading) for path in paths]


def trainable(model: LanguageModel, recipe: Recipe) -> LanguageModel:
    """Return `model` if a run can start from it."""
    for part in model.parts:
        if part.decoder is None:
            raise TrainingError(
                f"Adapting a model needs a decoder, and {model.name} was saved without one. "
                "Start from the language model's own file, or from scratch."
            )
        if any(layer.cell != "lstm" for layer in part.layers):
            raise TrainingError(f"Only LSTMs can be trained here, and {model.name} is a GRU.")
    if unused := [key for key in NEW_MODEL_ONLY if getattr(recipe, key) != getattr(Recipe, key)]:
        warn(f"{model.name} keeps its shape and alphabet. Not used: {', '.join(unused)}.")
    return model


def first_parts(
    start: LanguageModel | None, corpus: Corpus, schedule: Schedule
) -> list[tuple[Reading, dict[str, Array]]]:
    """Return each direction's reading and weights, as a checkpoint holds them."""
    recipe = schedule.recipe
    if start:
        parts = [(part.reading, part.arrays()) for part in start.parts]
    else:
        alphabet = common_alphabet() if recipe.common_alphabet else corpus.alphabet()
        counts, rng = corpus.code_counts(alphabet), np.random.default_rng(recipe.seed)
        parts = [
            (Reading(alphabet, is_forward), new_weights(recipe, counts, schedule.units(0), rng))
            for is_forward in (True, False)
        ]
    unknown = corpus.unknown_counts([reading for reading, _ in parts])
    if (share := unknown.total() / corpus.characters) > _MAX_UNKNOWN_SHARE:
        commonest = ", ".join(repr(item) for item, _ in unknown.most_common(8))
        warn(
            f"{share:.1%} of this text is outside the model's alphabet and cannot be learned, "
            f"above all {commonest}. A model trained from scratch builds an alphabet of its own."
        )
    return [(reading, prefixed("weights.", weights)) for reading, weights in parts]
