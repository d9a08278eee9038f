"""Score a tagger of spaCy's 18 types beside spaCy's three English pipelines, as Markdown.

CORPORA has the labelled sets in `eval/`. Names are scored as in `benchmarks.quality.ready`.
Agreement is span F1 over all 18 types on the same three sets, with the tags of `en_core_web_trf` in
float32 as the reference. Dates are scored by offsets, on raw text.
"""

import time
from pathlib import Path
from typing import Any, NamedTuple

import click
import joblib
import numpy as np

import bubs
from benchmarks.quality.ready import PARTS, as_conll_names, entity_f1, entity_sets, entity_tags
from bubs.tagging.data.reader import Sentences
from weights.corpora import Corpora

TEACHER = "en_core_web_trf"
PIPELINES = ("en_core_web_sm", "en_core_web_lg", TEACHER)
LOWER_CASE = "PUD, first 500, in lower case"


class Answers(NamedTuple):
    """A system's tags for each set of sentences, and each text's dates as `(start, end)`."""

    tags: list[list[list[str]]]
    dates: list[list[tuple[int, int]]]


def bubs_answers(tagger: bubs.Tagger, sets: list[list[list[str]]], texts: list[str]) -> Answers:
    by_text = tagger.tag_texts(texts)
    dates = [[(s.start, s.end) for s in spans if s.label == "DATE"] for spans in by_text]
    return Answers(list(map(tagger.tag_tokens, sets)), dates)


def spacy_answers(name: str, sets: list[list[list[str]]], texts: list[str]) -> tuple[Any, Any]:
    import spacy
    from spacy.tokens import Doc

    nlp = spacy.load(name, exclude=["lemmatizer"])

    def read(items: list[Any]) -> list[Any]:
        order = np.argsort(list(map(len, items)))  # A transformer then computes little padding.
        docs = list(nlp.pipe((items[row] for row in order), batch_size=16))
        return [docs[position] for position in np.argsort(order)]

    tags = [list(map(entity_tags, read([Doc(nlp.vocab, s) for s in rows]))) for rows in sets]
    by_text = (doc.ents for doc in read(texts))
    return tags, [
        [(e.start_char, e.end_char) for e in ents if e.label_ == "DATE"] for ents in by_text
    ]


def names_f1(tags: list[list[str]], data: Sentences) -> float:
    return entity_f1(lambda sentences: list(map(as_conll_names, sentences, tags)), data)


def dates_f1(dates: list[list[tuple[int, int]]], records: list[dict[str, Any]]) -> float:
    correct = total = 0
    for predicted, record in zip(dates, records, strict=True):
        gold = {(start, end) for start, end, label in record["label"] if label == "DATE"}
        correct += len(gold & set(predicted))
        total += len(gold) + len(predicted)
    return 200 * correct / total


def speed_ratio(tagger: bubs.Tagger, texts: list[str]) -> float:
    """Return its speed on raw text against bubs-ner's, as the median of alternating rounds."""
    taggers, seconds = (bubs.Tagger.load("bubs-ner"), tagger), []
    for timed in taggers * 5:
        started = time.perf_counter()
        list(timed.tag_texts(texts))
        seconds.append(time.perf_counter() - started)
    return float(np.median(np.divide(seconds[::2], seconds[1::2])))


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("name", metavar="TAGGER")
@click.option("--cache", type=click.Path(file_okay=False), help="A folder to keep spaCy's tags in.")
def main(corpora: Path, name: str, cache: str | None) -> None:
    source = Corpora(corpora)
    all_sets, legal = entity_sets(source), source.multileg("test")
    labelled = [all_sets[part] for part in (*PARTS, LOWER_CASE)]
    sets, texts = [data[0] for data in labelled], [record["text"] for record in legal]
    tagger, cached = (
        bubs.Tagger.load(name, compute_type="int8"),
        joblib.Memory(cache, verbose=0).cache,
    )
    systems = {name: bubs_answers(tagger, sets, texts)}
    systems |= {nlp: Answers(*cached(spacy_answers)(nlp, sets, texts)) for nlp in PIPELINES}
    columns: list[Any] = []
    for answers in systems.values():
        *names, lower_case = map(names_f1, answers.tags, labelled)
        agreement = list(map(bubs.span_f1, systems[TEACHER].tags, answers.tags))[: len(PARTS)]
        dates = dates_f1(answers.dates, legal)
        columns.append([np.mean(names), *names, lower_case, 100 * np.mean(agreement), dates])
    rows = ["Names: mean of the next three", *PARTS, LOWER_CASE, "Agreement", "Dates in MultiLeg"]
    click.echo(f"| measure | {' | '.join(systems)} |\n|---|{'--:|' * len(systems)}")
    for row, scores in zip(rows, np.transpose(columns), strict=True):
        click.echo(f"| {row} | {' | '.join(f'{score:.1f}' for score in scores)} |")
    click.echo(f"\nSpeed against bubs-ner: {speed_ratio(tagger, texts):.2f}")


if __name__ == "__main__":
    main()
