"""One name, one type: the mentions of a name in a text vote on its type."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bubs.tagging.names import NameTrimmer
from bubs.tagging.texts import Prediction
from bubs.tags.schemes import PLAIN

# A mention as sure as this keeps its type, since one word may name a person and a place.
_SURE = 0.95
# A person's full name also votes for its first word and its last.
_PERSON_TYPES = ("PER", "PERSON")
# These are no names: one text may well have "$5" and "5 kids", or "Theresa May" and "in May".
_NUMERIC_TYPES = ("CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME")


class _Mention(NamedTuple):
    sentence: int
    tokens: slice
    words: tuple[str, ...]
    kind: str
    score: float


def with_voted_types(
    sentences: Sequence[Sequence[str]], predictions: list[Prediction], trimmer: NameTrimmer
) -> list[Prediction]:
    """Give doubtful mentions their name's winning type, with its share of the vote as score."""
    if trimmer.scheme.name == PLAIN:
        return predictions
    mentions = [
        _Mention(
            row,
            slice(start, stop),
            tuple(sentences[row][start:stop]),
            kind,
            sum(scores[start:stop]) / (stop - start),
        )
        for row, (tags, scores) in enumerate(predictions)
        for start, stop, kind in trimmer.scheme.lenient_spans(tags)
        if kind not in _NUMERIC_TYPES
    ]
    votes = _count_votes(mentions)
    voted = [(list(tags), list(scores)) for tags, scores in predictions]
    for mention in mentions:
        by_kind = votes[mention.words]
        winner = max(by_kind, key=by_kind.__getitem__)
        if mention.score < _SURE and by_kind[winner] > by_kind[mention.kind]:
            tags, scores = voted[mention.sentence]
            tags[mention.tokens] = trimmer.span_tags(len(mention.words), winner)
            scores[mention.tokens] = [by_kind[winner] / sum(by_kind.values())] * len(mention.words)
    return voted


def _count_votes(mentions: list[_Mention]) -> dict[tuple[str, ...], dict[str, float]]:
    votes: dict[tuple[str, ...], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for mention in mentions:
        names = {mention.words}
        if mention.kind in _PERSON_TYPES:
            names |= {mention.words[:1], mention.words[-1:]}
        for name in names:
            votes[name][mention.kind] += mention.score
    return votes
