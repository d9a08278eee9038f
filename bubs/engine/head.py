"""Runs a tagger's head on token vectors, without Keras."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.chunks import chunked, split_rows
from bubs.engine.crf import Lattice, viterbi
from bubs.engine.kernels import is_native, make_kernel, multiply
from bubs.engine.schedule import walk
from bubs.engine.threads import map_on_threads
from bubs.models.parts import Linear
from bubs.models.tagger import Head

_TOKENS_PER_THREAD = 256
# Few enough for the layers' arrays to stay in the cache, and to need no fresh memory.
_TOKENS_PER_PIECE = 768


class HeadRunner:
    """A head, ready to run. All arrays are flat: the tokens of one sentence after another.

    Args:
        compute_type: The language model's. With either integer type the head's wide products run in
            int16, since int8 would round small components away beside large ones.
    """

    def __init__(self, head: Head, threads: int = 1, compute_type: str = "float32") -> None:
        self._head, self._threads = folded(head), threads
        is_exact = compute_type == "float32" or not is_native(
            ["lstm", *(side.cell for pair in head.layers for side in pair)]
        )
        self._type = "float32" if is_exact else "int16"
        self._kernels = [
            [make_kernel(side, self._type) for side in pair] for pair in self._head.layers
        ]

    def scores(self, vectors: Floats, lengths: Sequence[int]) -> Floats:
        """Return each token's score for each tag, before the CRF."""
        pieces = _cut(vectors, lengths, _TOKENS_PER_PIECE) or [(vectors, [])]
        return np.concatenate([self._scores(*piece) for piece in pieces])

    def predict(self, vectors: Floats, lengths: Sequence[int]) -> tuple[Integers, Floats]:
        """Return each token's tag, and Flair's confidence in it."""
        count = min(self._threads, 1 + len(vectors) // _TOKENS_PER_THREAD)
        if count == 1:
            return self._predict(vectors, lengths)
        jobs = _cut(vectors, lengths, -(-len(vectors) // count))
        tags, confidences = zip(*map_on_threads(self._predict, jobs, count), strict=True)
        return np.concatenate(tags), np.concatenate(confidences)

    def probabilities(self, vectors: Floats, lengths: Sequence[int]) -> Floats:
        """Return each tag's probability for each token, over all paths of its sentence."""
        return Lattice(self.scores(vectors, lengths), lengths, self._head.crf).marginals

    def _scores(self, vectors: Floats, lengths: Sequence[int]) -> Floats:
        head = self._head
        values = _apply(head.reprojection, vectors, self._type) if head.reprojection else vectors
        walks = [walk(lengths, is_forward) for is_forward in (True, False)]
        for pair, kernels in zip(head.layers, self._kernels, strict=True):
            sides = []
            for layer, kernel, (steps, rows) in zip(pair, kernels, walks, strict=True):
                hidden, cell = np.zeros((2, 1 + len(vectors), layer.units), np.float32)
                kernel.advance(steps, _apply(layer.input, values, self._type), hidden, cell)
                sides.append(hidden[rows])
            values = np.hstack(sides)
        return _apply(head.scores, values, "float32")

    def _predict(self, vectors: Floats, lengths: Sequence[int]) -> tuple[Integers, Floats]:
        scores = self.scores(vectors, lengths)
        tags = scores.argmax(1)
        if self._head.crf:
            tags, scores = viterbi(scores, lengths, self._head.crf)
        return tags, 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)


def folded(head: Head) -> Head:
    """Merge the reprojection into the next layer, which is less work unless it has few units."""
    first = head.reprojection
    nexts = [side.input for side in head.layers[0]] if head.layers else [head.scores]
    outputs = sum(len(each.bias) for each in nexts)
    if not first or len(first.kernel) * outputs >= first.kernel.size + len(first.bias) * outputs:
        return head
    merged = [Linear(multiply(first.kernel, each.kernel, 1), each(first.bias)) for each in nexts]
    if not head.layers:
        return replace(head, reprojection=None, scores=merged[0])
    forward, backward = (
        replace(side, input=each) for side, each in zip(head.layers[0], merged, strict=True)
    )
    return replace(head, reprojection=None, layers=((forward, backward), *head.layers[1:]))


def _cut(vectors: Floats, lengths: Sequence[int], tokens: int) -> list[tuple[Floats, list[int]]]:
    """Return pieces of whole sentences and about so many tokens, each with its lengths."""
    shares = list(chunked(lengths, int, tokens))
    return list(zip(split_rows(vectors, map(sum, shares)), shares, strict=True))


def _apply(linear: Linear, inputs: Floats, compute_type: str) -> Floats:
    return multiply(inputs, linear.kernel, 1, linear.bias, compute_type)
