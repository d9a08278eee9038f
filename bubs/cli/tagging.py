"""`bubs tag`."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Queue
from typing import Any

import click

from bubs.cli import options
from bubs.cli.documents import takes_documents, with_progress
from bubs.cli.paths import UserPath, Writing
from bubs.cli.terminal import printable
from bubs.errors import warn
from bubs.files import replacing
from bubs.outputs import report_no_text
from bubs.readers.documents import Documents, Record
from bubs.readers.sources import COMPRESSED, format_named
from bubs.tagging.reports import formats
from bubs.tagging.tagger import Tagger, tag_records
from bubs.tagging.texts import TaggedText

_WAITING_DOCUMENTS = 1024


@click.command(cls=Writing)
@click.argument("source", metavar="TAGGER")
@partial(takes_documents, streams=True)
@click.option(
    "-o",
    "--output",
    type=UserPath(dir_okay=False, path_type=Path),
    help="[default: standard output]",
)
@click.option(
    "--to",
    "kind",
    type=click.Choice(["jsonl", "conll", "csv", "html", "highlight"]),
    help="jsonl is also what a .json file gets.  "
    "[default: from the name of -o, highlight on a terminal, or else jsonl]",
)
@options.split_option
@click.option("--vote", is_flag=True, help="Let a name's mentions in a document vote on its type.")
@click.option(
    "--also",
    metavar="TAGGER",
    multiple=True,
    help="Another tagger to run. A language model that they share runs once. Repeatable.",
)
@options.tags_option
@options.tagger_compute_type_option
@options.threads_option
def tag(
    source: str,
    documents: Documents,
    output: Path | None,
    kind: str | None,
    split: str,
    vote: bool,
    also: tuple[str, ...],
    **engine: Any,
) -> None:
    """Tag text with TAGGER: bubs-entities, bubs-ner, bubs-pos, one of `bubs models`, or a file.

    Give the text with --text, or as FILES or folders of plain text, CSV, JSON or CoNLL. Text from
    a pipe is answered line by line, unless it is CSV.
    """
    output = None if output == Path("-") else output
    if output and output.suffix.lower() in COMPRESSED:
        raise click.UsageError(f"{output} would not be compressed. Leave out -o, and use a pipe.")
    kind = kind or _kind_of(output)
    taggers = {name: options.open_tagger(name, **engine) for name in (source, *also)}
    if kind == "conll":
        taggers = _on_the_same_tokens(taggers)
    is_quiet = not output and (sys.stdout.isatty() or documents.is_stream)
    records = _requiring_text(with_progress(documents, is_quiet), output)
    batches = _as_they_come(records) if documents.is_stream else [records]
    texts = chain.from_iterable(tag_records(taggers, batch, split, vote) for batch in batches)
    pieces = {
        "jsonl": formats.json_lines(texts),
        "conll": formats.conll_lines(texts),
        "csv": formats.csv_lines(texts, documents.has_files, documents.has_ids, len(taggers) > 1),
        "html": formats.html_lines(texts),
        "highlight": (
            _highlighted(text, documents.format == "document")
            for by_tagger in texts
            for text in by_tagger.values()
        ),
    }[kind]
    with ExitStack() as stack:
        file = None
        if output:
            # Without the mark, Excel reads a table in the locale's encoding.
            encoding = "utf-8-sig" if kind == "csv" else "utf-8"
            temporary = stack.enter_context(replacing(output))
            file = stack.enter_context(temporary.open("w", encoding=encoding, newline=""))
        for piece in pieces:
            # Anything but a highlight is data: UTF-8 in any locale, with no escape code stripped.
            is_data = kind != "highlight"
            click.echo(
                piece.encode() if is_data and not file else piece,
                file,
                nl=False,
                color=is_data or None,
            )


def _on_the_same_tokens(taggers: dict[str, Tagger]) -> dict[str, Tagger]:
    """Give all taggers the first one's tokenizer, since they share CoNLL's rows."""
    tokenizers = [tagger.model.tokenizer for tagger in taggers.values()]
    if len(set(tokenizers)) == 1:
        return taggers
    if "characters" in tokenizers:
        raise click.UsageError("These taggers have different tokenizers, and CoNLL needs one.")
    warn(f"CoNLL needs one tokenizer, so all taggers use that of the first, {tokenizers[0]!r}.")
    return {
        name: Tagger(
            replace(tagger.model, tokenizer=tokenizers[0]),
            compute_type=tagger.compute_type,
            threads=tagger.threads,
        )
        for name, tagger in taggers.items()
    }


def _kind_of(output: Path | None) -> str:
    if output is None:
        return "highlight" if sys.stdout.isatty() else "jsonl"
    if output.suffix.lower() == ".html":
        return "html"
    kind = format_named(Path(f"a{output.suffix}")) if output.suffix else "jsonl"
    if kind is None or (kind == "csv" and output.suffix.lower() != ".csv"):
        raise click.UsageError(
            f"Name the output .jsonl, .conll, .csv or .html, not {output}, or pass --to."
        )
    return kind


def _requiring_text(records: Iterable[Record], output: Path | None) -> Iterator[Record]:
    has_text = False
    for record in records:
        has_text = has_text or bool(record.text.strip())
        yield record
    if not has_text:
        report_no_text(output)


def _as_they_come(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Yield all that have arrived: a slow writer is answered at once, and a fast one in batches."""
    waiting: Queue[Record | Exception | None] = Queue(_WAITING_DOCUMENTS)

    def read() -> None:
        try:
            for record in records:
                waiting.put(record)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        batch = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        yield [item for item in batch if isinstance(item, Record)]
        if isinstance(batch[-1], Exception):
            raise batch[-1]
        if batch[-1] is None:
            return


def _highlighted(tagged: TaggedText, keeps_lines: bool) -> str:
    def shown(text: str) -> str:
        lines = text.replace("\r\n", "\n").split("\n") if keeps_lines else [text]
        return "\n".join(map(printable, lines))

    text, file = tagged.record.text, tagged.record.file
    pieces, done = [click.style(printable(file), fg="magenta") + ": "] if file else [], 0
    for span in tagged.spans():
        label = click.style(printable(span.label), fg="cyan")
        pieces += [
            shown(text[done : span.start]),
            f"[{click.style(shown(span.text), bold=True)} {label}]",
        ]
        done = span.end
    return "".join(pieces) + shown(text[done:]) + "\n"
