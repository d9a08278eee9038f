"""What a distillation gives, and how the student compares with its teacher."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bubs.distillation.store import Manifest
from bubs.distillation.student import Student
from bubs.distillation.targets import Targets
from bubs.engine.embedder import Embedder
from bubs.models.locations import FOLDER_DISTILLED_MODEL, FOLDER_TAGGER
from bubs.models.records import LanguageModel
from bubs.tagging.reports.evaluation import Evaluation
from bubs.tagging.tagger import Tagger
from bubs.tagging.training.vectors import fastest_type


@dataclass(frozen=True)
class Distillation:
    """The result of `distill`. Print it to see the agreement, the sizes and the speeds.

    Attributes:
        folder: Where it was written. The folder names the language model and the tagger.
        model: The language model, to pass wherever one is named.
        tagger: The tagger, or `None` if the teacher gives no tags.
        agreement: The tagger's scores on held-out text, with the teacher's tags as the right ones.
            It says how good a copy the student is. `None` if the teacher gives no tags.
        tokens: How many tokens the teacher read.
        sizes: The bytes of the `"teacher"` and of the `"student"`. A function's are `None`.
        speeds: The tokens that each read in a second, in this run, in int8 where it could.
    """

    folder: Path
    model: LanguageModel
    tagger: Tagger | None = field(repr=False)
    agreement: Evaluation | None
    tokens: int
    sizes: dict[str, int | None]
    speeds: dict[str, float]

    def __str__(self) -> str:
        lines = [f"The teacher read {self.tokens:,} tokens."]
        if self.agreement:
            count = len(self.agreement.sentences)
            lines += [f"Agreement with it on {count:,} held-out sentences:", str(self.agreement)]
        lines += ["", f"{'model':<8}{'MB':>8}{'tokens a second':>18}"]
        for name, size in self.sizes.items():
            megabytes = "" if size is None else f"{size / 1e6:,.1f}"
            lines.append(f"{name:<8}{megabytes:>8}{self.speeds[name]:>18,.0f}")
        return "\n".join(lines)


def compare(
    student: Student, folder: Path, targets: Targets, manifest: Manifest, threads: int | None
) -> Distillation:
    """Run a saved student on the held-out text."""
    sentences = [sentence.tokens for sentence in targets.held_out]
    tagger = Tagger(student.tagger, threads=threads) if student.tagger else None
    agreement = None
    if tagger:
        tags, confidences = zip(*tagger.predict(sentences), strict=True)
        reference = list(map(targets.best_tags, targets.held_out))
        agreement = Evaluation.of(
            reference, tags, tagger.tags, sentences=sentences, confidences=confidences
        )
    size = (folder / (FOLDER_TAGGER if tagger else FOLDER_DISTILLED_MODEL)).stat().st_size
    return Distillation(
        folder,
        student.model,
        tagger,
        agreement,
        manifest.tokens,
        sizes={"teacher": manifest.teacher_size, "student": size},
        speeds={
            "teacher": manifest.tokens_per_second,
            "student": _speed(student, sentences, threads),
        },
    )


def _speed(student: Student, sentences: list[list[str]], threads: int | None) -> float:
    compute_type = fastest_type(student.model.parts)
    read: Callable[[list[list[str]]], object]
    if student.tagger:
        read = Tagger(student.tagger, compute_type=compute_type, threads=threads).predict
    else:
        read = Embedder(student.model, compute_type=compute_type, threads=threads).embed_flat
    started = time.perf_counter()
    read(sentences)
    return sum(map(len, sentences)) / (time.perf_counter() - started)
