"""Score the bundled taggers on whole documents, without and with the vote among a name's mentions.

CORPORA has the labelled sets in `eval/`. Scores are span F1 over people, places and organizations,
on the gold tokens of development data.
"""

import re
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

import click

import bubs
from benchmarks.quality.ready import as_conll_names, entity_f1
from bubs.tagging.names import NameTrimmer
from bubs.tagging.votes import with_voted_types
from bubs.tags.schemes import TagScheme

TAGGERS = "bubs-ner", "bubs-entities"
PARTS = {"wikigold.conll.txt": 1200, "en_ewt-ud-dev.iob2": None}  # And how many sentences.


def document_lengths(path: Path) -> Iterator[int]:
    """Yield the number of sentences in each document."""
    for document in re.split(r"(?m)^(?:-DOCSTART-|# newdoc).*$", path.read_text("utf-8")):
        yield sum(bool(block.strip()) for block in document.split("\n\n"))


def scores(tagger: bubs.Tagger, path: Path, limit: int | None) -> tuple[float, float]:
    sentences, gold = (column[:limit] for column in bubs.read_conll(path))
    trimmer = NameTrimmer(tagger.tags, TagScheme.of(tagger.tags), ())
    voted: list[list[str]] = []
    remaining = iter(sentences)
    for length in document_lengths(path):
        document = list(islice(remaining, length))
        voted += [tags for tags, _ in with_voted_types(document, tagger.predict(document), trimmer)]
    alone, data = tagger.tag_tokens(sentences), (sentences, gold)
    if "B-PERSON" in tagger.tags:
        alone, voted = (list(map(as_conll_names, sentences, tags)) for tags in (alone, voted))
    return entity_f1(lambda _: alone, data), entity_f1(lambda _: voted, data)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpora: Path) -> None:
    for source, (name, limit) in product(TAGGERS, PARTS.items()):
        (path,) = corpora.glob(f"eval/*/{name}")
        alone, voted = scores(bubs.Tagger.load(source), path, limit)
        click.echo(f"{source}, {name}: {alone:.2f} alone, {voted:.2f} with the vote")


if __name__ == "__main__":
    main()
