"""Time bubs against Flair and other peers, and print a Markdown table.

Every system runs in its own process on two threads, in alternating rounds. Run it on a quiet Linux
machine. FILE is CoNLL with a tag for each token, or text. docs/performance.md explains the columns.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

import bubs
from benchmarks.batching import as_text
from benchmarks.speed import embedding, ready, table, tagging, training
from benchmarks.speed.process import THREADS
from bubs.engine.kernels import available_variants
from bubs.models.parts import CharacterModel
from bubs.models.records import LanguageModel
from bubs.pretraining.weights import doubled
from bubs.readers.documents import Documents
from bubs.readers.sources import format_named
from bubs.text.sample import sample_sentences

WORKS: dict[str, Any] = {
    "embedding": embedding,
    "training": training,
    "tagging": tagging,
    "ready": ready,
}
RELEASED = " (released)"
OURS = "layer|Embedder|`Embedder|`tag_|`Tagger|`bubs"  # How the names of bubs's systems begin.
FLAIRS_TRAINER = "Flair, `ModelTrainer`"
EXPORTS = {  # What a system needs converted first.
    "ONNX Runtime": "model.npz --to onnx -o model.onnx",
    "SavedModel,": "model.npz --to savedmodel -o saved_model",
    "ONNX tagger": "tagger.pt --to onnx --compute-type int8 -o tagger.onnx",
}
# Settings that a user does not have. Without bytecode, every late import would be compiled.
UNSET = ("OPENBLAS", "MALLOC_", "PYTHONDONTWRITEBYTECODE")
WARM_UP, TRAINING, DEVELOPMENT, FINE_TUNING = 12, 480, 96, 128  # Sentences.


def plan_work(path: Path | None, count: int, alone: int, training: int) -> dict[str, Any]:
    needed = max(count + WARM_UP, training + DEVELOPMENT)
    if path and format_named(path) == "conll":
        everything, tags = bubs.read_conll(path)
        sentences, tags = everything[:needed], tags[:needed]
    else:
        texts = (record.tokenized("segtok") for record in Documents([path] if path else []))
        everything = sentences = [
            row for text in texts for row in text.token_lists()
        ] or sample_sentences(needed)
        tags = [[f"length{min(len(token), 9)}" for token in row] for row in sentences]
    timed = sentences[: min(count, len(sentences) - WARM_UP)]
    parts = {
        "train": slice(training),
        "dev": slice(-DEVELOPMENT, None),
        "tuned": slice(FINE_TUNING),
    }
    work: dict[str, Any] = {
        "sentences": timed,
        "warm_up": sentences[-WARM_UP:],
        "alone": timed[:alone],
    }
    # The small model is so fast that it gets the whole file, and other sentences to tag alone.
    raw = list(map(as_text, everything))
    work |= {
        "raw_warm_up": raw[:WARM_UP],
        "raw_alone": raw[WARM_UP:][:alone],
        "raw": raw[WARM_UP + alone :],
    }
    work["raw_tokens"] = sum(map(len, everything[WARM_UP + alone :]))
    return work | {name: (sentences[part], tags[part]) for name, part in parts.items()}


def widened(model: LanguageModel) -> LanguageModel:
    """Return a model of twice the units, to stand for Flair's large ones."""
    rng = np.random.default_rng(0)
    parts = (
        CharacterModel.from_arrays(p.reading, doubled(dict(p.arrays()), rng)) for p in model.parts
    )
    return LanguageModel(f"{model.name}, doubled", tuple(parts))


def choose_systems(only: str, has_release: bool, has_old_bubs: bool) -> dict[str, str]:
    """Return each system's work by its name, in the order of the table."""
    works = {name: work for work, module in WORKS.items() for name in module.SYSTEMS}
    # Where AVX2 is the best that the processor has, the plain rows already use it.
    has_better_than_avx2 = "avx2" in available_variants()[1:]
    systems = {}
    for name, work in works.items():
        if ("0.1.0" in name and not has_old_bubs) or ("AVX2" in name and not has_better_than_avx2):
            continue
        if re.search(only, name):
            systems[name] = work
            if has_release and re.match(OURS, name):
                systems[name + RELEASED] = work
    if not systems:
        raise click.UsageError(f"--only matches none of: {'; '.join(works)}")
    return systems


