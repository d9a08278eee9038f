"""Train each system on the same few sentences, and score it.

Files are CoNLL, and FILE:START:STOP takes a range of a file's sentences. Each system keeps its best
epoch on DEV. Flair's trainer gets a bundled model, since it is compared without a download.
"""

import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import click

import bubs
from benchmarks.batching import in_batches
from benchmarks.quality.taggers import Tagged, takes_experiment

Tag: TypeAlias = Callable[[list[list[str]]], list[list[str]]]

BERT, BERT_EPOCHS, BERT_BATCH, BERT_RATE = "google-bert/bert-base-cased", 5, 8, 5e-5


def ours(train: Tagged, dev: Tagged, model: Any, epochs: int, **options: Any) -> Iterator[Tag]:
    model = None if "start_from" in options else model
    yield bubs.Tagger.train(train, dev, model, epochs=epochs, verbose=False, **options).tag_tokens


def flair(train: Tagged, dev: Tagged, model: Any, epochs: int) -> Iterator[Tag]:
    from flair.models import SequenceTagger

    from benchmarks.flair_peer import ADAM, flair_tags, train_tagger

    with tempfile.TemporaryDirectory() as folder:
        bubs.load_language_model(model).save_flair(folder)
        best = train_tagger(Path(folder), train, dev, epochs, **ADAM)
        yield partial(flair_tags, SequenceTagger.load(best), 32)


def spacy(train: Tagged, _dev: Tagged, _model: Any, epochs: int) -> Iterator[Tag]:
    import spacy
    from spacy.tokens import Doc
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    examples = [
        Example(Doc(nlp.vocab, tokens), Doc(nlp.vocab, tokens, ents=tags))
        for tokens, tags in zip(*train, strict=True)
    ]
    optimizer = nlp.initialize(lambda: examples)

    def tag(sentences: list[list[str]]) -> list[list[str]]:
        docs = nlp.pipe(Doc(nlp.vocab, tokens) for tokens in sentences)
        return [
            [f"{t.ent_iob_}-{t.ent_type_}" if t.ent_type_ else "O" for t in doc] for doc in docs
        ]

    for _ in range(epochs):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, 8):
            nlp.update(batch, sgd=optimizer, drop=0.1)
        yield tag


def bert(train: Tagged, *_: Any) -> Iterator[Tag]:
    import torch
    import transformers

    transformers.set_seed(0)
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
    steps = BERT_EPOCHS * len(batches)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for _epoch in range(BERT_EPOCHS):
        model.train()
        for batch in random.sample(batches, len(batches)):
            wanted = torch.tensor([names.index(each) for _, tags in batch for each in tags])
            found = torch.cat(scores([tokens for tokens, _ in batch]))
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(found, wanted).backward()
            optimizer.step()
            schedule.step()
    yield tag


# Each yields the taggers to choose among. BERT's rate falls to zero, so its last epoch is taken.
SYSTEMS: dict[str, Callable[..., Iterator[Tag]]] = {
    "bubs": ours,
    "bubs-fine-tuned": partial(ours, fine_tune=True),
    "bubs-from-bubs-ner": partial(ours, start_from="bubs-ner"),
    "flair": flair,
    "spacy": spacy,
    "bert": bert,
}


@click.command(help=__doc__)
@takes_experiment
@click.option("--only", multiple=True, type=click.Choice(list(SYSTEMS)))
def main(
    train: Tagged, dev: Tagged, test: Tagged, model: Any, epochs: int, only: tuple[str, ...]
) -> None:
    for name in only or SYSTEMS:
        best = score = -1.0
        for tag in SYSTEMS[name](train, dev, model, epochs):
            if (found := bubs.span_f1(dev[1], tag(dev[0]))) > best:
                best, score = found, bubs.span_f1(test[1], tag(test[0]))
        click.echo(f"{name}: {100 * score:.1f}")


if __name__ == "__main__":
    main()
