"""Write a sample of the corpora, a sentence to a line, for `bubs distill` or `bubs train-lm`.

It has the labelled sets' training text and so many sentences of plain text, but no sentence that a
model is scored on.
"""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click

import bubs
from bubs.files import replacing
from weights.corpora import Corpora
from weights.documents import DocumentLines

# With --documents, as shares of the plain sentences.
MADE_UP_SHARE, DECORATED_SHARE, RESPELLED_SHARE = 0.2, 0.05, 0.4
# With --hard-for, so many sentences are compared at a time, and this share of them is kept.
COMPARED_TOGETHER, HARD_SHARE = 2000, 0.25
_TOKENS_PER_SENTENCE = 10  # Added to each one's cost, or fragments would always win.


def hardest(sentences: Iterator[str], tagger: bubs.Tagger) -> Iterator[str]:
    """Yield the sentences in which the tagger expects the most errors for their length."""
    while batch := list(islice(sentences, COMPARED_TOGETHER)):
        rows = [bubs.tokenize(sentence, tagger.model.tokenizer).tokens for sentence in batch]
        doubts = [
            (1 - token_probabilities.max(1)).sum() / (len(tokens) + _TOKENS_PER_SENTENCE)
            for tokens, token_probabilities in zip(rows, tagger.probabilities(rows), strict=True)
        ]
        ranked = sorted(zip(doubts, batch, strict=True), reverse=True)
        yield from (sentence for _, sentence in ranked[: round(HARD_SHARE * len(batch))])


def sample(
    corpora: Corpora, count: int, seed: int, has_documents: bool, hard_for: str | None
) -> list[str]:
    rng = random.Random(seed)
    sentences = corpora.plain_sentences(rng)
    if hard_for:
        sentences = hardest(sentences, bubs.Tagger.load(hard_for, compute_type="int8"))
    lines = list(islice(sentences, count))
    if has_documents:
        documents = DocumentLines(corpora, lines, rng)
        lines = [documents.respelled(s) if rng.random() < RESPELLED_SHARE else s for s in lines]
        lines = [documents.decorated(s) if rng.random() < DECORATED_SHARE else s for s in lines]
        made_up = (documents.line() for _ in range(int(MADE_UP_SHARE * count)))
        lines += [line for line in made_up if not corpora.is_scored(line)]
    return lines + corpora.training_sentences()


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--sentences", default=80_000, help="How many are drawn from the plain text.")
@click.option("--documents", is_flag=True, help="Add salutations, addresses, emoji and the like.")
@click.option("--hard-for", metavar="TAGGER", help="Draw the sentences that it is least sure of.")
@click.option("--tokens", is_flag=True, help="Write tokens, with a space between them.")
@click.option("--seed", default=0)
def main(
    corpora: Path,
    output: Path,
    sentences: int,
    documents: bool,
    hard_for: str | None,
    tokens: bool,
    seed: int,
) -> None:
    lines = sample(Corpora(corpora), sentences, seed, documents, hard_for)
    if tokens:
        lines = [" ".join(bubs.tokenize(line).tokens) for line in lines]
    with replacing(output) as temporary:
        temporary.write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main()
