"""The training loop: its steps, its scores and what it writes."""

import csv
import math
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import tee
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from bubs.engine.embedder import Embedder
from bubs.errors import ModelFileError, TrainingError, needs_full_install
from bubs.files import replacing
from bubs.models.locations import FOLDER_TRAINED_MODEL
from bubs.models.records import LanguageModel
from bubs.pretraining.checkpoint import CHECKPOINT_FILE, CURVE_FILE, Checkpoint
from bubs.pretraining.recipe import Schedule
from bubs.pretraining.shuffling import Corpus

with needs_full_install():
    from bubs.pretraining.learner import Learner

UNFINISHED_FILE = "model.unfinished.npz"

# A checkpoint is written after this share of the run or this time, whichever comes first.
_CHECKPOINT_SHARE = 0.1
_CHECKPOINT_SECONDS = 300
# A run has diverged when it is this much worse than both guessing and its last score.
_DIVERGED_BITS = 1


class Run:
    """Trains both directions side by side, from a checkpoint to the schedule's end."""

    def __init__(
        self, checkpoint: Checkpoint, corpus: Corpus, schedule: Schedule, folder: Path
    ) -> None:
        self.settings, self.progress = checkpoint.settings, checkpoint.progress
        self.corpus, self.schedule, self.folder = corpus, schedule, folder
        width, read = corpus.lines.target_width, self.progress.characters
        self.learners = [
            Learner(reading, arrays, schedule.recipe, width, read)
            for reading, arrays in checkpoint.parts
        ]
        self.streams = tee(corpus.stream(tuple(self.progress.position)), len(self.learners))
        # An earlier run's model may be better than any that this run has before its end.
        has_model = (folder / FOLDER_TRAINED_MODEL).exists()
        self.latest_file = folder / (UNFINISHED_FILE if has_model else FOLDER_TRAINED_MODEL)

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

            def tell(message: str) -> None:
                if verbose:
                    bar.write(message, file=sys.stderr)

            tell(
                f"The text has {self.corpus.training_characters:,} characters to train on, and "
                f"{self.corpus.held_out_characters:,} more that are held out."
            )
            if done == 1:
                tell("This run is at its limit already. Raise the limit to train further.")
            elif progress.characters:
                tell(
                    f"Resuming after {progress.characters:,} characters. Until the run ends, its "
                    f"latest model is {self.latest_file}."
                )
            elif not self.schedule.is_new:
                tell(self._score())
            while done < 1:
                bits = self._step(pool, done)
                progress.seconds = time.monotonic() - started
                done = self.schedule.progress(progress.seconds, progress.characters)
                speed = progress.characters / progress.seconds
                bar.set_postfix_str(f"{speed:,.0f} characters/s, {bits:.2f} bits", refresh=False)
                bar.update(done - bar.n)
                is_due = progress.seconds - saved_at >= _CHECKPOINT_SECONDS
                if done == 1 or is_due or done - saved_share >= _CHECKPOINT_SHARE:
                    report = self._score()
                    self._save()
                    tell(report)
                    saved_share, saved_at = done, progress.seconds
        # A run too short to reach its last stages still ends at the width asked for.
        self._grow(1)
        model = self._model()
        model.save(self.folder / FOLDER_TRAINED_MODEL)
        (self.folder / UNFINISHED_FILE).unlink(missing_ok=True)
        return model

    def _step(self, pool: ThreadPoolExecutor, done: float) -> float:
        self._grow(done)
        progress, recipe = self.progress, self.schedule.recipe
        rate = self.schedule.rate(done, progress.characters, progress.steps_at_this_width)
        progress.steps_at_this_width += 1
        futures = [
            pool.submit(
                learner.learn, learner.next_batch(stream), rate, progress.steps_at_this_width
            )
            for learner, stream in zip(self.learners, self.streams, strict=True)
        ]
        results = [future.result() for future in futures]
        self._require_finite(value for result in results for value in result.values())
        progress.characters += recipe.batch_rows * recipe.batch_steps
        return float(np.mean([result["characters"] for result in results])) / math.log(2)

    def _require_finite(self, losses: Iterable[float]) -> None:
        if not all(map(math.isfinite, losses)):
            raise self._diverged("The loss is not finite")

    def _diverged(self, sign: str) -> TrainingError:
        unfinished = self.folder / UNFINISHED_FILE
        latest = unfinished if unfinished.exists() else self.folder
        return TrainingError(
            f"{sign} after {self.progress.characters:,} characters. The last good checkpoint, if "
            f"any, is kept in {self.folder}. Start again in a new folder with a lower learning "
            f"rate, and with `start_from={latest}` to keep what it learned."
        )

    def _grow(self, done: float) -> None:
        while self.schedule.is_new and self.learners[0].units < self.schedule.units(done):
            rng = np.random.default_rng([self.schedule.recipe.seed, self.learners[0].units])
            for learner in self.learners:
                learner.double(rng)
            self.progress.steps_at_this_width = 0

    def _model(self) -> LanguageModel:
        try:
            parts = tuple(learner.model() for learner in self.learners)
        except ModelFileError as error:
            raise self._diverged("The weights are not finite") from error
        return LanguageModel(self.folder.resolve().name, parts)

    def _score(self) -> str:
        """Score the held-out lines, add the point to the curve, and return it in words."""
        model, progress = self._model(), self.progress
        with np.errstate(over="ignore", invalid="ignore"):
            bits = Embedder(model).bits_per_character(self.corpus.held_out).astype(float)
        self._require_finite(bits)
        scores = dict(zip(model.part_names(), np.round(bits, 4).tolist(), strict=True))
        for (name, value), part in zip(scores.items(), model.parts, strict=True):
            last = progress.curve[-1][name] if progress.curve else 0
            guessing = math.log2(len(part.reading.alphabet))
            if progress.characters and value > max(guessing, last) + _DIVERGED_BITS:
                raise self._diverged(f"At {value:.1f} bits, the model is worse than guessing")
        minutes = round(progress.seconds / 60, 2)
        progress.curve.append({"minutes": minutes, "characters": progress.characters, **scores})
        held_out = ", ".join(f"{value:.3f} {name}" for name, value in scores.items())
        return f"{progress.characters:,} characters; held-out bits per character: {held_out}"

    def _save(self) -> None:
        self.progress.position = min(learner.position for learner in self.learners)[:2]
        parts = [(learner.reading, learner.arrays()) for learner in self.learners]
        Checkpoint(self.settings, self.progress, parts).save(self.folder / CHECKPOINT_FILE)
        self._model().save(self.latest_file)
        with replacing(self.folder / CURVE_FILE) as path, path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self.progress.curve[0]))
            writer.writeheader()
            writer.writerows(self.progress.curve)
