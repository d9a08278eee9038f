"""The options that several commands share, and safe printing of users' text."""

import functools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeAlias

import click
from tqdm import tqdm

from bubs.engine.embedder import Embedder
from bubs.engine.kernels import COMPUTE_TYPES
from bubs.errors import warn
from bubs.readers.documents import FORMATS, Documents, Record, format_of
from bubs.readers.sources import STANDARD_INPUT, name_of, rereadable
from bubs.tagging.loading import default_compute_type, load_tagger
from bubs.tagging.tagger import Tagger
from bubs.tags.schemes import SCHEMES
from bubs.text.tokenizers import SPLITS, TOKENIZERS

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
    "[default: float32, but int8 for bubs-ner and bubs-pos]",
)
threads_option = click.option("--threads", type=click.IntRange(1), help="[default: one per core]")
tokenizer_option = click.option(
    "--tokenizer", type=click.Choice(list(TOKENIZERS)), default="segtok"
)
split_option = click.option(
    "--split",
    type=click.Choice(list(SPLITS)),
    default="lines",
    help="What must end a sentence: a line break, a blank line, or nothing.",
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


def echo_lines(text: object) -> None:
    """Print a table that holds users' text."""
    click.echo("\n".join(map(printable, str(text).split("\n"))))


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


def takes_documents(
    command: Command, *, reads_stdin: bool = True, streams: bool = False
) -> Command:
    """Add the files and their options, and pass the command `documents`.

    A command that `streams` reads them only once, and gets a pipe's documents as they arrive.
    """

    @click.argument("files", nargs=-1, type=click.Path(exists=True, allow_dash=True))
    @click.option(
        "--text", "texts", multiple=True, help="A document, read before any files. Repeatable."
    )
    @click.option(
        "--format",
        type=click.Choice(FORMATS),
        help="With 'text', each line is a document. With 'document', each file is one, and its "
        "name is the id.  [default: from each file's name]",
    )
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
        has_columns = bool(options["column"] or options["id_column"])
        with ExitStack() as stack:
            paths, names = [], {}
            for name in files:
                path = STANDARD_INPUT if name == "-" else Path(name)
                # A table is read more than once.
                is_table = format_of(path, options["format"], has_columns) == "csv"
                if not streams or is_table or (name == "-" and not _is_stdin_live()):
                    path, given = stack.enter_context(rereadable(name)), path
                    names[path] = name_of(given)
                paths.append(path)
            outputs = [Path(rest["output"])] if rest.get("output") else []
            documents = Documents(paths, texts, names=names, leave_out=outputs, **options)
            if click.get_current_context().params.get("split") == "paragraphs":
                _warn_if_by_line(documents, has_columns)
            command(documents=documents, **rest)

    return wrapped


def with_progress(documents: Documents, is_quiet: bool = False) -> Iterable[Record]:
    """Show a bar if the work takes long. Counting first also finds any unreadable row early."""
    total = None if documents.is_stream else sum(1 for _ in documents)
    return tqdm(documents, total=total, unit=" documents", delay=2, disable=is_quiet)


def with_flags(message: str, command: click.Command | None) -> str:
    """Write the arguments that a message names, as in `resume=True`, as the command's flags."""
    options = [each for each in getattr(command, "params", []) if isinstance(each, click.Option)]
    flags = {option.name: max(option.opts, key=len) for option in options}
    flags |= {flag[2:].replace("-", "_"): flag for flag in flags.values()}
    if "model" in flags:
        flags.setdefault("start_from", "--model")

    def as_flag(argument: re.Match[str]) -> str:
        name, value = argument.groups()
        if name not in flags:
            return argument[0]
        return flags[name] if value in ("", "True") else f"{flags[name]} " + value.strip("'\"")

    message = message.replace("`bubs.read_word_vectors(encoding=)`", "--word-vectors-encoding")
    return re.sub(r"`(\w+)=([^`]*)`", as_flag, message)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _warn_if_by_line(documents: Documents, has_columns: bool) -> None:
    if any(format_of(path, documents.format, has_columns) == "text" for path in documents.paths):
        warn(
            "Each line is a document of its own, so --split paragraphs joins none. "
            "Add --format document."
        )


def _is_stdin_live() -> bool:
    """Whether standard input is a pipe or a terminal, on which lines may yet arrive."""
    with suppress(OSError, ValueError):
        return sys.stdin.fileno() == 0 and not stat.S_ISREG(os.fstat(0).st_mode)
    return False
