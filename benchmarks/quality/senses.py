"""Score a model and BERT on word senses, and show what each way of preparing vectors adds.

SAMPLE is a tab-separated file with the columns lemma, pos, split, sense_key, token_index and
tokens. Settings are chosen by cross-validation within its training part. BERT needs torch and
transformers, which the `flair` extra brings.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import bubs
from bubs.arrays import Array, Floats
from bubs.chunks import chunked
from bubs.cli.options import takes_embedder
from bubs.explore.uses import sense_vectors

BERT = "google-bert/bert-base-uncased"
FOLDS = 3

# From the known uses' vectors and senses, and other uses' vectors, to guesses for those.
Guess: TypeAlias = Callable[[Array, Array, Array], Array]
Prepare: TypeAlias = Callable[[Array, Array], Array]


class Lemma(NamedTuple):
    """One lemma's uses. `folds` deals the training part by document, and is -1 for the test."""

    rows: Array
    senses: Array
    folds: Array


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


PREPARATIONS: dict[str, Prepare] = {
    "raw": lambda vectors, _: unit(vectors),
    "centred": lambda vectors, among: unit(vectors - among.mean(0)),
    "standardized": lambda vectors, among: unit((vectors - among.mean(0)) / (among.std(0) + 1e-9)),
    "sense_vectors": sense_vectors,
}


def most_frequent(known: Array, senses: Array, others: Array) -> Array:
    names, counts = np.unique(senses, return_counts=True)
    return np.repeat(names[counts.argmax()], len(others))


def nearest_use(known: Array, senses: Array, others: Array) -> Array:
    return np.asarray(senses[(others @ known.T).argmax(1)])


def classifier(strength: float, known: Array, senses: Array, others: Array) -> Array:
    if len(set(senses)) == 1:
        return most_frequent(known, senses, others)
    # The weights lie in the span of the known uses, which is far smaller than the vectors.
    basis = np.linalg.qr(known.T)[0]
    fit = LogisticRegression(C=strength, max_iter=300).fit(known @ basis, senses)
    return np.asarray(fit.predict(others @ basis))


def accuracy(
    lemmas: list[Lemma], vectors: Floats, prepare: Prepare, guess: Guess, folds: Iterable[int]
) -> float:
    """Score each of these folds, from the rest of the training part."""
    hits = []
    for fold in folds:
        for lemma in lemmas:
            is_known, is_asked = (lemma.folds >= 0) & (lemma.folds != fold), lemma.folds == fold
            if is_known.any() and is_asked.any():
                known, asked = vectors[lemma.rows[is_known]], vectors[lemma.rows[is_asked]]
                guesses = guess(
                    prepare(known, known), lemma.senses[is_known], prepare(asked, known)
                )
                hits.append(guesses == lemma.senses[is_asked])
    return 100 * float(np.concatenate(hits).mean())


def report(name: str, lemmas: list[Lemma], vectors: Floats) -> None:
    score = partial(accuracy, lemmas, vectors)
    tried = {key: score(each, nearest_use, range(FOLDS)) for key, each in PREPARATIONS.items()}
    click.echo(f"{name}, nearest use in cross-validation:")
    click.echo("\n".join(f"  {key}: {value:.1f}" for key, value in tried.items()))
    strength = max((3, 10, 30), key=lambda c: score(sense_vectors, partial(classifier, c), [0, 1]))
    click.echo(
        f"{name}, test: nearest use {score(sense_vectors, nearest_use, [-1]):.1f}, "
        f"classifier (C={strength}) {score(sense_vectors, partial(classifier, strength), [-1]):.1f}"
    )


def read_lemmas(uses: list[dict[str, str]]) -> list[Lemma]:
    groups, documents, folds = defaultdict(list), dict[str, int](), []
    for row, use in enumerate(uses):
        groups[use["lemma"], use["pos"]].append(row)
        number = documents.setdefault(use["sentence_id"].partition(":")[0], len(documents))
        folds.append(number % FOLDS if use["split"] == "train" else -1)
    senses = np.array([use["sense_key"] for use in uses])
    return [Lemma(np.array(rows), senses[rows], np.take(folds, rows)) for rows in groups.values()]


def vectors_of(
    uses: list[dict[str, str]], embed: Callable[[list[list[str]]], Iterable[Floats]]
) -> Floats:
    """Embed each sentence once, and keep only the vectors of the uses."""
    rows = defaultdict(list)
    for row, use in enumerate(uses):
        rows[use["tokens"]].append(row)

    def found() -> Iterator[tuple[int, Floats]]:
        for chunk in chunked(rows, len, 200_000):
            for text, array in zip(chunk, embed([each.split(" ") for each in chunk]), strict=True):
                yield from (
                    (row, array[int(uses[row]["token_index"])].copy()) for row in rows[text]
                )

    by_row = dict(found())
    return np.stack([by_row[row] for row in range(len(uses))])


@click.command(help=__doc__)
@click.argument("sample", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@takes_embedder
@click.option("--only", type=click.Choice(["model", "bert"]))
def main(sample: Path, embedder: bubs.Embedder, only: str | None) -> None:
    with sample.open(encoding="utf-8") as file:
        uses = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    lemmas, vectors = read_lemmas(uses), {}
    blank = np.zeros((len(uses), 1), np.float32)
    baseline = accuracy(lemmas, blank, PREPARATIONS["raw"], most_frequent, [-1])
    click.echo(f"most frequent sense, test: {baseline:.1f}")
    if only != "bert":
        vectors[embedder.model.name] = vectors_of(uses, embedder.embed_tokens)
    if only != "model":
        from weights.targets import bert_vectors

        vectors[BERT] = vectors_of(uses, partial(bert_vectors, name=BERT, depth=1, is_exact=True))
    with threadpool_limits(1):  # The matrices are tiny.
        for name, array in vectors.items():
            report(name, lemmas, array)


if __name__ == "__main__":
    main()
