"""`train_language_model`: the loop, its limits and what it writes."""

import csv
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import tee
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from bubs.arrays import Array
from bubs.engine.embedder import Embedder
from bubs.errors import TrainingError, require_at_least, require_positive, warn
from bubs.files import PathLike, replacing
from bubs.models.archive import prefixed
from bubs.models.loading import FOLDER_MODEL_FILE, ModelSource, load_language_model
from bubs.models.records import LanguageModel
from bubs.tasks.training.checkpoint import Checkpoint, Progress
from bubs.tasks.training.corpus import Corpus, Line, Source
from bubs.tasks.training.learner import Learner
from bubs.tasks.training.recipe import Recipe, Schedule
from bubs.tasks.training.weights import new_weights
from bubs.text.codes import Reading, common_alphabet

CHECKPOINT_FILE, CURVE_FILE = "checkpoint.npz", "curve.csv"

# A checkpoint is written after this share of the run or this time, whichever comes first.
_CHECKPOINT_SHARE = 0.1
_CHECKPOINT_SECONDS = 300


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
    verbose: bool = True,
) -> LanguageModel:
    """Train a forward and a backward model on text files, and write them to a folder.

    Args:
        files: Plain or compressed text, a paragraph or a sentence to a line.
        output: The folder. Afterwards it names the model wherever one is named.
        start_from: A model to train on, with its alphabet. By default a new one is made.
        max_minutes: The schedule is fitted to end by then.
        max_characters: Likewise, per direction. With neither limit, the text is read once.
        recipe: The model's size and the optimizer's settings.
        targets: For those of `files` that a teacher has read, the `.npy` file of its vectors.
        resume: Go on from the folder's checkpoint, if it has one. Only the limits may differ.
        encoding: That of the files, if it is not to be detected.
        verbose: Show progress on standard error.
    """
    started = time.monotonic()
    recipe, folder = recipe or Recipe(), Path(output)
    require_positive(max_minutes=max_minutes)
    if max_characters is not None:
        require_at_least(1, max_characters=max_characters)
    can_resume = resume and (folder / CHECKPOINT_FILE).exists()
    if not can_resume and any(
        (folder / name).exists() for name in (CHECKPOINT_FILE, FOLDER_MODEL_FILE)
    ):
        raise TrainingError(f"{folder} already holds a run. Pass --resume, or name a new folder.")
    start = None if start_from is None else _trainable(load_language_model(start_from))
    corpus = Corpus(_sources(files, targets or {}), recipe.tokenizer, recipe.seed, encoding)
    if max_minutes is None:
        max_characters = max_characters or corpus.characters
    schedule = Schedule(recipe, start is None, max_minutes and 60 * max_minutes, max_characters)
    settings = asdict(recipe) | {
        "the text's hash": corpus.signature,
        "target_width": corpus.target_width,
        "start_from": start and start.fingerprint,
    }
    if can_resume:
        checkpoint = Checkpoint.load(folder / CHECKPOINT_FILE, settings)
    else:
        if resume and verbose:
            print(f"{folder} has no checkpoint, so a new run starts.", file=sys.stderr)
        checkpoint = Checkpoint(settings, Progress(), _first_parts(start, corpus, schedule))
    folder.mkdir(parents=True, exist_ok=True)
    return _Run(checkpoint, corpus, schedule, folder).finish(started, verbose)


