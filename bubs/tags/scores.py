"""Precision, recall and F1 over spans."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from bubs.tags.schemes import TagScheme, TokenSpan
from bubs.tags.sequences import TagLists, check_aligned, scheme_of


@dataclass(frozen=True)
class Score:
    """Counts of spans: found correctly, predicted, and in the gold data."""

    correct: int
    predicted: int
    gold: int

    @property
    def precision(self) -> float:
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(self.predicted + self.gold, 1)


class SentenceSpans(NamedTuple):
    """The gold and the predicted spans of one sentence. Gold spans may overlap."""

    gold: Sequence[TokenSpan]
    predicted: Sequence[TokenSpan]
    unmatchable: Sequence[TokenSpan] = ()  # Gold spans that no prediction equals, as with a gap.

    def correct(self) -> set[TokenSpan]:
        """Return the predictions whose type and both ends are right."""
        return set(self.gold) & set(self.predicted)


def total_score(scores: Iterable[Score]) -> Score:
    """Return the micro average."""
    scores = list(scores)
    return Score(
        correct=sum(score.correct for score in scores),
        predicted=sum(score.predicted for score in scores),
        gold=sum(score.gold for score in scores),
    )


def scoring_scheme(gold: TagLists, predicted: TagLists, name: str | None) -> TagScheme:
    """Decide the scheme from the gold tags alone, and let it read the predicted ones too."""
    check_aligned(gold, predicted)
    return scheme_of(gold, name).reading(chain(*predicted))


def spans_of_tags(gold: TagLists, predicted: TagLists, scheme: TagScheme) -> list[SentenceSpans]:
    """Return the spans that each sentence's tags mark."""
    return [
        SentenceSpans(list(scheme.spans(gold_tags)), list(scheme.spans(predicted_tags)))
        for gold_tags, predicted_tags in zip(gold, predicted, strict=True)
    ]


def score_spans(sentences: Iterable[SentenceSpans]) -> dict[str, Score]:
    """Count each type's spans."""
    correct, predicted, gold = Counter[str](), Counter[str](), Counter[str]()
    for spans in sentences:
        correct.update(label for _, _, label in spans.correct())
        predicted.update(label for _, _, label in spans.predicted)
        gold.update(label for _, _, label in chain(spans.gold, spans.unmatchable))
    return {
        label: Score(correct[label], predicted[label], gold[label])
        for label in sorted(predicted | gold)
    }


def score_by_type(gold: TagLists, predicted: TagLists, scheme: TagScheme) -> dict[str, Score]:
    """Count each type's spans. A span is correct if its type and both its ends are."""
    return score_spans(spans_of_tags(gold, predicted, scheme))


def span_f1(gold: TagLists, predicted: TagLists, *, scheme: str | None = None) -> float:
    """Score predicted tags against the right ones. A span counts if its type and both ends match.

    Args:
        gold: The right tags, as a list for each sentence.
        predicted: The predicted tags, likewise.
        scheme: How tags mark spans: `"BIO"`, `"BIOES"`, `"BILOU"`, `"BMES"`, `"BMEWO"`, `"IOE"` or
            `"IO"`. With `"plain"` each token is a span, as with parts of speech. By default the
            spelling of the gold tags decides.

    Returns:
        The micro-averaged F1, from 0 to 1. For plain tags that is the accuracy.

    Raises:
        ValueError: The lists differ in length, or a gold tag does not fit the scheme.
    """
    by_type = score_by_type(gold, predicted, scoring_scheme(gold, predicted, scheme))
    return total_score(by_type.values()).f1
