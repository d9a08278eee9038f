"""A CRF's best paths and probabilities, for sentences whose tokens lie one after another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from bubs.arrays import Array, Floats, Integers
from bubs.engine.kernels import REFERENCE, chosen_variant, native_viterbi
from bubs.engine.schedule import walk
from bubs.models.tagger import Transitions

_Tokens: TypeAlias = Integers | slice

_PAIR_SCORES = 2**22
_LEAST_POTENTIAL = 1e-300  # Keeps a sum above zero where the scores allow no path.


def viterbi(scores: Floats, lengths: Sequence[int], crf: Transitions) -> tuple[Integers, Floats]:
    """Return the best path, and for each token and tag the best score of a path that ends there."""
    if chosen_variant() != REFERENCE:
        return native_viterbi(scores, lengths, crf)
    by_step = _later_tokens(lengths, 1 + _PAIR_SCORES // crf.pairs.size)
    best, arriving = scores + crf.start, np.ascontiguousarray(crf.pairs.T)
    # With the tag before as the first axis, the maximum runs over long rows.
    leaving, pairs = best.T[:, :, None], crf.pairs[:, None]
    for before, tokens in by_step:
        best[tokens] = scores[tokens] + np.maximum.reduce(leaving[:, before] + pairs)
    tags = (best + crf.end).argmax(1)  # Right for last tokens; the others follow from those.
    for before, tokens in reversed(by_step):
        tags[before] = (best[before] + arriving.take(tags[tokens], 0)).argmax(1)
    return tags, best


class Lattice:
    """All paths at once, by the forward-backward algorithm.

    `marginals` has each tag's probability for each token. Without a CRF that is the softmax.
    """

    def __init__(self, scores: Floats, lengths: Sequence[int], crf: Transitions | None) -> None:
        self._scores, self._crf = scores, crf
        counts = np.array([length for length in lengths if length], int)
        self._lasts = np.cumsum(counts) - 1
        self._firsts = self._lasts - counts + 1
        totals = scores.astype(np.float64)
        if crf:
            totals[self._firsts] += crf.start
            totals[self._lasts] += crf.end
        peaks = totals.max(1, keepdims=True)
        potentials = np.exp(totals - peaks) + _LEAST_POTENTIAL
        sums = potentials.sum(1, keepdims=True)
        by_step = _later_tokens(lengths, len(scores)) if crf else []
        # `_alpha` has each tag's probability given the tokens up to it, and `beta` the factor that
        # the later tokens add. Both are scaled at each step by `sums`.
        self._alpha, beta = potentials / sums, np.ones_like(potentials)
        self._pairs = np.exp(crf.pairs.astype(np.float64)) if crf else np.empty(0)
        for before, tokens in by_step:
            alpha = (
                _product(self._alpha[before], self._pairs) * potentials[tokens] + _LEAST_POTENTIAL
            )
            sums[tokens] = alpha.sum(1, keepdims=True)
            self._alpha[tokens] = alpha / sums[tokens]
        self._arriving = potentials / sums
        for before, tokens in reversed(by_step):
            self._arriving[tokens] *= beta[tokens]
            beta[before] = _product(self._arriving[tokens], self._pairs.T)
        self.marginals: Floats = (self._alpha * beta).astype(np.float32)
        self._log_partition = float(np.log(sums).sum() + peaks.sum())

    def loss(self, target: "Integers | Lattice") -> tuple[float, Floats, dict[str, Floats]]:
        """Return the cross-entropy per token, the scores' gradient, and the CRF's gradients.

        Args:
            target: The right path, as a tag for each token. Or a distribution over paths, as a
                lattice for the same sentences, with a CRF if this has one.
        """
        count, tags = self._scores.shape
        if isinstance(target, Lattice):
            wanted = target.marginals
        else:
            wanted = np.eye(tags, dtype=np.float32)[target]
        grad_scores = (self.marginals - wanted) / count
        target_score = float((self._scores * wanted).sum(dtype=np.float64))
        gradients = {}
        if crf := self._crf:
            if isinstance(target, Lattice):
                wanted_pairs = target._pair_counts()
            else:
                later = self._tokens_with_predecessors()
                wanted_pairs = np.zeros((tags, tags), np.float32)
                np.add.at(wanted_pairs, (target[later - 1], target[later]), 1)
            target_score += (crf.pairs * wanted_pairs).sum()
            target_score += (crf.start * wanted[self._firsts].sum(0)).sum()
            target_score += (crf.end * wanted[self._lasts].sum(0)).sum()
            gradients = {
                "crf.start": grad_scores[self._firsts].sum(0),
                "crf.pairs": (self._pair_counts() - wanted_pairs) / count,
                "crf.end": grad_scores[self._lasts].sum(0),
            }
        return float(self._log_partition - target_score) / count, grad_scores, gradients

    def _pair_counts(self) -> Floats:
        """Return how often each tag is expected to follow each other, as `[from, to]`."""
        later = self._tokens_with_predecessors()
        # einsum, since a product this large could start NumPy's own threads.
        outer_sums = np.einsum("ti,tj->ij", self._alpha[later - 1], self._arriving[later])
        counts: Floats = (outer_sums * self._pairs).astype(np.float32)
        return counts

    def _tokens_with_predecessors(self) -> Integers:
        return np.delete(np.arange(len(self._scores)), self._firsts)


def _product(left: Array, right: Array) -> Array:
    # Not `@`, which may start NumPy's own threads: a fork in the middle of their work hangs.
    product: Array = np.einsum("ij,jk->ik", left, right)
    return product


def _later_tokens(lengths: Sequence[int], most: int) -> list[tuple[_Tokens, _Tokens]]:
    """Group all but the sentences' first tokens by their places, at most so many together.

    Each group comes second in a pair, after the tokens that precede its own.
    """
    if len(lengths) == 1:  # Slices cost far less than indices, and a lone sentence has little else.
        return list(pairwise(slice(at, at + 1) for at in range(lengths[0])))
    steps, _ = walk(lengths, True)
    groups = (
        steps.addend_rows[first : min(first + most, stop)]
        for start, stop in pairwise((steps.starts[1:] - 1).tolist())
        for first in range(start, stop, most)
    )
    return [(tokens - 1, tokens) for tokens in groups]