class _Run:
    def __init__(
        self, checkpoint: Checkpoint, corpus: Corpus, schedule: Schedule, folder: Path
    ) -> None:
        self.settings, self.progress = checkpoint.settings, checkpoint.progress
        self.corpus, self.schedule, self.folder = corpus, schedule, folder
        seed = self.progress.characters
        self.learners = [
            Learner(reading, arrays, schedule.recipe, corpus.target_width, seed)
            for reading, arrays in checkpoint.parts
        ]
        self.lines = tee(self._read_on(), len(self.learners))

    def finish(self, started: float, verbose: bool) -> LanguageModel:
        progress = self.progress
        started -= progress.seconds
        done = saved_share = self.schedule.progress(progress.seconds, progress.characters)
        saved_at = progress.seconds
        layout = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        with (
            ThreadPoolExecutor(len(self.learners)) as pool,
            tqdm(
                total=1, initial=done, bar_format=layout, mininterval=2, disable=not verbose
            ) as bar,
        ):
            while done < 1:
                bits = self._step(pool, done)
                progress.seconds = time.monotonic() - started
                done = self.schedule.progress(progress.seconds, progress.characters)
                speed = progress.characters / progress.seconds
                bar.set_postfix_str(f"{speed:,.0f} characters/s, {bits:.2f} bits", refresh=False)
                bar.update(done - bar.n)
                is_due = progress.seconds - saved_at >= _CHECKPOINT_SECONDS
                if done == 1 or is_due or done - saved_share >= _CHECKPOINT_SHARE:
                    report = self._save()
                    saved_share, saved_at = done, progress.seconds
                    if verbose:
                        bar.write(report, file=sys.stderr)
        # A run too short to reach its last stages still ends at the width asked for.
        self._grow(1)
        model = self._model()
        model.save(self.folder / FOLDER_MODEL_FILE)
        return model

    def _step(self, pool: ThreadPoolExecutor, done: float) -> float:
        self._grow(done)
        progress, recipe = self.progress, self.schedule.recipe
        rate = self.schedule.rate(done, progress.characters, progress.steps_at_this_width)
        progress.steps_at_this_width += 1
        futures = [
            pool.submit(
                learner.learn, learner.next_batch(lines), rate, progress.steps_at_this_width
            )
            for learner, lines in zip(self.learners, self.lines, strict=True)
        ]
        results = [future.result() for future in futures]
        self._require_finite(value for result in results for value in result.values())
        progress.characters += recipe.batch_rows * recipe.batch_steps
        return float(np.mean([result["characters"] for result in results])) / math.log(2)

    def _require_finite(self, losses: Iterable[float]) -> None:
        if not all(map(math.isfinite, losses)):
            raise TrainingError(
                f"The loss is not finite after {self.progress.characters:,} characters. The last "
                f"good checkpoint, if any, is kept in {self.folder}. Try a lower learning rate."
            )

    def _grow(self, done: float) -> None:
        while self.schedule.is_new and self.learners[0].units < self.schedule.units(done):
            rng = np.random.default_rng([self.schedule.recipe.seed, self.learners[0].units])
            for learner in self.learners:
                learner.double(rng)
            self.progress.steps_at_this_width = 0

    def _read_on(self) -> Iterator[Line]:
        for position, line in self.corpus.stream(self.progress.position):
            self.progress.position = position
            yield line

    def _model(self) -> LanguageModel:
        parts = tuple(learner.model() for learner in self.learners)
        return LanguageModel(self.folder.resolve().name, parts)

    def _save(self) -> str:
        """Score the held-out lines, write the checkpoint, the model and the curve, and report."""
        model, progress = self._model(), self.progress
        with np.errstate(over="ignore"):
            bits = Embedder(model).bits_per_character(self.corpus.held_out).astype(float)
        self._require_finite(bits)
        scores = dict(zip(model.part_names(), np.round(bits, 4).tolist(), strict=True))
        minutes = round(progress.seconds / 60, 2)
        progress.curve.append({"minutes": minutes, "characters": progress.characters, **scores})
        parts = [(learner.reading, learner.arrays()) for learner in self.learners]
        Checkpoint(self.settings, progress, parts).save(self.folder / CHECKPOINT_FILE)
        model.save(self.folder / FOLDER_MODEL_FILE)
        with replacing(self.folder / CURVE_FILE) as path, path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(progress.curve[0]))
            writer.writeheader()
            writer.writerows(progress.curve)
        held_out = ", ".join(f"{value:.3f} {name}" for name, value in scores.items())
        return f"{progress.characters:,} characters; held-out bits per character: {held_out}"


def _sources(
    files: PathLike | Iterable[PathLike], targets: Mapping[PathLike, PathLike]
) -> list[Source]:
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))
    taught = {Path(text).resolve(): Path(vectors) for text, vectors in targets.items()}
    if strays := taught.keys() - {path.resolve() for path in paths}:
        raise TrainingError(f"There are targets for {strays.pop()}, which is not among the files.")
    return [Source(path, taught.get(path.resolve())) for path in paths]


def _trainable(model: LanguageModel) -> LanguageModel:
    for part in model.parts:
        if part.decoder is None:
            raise TrainingError(
                f"Training on needs a decoder, and {model.name} was saved without one. "
                "Start from the language model's own file, or from scratch."
            )
        if any(layer.cell != "lstm" for layer in part.layers):
            raise TrainingError(f"Only LSTMs can be trained here, and {model.name} is a GRU.")
    return model


def _first_parts(
    start: LanguageModel | None, corpus: Corpus, schedule: Schedule
) -> list[tuple[Reading, dict[str, Array]]]:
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
    if (share := max(corpus.unknown_share(reading) for reading, _ in parts)) > 0.05:
        warn(
            f"{share:.0%} of this text is outside the model's alphabet, and cannot be learned. "
            "A model trained from scratch builds an alphabet of its own."
        )
    return [(reading, prefixed("weights.", weights)) for reading, weights in parts]
