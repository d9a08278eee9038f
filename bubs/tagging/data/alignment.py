"""Laying spans on tokens. A token is cut where a span starts or ends inside it."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from bubs.text.tokenizers import Bounds
from bubs.text.tokens import TokenizedText


def cut_tokens(text: str, tokenized: TokenizedText, cuts: Iterable[int]) -> TokenizedText:
    """Return the same sentences, with each token cut at the offsets that lie inside it."""
    starts, ends = tokenized.offsets.T
    if not len(starts):
        return tokenized
    offsets = np.unique(np.fromiter(cuts, np.int64))
    tokens = np.maximum(starts.searchsorted(offsets, "right") - 1, 0)
    inner = offsets[(starts[tokens] < offsets) & (offsets < ends[tokens])]
    if not len(inner):
        return tokenized
    new_starts, new_ends = np.union1d(starts, inner), np.union1d(ends, inner)
    firsts = new_starts.searchsorted(starts[[sentence.start for sentence in tokenized.sentences]])
    bounds = np.stack([new_starts, new_ends], axis=1)
    pieces = [text[start:end] for start, end in bounds.tolist()]
    return TokenizedText(pieces, bounds, sentence_slices(firsts.tolist(), len(pieces)))


def token_ranges(tokenized: TokenizedText, spans: Iterable[Bounds]) -> list[Bounds]:
    """Return, for each span, the first token that it touches and the one after the last."""
    bounds = np.array(list(spans), np.int64).reshape(-1, 2)
    firsts = tokenized.offsets[:, 1].searchsorted(bounds[:, 0], "right")
    stops = tokenized.offsets[:, 0].searchsorted(bounds[:, 1])
    return list(zip(firsts.tolist(), stops.tolist(), strict=True))


def off_borders(tokenized: TokenizedText, spans: Iterable[Bounds]) -> list[Bounds]:
    """Return the spans that do not start where a token starts, or do not end where one ends."""
    starts, ends = (set(column) for column in tokenized.offsets.T.tolist())
    return [(start, end) for start, end in spans if start not in starts or end not in ends]


def sentence_slices(firsts: Iterable[int], token_count: int) -> list[slice]:
    """Return the sentences that begin at these tokens."""
    return [slice(*pair) for pair in pairwise(sorted({0, *firsts, token_count}))]


def without_overlaps(ranges: Iterable[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    """Keep the longest of spans that share tokens, and of two as long the earlier."""
    kept = []
    taken: set[int] = set()
    for first, stop, label in sorted(ranges, key=lambda span: (span[0] - span[1], span)):
        # No span that was kept is shorter, so none can lie wholly inside this one.
        if first not in taken and stop - 1 not in taken:
            kept.append((first, stop, label))
            taken.update(range(first, stop))
    return sorted(kept)