def copy_release(released: Path, target: Path) -> None:
    """Take the package alone, since a checkout's `benchmarks` would hide this one."""
    if not any(released.glob("bubs/engine/_native*.so")):
        raise click.UsageError(f"{released} has no bubs with compiled kernels.")
    shutil.copytree(released / "bubs", target / "bubs")
    if (released / "weights").is_dir():
        shutil.copytree(released / "weights", target / "bubs/weights", dirs_exist_ok=True)


def run_system(work: str, name: str, folder: Path, old_bubs: Path | None) -> dict[str, float]:
    if work == "tagging" and not (folder / "tagger.pt").exists():
        run_system("training", FLAIRS_TRAINER, folder, None)
    for system, arguments in EXPORTS.items():
        if name.startswith(system) and not (folder / arguments.split()[-1]).exists():
            convert = [sys.executable, "-m", "bubs", "convert", *arguments.split()]
            subprocess.run(convert, cwd=folder, check=True, stdout=sys.stderr)
    environment = {key: value for key, value in os.environ.items() if not key.startswith(UNSET)}
    for variable in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        environment[variable] = str(THREADS)
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    paths = [Path(__file__).parents[2], *(Path(path).resolve() for path in inherited if path)]
    if old_bubs and "0.1.0" in name:
        paths, environment["TF_USE_LEGACY_KERAS"] = [old_bubs.resolve(), *paths], "1"
    if name.endswith(RELEASED):
        paths.insert(0, folder / "released")
    environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    (folder / "results.npy").unlink(missing_ok=True)
    command = [
        sys.executable,
        "-m",
        "benchmarks.speed.process",
        work,
        name.removesuffix(RELEASED),
        str(folder),
    ]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{name} failed:\n{done.stderr[-2000:]}")
    figures: dict[str, float] = json.loads((folder / "figures.json").read_text())
    click.echo(f"{name}: {figures}", err=True)
    return figures


@click.command(help=__doc__)
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="bubs-en")
@click.option("--double", is_flag=True, help="Give the model twice its units.")
@click.option("--sentences", "count", default=1024)
@click.option("--alone", default=100, help="How many sentences to time one call each.")
@click.option("--rounds", default=3)
@click.option("--training-rounds", default=2, help="At most, as they are long.")
@click.option("--training-sentences", default=TRAINING)
@click.option("--spacy", default="en_core_web_sm", help="spaCy's model, by name or as a folder.")
@click.option(
    "--released",
    type=Path,
    help="Time another bubs too: a built checkout, or from pip install --no-deps -t FOLDER .",
)
@click.option("--only", default="", help="A regular expression for the systems' names.")
@click.option("--old-bubs", type=Path, help="Made by: pip install --no-deps -t FOLDER bubs==0.1.0")
def main(
    file: Path | None,
    model: str,
    double: bool,
    count: int,
    alone: int,
    rounds: int,
    training_rounds: int,
    training_sentences: int,
    spacy: str,
    released: Path | None,
    only: str,
    old_bubs: Path | None,
) -> None:
    loaded = bubs.load_language_model(model)
    loaded = widened(loaded) if double else loaded
    systems = choose_systems(only, bool(released), bool(old_bubs))
    plan = plan_work(file, count, alone, training_sentences)
    plan["spacy"] = spacy
    runs: table.Runs = {name: [] for name in systems}
    errors: dict[str, str] = {}
    expected: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if released:
            copy_release(released, folder / "released")
        loaded.save(folder / "model.npz")
        loaded.save_flair(folder)
        (folder / "work.json").write_text(json.dumps(plan))
        for work in WORKS:
            names = [name for name in systems if systems[name] == work]
            for name in names * (min(rounds, training_rounds) if work == "training" else rounds):
                runs[name].append(run_system(work, name, folder, old_bubs))
                if (folder / "results.npy").exists():
                    found = np.load(folder / "results.npy")
                    if name.startswith("Flair,"):
                        expected.setdefault(work, found)
                    elif work in expected:
                        errors[name] = table.compared(found, expected[work])

    kernels = available_variants()[0]
    sentences, tokens = len(plan["sentences"]), sum(map(len, plan["sentences"]))
    click.echo(f"{loaded.name}: {sentences} sentences, {tokens} tokens, {kernels} kernels.\n")
    click.echo("\n".join(table.lines(runs, errors, tokens, plan["raw_tokens"], len(plan["alone"]))))


if __name__ == "__main__":
    main()
