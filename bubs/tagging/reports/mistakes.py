"""Where predicted spans differ from the right ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bubs.tags.schemes import TokenSpan
from bubs.tags.scores import SentenceSpans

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
        tokens: The whole sentence. A token is cut in two where a span given by offsets ends in it.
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
        if gold is None:
            kind = "spurious"
        elif predicted is None:
            kind = "missed"
        elif gold[:2] == predicted[:2] and gold[2] != predicted[2]:
            kind = "mistyped"
        else:
            kind = "misbounded"
        spans = [span for span in pair if span]
        first = min(span[0] for span in spans)
        stop = max(span[1] for span in spans)
        score = sum(scores[first:stop]) / (stop - first)
        return cls(kind, number, gold, predicted, " ".join(tokens[first:stop]), score, tokens)


def unequal_pairs(spans: SentenceSpans) -> Iterator[tuple[TokenSpan | None, TokenSpan | None]]:
    """Pair each wrong span with each wrong one that it overlaps, or else with `None`."""
    correct = spans.correct()
    wrong_predictions = [span for span in spans.predicted if span not in correct]
    prediction_at = {token: span for span in wrong_predictions for token in range(*span[:2])}
    missed = [span for span in spans.gold if span not in correct]
    paired: set[TokenSpan] = set()
    for span in [*missed, *spans.unmatchable]:
        tokens = range(*span[:2])
        overlapping = dict.fromkeys(prediction_at[at] for at in tokens if at in prediction_at)
        paired.update(overlapping)
        for prediction in overlapping:
            yield span, prediction
        if not overlapping:
            yield span, None
    for prediction in wrong_predictions:
        if prediction not in paired:
            yield None, prediction


def confused_types(spans: SentenceSpans) -> Iterator[tuple[str, str]]:
    """Yield `(gold type, predicted type)` once for every span, with `"O"` for a missing side."""
    correct = spans.correct()
    unpaired = {span[:2]: span[2] for span in spans.predicted if span not in correct}
    for span in spans.gold:
        yield span[2], span[2] if span in correct else unpaired.pop(span[:2], "O")
    for span in spans.unmatchable:
        yield span[2], "O"
    for label in unpaired.values():
        yield "O", label
