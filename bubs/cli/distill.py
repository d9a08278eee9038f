"""`bubs distill`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from bubs.cli import options
from bubs.cli.paths import UserPath
from bubs.cli.terminal import echo_lines
from bubs.distillation import distiller
from bubs.readers.sources import rereadable
from bubs.text.tokenizers import TOKENIZERS


@click.command()
@click.argument("teacher")
@click.argument("files", nargs=-1, required=True, type=UserPath(exists=True, allow_dash=True))
@click.option(
    "-o",
    "--output",
    required=True,
    type=UserPath(file_okay=False, path_type=Path),
    help="The folder for the language model and the tagger.",
)
@click.option(
    "--model",
    default=distiller.DEFAULT_STUDENT,
    help="The language model or the tagger that the student starts from.",
)
@click.option(
    "--max-minutes", default=distiller.DEFAULT_MINUTES, help="For teaching and learning together."
)
@click.option(
    "--work",
    type=UserPath(file_okay=False, path_type=Path),
    help="The folder for the teacher's outputs.  [default: the output's name, and .work]",
)
@click.option(
    "--tokenizer",
    type=click.Choice(list(TOKENIZERS)),
    help="[default: graph, or graph-fine for a spaCy teacher]",
)
@options.split_option
@options.format_option
@options.column_option
@options.encoding_option
@options.threads_option
@click.option("--seed", default=0, type=click.IntRange(0))
def distill(teacher: str, files: tuple[str, ...], output: Path, **settings: Any) -> None:
    """Have TEACHER teach a small model, from the unlabelled text in FILES or folders.

    TEACHER is a Hugging Face encoder or token classifier, by name or folder, or spacy:PIPELINE.
    If a run is stopped, the same command goes on from where it was.
    """
    with ExitStack() as stack:
        paths = [stack.enter_context(rereadable(name)) for name in files]
        result = distiller.distill(teacher, paths, output, **settings)
    echo_lines(result)
    uses = f"--model {output}" + (f", or in `bubs tag {output}`" if result.tagger else "")
    echo_lines(f"\nWrote {output}. Use it as {uses}.")
