"""The one training loop, for frozen, fine-tuned and distilled runs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bubs.arrays import Floats
from bubs.errors import TrainingError
from bubs.tagging.training.examples import Example
from bubs.tagging.training.vectors import TokenVectors


class Objective(Protocol):
    """Some layers on the token vectors, with a loss and an optimizer of their own."""

    def learn(self, vectors: Floats, batch: Sequence[Example], rate: float) -> float:
        """Take one optimizer step, and return the loss. `vectors` must stay unchanged."""

    def input_gradient(self) -> Floats:
        """Return the last loss's gradient with respect to the vectors."""


@dataclass(frozen=True)
class Step:
    """A batch, and the learning rates of the objectives and of the language model."""

    batch: Sequence[Example]
    rate: float
    lm_rate: float


def train(
    token_vectors: TokenVectors, objectives: Sequence[Objective], steps: Iterable[Step]
) -> Iterator[float]:
    """Take each step, and yield its loss, summed over the objectives."""
    for step in steps:
        with np.errstate(all="ignore"):
            vectors = token_vectors.forward(step.batch)
            loss = sum(objective.learn(vectors, step.batch, step.rate) for objective in objectives)
            if not math.isfinite(loss):
                raise TrainingError("The loss is not finite. Lower the learning rate.")
            if token_vectors.is_trained:
                gradients = [objective.input_gradient() for objective in objectives]
                token_vectors.learn(sum(gradients[1:], gradients[0]), step.lm_rate)
        yield loss
