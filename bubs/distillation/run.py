"""One distillation, from the documents to the finished folder."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bubs.distillation.result import Distillation, compare
from bubs.distillation.store import TeacherStore
from bubs.distillation.student import TOKENS_PER_SECOND, Learning, Student
from bubs.distillation.targets import Targets
from bubs.distillation.teachers.naming import TeacherName
from bubs.distillation.teaching import teach
from bubs.distillation.text import Sentence, ShuffledText
from bubs.errors import TrainingError
from bubs.files import locked
from bubs.models.locations import FOLDER_TAGGER
from bubs.readers.documents import Record
from bubs.text.codes import warn_if_mostly_unknown

FEWEST_SENTENCES = 30

_TEACHING_SHARE = 0.5  # Of the time, at most.
_CLOSING_SHARE, _CLOSING_SECONDS = 0.05, 6  # The lesser is kept for saving and measuring.
_UNFINISHED = "unfinished"


@dataclass(kw_only=True)
class Run:
    """The arguments of `distill`, checked."""

    teacher: TeacherName
    start: Student
    output: Path
    work: Path
    seconds: float
    tokenizer: str
    split: str
    threads: int
    seed: int
    verbose: bool
    started: float = field(default_factory=time.monotonic)

    def finish(self, documents: Iterable[Record]) -> Distillation:
        """Have the teacher read, have the student learn, and write the folder."""
        with locked(self.work), self._progress_bar() as self._bar:
            with tempfile.TemporaryFile(dir=self.work) as scratch:
                text = ShuffledText(documents, scratch)
                self._check_text(text.sentences(self.tokenizer, self.split))
                store = TeacherStore(self.work, self._source(text))
                self._teach(text.sentences(self.tokenizer, self.split), store)
            targets = Targets(store)
            if store.manifest.tags and set(store.manifest.tags) <= {"O"}:
                raise TrainingError(
                    f"The teacher found no span in {store.manifest.sentences:,} sentences. "
                    f"Check it, and delete {self.work} before you try again."
                )
            student = self._learn(targets, store)
            with locked(self.output):
                student.save(self.output)
                if not student.tagger:  # An earlier result's would be on another model.
                    (self.output / FOLDER_TAGGER).unlink(missing_ok=True)
            store.manifest.is_finished, store.manifest.progress = True, 0.0
            store.save_manifest()
            shutil.rmtree(self.work / _UNFINISHED, ignore_errors=True)
        return compare(student, self.output, targets, store.manifest, self.threads)

    def _source(self, text: ShuffledText) -> dict[str, str]:
        return {
            "kind of teacher": self.teacher.kind,
            "teacher": f"{self.teacher.name} {self.teacher.fingerprint}".strip(),
            "text": text.fingerprint,
            "tokenizer": self.tokenizer,
            "split": self.split,
        }

    def _check_text(self, sentences: Iterator[Sentence]) -> None:
        first = [sentence.tokens for sentence in islice(sentences, FEWEST_SENTENCES)]
        if len(first) < FEWEST_SENTENCES:
            raise TrainingError(
                f"There is too little text: {len(first)} different sentence(s). Distilling needs "
                f"at least {FEWEST_SENTENCES}, and does well from a few thousand on."
            )
        warn_if_mostly_unknown([part.reading for part in self.start.model.parts], first)

    def _teach(self, sentences: Iterator[Sentence], store: TeacherStore) -> None:
        manifest = store.manifest
        if manifest.shards:
            self._say(f"The teacher has read {manifest.sentences:,} sentences before: {self.work}")
        most_tokens = self.seconds * TOKENS_PER_SECOND * self.threads  # More could not be learned.
        is_enough = manifest.planned_seconds >= self.seconds or manifest.tokens >= most_tokens
        seconds = _TEACHING_SHARE * self.seconds - manifest.seconds
        if manifest.is_complete or is_enough or seconds <= 0:
            return
        teacher = self.teacher.load(self.threads)
        teach(
            teacher,
            islice(sentences, manifest.sentences, None),
            store,
            seconds - self._elapsed(),
            most_tokens,
            lambda: self._show("teacher", f"{manifest.tokens:,} tokens"),
        )
        manifest.planned_seconds = self.seconds
        store.save_manifest()

    def _learn(self, targets: Targets, store: TeacherStore) -> Student:
        manifest, start = store.manifest, self.start
        if manifest.progress and manifest.first_student == start.model.fingerprint:
            self._say(f"The student goes on from {manifest.progress:.0%} of its learning.")
            start = Student.load(self.work / _UNFINISHED)
        else:
            manifest.progress, manifest.first_student = 0.0, start.model.fingerprint
        name = self.output.resolve().name
        learning = Learning(start, targets, name, self.tokenizer, self.threads, self.seed)

        def save_checkpoint(progress: float) -> None:
            learning.student().save(self.work / _UNFINISHED)
            manifest.progress = progress
            store.save_manifest()

        def show_step(progress: float, loss: float) -> None:
            self._show("student", f"loss {loss:.3f}", progress)

        closing = min(_CLOSING_SHARE * self.seconds, _CLOSING_SECONDS)
        seconds = self.seconds - closing - self._elapsed()
        if seconds <= 0:
            raise TrainingError(
                f"The time was up before the student could learn. The teacher's outputs are kept "
                f"in {self.work}: run this again, or raise `max_minutes=`."
            )
        learning.run(manifest.tokens, seconds, manifest.progress, show_step, save_checkpoint)
        return learning.student()

    def _elapsed(self) -> float:
        return time.monotonic() - self.started

    def _progress_bar(self) -> Any:
        return tqdm(
            total=1.0,
            bar_format="{desc}{percentage:3.0f}%|{bar}| {elapsed}{postfix}",
            disable=not self.verbose,
            mininterval=0.5 if sys.stderr.isatty() else 30,
            miniters=0,
            delay=2,
        )

    def _show(self, stage: str, figure: str, progress: float = 0.0) -> None:
        self._bar.set_description(stage, refresh=False)
        self._bar.set_postfix_str(figure, refresh=False)
        share = min(max(self._elapsed() / self.seconds, progress), 1.0)
        self._bar.update(max(share - self._bar.n, 0))

    def _say(self, message: str) -> None:
        if self.verbose:
            tqdm.write(message, sys.stderr)
