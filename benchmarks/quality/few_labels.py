"""Train each system on a few hundred sentences of new types and domains, and score it.

CORPORA has the labelled sets in `eval/`. CrossNER's ai and music have 100 training sentences, and
their first 60 development sentences are used. NCBI's diseases get a sample of 300 and 100. Scores
are span F1 on the whole test parts, and times are those of the training.
"""

import random
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import click
import numpy as np

import bubs
from benchmarks.batching import in_batches
from bubs.tagging.data.reader import Sentences
from bubs.tags.sequences import well_formed
from weights.corpora import Corpora

Tag: TypeAlias = Callable[[list[list[str]]], list[list[str]]]

BERT, BERT_BATCH, BERT_RATE = "google-bert/bert-base-cased", 8, 1e-4
# Each set's training, development and test files.
FILES = {
    "ai": ("ai_train.txt.xz", "ai_dev.txt.xz", "ai_test.txt.xz"),
    "music": ("music_train.txt.xz", "music_dev.txt.xz", "music_test.txt.xz"),
    "NCBI": ("train.tsv.xz", "devel.tsv.xz", "test.tsv.xz"),
}


def parts(corpora: Corpora, name: str, is_tuning: bool) -> tuple[Sentences, Sentences, Sentences]:
    """Return the training, development and scored sentences. Tuning scores the other dev ones."""
    train, dev, test = (corpora.labelled(file) for file in FILES[name])
    train_rows, dev_rows, dev_count = np.arange(len(train[0])), np.arange(len(dev[0])), 60
    if name == "NCBI":
        train_rows = np.random.default_rng(0).permutation(train_rows)[:300]
        dev_rows, dev_count = np.random.default_rng(0).permutation(dev_rows), 100

    def take(data: Sentences, rows: Any) -> Sentences:
        return [data[0][row] for row in rows], well_formed([data[1][row] for row in rows])

    scored = take(dev, dev_rows[dev_count:]) if is_tuning else test
    return take(train, train_rows), take(dev, dev_rows[:dev_count]), scored


def ours(train: Sentences, dev: Sentences | None, seed: int, **options: Any) -> Tag:
    return bubs.Tagger.train(train, dev, seed=seed, verbose=False, **options).tag_tokens


def crfsuite(train: Sentences, _dev: Sentences, _seed: int) -> Tag:
    """A CRF on the words, shapes and affixes of each token and its four neighbours."""
    from sklearn_crfsuite import CRF

    def features(tokens: list[str]) -> list[dict[str, str]]:
        rows = []
        for index, token in enumerate(tokens):
            row = {f"prefix{size}": token[:size] for size in (2, 3, 4)}
            row |= {f"suffix{size}": token[-size:] for size in (2, 3, 4)}
            for other in range(max(index - 2, 0), min(index + 3, len(tokens))):
                shape = re.sub("[A-Z]+", "X", re.sub("[a-z]+", "x", tokens[other]))
                row[f"word{other - index}"] = tokens[other].lower()
                row[f"shape{other - index}"] = re.sub("[0-9]+", "0", shape)
            rows.append(row)
        return rows

    crf = CRF(c1=0.05, c2=0.05, max_iterations=100, all_possible_transitions=True)
    crf.fit(list(map(features, train[0])), train[1])
    return lambda sentences: [crf.predict_single(features(tokens)) for tokens in sentences]


def bert(train: Sentences, _dev: Sentences, seed: int) -> Tag:
    """Its rate falls to zero, so its last epoch is taken."""
    import torch
    import transformers

    transformers.set_seed(seed)
    names = bubs.tag_names(train[1])
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(BERT)
    model: Any = transformers.AutoModelForTokenClassification.from_pretrained(
        BERT, num_labels=len(names)
    )

    def scores(sentences: list[list[str]]) -> list[Any]:
        pieces = tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
        return [
            logits[[pieces.word_ids(row).index(at) for at in range(len(sentences[row]))]]
            for row, logits in enumerate(model(**pieces).logits)
        ]

    def tag(sentences: list[list[str]]) -> list[list[str]]:
        model.eval()
        with torch.no_grad():
            return [
                [names[at] for at in row.argmax(1)]
                for row in in_batches(scores, 16, True, sentences)
            ]

    pairs = sorted(zip(*train, strict=True), key=lambda pair: len(pair[0]))
    batches = [pairs[start : start + BERT_BATCH] for start in range(0, len(pairs), BERT_BATCH)]
    optimizer = torch.optim.AdamW(model.parameters(), BERT_RATE, fused=True)
    epochs = 8 if len(pairs) <= 100 else 4
    steps = epochs * len(batches)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for _epoch in range(epochs):
        model.train()
        for batch in random.sample(batches, len(batches)):
            wanted = torch.tensor([names.index(name) for _, tags in batch for name in tags])
            logits = torch.cat(scores([tokens for tokens, _ in batch]))
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, wanted).backward()
            optimizer.step()
            schedule.step()
    return tag


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, help="A system's name.  [default: all]")
@click.option("--sets", multiple=True, default=list(FILES), type=click.Choice(list(FILES)))
@click.option("--model", default="bubs-en-small", help="bubs's language model.")
@click.option("--seeds", default=3, help="The scores and times are means over so many.")
@click.option("--tuning", is_flag=True, help="Score on the rest of the development parts.")
def main(
    corpora: Path,
    only: tuple[str, ...],
    sets: tuple[str, ...],
    model: str,
    seeds: int,
    tuning: bool,
) -> None:
    systems: dict[str, Callable[[Sentences, Sentences, int], Tag]] = {
        "bubs": partial(ours, model=model),
        "bubs-without-dev": lambda train, _, seed: ours(train, None, seed, model=model),
        "bubs-fine-tuned": partial(ours, model=model, fine_tune=True),
        "crfsuite": crfsuite,
        "bert": bert,
    }
    data = [parts(Corpora(corpora), name, tuning) for name in sets]
    click.echo(f"| system | {' | '.join(sets)} | mean |\n|---|{'--:|' * (len(sets) + 1)}")
    for name in only or systems:
        scores, seconds = np.zeros((2, len(sets), seeds))
        for row, (train, dev, test) in enumerate(data):
            for seed in range(seeds):
                started = time.perf_counter()
                tag = systems[name](train, dev, seed)
                seconds[row, seed] = time.perf_counter() - started
                scores[row, seed] = 100 * bubs.span_f1(test[1], tag(test[0]))
        means = zip(scores.mean(1), seconds.mean(1), strict=True)
        cells = " | ".join(f"{score:.1f} in {spent:.0f} s" for score, spent in means)
        click.echo(f"| {name} | {cells} | {scores.mean():.1f} |")


if __name__ == "__main__":
    main()
