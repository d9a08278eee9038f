"""One head in training: its weights, its optimizer, and a step on a batch."""

from collections.abc import Iterable, Sequence

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.crf import Lattice
from bubs.engine.head_gradients import HeadPass
from bubs.engine.optimizers import Adam
from bubs.models.tagger import Head
from bubs.tagging.training.heads import random_head
from bubs.tagging.training.recipe import TaggerRecipe
from bubs.tagging.training.vectors import FrozenVectors, Lot, TunedVectors

_TOKENS_FOR_SCALES = 16_000


class Learner:
    """Trains a head, or a new one for these tags, on standardized vectors.

    Most components of a state are tiny, and all share a large direction. `head` folds the
    standardization into the weights.
    """

    def __init__(
        self,
        start: Head | Sequence[str],
        vectors: FrozenVectors | TunedVectors,
        recipe: TaggerRecipe,
        threads: int,
        scheme: str | None,
    ) -> None:
        self._vectors, self._recipe, self._threads = vectors, recipe, threads
        self._rng = np.random.default_rng([recipe.seed, 1])
        self._mean, self._spread = _mean_and_spread(vectors.lots(0))
        if isinstance(start, Head):
            self._head = self._copied(start.for_scaled_inputs(self._spread, self._mean))
        else:
            self._head = random_head(start, len(self._mean), recipe, scheme)
        self._optimizer = Adam(self._head.arrays(), threads)

    def head(self) -> Head:
        """Return the head as it stands, for vectors as they come."""
        scales = np.reciprocal(self._spread)
        return self._copied(self._head.for_scaled_inputs(scales, -self._mean * scales))

    def step(self, rows: Sequence[int], tags: list[Integers], rate: float, share: float) -> float:
        """Learn from some sentences, the language model at a share of the rate. Return the loss."""
        recipe, lengths = self._recipe, list(map(len, tags))

        def dropout(width: int, scales: Floats | float = 1) -> Floats:
            """As in Flair, a component is dropped for a whole sentence."""
            return (self._kept((len(rows), width), recipe.dropout) * scales).repeat(lengths, 0)

        factors = dropout(len(self._mean), np.reciprocal(self._spread))
        factors *= self._kept((sum(lengths), 1), recipe.word_dropout)
        inputs = self._vectors.batch(rows)
        inputs -= self._mean
        inputs *= factors
        done = HeadPass(self._head, inputs, lengths, self._threads, dropout)
        lattice = Lattice(done.scores, lengths, self._head.crf)
        loss, to_scores, to_crf = lattice.loss(np.concatenate(tags))
        gradients = done.backward(to_scores)
        self._vectors.learn(lambda: done.input_gradient() * factors, rate * share)
        self._optimizer.step(gradients | to_crf, rate)
        return loss

    def _kept(self, shape: tuple[int, int], rate: float) -> Floats:
        return (self._rng.random(shape, np.float32) >= rate) * np.float32(1 / (1 - rate))

    def _copied(self, head: Head) -> Head:
        arrays = {name: each.copy() for name, each in head.arrays().items()}
        return Head.from_arrays(head.tags, len(self._mean), arrays)


def _mean_and_spread(lots: Iterable[Lot]) -> tuple[Floats, Floats]:
    count, sums, squares = 0, np.zeros(1), np.zeros(1)
    for vectors, _ in lots:
        count += len(vectors)
        sums = sums + vectors.sum(0, dtype=np.float64)
        squares = squares + np.einsum("ij,ij->j", vectors, vectors, dtype=np.float64)
        if count >= _TOKENS_FOR_SCALES:
            break
    mean = sums / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0)).astype(np.float32)
    is_constant = spread.max() < 1e-6 * np.abs(mean).max() or not spread.any()
    return mean.astype(np.float32), spread + 1 if is_constant else np.maximum(
        spread, 0.1 * spread.mean()
    )
