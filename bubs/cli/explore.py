"""`bubs senses` and `bubs plot`."""

import json
from pathlib import Path
from typing import Any

import click
import numpy as np

from bubs.cli.options import Writing, printable, takes_documents, takes_embedder, with_progress
from bubs.engine.embedder import Embedder
from bubs.text.documents import Documents

_HOVER_CHARACTERS = 120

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

    found = uses.uses_in(with_progress(documents), word, embedder)
    groups = uses.senses(found, count)
    if as_json:
        numbers = {use: number for number, group in enumerate(groups, 1) for use in group}
        for use in found:
            identity = {} if use.id is None else {"id": use.id}
            place = {"text": use.text, "start": use.start, "end": use.end}
            click.echo(json.dumps({**identity, **place, "sense": numbers[use]}))
        return
    for number, group in enumerate(groups, 1):
        click.secho(f"Sense {number}: {len(group)} of {len(found)} uses", bold=True)
        for use in group[:examples]:
            click.echo(f"  {printable(_identified(use.id, use.in_context(42)))}")


@click.command(cls=Writing)
@takes_documents
@takes_embedder
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path))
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
    if sentences:
        kept = [record for record in records if record.text.strip()]
        vectors = embedder.pool_tokenized(record.tokenized(embedder.tokenizer) for record in kept)
        hover = [_identified(record.id, record.text[:_HOVER_CHARACTERS]) for record in kept]
        title = "Documents"
    elif vocabulary:
        tokenized = (record.tokenized(embedder.tokenizer) for record in records)
        (hover, vectors, _), title = static.table_of(tokenized, embedder), "Vocabulary"
    else:
        found = uses.uses_in(records, word, embedder)
        title = f"Uses of {word}" if word else "Tokens"
        if word and not style["color_by_component"]:
            groups = uses.senses(found, count)
            found = [use for group in groups for use in group]
            labels = [f"sense {number}" for number, group in enumerate(groups, 1) for _ in group]
        vectors = np.stack([use.vector for use in found])
        hover = [_identified(use.id, use.in_context()) for use in found]
        vectors = uses.sense_vectors(vectors) if word else vectors
    maps.write_page(maps.plot(vectors, labels, hover, title=title, **style), output)
    click.echo(f"Wrote {output}, with {len(vectors):,} points")


def _identified(identity: str | None, text: str) -> str:
    return text if identity is None else f"{identity}: {text}"
