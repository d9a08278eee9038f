"""`bubs train-lm`."""

import os
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bubs.cli.options import encoding_option, split_option
from bubs.cli.paths import UserPath, WritingModel
from bubs.files import PathLike
from bubs.pretraining.processor import has_bfloat16, has_gpu_driver
from bubs.pretraining.recipe import NEW_MODEL_ONLY, Recipe
from bubs.readers.documents import FORMATS
from bubs.readers.sources import rereadable
from bubs.text.tokenizers import TOKENIZERS

_RUN_OPTIONS = ("max_minutes", "max_characters", "resume", "encoding", "format", "column")


@click.command("train-lm", cls=WritingModel)
@click.argument("files", nargs=-1, required=True, type=UserPath(exists=True, allow_dash=True))
@click.option("-o", "--output", required=True, type=UserPath(file_okay=False, path_type=Path))
@click.option("--model", multiple=True, help="A model to adapt.  [default: a new one]")
@click.option("--max-minutes", type=float, help="End by then, with the schedule fitted to it.")
@click.option("--max-characters", type=int, help="Likewise.  [default: read the text once]")
@click.option("--resume", is_flag=True, help="Go on from the folder's checkpoint.")
@click.option("--hidden-size", default=Recipe.hidden_size)
@click.option("--embedding-size", default=Recipe.embedding_size)
@click.option("--layers", default=Recipe.layers)
@click.option("--common-alphabet", is_flag=True, help="Use news-fast's alphabet, not the text's.")
@click.option("--grow/--no-grow", default=Recipe.grow, help="Start a new model narrow.")
@click.option(
    "--tokenizer",
    type=click.Choice([*TOKENIZERS, "none"]),
    default=Recipe.tokenizer,
    help="none trains on the lines as they are.",
)
@split_option
@click.option("--learning-rate", type=float, help="[default: 0.04, or 0.015 with --model]")
@click.option(
    "--targets",
    nargs=2,
    multiple=True,
    type=UserPath(exists=True, dir_okay=False, allow_dash=True),
    metavar="TEXT VECTORS.npy",
    help="One of FILES, and a teacher's vectors for its tokens.",
)
@click.option("--teacher-weight", default=Recipe.teacher_weight)
@click.option("--seed", default=Recipe.seed)
@click.option("--format", type=click.Choice(FORMATS), help="Of the files.  [default: text]")
@click.option("--column", help="The CSV column or JSON field with the text.  [default: text]")
@encoding_option
def train_lm(
    files: tuple[str, ...],
    output: Path,
    model: tuple[str, ...],
    targets: tuple[tuple[PathLike, PathLike], ...],
    tokenizer: str,
    **options: Any,
) -> None:
    """Train a forward and a backward character model on text files, or folders of them."""
    context = click.get_current_context()
    for name in NEW_MODEL_ONLY if model else ():
        if context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(
                f"--{name.replace('_', '-')} is for a new model, not for --model."
            )
    # The fastest backend on a processor is TensorFlow in bfloat16, and JAX in float32. Beside
    # a GPU, Keras's own setting stays, as the other backend may be built without it.
    fastest = "tensorflow" if has_bfloat16() else "jax"
    if find_spec(fastest) and not has_gpu_driver():
        os.environ.setdefault("KERAS_BACKEND", fastest)
    from bubs.pretraining.trainer import train_language_model

    run = {name: options.pop(name) for name in _RUN_OPTIONS}
    recipe = Recipe(tokenizer=None if tokenizer == "none" else tokenizer, **options)
    with ExitStack() as stack:
        paths = [stack.enter_context(rereadable(name)) for name in files]
        train_language_model(
            paths, output, list(model) or None, recipe=recipe, targets=dict(targets), **run
        )
    click.echo(f"Wrote {output}. Use it as --model {output}")
