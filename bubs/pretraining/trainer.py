"""`train_language_model`."""

import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace

from bubs.errors import require_at_least, require_one_of, require_positive
from bubs.files import PathLike, locked
from bubs.models.loading import ModelSource, load_language_model
from bubs.models.names import model_paths
from bubs.models.records import LanguageModel
from bubs.outputs import check_output
from bubs.pretraining.checkpoint import (
    CHECKPOINT_FILE,
    TARGET_HASHES,
    TEXT_HASH,
    Checkpoint,
    Progress,
)
from bubs.pretraining.recipe import Recipe, Schedule
from bubs.pretraining.run import Run
from bubs.pretraining.shuffling import Corpus
from bubs.pretraining.start import first_parts, require_no_run, sources, trainable
from bubs.readers.documents import FORMATS
from bubs.text.tokenizers import resumed_settings


def train_language_model(
    files: PathLike | Iterable[PathLike],
    output: PathLike,
    start_from: ModelSource | None = None,
    max_minutes: float | None = None,
    *,
    max_characters: int | None = None,
    recipe: Recipe | None = None,
    targets: Mapping[PathLike, PathLike] | None = None,
    resume: bool = False,
    encoding: str | None = None,
    format: str | None = None,
    column: str | None = None,
    verbose: bool = True,
) -> LanguageModel:
    """Train a forward and a backward model on text files, and write them to a folder.

    Args:
        files: Plain or compressed text, a paragraph or a sentence to a line, or folders of it.
        output: The folder. Afterwards it names the model wherever one is named.
        start_from: A model to adapt, which keeps its alphabet. By default a new one is made.
        max_minutes: The schedule is fitted to end by then.
        max_characters: Likewise, per direction. With neither limit, the text is read once.
        recipe: The model's size and the optimizer's settings.
        targets: For those of `files` that a teacher has read, the `.npy` file of its vectors.
        resume: Go on from the folder's checkpoint, if it has one. Only the limits may differ.
        encoding: The files' encoding. By default it is detected.
        format: `"csv"`, `"jsonl"` or `"conll"`, to train on the text in such files.
        column: The column or field with that text; by default `text`.
        verbose: Show progress on standard error.

    Returns:
        The trained model.

    Raises:
        TrainingError: There is too little text, the run diverged, or it cannot be resumed.
        InputFileError: A file cannot be read.
    """
    started = time.monotonic()
    recipe = recipe or Recipe()
    require_positive(max_minutes=max_minutes)
    if max_characters is not None:
        require_at_least(1, max_characters=max_characters)
    require_one_of((None, *FORMATS), format=format)
    texts = sources(files, targets or {}, output, encoding=encoding, format=format, column=column)
    check_output(output, model_paths(start_from or []), may_be_folder=True)
    with locked(output) as folder:
        stored = None
        if resume and (folder / CHECKPOINT_FILE).exists():
            stored = Checkpoint.load(folder / CHECKPOINT_FILE)
            rules = resumed_settings(stored.settings, recipe.tokenizer, recipe.split)
            recipe = replace(recipe, **rules)
        else:
            require_no_run(folder)
        start = None if start_from is None else trainable(load_language_model(start_from), recipe)
        corpus = Corpus(texts, recipe)
        if max_minutes is None:
            max_characters = max_characters or corpus.training_characters
        schedule = Schedule(recipe, start is None, max_minutes and 60 * max_minutes, max_characters)
        settings = asdict(recipe) | {
            TEXT_HASH: corpus.lines.text_hash,
            "target_width": corpus.lines.target_width,
            "start_from": start and start.fingerprint,
        }
        if targets:
            settings[TARGET_HASHES] = corpus.lines.target_hashes
        if stored:
            checkpoint = stored.resumed(folder / CHECKPOINT_FILE, settings)
        else:
            if resume and verbose:
                print(f"{folder} has no checkpoint, so a new run starts.", file=sys.stderr)
            checkpoint = Checkpoint(settings, Progress(), first_parts(start, corpus, schedule))
        return Run(checkpoint, corpus, schedule, folder).finish(started, verbose)
