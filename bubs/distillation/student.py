"""The second part of a run: the student learns from the stored outputs until its time is up."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from bubs.chunks import chunked
from bubs.distillation.losses import VectorObjective
from bubs.distillation.targets import Targets
from bubs.models.loading import ModelSource, load_language_model
from bubs.models.locations import FOLDER_DISTILLED_MODEL, FOLDER_TAGGER
from bubs.models.names import resolve
from bubs.models.records import LanguageModel
from bubs.models.tagger import Head, TaggerModel, character_models, write_tagger
from bubs.outputs import TAGGER
from bubs.tagging.loading import load_tagger
from bubs.tagging.names import name_types_in
from bubs.tagging.training.heads import for_other_task, random_head
from bubs.tagging.training.loop import Objective, Step, train
from bubs.tagging.training.tag_objective import HeadSettings, Standardization, TagObjective
from bubs.tagging.training.vectors import TunedVectors, fastest_type

# About what a student of bubs-en-small's size learns from in a second, on one thread.
TOKENS_PER_SECOND = 2500

_MOST_PASSES = 30  # A small text has no more to teach after so many.
_FEWEST_STEPS = 400
_BATCH_TOKENS = 128, 1300
_WARM_UP_STEPS = 30
_HEAD_RATE, _LM_RATE = 2e-3, 2.4e-3
_TAGGERS_LM_RATE = 1e-3  # At the full rate, a tagger loses some of what it knew of names.
_WEIGHT_DECAY = 0.03
_VECTORS_WEIGHT, _TAGS_WEIGHT, _CHARACTERS_WEIGHT = 10.0, 8.0, 0.35
_DROPOUT = 0.1
_PROJECTION_SIZE, _HIDDEN_SIZE = 160, 128
_SAMPLE_TOKENS = 8000
_SENTENCES_FOR_NAME_TYPES = 10_000
_SECONDS_PER_CHECKPOINT = 60


@dataclass(frozen=True)
class Student:
    """A language model and, if it tags, a tagger on it."""

    model: LanguageModel
    tagger: TaggerModel | None = None

    @classmethod
    def load(cls, source: ModelSource) -> "Student":
        """Open a language model. A tagger that has nothing else under its head comes with it."""
        model = load_language_model(source)
        if isinstance(source, str | Path) and resolve(source).kind() == TAGGER:
            tagger = load_tagger(source)
            if len(tagger.embeddings) == len(model.parts):
                return cls(model, tagger)
        return cls(model)

    def save(self, folder: Path) -> None:
        self.model.save(folder / FOLDER_DISTILLED_MODEL)
        if self.tagger:
            write_tagger(self.tagger, folder / FOLDER_TAGGER)


class Learning:
    """Trains a copy of a student, on all that the targets have.

    Args:
        name: That of the new model.
        tokenizer: The one that split the teacher's text.
    """

    def __init__(
        self, start: Student, targets: Targets, name: str, tokenizer: str, threads: int, seed: int
    ) -> None:
        self._targets, self._name, self._tokenizer = targets, name, tokenizer
        self._threads, self._seed = threads, seed
        self._lm_rate = _TAGGERS_LM_RATE if start.tagger else _LM_RATE
        compute_type = fastest_type(start.model.parts)
        self._token_vectors = TunedVectors(
            start.model.parts,
            threads,
            weight_decay=_WEIGHT_DECAY,
            character_weight=_CHARACTERS_WEIGHT,
        )
        sample = targets.sample(_SAMPLE_TOKENS)
        chunks = list(self._token_vectors.in_chunks(sample))
        self._objectives: list[Objective] = []
        if np.size(sample[0].teacher_vectors):  # type: ignore[arg-type]
            vectors = np.concatenate([chunk_vectors for chunk_vectors, _ in chunks])
            objective = VectorObjective(vectors, sample, _VECTORS_WEIGHT, threads, compute_type)
            self._objectives.append(objective)
        self._tagging = None
        if targets.tags:
            settings = HeadSettings(
                dropout=_DROPOUT,
                word_dropout=0,
                loss_weight=_TAGS_WEIGHT,
                weight_decay=_WEIGHT_DECAY,
                seed=seed,
            )
            standardization = Standardization.of(chunks)
            head = self._first_head(start, standardization)
            self._tagging = TagObjective(head, standardization, None, settings, threads)
            self._objectives.append(self._tagging)
            self._name_types = _name_types(targets)

    def student(self) -> Student:
        """Return the student as it stands."""
        model = LanguageModel(self._name, character_models(self._token_vectors.embeddings()))
        if not self._tagging:
            return Student(model)
        head = self._tagging.head()
        tagger = TaggerModel(
            self._name, model.parts, head, self._tokenizer, name_types=self._name_types
        )
        return Student(model, tagger)

    def run(
        self,
        tokens: int,
        seconds: float,
        progress: float,
        on_step: Callable[[float, float], None],
        on_checkpoint: Callable[[float], None],
    ) -> None:
        """Learn until the rate has fallen to zero.

        Args:
            tokens: How many the targets have.
            seconds: The time that is left.
            progress: The share of the schedule that an earlier run went through.
            on_step: Is given the progress and the loss.
            on_checkpoint: Is given the progress, about once a minute.
        """
        self._progress, last_checkpoint = progress, time.monotonic()
        for loss in train(self._token_vectors, self._objectives, self._steps(tokens, seconds)):
            on_step(self._progress, loss)
            if time.monotonic() - last_checkpoint > _SECONDS_PER_CHECKPOINT:
                on_checkpoint(self._progress)
                last_checkpoint = time.monotonic()

    def _steps(self, tokens: int, seconds: float) -> Iterator[Step]:
        """Yield steps whose rate falls in a line, to reach zero at the first of two limits."""
        started, first_progress = time.monotonic(), self._progress
        most_tokens, tokens_read = _MOST_PASSES * tokens, 0
        expected_tokens = min(most_tokens, seconds * TOKENS_PER_SECOND * self._threads)
        batch_tokens = int(np.clip(expected_tokens / _FEWEST_STEPS, *_BATCH_TOKENS))
        examples = self._targets.for_ever(random.Random(self._seed + first_progress))
        for number, batch in enumerate(chunked(examples, len, batch_tokens), 1):
            factor = (1 - self._progress) * min(1, number / _WARM_UP_STEPS)
            # A head that is still random would spoil the language model, which so starts later.
            lm_factor = factor * min(1, number / (2 * _WARM_UP_STEPS))
            yield Step(batch, _HEAD_RATE * factor, self._lm_rate * lm_factor)
            tokens_read += sum(map(len, batch))
            time_share = (time.monotonic() - started) / max(seconds, 1e-3)
            gained = max((1 - first_progress) * time_share, tokens_read / most_tokens)
            self._progress = first_progress + gained
            if self._progress >= 1:
                return

    def _first_head(self, start: Student, standardization: Standardization) -> Head:
        tags = self._targets.tags
        if start.tagger:
            head = standardization.unfold(start.tagger.head)
            return head if head.tags == tags else for_other_task(head, tags)
        return random_head(
            tags,
            None,
            width=start.model.dim,
            projection_size=_PROJECTION_SIZE,
            hidden_size=_HIDDEN_SIZE,
            seed=self._seed,
        )


def _name_types(targets: Targets) -> tuple[str, ...]:
    sentences, tags = [], []
    for sentence in islice(targets.in_order(), _SENTENCES_FOR_NAME_TYPES):
        sentences.append(sentence.tokens)
        tags.append(targets.best_tags(sentence))
    return name_types_in(sentences, tags)
