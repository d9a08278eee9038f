"""`bubs train-tagger` and `bubs tag`."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import click

from bubs.cli import options
from bubs.cli.options import printable, with_progress
from bubs.engine.embedder import chunked
from bubs.files import replacing
from bubs.tasks.tagging.data import load_tagged
from bubs.tasks.tagging.recipe import TaggerRecipe
from bubs.tasks.tagging.tagger import Tagger, spans_in
from bubs.text.conll import read_conll
from bubs.text.decoding import COMPRESSED
from bubs.text.documents import Documents, Record, format_named
from bubs.text.tokens import TokenizedText

_Predictions: TypeAlias = list[tuple[list[str], list[float]]]

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command("train-tagger", cls=options.Writing)
@click.option("--train", required=True, type=_FILE, help="A CoNLL file.")
@click.option("--dev", required=True, type=_FILE, help="The best epoch is chosen on this one.")
@click.option("--test", type=_FILE, help="The scores printed are on this one, or else on --dev.")
@click.option("-o", "--output", required=True, type=_OUTPUT)
@click.option("--word-vectors", type=_FILE, help="A GloVe or word2vec text file to stack on.")
@click.option("--token-column", type=int, help="From 0.  [default: from the layout]")
@click.option("--tag-column", type=int, help="From 0.  [default: from the layout]")
@click.option("--epochs", default=TaggerRecipe.epochs)
@click.option("--hidden-size", default=TaggerRecipe.hidden_size)
@click.option("--projection-size", default=TaggerRecipe.projection_size)
@click.option("--dropout", default=TaggerRecipe.dropout)
@click.option("--batch-size", default=TaggerRecipe.batch_size)
@click.option("--learning-rate", default=TaggerRecipe.learning_rate)
@click.option("--seed", default=TaggerRecipe.seed)
@options.model_option
@options.compute_type_option
@options.threads_option
@options.tokenizer_option
@options.encoding_option
def train_tagger(train: Path, dev: Path, test: Path | None, output: Path, **settings: Any) -> None:
    """Train a BiLSTM-CRF tagger, and print its scores by type."""
    layout = {name: settings.pop(name) for name in ("token_column", "tag_column", "encoding")}
    training, development = read_conll(train, **layout), read_conll(dev, **layout)
    scored = load_tagged(read_conll(test, **layout), "test") if test else development
    output.parent.mkdir(parents=True, exist_ok=True)
    tagger = Tagger.train(training, development, **settings)
    tagger.save(output)
    click.echo(f"Wrote {output}. On {test or dev}:")
    click.echo("\n".join(map(printable, str(tagger.evaluate(scored)).split("\n"))))


@click.command(cls=options.Writing)
@click.argument("source", metavar="TAGGER")
@options.takes_documents
@click.option("-o", "--output", type=_OUTPUT, help="[default: standard output]")
@click.option(
    "--to",
    "kind",
    type=click.Choice(["jsonl", "conll", "highlight"]),
    help="[default: conll for -o FILE.conll, highlight on a terminal, or else jsonl]",
)
@options.compute_type_option
@options.threads_option
def tag(
    source: str, documents: Documents, output: Path | None, kind: str | None, **engine: Any
) -> None:
    """Tag text with TAGGER: a file of ours or of Flair's, or hf://org/repo.

    FILES are those that `bubs embed` reads.
    """
    tagger = Tagger.load(source, **engine)
    output = None if output == Path("-") else output
    if output and output.suffix.lower() in COMPRESSED:
        raise click.UsageError(f"{output} would not be compressed. Leave out -o, and use a pipe.")
    kind = kind or _kind_of(output)
    render = {"jsonl": _json_line, "conll": _conll_lines, "highlight": _highlighted}[kind]
    with ExitStack() as stack:
        file = None
        if output:
            file = stack.enter_context(
                stack.enter_context(replacing(output)).open("w", encoding="utf-8")
            )
        is_quiet = not output and sys.stdout.isatty()
        for tagged in _tagged(tagger, with_progress(documents, is_quiet)):
            click.echo(render(*tagged), file, nl=False)


def _kind_of(output: Path | None) -> str:
    if output is None:
        return "highlight" if sys.stdout.isatty() else "jsonl"
    kind = format_named(Path(f"a{output.suffix}")) if output.suffix else "jsonl"
    if kind not in ("jsonl", "conll"):
        raise click.UsageError(f"Name the output .jsonl or .conll, not {output}, or pass --to.")
    return kind


def _tagged(
    tagger: Tagger, documents: Iterable[Record]
) -> Iterator[tuple[Record, TokenizedText, _Predictions]]:
    texts = ((record, record.tokenized(tagger.model.tokenizer)) for record in documents)
    for chunk in chunked(texts, lambda item: len(item[1].tokens)):
        found = iter(tagger.predict(tokens for _, text in chunk for tokens in text.token_lists()))
        for record, text in chunk:
            yield record, text, list(islice(found, len(text.sentences)))


def _json_line(record: Record, tokenized: TokenizedText, predictions: _Predictions) -> str:
    spans = [asdict(span) for span in spans_in(record.text, tokenized, predictions)]
    identity = {} if record.id is None else {"id": record.id}
    return json.dumps({**identity, "text": record.text, "spans": spans}) + "\n"


def _conll_lines(_: Record, tokenized: TokenizedText, predictions: _Predictions) -> str:
    return "".join(
        "".join(f"{token}\t{tag}\n" for token, tag in zip(tokens, tags, strict=True)) + "\n"
        for tokens, (tags, _) in zip(tokenized.token_lists(), predictions, strict=True)
    )


def _highlighted(record: Record, tokenized: TokenizedText, predictions: _Predictions) -> str:
    pieces, done = [], 0
    for span in spans_in(record.text, tokenized, predictions):
        label = click.style(printable(span.label), fg="cyan")
        pieces += [
            printable(record.text[done : span.start]),
            f"[{click.style(printable(span.text), bold=True)} {label}]",
        ]
        done = span.end
    return "".join(pieces) + printable(record.text[done:]) + "\n"
