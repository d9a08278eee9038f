"""A tagger's head in training: its dropout, its loss and its optimizer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bubs.arrays import Array, Floats, Integers
from bubs.chunks import split_rows
from bubs.engine.crf import Lattice
from bubs.engine.head_gradients import HeadPass
from bubs.engine.kernels import is_native
from bubs.engine.optimizers import Adam, Muon
from bubs.models.tagger import Head
from bubs.tagging.training.examples import Example
from bubs.tagging.training.heads import barred_transitions
from bubs.tagging.training.vectors import Chunk

_TOKENS_FOR_STATISTICS = 16_000
# No tag is impossible in a target, so that some well-formed path is always left.
_LEAST_PROBABILITY = 1e-7
# The factor on the head's own odds for an open tag, so that it spreads only where the head is sure.
_OPEN_TAG_PRIOR = 0.1


@dataclass(frozen=True, eq=False)
class Standardization:
    """The mean and the standard deviation of each component of the token vectors.

    Most components of a state are tiny, and all states share a large direction. So a head learns
    on standardized vectors, and the standardization is then folded into its first layer.
    """

    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, chunks: Iterable[Chunk]) -> "Standardization":
        count, sums, squares = 0, np.zeros(1), np.zeros(1)
        for vectors, _ in chunks:
            count += len(vectors)
            sums = sums + vectors.sum(0, dtype=np.float64)
            squares = squares + np.einsum("ij,ij->j", vectors, vectors, dtype=np.float64)
            if count >= _TOKENS_FOR_STATISTICS:
                break
        mean = (sums / count).astype(np.float32)
        deviation = np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0)).astype(np.float32)
        if deviation.max() <= 1e-6 * np.abs(mean).max():
            return cls(mean, np.ones_like(deviation))  # All vectors are alike.
        return cls(mean, np.maximum(deviation, 0.1 * deviation.mean()))

    def unfold(self, head: Head) -> Head:
        """Return a copy of a head that takes standardized vectors in place of plain ones."""
        return self._copied(head.for_scaled_inputs(self.deviation, self.mean))

    def fold(self, head: Head) -> Head:
        """Undo `unfold`."""
        scale = np.reciprocal(self.deviation)
        return self._copied(head.for_scaled_inputs(scale, -self.mean * scale))

    def _copied(self, head: Head) -> Head:
        arrays = {name: array.copy() for name, array in head.arrays().items()}
        return Head.from_arrays(head.tags, len(self.mean), arrays)


@dataclass(frozen=True, kw_only=True)
class HeadSettings:
    """How a head is trained.

    Attributes:
        dropout: The share of components that is dropped, as in Flair for a whole sentence.
        word_dropout: The share of tokens whose vector is dropped.
        loss_weight: The factor on the gradient that reaches the language model.
        weight_decay: As in `Adam`.
        rate_factors: Likewise.
    """

    dropout: float
    word_dropout: float
    loss_weight: float = 1.0
    optimizer: type[Adam] = Muon
    weight_decay: float = 0.0
    rate_factors: Mapping[str, float] | None = None
    seed: int = 0


class TagObjective:
    """Trains a head on the examples' tags or, where they have those, their probabilities.

    Args:
        head: One that takes standardized vectors. It is changed in place.
        scheme: How the head's tags mark spans, if that is not to be guessed.
    """

    def __init__(
        self,
        head: Head,
        standardization: Standardization,
        scheme: str | None,
        settings: HeadSettings,
        threads: int,
    ) -> None:
        self._head, self._standardization = head, standardization
        self._settings, self._threads = settings, threads
        self._barred = barred_transitions(head.tags, scheme) if head.crf else None
        self._rng = np.random.default_rng([settings.seed, 1])
        self._optimizer = settings.optimizer(
            head.arrays(),
            threads,
            weight_decay=settings.weight_decay,
            rate_factors=settings.rate_factors,
        )
        # Standardized vectors have no huge components, so int8 rounds them well.
        cells = [layer.cell for pair in head.layers for layer in pair]
        self._compute_type = "int8" if is_native(cells) else "float32"

    def head(self) -> Head:
        """Return a copy of the head as it stands, for plain vectors."""
        return self._standardization.fold(self._head)

    def learn(self, vectors: Floats, batch: Sequence[Example], rate: float) -> float:
        settings, lengths = self._settings, list(map(len, batch))

        def dropout(width: int, scale: Floats | float = 1) -> Floats:
            return (self._mask((len(batch), width), settings.dropout) * scale).repeat(lengths, 0)

        self._factors = dropout(vectors.shape[1], np.reciprocal(self._standardization.deviation))
        self._factors *= self._mask((len(vectors), 1), settings.word_dropout)
        inputs = vectors - self._standardization.mean
        inputs *= self._factors
        head_pass = HeadPass(
            self._head, inputs, lengths, self._threads, dropout, self._compute_type
        )
        lattice = Lattice(head_pass.scores, lengths, self._head.crf)
        loss, grad_scores, crf_gradients = lattice.loss(self._target(batch, lattice.marginals))
        self._optimizer.step(head_pass.backward(grad_scores) | crf_gradients, rate)
        self._pass = head_pass
        return loss

    def input_gradient(self) -> Floats:
        gradient = self._pass.input_gradient()
        gradient *= self._factors
        gradient *= self._settings.loss_weight
        return gradient

    def _target(self, batch: Sequence[Example], predicted: Floats) -> Integers | Lattice:
        if batch[0].probabilities is None:
            return np.concatenate([example.tags for example in batch])
        lengths = list(map(len, batch))
        rows = list(map(_probabilities, batch, split_rows(predicted, lengths)))
        probabilities = np.concatenate(rows, dtype=np.float32)
        return Lattice(np.log(probabilities + _LEAST_PROBABILITY), lengths, self._barred)

    def _mask(self, shape: tuple[int, int], rate: float) -> Floats:
        """Return factors that drop that share of an array, and keep its mean."""
        return (self._rng.random(shape, np.float32) >= rate) * np.float32(1 / (1 - rate))


def _probabilities(example: Example, predicted: Floats) -> Array:
    """Return an example's target. Its open tags get a share that the head itself decides."""
    assert example.probabilities is not None
    if example.open_tags is None:
        return example.probabilities
    weights = predicted * np.where(example.open_tags, np.float32(_OPEN_TAG_PRIOR), np.float32(1))
    shares = weights * example.open_tags / weights.sum(1, keepdims=True)
    target: Floats = shares + (1 - shares.sum(1, keepdims=True)).clip(0) * example.probabilities
    return target
