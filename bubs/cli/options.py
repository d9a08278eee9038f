"""The options that several commands share."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import click

from bubs.engine.embedder import Embedder
from bubs.engine.kernels import COMPUTE_TYPES
from bubs.readers.documents import FORMATS
from bubs.tagging.data.counting import COUNTINGS
from bubs.tagging.loading import default_compute_type, load_tagger
from bubs.tagging.tagger import Tagger
from bubs.tags.schemes import SCHEMES
from bubs.text.tokenizers import DEFAULT_SPLIT, DEFAULT_TOKENIZER, SPLITS, TOKENIZERS

Command: TypeAlias = Callable[..., None]


def _comma_separated(_context: Any, _option: Any, names: str | None) -> list[str] | None:
    if names and names.startswith(("['", '["')):
        raise click.BadParameter("Leave out the brackets and quotes, as in O,B-PER,I-PER.")
    return None if names is None else [name.strip() for name in names.split(",")]


def _number_or_name(_context: Any, _option: Any, column: str | None) -> int | str | None:
    return int(column) if column and re.fullmatch(r"-?[0-9]+", column) else column


model_option = click.option(
    "--model",
    multiple=True,
    callback=lambda _context, _option, names: list(names) or None,
    help="A name from `bubs models`, a file, a folder or hf://org/repo. Repeat to stack.  "
    "[default: $BUBS_MODEL, or news-fast]",
)
compute_type_option = click.option(
    "--compute-type",
    type=click.Choice(COMPUTE_TYPES),
    default="float32",
    help="float32 gives Flair's numbers; the others are faster.",
)
tagger_compute_type_option = click.option(
    "--compute-type",
    type=click.Choice(COMPUTE_TYPES),
    help="float32 gives Flair's numbers; the others are faster.  "
    "[default: float32, but int8 for the bundled taggers]",
)
threads_option = click.option("--threads", type=click.IntRange(1), help="[default: one per core]")
tokenizer_option = click.option(
    "--tokenizer", type=click.Choice(list(TOKENIZERS)), default=DEFAULT_TOKENIZER
)
split_option = click.option(
    "--split",
    type=click.Choice(list(SPLITS)),
    default=DEFAULT_SPLIT,
    help="Which line breaks end a sentence: all but those of wrapped text (auto), all (lines), "
    "blank lines (paragraphs), or none.",
)
format_option = click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="With 'text', each line is a document. With 'document', each file is one, and its "
    "name is the id.  [default: from each file's name]",
)
column_option = click.option(
    "--column", help="The CSV column or JSON field with the text.  [default: text]"
)
encoding_option = click.option("--encoding", help="Of the files.  [default: detected]")
tags_option = click.option(
    "--tags",
    callback=_comma_separated,
    help="For a .keras file whose model does not name its tags: their names, separated by commas.",
)
word_vectors_encoding_option = click.option(
    "--word-vectors-encoding", help="Of the word vectors.  [default: utf-8]"
)


def takes_tagged_data(command: Command) -> Command:
    """Add the options that say how tagged data is read."""
    column = "A number from 0, or a name.  [default: from the layout]"
    for option in (
        click.option("--token-column", callback=_number_or_name, help=column),
        click.option("--tag-column", callback=_number_or_name, help=column),
        click.option(
            "--tag-names",
            callback=_comma_separated,
            help="The names of tags that are numbers, in order, separated by commas.",
        ),
        click.option(
            "--scheme",
            type=click.Choice(SCHEMES, case_sensitive=False),
            help="How tags mark spans; plain makes each token one.  [default: guessed]",
        ),
        click.option(
            "--offsets",
            type=click.Choice(list(COUNTINGS)),
            help="What spans' offsets count; with -lf, a Windows line break is one.  "
            "[default: what fits each file]",
        ),
        click.option("--skip-unannotated", is_flag=True, help="Leave out texts that have no span."),
        split_option,
        encoding_option,
    ):
        command = option(command)
    return command


def open_tagger(
    source: str, tags: list[str] | None, compute_type: str | None, threads: int | None
) -> Tagger:
    """Open the tagger that a command names."""
    compute_type = compute_type or default_compute_type(source)
    return Tagger(load_tagger(source, tags), compute_type=compute_type, threads=threads)


def takes_embedder(command: Command) -> Command:
    """Add the engine's options, and pass the command an `embedder`."""

    @model_option
    @compute_type_option
    @threads_option
    @tokenizer_option
    @split_option
    @functools.wraps(command)
    def wrapped(model: Any, **rest: Any) -> None:
        names = "compute_type", "threads", "tokenizer", "split"
        embedder = Embedder(model, **{name: rest.pop(name) for name in names})
        command(embedder=embedder, **rest)

    return wrapped
