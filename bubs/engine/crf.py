"""A CRF's best paths and probabilities, for sentences whose tokens lie one after another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.schedule import walk
from bubs.models.tagger import Transitions

_Tokens: TypeAlias = Integers | slice

_PAIR_SCORES = 2**22
_LEAST_ODDS = 1e-300  # Keeps a sum above zero where the scores allow no path.


def viterbi(scores: Floats, lengths: Sequence[int], crf: Transitions) -> tuple[Integers, Floats]:
    """Return the best path, and for each token and tag the best score of a path that ends there."""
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
        odds = np.exp(totals - peaks) + _LEAST_ODDS
        sums, by_step = (
            odds.sum(1, keepdims=True),
            _later_tokens(lengths, len(scores)) if crf else [],
        )
        # The odds of each tag given the tokens up to it, and the factor that the later ones add.
        self._so_far, ahead = odds / sums, np.ones_like(odds)
        self._pairs = np.exp(crf.pairs.astype(np.float64)) if crf else np.empty(0)
        for before, tokens in by_step:
            found = (self._so_far[before] @ self._pairs) * odds[tokens] + _LEAST_ODDS
            sums[tokens] = found.sum(1, keepdims=True)
            self._so_far[tokens] = found / sums[tokens]
        self._arriving = odds / sums
        for before, tokens in reversed(by_step):
            self._arriving[tokens] *= ahead[tokens]
            ahead[before] = self._arriving[tokens] @ self._pairs.T
        self.marginals: Floats = (self._so_far * ahead).astype(np.float32)
        self._log_total = float(np.log(sums).sum() + peaks.sum())

    def loss(self, tags: Integers) -> tuple[float, Floats, dict[str, Floats]]:
        """Return a path's negative log likelihood per token, and its gradients.

        Those are the scores' gradient, and the CRF's by the names of `Head.arrays`.
        """
        tokens, crf = np.arange(len(tags)), self._crf
        to_scores = self.marginals.copy()
        to_scores[tokens, tags] -= 1
        to_scores /= len(tags)
        own, gradients = float(self._scores[tokens, tags].sum(dtype=np.float64)), {}
        if crf:
            later = np.delete(tokens, self._firsts)
            taken = tags[later - 1], tags[later]
            own += crf.start[tags[self._firsts]].sum() + crf.end[tags[self._lasts]].sum()
            own += crf.pairs[taken].sum(dtype=np.float64)
            # einsum, since a product this large could start NumPy's own threads.
            to_pairs = np.einsum("ti,tj->ij", self._so_far[later - 1], self._arriving[later])
            to_pairs *= self._pairs
            np.subtract.at(to_pairs, taken, 1)
            gradients = {
                "crf.start": to_scores[self._firsts].sum(0),
                "crf.pairs": (to_pairs / len(tags)).astype(np.float32),
                "crf.end": to_scores[self._lasts].sum(0),
            }
        return float(self._log_total - own) / len(tags), to_scores, gradients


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
