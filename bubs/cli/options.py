"""The options that several commands share, and safe printing of users' text."""

import functools
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

import click
from tqdm import tqdm

from bubs.engine.embedder import Embedder
from bubs.engine.kernels import COMPUTE_TYPES
from bubs.text.decoding import rereadable
from bubs.text.documents import FORMATS, Documents, Record
from bubs.text.tokenizers import TOKENIZERS

Command: TypeAlias = Callable[..., None]

model_option = click.option(
    "--model",
    multiple=True,
    callback=lambda _context, _option, names: list(names) or None,
    help="A preset, bubs-en, a file, a folder or hf://org/repo. Repeat it to stack models.  "
    "[default: $BUBS_MODEL, or news-fast]",
)
compute_type_option = click.option(
    "--compute-type",
    type=click.Choice(COMPUTE_TYPES),
    default="float32",
    help="float32 gives Flair's numbers; the others are faster.",
)
threads_option = click.option("--threads", type=click.IntRange(1), help="[default: one per core]")
tokenizer_option = click.option(
    "--tokenizer", type=click.Choice(list(TOKENIZERS)), default="segtok"
)
encoding_option = click.option("--encoding", help="Of the files.  [default: detected]")


class Writing(click.Command):
    """A command with an `output`, which may not be one of the files that it reads."""

    def invoke(self, ctx: click.Context) -> Any:
        output = Path(ctx.params["output"] or "")
        for name, value in ctx.params.items() if output.is_file() else ():
            for each in value if isinstance(value, list | tuple) else [value]:
                is_path = name != "output" and isinstance(each, str | Path)
                if is_path and os.path.isfile(each) and output.samefile(each):
                    raise click.UsageError(f"{output} is also an input. Name another output.", ctx)
        return super().invoke(ctx)


def takes_embedder(command: Command) -> Command:
    """Add the engine's options, and pass the command an `embedder`."""

    @model_option
    @compute_type_option
    @threads_option
    @tokenizer_option
    @functools.wraps(command)
    def wrapped(
        model: Any, compute_type: str, threads: int | None, tokenizer: str, **rest: Any
    ) -> None:
        embedder = Embedder(model, compute_type=compute_type, threads=threads, tokenizer=tokenizer)
        command(embedder=embedder, **rest)

    return wrapped


def takes_documents(command: Command, *, reads_stdin: bool = True) -> Command:
    """Add the files and their options, and pass the command `documents`."""

    @click.argument(
        "files", nargs=-1, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
    )
    @click.option(
        "--text", "texts", multiple=True, help="A document, read before any files. Repeatable."
    )
    @click.option("--format", type=click.Choice(FORMATS), help="[default: from each file's name]")
    @click.option("--column", help="The CSV column or JSON field with the text.  [default: text]")
    @click.option("--id-column", help="A column or field to carry into the output.")
    @encoding_option
    @functools.wraps(command)
    def wrapped(files: tuple[str, ...], texts: tuple[str, ...], **rest: Any) -> None:
        if reads_stdin and not files and not texts:
            if sys.stdin.isatty():
                raise click.UsageError("Give files, --text, or text on standard input.")
            files = ("-",)
        options = {name: rest.pop(name) for name in ("format", "column", "id_column", "encoding")}
        with ExitStack() as stack:
            paths = [stack.enter_context(rereadable(name)) for name in files]
            command(documents=Documents(paths, texts, **options), **rest)

    return wrapped


def with_progress(documents: Documents, is_quiet: bool = False) -> Iterable[Record]:
    """Show a bar if the work takes long. Counting first also finds any unreadable row early."""
    total = sum(1 for _ in documents)
    return tqdm(documents, total=total, unit=" documents", delay=2, disable=is_quiet)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
