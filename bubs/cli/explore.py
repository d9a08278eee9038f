"""`bubs senses` and `bubs plot`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from bubs.cli.documents import takes_documents, with_progress
from bubs.cli.options import takes_embedder
from bubs.cli.paths import UserPath, Writing
from bubs.cli.terminal import printable
from bubs.engine.embedder import Embedder
from bubs.readers.documents import Documents, Record

if TYPE_CHECKING:
    from bubs.explore.uses import Use

_HOVER_CHARACTERS = 120
# In JSON, a use comes with its whole document if that is short, and else with this much a side.
_SHORT_DOCUMENT = 1000
_CONTEXT_CHARACTERS = 200

senses_option = click.option("--senses", "count", type=click.IntRange(1), help="[default: chosen]")


@click.command()
@click.argument("word")
@takes_documents
@takes_embedder
@senses_option
@click.option("--examples", default=5, type=click.IntRange(1), help="How many to show per sense.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON line for every use.")
def senses(
    word: str,
    documents: Documents,
    embedder: Embedder,
    count: int | None,
    examples: int,
    as_json: bool,
) -> None:
    """Group the uses of WORD into senses. FILES are those that `bubs embed` reads."""
    from bubs.explore import uses

    word_uses = uses.uses_in(with_progress(documents), word, embedder)
    groups = uses.senses(word_uses, count)
    if as_json:
        numbers = {use: number for number, group in enumerate(groups, 1) for use in group}
        for use in word_uses:
            click.echo(json.dumps(_as_record(use, numbers[use])))
        return
    for number, group in enumerate(groups, 1):
        click.secho(f"Sense {number}: {len(group)} of {len(word_uses)} uses", bold=True)
        shown: set[str] = set()
        for use in group:
            if len(shown) < examples and (context := use.in_context(42)) not in shown:
                shown.add(context)
                click.echo(f"  {printable(_identified(use, context))}")


@click.command(cls=Writing)
@takes_documents
@takes_embedder
@click.option("-o", "--output", required=True, type=UserPath(dir_okay=False, path_type=Path))
@click.option("--word", help="A point per use of this word, coloured by sense.")
@click.option("--sentences", is_flag=True, help="A point per document: the mean of its tokens.")
@click.option("--vocabulary", is_flag=True, help="A point per word: the mean of its uses.")
@senses_option
@click.option("--method", type=click.Choice(["pca", "tsne"]), default="pca")
@click.option("--dimensions", type=click.IntRange(2, 3), default=2)
@click.option("--color-by-component", is_flag=True, help="Show one more component as colour.")
def plot(
    documents: Documents,
    embedder: Embedder,
    output: Path,
    word: str | None,
    sentences: bool,
    vocabulary: bool,
    count: int | None,
    **style: Any,
) -> None:
    """Write a map as one HTML page that works offline. By default each token is a point."""
    if (word is not None) + sentences + vocabulary > 1 or (count and word is None):
        raise click.UsageError(
            "Choose one of --word, --sentences and --vocabulary; --senses needs --word."
        )
    if output.suffix.lower() not in (".html", ".htm", ""):
        raise click.UsageError(f"A map is a web page. Name it .html, not {output}.")
    from bubs.explore import maps, static, uses

    labels, records = None, with_progress(documents)
    rules = embedder.tokenizer, embedder.split
    if sentences:
        kept = [record for record in records if record.text.strip()]
        vectors = embedder.pool_tokenized(record.tokenized(*rules) for record in kept)
        hover = [_identified(record, record.text[:_HOVER_CHARACTERS]) for record in kept]
        title = "Documents"
    elif vocabulary:
        tokenized = (record.tokenized(*rules) for record in records)
        (hover, vectors, _), title = static.table_of(tokenized, embedder), "Vocabulary"
    else:
        word_uses = uses.uses_in(records, word, embedder)
        title = f"Uses of {word}" if word else "Tokens"
        if word and not style["color_by_component"]:
            groups = uses.senses(word_uses, count)
            word_uses = [use for group in groups for use in group]
            labels = [f"sense {number}" for number, group in enumerate(groups, 1) for _ in group]
        vectors = np.stack([use.vector for use in word_uses])
        hover = [_identified(use, use.in_context()) for use in word_uses]
        vectors = uses.sense_vectors(vectors) if word else vectors
    maps.write_page(maps.plot(vectors, labels, hover, title=title, **style), output)
    click.echo(f"Wrote {output}, with {len(vectors):,} points")


def _as_record(use: "Use", sense: int) -> dict[str, Any]:
    reach = _CONTEXT_CHARACTERS if len(use.text) > _SHORT_DOCUMENT else _SHORT_DOCUMENT
    first = max(0, use.start - reach)
    fields = {
        "id": use.id,
        "text": use.text[first : use.end + reach],
        "start": use.start - first,
        "end": use.end - first,
        "sense": sense,
        "document": use.document,
        "document_start": use.start,
        "document_end": use.end,
        "file": use.file,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _identified(source: "Use | Record", text: str) -> str:
    """Put the file and the id before a text. A whole file's id would repeat its name."""
    is_repeated = source.file and source.id and f"/{source.file}".endswith(f"/{source.id}")
    return ": ".join(filter(None, [source.file, None if is_repeated else source.id, text]))
