"""Flair itself, as the benchmarks and tests that compare with it need it."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import flair
import numpy as np
import torch
from flair.data import Corpus, Dictionary, Sentence
from flair.embeddings import FlairEmbeddings, StackedEmbeddings
from flair.models import SequenceTagger
from flair.trainers import ModelTrainer

from benchmarks.batching import in_batches
from benchmarks.same_training import SAME_TRAINING
from bubs.arrays import Floats
from bubs.tags.schemes import PLAIN, TagScheme

ADAM = {"optimizer": torch.optim.Adam, "learning_rate": 2e-3}


def load_embeddings(name_or_path: object) -> Any:
    """Return `FlairEmbeddings` for one direction, with the decoder if its file has one."""
    return FlairEmbeddings(str(name_or_path), has_decoder=True)


def flair_vectors(
    embeddings: Sequence[Any], sentences: list[list[str]], batch_size: int = 32, sort: bool = True
) -> list[Floats]:
    """Return a `(tokens, dim)` array per sentence, with the embeddings side by side."""
    return in_batches(partial(_embed, embeddings), batch_size, sort, sentences)


def labelled(tokens: list[list[str]], tags: list[list[str]]) -> list[Any]:
    """Return Flair's sentences. It wants entities as spans, and other tags on the tokens."""
    sentences, scheme = list(map(Sentence, tokens)), TagScheme.of(chain.from_iterable(tags))
    for sentence, row in zip(sentences, tags, strict=True):
        for start, stop, kind in scheme.spans(row):
            part = sentence[start] if scheme.name == PLAIN else sentence[start:stop]
            part.add_label("tag", kind)
    return sentences


def tag_dictionary(tags: list[list[str]]) -> Any:
    dictionary, scheme = Dictionary(add_unk=True), TagScheme.of(chain.from_iterable(tags))
    dictionary.span_labels = scheme.name != PLAIN
    for kind in sorted({kind for row in tags for _, _, kind in scheme.spans(row)}):
        dictionary.add_item(kind)
    return dictionary


def train_tagger(folder: Path, train: Any, dev: Any, epochs: int, **options: Any) -> Path:
    """Train bubs's head, dropout and batches on the folder's pair. Return the best epoch's file."""
    flair.set_seed(0)
    corpus = Corpus(labelled(*train), labelled(*dev), sample_missing_splits=False)
    pair = [FlairEmbeddings(str(folder / f"{side}.pt")) for side in ("forward", "backward")]
    tagger = SequenceTagger(
        StackedEmbeddings(pair),
        tag_dictionary(train[1]),
        "tag",
        hidden_size=SAME_TRAINING["hidden_size"],
        locked_dropout=SAME_TRAINING["dropout"],
        word_dropout=SAME_TRAINING["word_dropout"],
    )
    trainer, run = ModelTrainer(tagger, corpus), Path(tempfile.mkdtemp(dir=folder))
    trainer.train(run, max_epochs=epochs, embeddings_storage_mode="cpu", **options)
    return run / "best-model.pt"


def flair_tags(tagger: Any, batch_size: int, tokens: list[list[str]]) -> list[list[str]]:
    sentences = list(map(Sentence, tokens))
    # It sorts by length itself.
    tagger.predict(sentences, mini_batch_size=batch_size, force_token_predictions=True)
    return [[token.get_label("tag").value for token in sentence] for sentence in sentences]


def _embed(embeddings: Sequence[Any], sentences: list[list[str]]) -> Iterator[Floats]:
    batch = [Sentence(tokens) for tokens in sentences]
    with torch.no_grad():
        for embedding in embeddings:
            embedding.embed(batch)
    for sentence in batch:
        sides = (
            torch.stack([token.get_embedding([embedding.name]) for token in sentence]).cpu().numpy()
            for embedding in embeddings
        )
        yield np.concatenate(list(sides), axis=1)
        sentence.clear_embeddings()
