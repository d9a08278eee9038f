"""Finishes bubs-ner and bubs-pos on the frozen model, from the head that it was trained with."""

import random
from dataclasses import replace

import numpy as np

import bubs
from bubs.chunks import split_rows
from bubs.models.records import LanguageModel
from bubs.models.tagger import Head, TaggerModel, Transitions
from bubs.tagging.data.reader import Sentences
from bubs.tags.sequences import FORBIDDEN, allowed_transitions, well_formed
from weights.small.lessons import TAGS, Lessons
from weights.small.noise import spoil
from weights.small.optimizer import Weights
from weights.small.targets import PARTS_OF_SPEECH
from weights.small.text import Corpora, key

WIKIGOLD_FOR_TUNING = 1200


def first_tagger(model: LanguageModel, heads: Weights, task: str) -> TaggerModel:
    """Return one task's share of the head, with a CRF that only bars ill-formed paths."""
    tags = {"ner": TAGS, "pos": PARTS_OF_SPEECH}[task]
    scores = {f"scores.{name}": heads[f"{task}.{name}"] for name in ("kernel", "bias")}
    barred = (np.where(each, 0, FORBIDDEN).astype(np.float32) for each in allowed_transitions(tags))
    head = replace(Head.from_arrays(tags, model.dim, heads | scores), crf=Transitions(*barred))
    return TaggerModel(model.name, model.parts, head)


def train_ner(
    start: TaggerModel, lessons: Lessons, corpora: Corpora, most: int, threads: int
) -> TaggerModel:
    """Learn the teacher's tags, on so many sentences at most. Gold tags only choose the epoch."""
    codes = split_rows(lessons.scores.argmax(1), map(len, lessons.sentences))
    taught = [
        (tokens, [TAGS[code] for code in row])
        for tokens, row in zip(lessons.sentences, codes, strict=True)
        if not ((text := "".join(tokens)).islower() or text.isupper())
    ]
    random.Random(0).shuffle(taught)
    sentences, tags = map(list, zip(*taught[:most], strict=True))
    dev = tuple(each[:WIKIGOLD_FOR_TUNING] for each in corpora.labelled("wikigold.conll.txt"))
    # The head has already learned these tags, and a higher rate lowers its development F1.
    return _train(start, _spoilt((sentences, well_formed(tags))), dev, 2, 2e-4, threads)


def train_pos(start: TaggerModel, corpora: Corpora, most: int, threads: int) -> TaggerModel:
    """Learn EWT's training part, once as it is and once spoilt."""
    held_out = corpora.held_out()
    pairs = zip(*corpora.labelled("en_ewt-ud-train.conllu"), strict=True)
    kept = [(tokens, tags) for tokens, tags in pairs if key(tokens) not in held_out][:most]
    sentences, tags = map(list, zip(*kept, strict=True))
    spoilt = _spoilt((sentences, tags))
    data = sentences + spoilt[0], tags + spoilt[1]
    return _train(start, data, corpora.labelled("en_ewt-ud-dev.conllu"), 4, 2e-3, threads)


def _spoilt(data: Sentences) -> Sentences:
    rng = random.Random(0)
    sentences = [spoil(tokens, rng) for tokens in data[0]]
    return sentences, [tags[: len(tokens)] for tokens, tags in zip(sentences, data[1], strict=True)]


def _train(
    start: TaggerModel, data: Sentences, dev: object, epochs: int, rate: float, threads: int
) -> TaggerModel:
    tagger = bubs.Tagger.train(
        data,
        dev,  # type: ignore[arg-type]
        start_from=start,
        epochs=epochs,
        learning_rate=rate,
        batch_size=128,
        dropout=0.1,
        word_dropout=0,
        compute_type="int8",
        threads=threads,
    )
    return tagger.model
