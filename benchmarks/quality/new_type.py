"""Add a type to bubs-ner from 100 sentences in which only that type is labelled.

CORPORA has the labelled sets in `eval/`. One new type is a made-up ticket code, which is put into
wikigold's sentences. The other is MultiLeg's dates, which general text has too. The old types are
scored on the first 500 sentences of PUD or, for tuning, on wikigold's sentences 1,000 to 1,200.
"""

import random
from pathlib import Path
from typing import Any

import click
import numpy as np

import bubs
from benchmarks.quality.ready import entity_f1
from bubs.tagging.data.reader import Sentences
from weights.corpora import Corpora


def with_tickets(sentences: list[list[str]], rng: random.Random) -> Sentences:
    """Put a code into every other sentence, before a word in lower case or at the end."""
    data: Sentences = [], []
    for number, given in enumerate(sentences):
        tokens, tags = list(given), ["O"] * len(given)
        if number % 2:
            place = rng.choice(
                [i for i, word in enumerate(given) if word.islower()] or [len(given)]
            )
            tokens.insert(place, f"{rng.choice(['TK', 'BUG', 'OPS'])}-{rng.randint(100, 99_999)}")
            tags.insert(place, "B-TICKET")
        data[0].append(tokens)
        data[1].append(tags)
    return data


def only_dates(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"text": record["text"], "spans": [span for span in record["label"] if span[2] == "DATE"]}
        for record in records
    ]


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=3)
@click.option("--tuning", is_flag=True, help="Score on development data.")
def main(corpora: Path, seeds: int, tuning: bool) -> None:
    source, rng = Corpora(corpora), random.Random(0)
    wikigold, pud = source.labelled("wikigold.conll.txt"), source.labelled("en_pud-ud-test.iob2")
    names = (
        (wikigold[0][1000:1200], wikigold[1][1000:1200]) if tuning else (pud[0][:500], pud[1][:500])
    )
    legal = only_dates(source.multileg("train"))
    rng.shuffle(legal)
    tasks: dict[str, tuple[Any, Any]] = {
        "TICKET": (with_tickets(wikigold[0][:100], rng), with_tickets(names[0], rng)),
        "DATE": (legal[:100], legal[100:400] if tuning else only_dates(source.multileg("test"))),
    }
    before = entity_f1(bubs.Tagger.load("bubs-ner").tag_tokens, names)
    click.echo(f"| new type | its F1 | names, from {before:.1f} | kept |\n|---|--:|--:|--:|")
    for kind, (train, test) in tasks.items():
        rows = []
        for seed in range(seeds):
            tagger = bubs.Tagger.train(train, start_from="bubs-ner", seed=seed, verbose=False)
            new_f1, kept = tagger.evaluate(test).by_type[kind].f1, tagger.history[-1]["kept"]
            rows.append([100 * new_f1, entity_f1(tagger.tag_tokens, names), 100 * kept])
        click.echo(f"| {kind} | {' | '.join(f'{mean:.1f}' for mean in np.mean(rows, 0))} |")


if __name__ == "__main__":
    main()
