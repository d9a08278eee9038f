"""Trains both directions together, so that each may leave to the other what that sees better.

`bubs train-lm` trains them apart, on targets alone. Here the joined vectors also feed a tagger, and
the large products run in int8.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bubs.arrays import Floats
from bubs.engine.gradients import CharacterPass
from bubs.engine.threads import map_on_threads
from bubs.models.parts import CharacterModel
from bubs.models.records import LanguageModel
from bubs.pretraining.recipe import Recipe
from bubs.pretraining.weights import new_weights, zero_linear
from bubs.text.codes import Reading, common_alphabet
from weights.small.heads import Pass, dropout_mask, new_tagger
from weights.small.optimizer import Optimizer, Weights
from weights.small.targets import Batch, Targets

NAME = "bubs-en-small"
WARM_UP_STEPS = 40
# Heads that start anew would spoil a trained model, so it waits for them.
HEADS_ONLY_STEPS = 150
REPORT_STEPS = 200


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The model's shape, the weight of each loss, and the optimizer's settings."""

    units: int = 384
    layers: int = 1
    tagger_projection: int = 160
    tagger_units: int = 128
    # For each of the teacher's layers: how many components, and their share of the vectors' loss.
    mix: dict[int, tuple[int, float]] = field(
        default_factory=lambda: {4: (96, 0.25), 8: (192, 0.6), 12: (32, 0.15)}
    )
    characters_weight: float = 0.35
    vectors_weight: float = 10
    entities_weight: float = 4
    parts_of_speech_weight: float = 1
    dropout: float = 0.05
    learning_rate: float = 0.028
    head_rate_share: float = 0.8
    batch_characters: int = 7000
    seed: int = 0


class Direction:
    """One character model in training."""

    def __init__(self, reading: Reading, weights: Weights, settings: Settings) -> None:
        self.reading, self.weights, self._settings = reading, weights, settings
        self._optimizer = Optimizer(weights)
        self._rng = np.random.default_rng([settings.seed, reading.is_forward])
        self.loss = 0.0

    def model(self) -> CharacterModel:
        return CharacterModel.from_arrays(self.reading, self.weights)

    def read(self, sentences: list[list[str]]) -> Floats:
        """Return the tokens' vectors, and keep what `learn` needs."""
        rows = [self.reading.frame(tokens) for tokens in sentences]
        # Predicting every other character is half the work. A line break follows the last one.
        places = [np.arange(self._rng.integers(2), len(codes), 2) for codes, _ in rows]
        pairs = list(zip(rows, places, strict=True))
        self._next = np.concatenate([np.roll(codes, -1)[own] for (codes, _), own in pairs])
        counts = [count for (_, reads), own in pairs for count in (len(reads), len(own))]
        self._is_token = np.repeat([True, False] * len(rows), counts)
        both = [(codes, np.append(reads, own)) for (codes, reads), own in pairs]
        self._pass = CharacterPass(self.model(), both, 1, "int8")
        vectors: Floats = self._pass.outputs[self._is_token]
        return vectors

    def learn(self, to_tokens: Floats, rate: float) -> None:
        """Take a step, given the gradient of what `read` returned."""
        decoder, states = Pass(self.weights), self._pass.outputs
        odds = np.eye(len(self.reading.alphabet), dtype=np.float32)[self._next]
        upstream = np.empty_like(states)
        upstream[self._is_token] = to_tokens
        upstream[~self._is_token] = decoder.tag_loss(
            "decoder", states[~self._is_token], odds, self._settings.characters_weight
        )
        self._optimizer.step(self._pass.backward(upstream) | decoder.gradients, rate)
        self.loss = decoder.losses["decoder"]


