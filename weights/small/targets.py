"""Turns lessons into what the model is to predict, and into batches."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from bubs.arrays import Array, Floats, Integers
from weights.small.lessons import Lessons
from weights.small.noise import spoil
from weights.small.text import Corpora

PARTS_OF_SPEECH = (
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN",
    "PUNCT", "SCONJ", "SYM", "VERB", "X",
)  # fmt: skip
# The teacher is surer than it should be.
TEMPERATURE = 1.5


@dataclass(frozen=True, eq=False)
class Batch:
    """Sentences, and the row of each of their tokens in the targets."""

    sentences: list[list[str]]
    rows: Integers


@dataclass(frozen=True, eq=False)
class Targets:
    """For each token of some sentences: a vector, and the odds of each tag of both tasks."""

    sentences: list[list[str]]
    vectors: Array
    odds: dict[str, Floats]

    @classmethod
    def of(cls, lessons: Lessons, corpora: Corpora, mix: dict[int, tuple[int, float]]) -> "Targets":
        """`mix` gives each layer's number of components, and its share of the vectors' variance."""
        width = sum(size for size, _ in mix.values())
        blocks = []
        for layer, (size, share) in mix.items():
            block = lessons.layer(layer)[:, :size]
            variances = block[:: 1 + len(block) // 50_000].astype(np.float32).var(0)
            # Halfway to whitening, so that the few largest components do not take the whole loss.
            scales = variances**-0.25 * np.sqrt(share * width / np.sqrt(variances).sum())
            blocks.append(np.multiply(block, scales, out=np.empty_like(block), casting="unsafe"))
        entities = softmax(lessons.scores / TEMPERATURE)
        # The teacher finds no names where there are no capitals, so such sentences teach nothing.
        is_caseless = [text.islower() or text.isupper() for text in map("".join, lessons.sentences)]
        entities[np.repeat(is_caseless, list(map(len, lessons.sentences)))] = 0
        parts = _parts_of_speech(lessons, corpora)
        return cls(lessons.sentences, np.hstack(blocks), {"ner": entities, "pos": parts})

    def batches(self, characters: int, seed: int) -> Iterator[Batch]:
        """Go through the sentences for ever, and spoil them anew each time."""
        rng = random.Random(seed)
        firsts = np.cumsum([0, *map(len, self.sentences)]).tolist()
        order = list(range(len(self.sentences)))
        sentences: list[list[str]] = []
        rows: list[int] = []
        size = 0
        while True:
            rng.shuffle(order)
            for number in order:
                sentences.append(tokens := spoil(self.sentences[number], rng))
                rows += range(firsts[number], firsts[number] + len(tokens))
                size += len(" ".join(tokens))
                if size >= characters:
                    yield Batch(sentences, np.array(rows))
                    sentences, rows, size = [], [], 0


def softmax(scores: Floats) -> Floats:
    """Turn each row into odds."""
    odds: Floats = np.exp(scores - scores.max(1, keepdims=True))
    odds /= odds.sum(1, keepdims=True)
    return odds


def _parts_of_speech(lessons: Lessons, corpora: Corpora) -> Floats:
    """Learn EWT's tags from the teacher's vectors, and predict those of all other sentences."""
    from sklearn.neural_network import MLPClassifier

    sentences, tags = corpora.labelled("en_ewt-ud-train.conllu")
    gold = dict(zip(map(tuple, sentences), tags, strict=True))
    has_gold = [tuple(tokens) in gold for tokens in lessons.sentences]
    rows = np.repeat(has_gold, list(map(len, lessons.sentences)))
    known = chain.from_iterable(gold[tuple(each)] for each in compress(lessons.sentences, has_gold))
    codes = np.array(list(map(PARTS_OF_SPEECH.index, known)))
    vectors = lessons.vectors[rows].astype(np.float32)
    classifier = MLPClassifier((384,), batch_size=256, alpha=0.02, random_state=0)
    for _ in range(4):
        classifier.partial_fit(vectors, codes, classes=range(len(PARTS_OF_SPEECH)))
    pieces = np.array_split(lessons.vectors, 1 + len(rows) // 10_000)
    odds: Floats = np.concatenate(
        [classifier.predict_proba(each.astype(np.float32)) for each in pieces]
    )
    odds[rows] = np.eye(len(PARTS_OF_SPEECH))[codes]
    return odds
