"""The arguments that give a command its documents: files, folders, pipes and `--text`."""

import functools
import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from bubs.cli.options import Command, column_option, encoding_option, format_option
from bubs.cli.paths import UserPath
from bubs.errors import warn
from bubs.readers.documents import Documents, Record, format_of
from bubs.readers.sources import STANDARD_INPUT, name_of, rereadable


def takes_documents(
    command: Command, *, reads_stdin: bool = True, streams: bool = False
) -> Command:
    """Add the files and their options, and pass the command `documents`.

    A command that `streams` reads them only once, and gets a pipe's documents as they arrive.
    """

    @click.argument("files", nargs=-1, type=UserPath(exists=True, allow_dash=True))
    @click.option(
        "--text", "texts", multiple=True, help="A document, read before any files. Repeatable."
    )
    @format_option
    @column_option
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
            paths, names = _open(files, stack, options["format"], has_columns, streams)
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


def _open(
    files: Sequence[str], stack: ExitStack, format: str | None, has_columns: bool, streams: bool
) -> tuple[list[Path], dict[Path, str]]:
    """Return the paths to read, and what the user calls those that may be copies of pipes."""
    paths, names = [], {}
    for name in files:
        path = STANDARD_INPUT if name == "-" else Path(name)
        # A table is read more than once.
        is_table = format_of(path, format, has_columns) == "csv"
        is_redirected_file = name == "-" and not _is_stdin_live()
        if not streams or is_table or is_redirected_file:
            shown_name = name_of(path)
            path = stack.enter_context(rereadable(name))
            names[path] = shown_name
        paths.append(path)
    return paths, names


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
