"""Runs a tagger's head on token vectors, without Keras."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.chunks import chunked, split_rows
from bubs.engine.crf import Lattice, viterbi
from bubs.engine.kernels import is_native, make_kernel, make_linear, multiply
from bubs.engine.reference import Steps
from bubs.engine.schedule import walk
from bubs.engine.threads import map_on_threads
from bubs.models.parts import Linear, Recurrent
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
        head = folded(head)
        self._crf, self._threads = head.crf, threads
        cells = ["lstm", *(layer.cell for pair in head.layers for layer in pair)]
        is_exact = compute_type == "float32" or not is_native(cells)
        wide_type = "float32" if is_exact else "int16"
        self._reprojection = head.reprojection and make_linear(head.reprojection, wide_type)
        self._layers = [[_Direction(layer, wide_type) for layer in pair] for pair in head.layers]
        self._output = make_linear(head.scores, "float32")

    def scores(self, vectors: Floats, lengths: Sequence[int]) -> Floats:
        """Return each token's score for each tag, before the CRF."""
        if len(vectors) <= _TOKENS_PER_PIECE:
            return self._scores(vectors, lengths)
        pieces = _cut(vectors, lengths, _TOKENS_PER_PIECE)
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
        return Lattice(self.scores(vectors, lengths), lengths, self._crf).marginals

    def _scores(self, vectors: Floats, lengths: Sequence[int]) -> Floats:
        values = self._reprojection(vectors) if self._reprojection else vectors
        walks = walk(lengths, True), walk(lengths, False)
        for forward, backward in self._layers:
            values = np.concatenate([forward(values, *walks[0]), backward(values, *walks[1])], 1)
        return self._output(values)

    def _predict(self, vectors: Floats, lengths: Sequence[int]) -> tuple[Integers, Floats]:
        scores = self.scores(vectors, lengths)
        if self._crf:
            tags, scores = viterbi(scores, lengths, self._crf)
        else:
            tags = scores.argmax(1)
        return tags, 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)


class _Direction:
    """One recurrent layer of a head, ready to run."""

    def __init__(self, layer: Recurrent, compute_type: str) -> None:
        self._units = layer.units
        self._input = make_linear(layer.input, compute_type)
        self._kernel = make_kernel(layer, compute_type)

    def __call__(self, inputs: Floats, steps: Steps, rows: Integers) -> Floats:
        hidden, cell = np.zeros((2, 1 + len(inputs), self._units), np.float32)
        self._kernel.advance(steps, self._input(inputs), hidden, cell)
        return hidden[rows]


def folded(head: Head) -> Head:
    """Merge the reprojection into the next layer, which is less work unless it has few units."""
    first = head.reprojection
    nexts = [side.input for side in head.layers[0]] if head.layers else [head.scores]
    outputs = sum(len(each.bias) for each in nexts)
    if not first or len(first.kernel) * outputs >= first.kernel.size + len(first.bias) * outputs:
        return head
    merged = [_composed(first, second) for second in nexts]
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


def _composed(first: Linear, second: Linear) -> Linear:
    bias = multiply(first.bias[None], second.kernel, 1, second.bias)[0]
    return Linear(multiply(first.kernel, second.kernel, 1), bias)
