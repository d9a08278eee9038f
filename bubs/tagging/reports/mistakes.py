"""Where predicted spans differ from the right ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bubs.tags.schemes import TokenSpan

KINDS = ("missed", "spurious", "mistyped", "misbounded")


@dataclass(frozen=True)
class Mistake:
    """One error in an evaluation. A span is `(first token, token after the last, type)`.

    Attributes:
        kind: `"missed"` where nothing was predicted, `"spurious"` where nothing should have been,
            `"mistyped"` for the right tokens with another type, and `"misbounded"` for a span that
            only overlaps the right one.
        sentence: The sentence's number, from 0.
        gold: The right span, or `None` if the prediction is spurious.
        predicted: The predicted span, or `None` if the right one was missed.
        text: The tokens of both spans, joined by spaces.
        score: The tagger's mean confidence in its tags for those tokens.
        tokens: The whole sentence.
    """

    kind: str
    sentence: int
    gold: TokenSpan | None
    predicted: TokenSpan | None
    text: str
    score: float
    tokens: Sequence[str] = field(repr=False)

    @classmethod
    def of(
        cls,
        number: int,
        pair: tuple[TokenSpan | None, TokenSpan | None],
        tokens: Sequence[str],
        scores: Sequence[float],
    ) -> "Mistake":
        """Describe a pair from `unequal_pairs`."""
        gold, predicted = pair
        kind = "missed" if gold else "spurious"
        if gold and predicted:
            kind = "mistyped" if gold[:2] == predicted[:2] else "misbounded"
        spans = [span for span in pair if span]
        first, stop = min(span[0] for span in spans), max(span[1] for span in spans)
        score = sum(scores[first:stop]) / (stop - first)
        return cls(kind, number, gold, predicted, " ".join(tokens[first:stop]), score, tokens)


def unequal_pairs(
    gold: list[TokenSpan], predicted: list[TokenSpan]
) -> Iterator[tuple[TokenSpan | None, TokenSpan | None]]:
    """Pair each wrong span with each one that it overlaps, or else with `None`."""
    owners = {token: span for span in predicted for token in range(*span[:2])}
    paired: set[TokenSpan] = set()
    for span in gold:
        overlapping = dict.fromkeys(owners[token] for token in range(*span[:2]) if token in owners)
        paired.update(overlapping)
        yield from ((span, other) for other in overlapping if other != span)
        if not overlapping:
            yield span, None
    yield from ((None, span) for span in predicted if span not in paired)