class Pair:
    """Both directions and the heads, which are new or go on from a model and a tagger's weights."""

    def __init__(
        self,
        targets: Targets,
        settings: Settings,
        start: tuple[LanguageModel, Weights] | None = None,
    ) -> None:
        self._targets, self._settings = targets, settings
        self._rng = np.random.default_rng(settings.seed)
        self._waiting_steps = HEADS_ONLY_STEPS if start else 0
        model, tagger = start or self._new()
        self._directions = [
            Direction(part.reading, {k: v.copy() for k, v in part.arrays().items()}, settings)
            for part in model.parts
        ]
        self.heads = tagger | zero_linear("vectors", model.dim, targets.vectors.shape[1])
        self.heads |= zero_linear("linear_ner", model.dim, targets.odds["ner"].shape[1])
        for task, odds in targets.odds.items():
            self.heads |= zero_linear(task, 2 * settings.tagger_units, odds.shape[1])
        self._optimizer = Optimizer(self.heads)

    def model(self) -> LanguageModel:
        return LanguageModel(NAME, tuple(each.model() for each in self._directions))

    def train(
        self, characters: float, minutes: float, threads: int, checkpoint: Callable[[], None]
    ) -> int:
        """Train until either limit, where the rate reaches 0. Return the characters read."""
        settings, started, read = self._settings, time.monotonic(), 0
        batches = self._targets.batches(settings.batch_characters, settings.seed)
        losses = defaultdict(list)
        for step, batch in enumerate(batches, 1):
            progress = max(read / characters, (time.monotonic() - started) / 60 / minutes)
            if progress >= 1:
                break
            rate = settings.learning_rate * (1 - progress)
            ramps = [
                min(1, max(0, step - wait) / WARM_UP_STEPS) for wait in (0, self._waiting_steps)
            ]
            for name, loss in self._step(batch, rate * ramps[0], rate * ramps[1], threads).items():
                losses[name].append(loss)
            read += sum(len(" ".join(tokens)) + 2 for tokens in batch.sentences)
            if step % REPORT_STEPS == 0:
                means = ", ".join(f"{name} {np.mean(each):.4f}" for name, each in losses.items())
                print(f"{progress:.0%}, {read:,} characters: {means}", file=sys.stderr)
                losses.clear()
                checkpoint()
        return read

    def _step(self, batch: Batch, head_rate: float, rate: float, threads: int) -> dict[str, float]:
        settings, heads, directions = self._settings, Pass(self.heads), self._directions
        jobs = [(each, batch.sentences) for each in directions]
        vectors = np.hstack(map_on_threads(Direction.read, jobs, threads))
        kept = dropout_mask(vectors.shape, settings.dropout, self._rng)
        vectors *= kept
        entities, parts = (self._targets.odds[task][batch.rows] for task in ("ner", "pos"))
        wanted = self._targets.vectors[batch.rows].astype(np.float32)
        tasks = {
            "ner": (entities, settings.entities_weight),
            "pos": (parts, settings.parts_of_speech_weight),
        }
        losses = [
            (heads.tagger_loss, vectors, list(map(len, batch.sentences)), tasks),
            (heads.vector_loss, "vectors", vectors, wanted, settings.vectors_weight),
            (heads.tag_loss, "linear_ner", vectors, entities, settings.entities_weight),
        ]
        upstream = sum(map_on_threads(_call, losses, threads)) * kept
        steps = [
            *(
                (each.learn, own, rate)
                for each, own in zip(directions, np.hsplit(upstream, 2), strict=True)
            ),
            (self._optimizer.step, heads.gradients, head_rate * settings.head_rate_share),
        ]
        map_on_threads(_call, steps, threads)
        return heads.losses | {each.reading.direction: each.loss for each in directions}

    def _new(self) -> tuple[LanguageModel, Weights]:
        settings, alphabet = self._settings, common_alphabet()
        text = "\n".join(map(" ".join, self._targets.sentences[:5000]))
        counts = np.bincount(alphabet.encode(text), minlength=len(alphabet))
        parts = tuple(
            CharacterModel.from_arrays(
                Reading(alphabet, is_forward),
                new_weights(Recipe(layers=settings.layers), counts, settings.units, self._rng),
            )
            for is_forward in (True, False)
        )
        sizes = 2 * settings.units, settings.tagger_projection, settings.tagger_units
        return LanguageModel(NAME, parts), new_tagger(*sizes, self._rng)


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    return function(*arguments)
