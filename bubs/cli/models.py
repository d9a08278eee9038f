"""`bubs models`, `download`, `convert` and `verify`."""

import os
from functools import partial
from itertools import islice
from pathlib import Path

import click

from bubs.cli.documents import takes_documents
from bubs.cli.options import model_option, tags_option, threads_option
from bubs.cli.paths import UserPath, WritingModel
from bubs.engine import verification
from bubs.engine.embedder import Embedder
from bubs.engine.kernels import COMPUTE_TYPES, chosen_variant
from bubs.errors import warn
from bubs.export.verified import ONNX_TYPES, export_onnx, export_saved_model
from bubs.models.loading import default_model, load_language_model
from bubs.models.locations import cache_folder, find_task_model, is_on_disk
from bubs.models.names import CLASSIFIER, resolve
from bubs.models.presets import BUNDLED_MODELS, list_models, presets
from bubs.models.records import LanguageModel
from bubs.models.tagger import TaggerModel, write_tagger
from bubs.models.task_models import task_models
from bubs.outputs import TAGGER
from bubs.readers.documents import Documents
from bubs.tagging.loading import load_tagger
from bubs.text.sample import sample_sentences
from bubs.text.tokenizers import DEFAULT_TOKENIZER


@click.command()
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="List single directions, and all names of each tagger.",
)
def models(everything: bool) -> None:
    """List the models that can be named, without a download."""
    paired = {file.name for files in presets().values() if len(files) == 2 for file in files}
    click.echo("Language models")
    for name in list_models():
        if everything or name not in paired:
            size = sum(file.bytes or 0 for file in presets().get(name, ()))
            source = "bundled" if name in BUNDLED_MODELS else "Flair"
            _echo_row(name, source, f"{size / 1e6:.0f} MB" if size else "", is_on_disk(name))
    for kind in (TAGGER, CLASSIFIER):
        click.echo(f"\n{kind.capitalize()}s")
        for model in task_models():
            if model.kind == kind and not model.is_transformer:
                source = "Flair" if model.address else "bundled"
                for name in model.names if everything else model.names[:1]:
                    _echo_row(name, source, "", bool(find_task_model(model)))
    click.echo(f"\nDownloads go to {cache_folder()}")


@click.command()
@click.argument("names", nargs=-1)
@model_option
def download(names: tuple[str, ...], model: list[str] | None) -> None:
    """Fetch models now, so that later runs need no network."""
    for name in [*names, *(model or [])] or [default_model()]:
        named = resolve(name)
        if named.listed:
            click.echo(f"{name}: {named.fetch()}")
        else:
            click.echo(_describe(load_language_model(name)))


@click.command(cls=WritingModel)
@click.argument("names", metavar="MODEL...", nargs=-1)
@model_option
@click.option(
    "--to", "kind", type=click.Choice(["npz", "flair", "onnx", "savedmodel"]), required=True
)
@click.option("-o", "--output", required=True, type=UserPath(path_type=Path))
@click.option(
    "--compute-type",
    type=click.Choice(ONNX_TYPES),
    default="float32",
    help="For ONNX. int8 is smaller and faster, and runs only in ONNX Runtime.",
)
@tags_option
def convert(
    names: tuple[str, ...],
    model: list[str] | None,
    kind: str,
    output: Path,
    compute_type: str,
    tags: list[str] | None,
) -> None:
    """Write a language model or a tagger in another format.

    If you name several language models, their vectors are joined into one model's.

    A tagger is written with its head to ONNX and to a SavedModel, and so is a .keras tagger to npz.
    Otherwise, or if you name the tagger with --model, only its language model is written.
    """
    if compute_type != "float32" and kind != "onnx":
        raise click.UsageError(f"--compute-type {compute_type} is only for --to onnx.")
    loaded: LanguageModel | TaggerModel
    is_one = not model and len(names) == 1
    is_whole = kind in ("onnx", "savedmodel") or (
        is_one and kind == "npz" and names[0].endswith(".keras")
    )
    if is_whole and is_one and resolve(names[0]).kind() == TAGGER:
        loaded = load_tagger(names[0], tags)
        described = f"the whole tagger, with {len(loaded.head.tags)} tags"
    else:
        loaded = language_model = load_language_model([*names, *(model or [])] or None)
        described = _describe(loaded)
    is_export = kind in ("onnx", "savedmodel")
    if is_export and any(resolve(name).kind() == CLASSIFIER for name in names):
        warn("Only the embedding is exported. bubs.classifier_from_flair gives the whole model.")
    if kind == "npz":
        write_tagger(loaded, output) if isinstance(loaded, TaggerModel) else loaded.save(output)
    elif kind == "flair":
        language_model.save_flair(output)
    elif kind == "onnx":
        only_reference = [loaded]  # So that the export can free the weights before its check.
        del loaded
        click.echo(export_onnx(only_reference.pop(), output, compute_type))
    else:
        os.environ["KERAS_BACKEND"] = "tensorflow"
        click.echo(export_saved_model(loaded, output))
    click.echo(f"Wrote {output}: {described}")


@click.command()
@partial(takes_documents, reads_stdin=False)
@model_option
@threads_option
@click.option("--sentences", "count", type=click.IntRange(1), default=128, help="How many to use.")
def verify(documents: Documents, model: list[str] | None, threads: int | None, count: int) -> None:
    """Report each compute type's error and speed on a model.

    The text is the start of FILES, or else English from Python's reference. Errors are against
    the NumPy reference. The command fails if float32 is off by more than 1e-4.
    """
    loaded = load_language_model(model)
    if documents.paths or documents.texts:
        texts = (record.tokenized(DEFAULT_TOKENIZER) for record in documents)
        sentences = list(islice((tokens for text in texts for tokens in text.token_lists()), count))
    else:
        sentences = sample_sentences(count)
    if not sentences:
        raise click.ClickException("There is nothing to measure on: the input has no tokens.")
    expected = verification.reference_vectors(loaded, sentences)
    click.echo(f"{_describe(loaded)}\n{len(expected):,} tokens, {chosen_variant()} kernels\n")
    click.echo("type     tokens/s  largest error  mean cosine  lowest cosine")
    errors = {}
    for compute_type in COMPUTE_TYPES:
        try:
            embedder = Embedder(loaded, compute_type=compute_type, threads=threads)
        except ValueError as error:
            click.echo(f"{compute_type:<9}{error}")
            continue
        vectors, speed = verification.timed_vectors(embedder, sentences)
        agreement = verification.agreement(vectors, expected)
        errors[compute_type] = agreement.largest_error
        click.echo(
            f"{compute_type:<9}{speed:8,.0f}{agreement.largest_error:15.1e}"
            f"{agreement.mean_cosine:13.6f}{agreement.lowest_cosine:15.6f}"
        )
    for source, matches in verification.compare_with_published(loaded):
        click.echo(f"Printed components {'match' if matches else 'DIFFER'}: {source}")
    if not errors["float32"] <= verification.TOLERANCE:
        raise click.ClickException(f"float32 is off by more than {verification.TOLERANCE}.")


def _echo_row(name: str, source: str, size: str, is_here: bool) -> None:
    place = "on disk" if is_here else ""
    click.echo(f"{name:<30}{source:<9}{size:<8}{place}".rstrip())


def _describe(model: LanguageModel) -> str:
    parts = " + ".join(f"{part.reading.direction} {part.dim}" for part in model.parts)
    return f"{model.name} ({parts}), fingerprint {model.fingerprint}"
