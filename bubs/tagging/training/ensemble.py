"""Several small heads that learn apart, and then work as one.

From few sentences, two heads that started differently make different mistakes, and the mean of
their scores is better than either. That mean is itself a head, whose matrices are block-diagonal.
"""

from collections.abc import Sequence

import numpy as np

from bubs.arrays import Floats
from bubs.chunks import split_rows
from bubs.engine.threads import map_on_threads
from bubs.models.parts import GATES, Linear, Recurrent
from bubs.models.tagger import Head, Transitions
from bubs.tagging.training.examples import Example
from bubs.tagging.training.tag_objective import TagObjective


class Ensemble:
    """Gives each member an equal share of every batch. One member alone can have any head."""

    def __init__(self, members: Sequence[TagObjective], threads: int) -> None:
        self._members, self._threads = members, threads

    def head(self) -> Head:
        """Return the head that gives the mean of the members' scores."""
        heads = [member.head() for member in self._members]
        return heads[0] if len(heads) == 1 else merged(heads)

    def learn(self, vectors: Floats, batch: Sequence[Example], rate: float) -> float:
        size = len(batch) // len(self._members)
        shares = [batch[start : start + size] for start in range(0, len(batch), size)]
        rows = split_rows(vectors, (sum(map(len, share)) for share in shares))
        jobs = [(*job, rate) for job in zip(self._members, rows, shares, strict=True)]
        return float(np.mean(map_on_threads(TagObjective.learn, jobs, self._threads)))

    def input_gradient(self) -> Floats:
        return np.concatenate([member.input_gradient() for member in self._members])


def merged(heads: Sequence[Head]) -> Head:
    """Join heads of one shape: a projection, one BiLSTM, scores and a CRF."""
    projections = [head.reprojection for head in heads if head.reprojection]
    reprojection = Linear(
        np.hstack([linear.kernel for linear in projections]),
        np.hstack([linear.bias for linear in projections]),
    )
    forward, backward = (_side_by_side([head.layers[0][side] for head in heads]) for side in (0, 1))
    # The scores read all forward units first, and then all backward ones.
    by_direction = np.stack([np.split(head.scores.kernel, 2) for head in heads], axis=1)
    kernel = by_direction.reshape(-1, len(heads[0].tags)) / np.float32(len(heads))
    scores = Linear(kernel, np.mean([head.scores.bias for head in heads], axis=0))
    crf = Transitions(
        *(
            np.mean([getattr(head.crf, name) for head in heads], axis=0)
            for name in ("start", "pairs", "end")
        )
    )
    return Head(heads[0].tags, reprojection, ((forward, backward),), scores, crf)


def _side_by_side(layers: Sequence[Recurrent]) -> Recurrent:
    """Return one LSTM in which each of these has its own inputs and its own units."""
    count, gates = len(layers), len(GATES["lstm"])

    def block_diagonal(kernels: list[Floats]) -> Floats:
        inputs, units = len(kernels[0]), layers[0].units
        blocks = np.zeros((count, inputs, gates, count, units), np.float32)
        for index, kernel in enumerate(kernels):
            blocks[index, :, :, index] = kernel.reshape(inputs, gates, units)
        return blocks.reshape(count * inputs, -1)

    bias = np.stack([layer.input.bias.reshape(gates, -1) for layer in layers], axis=1).ravel()
    kernel = block_diagonal([layer.input.kernel for layer in layers])
    recurrent_kernel = block_diagonal([layer.recurrent_kernel for layer in layers])
    return Recurrent(Linear(kernel, bias), recurrent_kernel)
