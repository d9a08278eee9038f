"""Train bubs-en-small, bubs-ner and bubs-pos: `python -m weights.small CORPORA --work FOLDER`.

CORPORA has the plain text in `lm/` and the labelled sets in `eval/`, as the model's card lists
them. Each step leaves its files in the work folder and is skipped when they are there, so the same
command goes on after an interruption.
"""

import os
from pathlib import Path

import click
import numpy as np

import bubs
from bubs.files import replacing
from bubs.models.records import LanguageModel
from bubs.models.tagger import write_tagger
from bubs.tagging.loading import load_tagger
from weights.small.lessons import Lessons, teach
from weights.small.optimizer import Weights
from weights.small.pair import NAME, Pair, Settings
from weights.small.taggers import first_tagger, train_ner, train_pos
from weights.small.targets import Targets
from weights.small.text import Corpora


def train_pair(pair: Pair, characters: float, minutes: float, threads: int, work: Path) -> None:
    """Write the model and its heads every few minutes, and under their final names at the end."""

    def save(prefix: str = "unfinished-") -> None:
        pair.model().save(work / f"{prefix}{NAME}.npz", dtype="float16")
        with replacing(work / f"{prefix}heads.npz") as temporary, temporary.open("wb") as file:
            np.savez(file, **pair.heads)  # type: ignore[arg-type]

    read = pair.train(characters, minutes, threads, save)
    save("")
    click.echo(f"Each direction read {read:,} characters.")


def installed_weights() -> tuple[LanguageModel, Weights]:
    """Return the installed model, and the part of bubs-ner's head that both tasks can share."""
    arrays = load_tagger("bubs-ner").head.arrays()
    shared = {name: each for name, each in arrays.items() if not name.startswith(("scores", "crf"))}
    return bubs.load_language_model(NAME), shared


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", required=True, type=click.Path(path_type=Path))
@click.option("--files", default=46, help="How many files of 2,000 sentences the teacher reads.")
@click.option("--characters", default=1e9, help="The most that each direction reads.")
@click.option("--minutes", default=60.0, help="The most that the model's training takes.")
@click.option("--tagger-sentences", default=40_000, help="The most that each tagger learns from.")
@click.option("--go-on", is_flag=True, help="Start from the installed weights. Choose a new seed.")
@click.option("--rate", default=Settings.learning_rate, help="Choose a lower one with --go-on.")
@click.option("--seed", default=0, help="It draws the sample of text too.")
@click.option("--threads", default=os.cpu_count())
@click.option("--only", type=click.Choice(["teach", "model"]), help="Stop after this step.")
def main(
    corpora: Path,
    work: Path,
    files: int,
    characters: float,
    minutes: float,
    tagger_sentences: int,
    go_on: bool,
    rate: float,
    seed: int,
    threads: int,
    only: str | None,
) -> None:
    source = Corpora(corpora)
    if len(list(work.glob("lessons/[0-9]*.npz"))) < files:
        teach(source, seed, files, work / "lessons")
    if only == "teach":
        return
    lessons = Lessons.read(work / "lessons")
    if not (work / "heads.npz").exists():
        settings = Settings(seed=seed, learning_rate=rate)
        targets = Targets.of(lessons, source, settings.mix)
        pair = Pair(targets, settings, installed_weights() if go_on else None)
        train_pair(pair, characters, minutes, threads, work)
    if only == "model":
        return
    model, heads = bubs.load_language_model(work / f"{NAME}.npz"), dict(np.load(work / "heads.npz"))
    ner = train_ner(first_tagger(model, heads, "ner"), lessons, source, tagger_sentences, threads)
    write_tagger(ner, work / "bubs-ner.npz", is_bundled=True)
    pos = train_pos(first_tagger(model, heads, "pos"), source, tagger_sentences, threads)
    write_tagger(pos, work / "bubs-pos.npz", is_bundled=True)
    click.echo(f"Copy {work}/bubs-*.npz into weights/, all three together.")


if __name__ == "__main__":
    main()
