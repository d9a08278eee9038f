"""Precision, recall and F1 over spans."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from bubs.tags.schemes import TagScheme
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


def total_score(scores: Iterable[Score]) -> Score:
    """Return the micro average."""
    counts = [(0, 0, 0), *((each.correct, each.predicted, each.gold) for each in scores)]
    return Score(*map(sum, zip(*counts, strict=True)))


def scoring_scheme(gold: TagLists, predicted: TagLists, name: str | None) -> TagScheme:
    """Decide the scheme from the gold tags alone, and let it read the predicted ones too."""
    check_aligned(gold, predicted)
    return scheme_of(gold, name).reading(chain(*predicted))


def score_by_type(gold: TagLists, predicted: TagLists, scheme: TagScheme) -> dict[str, Score]:
    """Count each type's spans. A span is correct if its type and both its ends are."""
    correct, guessed, wanted = Counter[str](), Counter[str](), Counter[str]()
    for gold_tags, predicted_tags in zip(gold, predicted, strict=True):
        right, found = set(scheme.spans(gold_tags)), set(scheme.spans(predicted_tags))
        for counter, spans in ((correct, right & found), (guessed, found), (wanted, right)):
            counter.update(kind for *_, kind in spans)
    return {
        kind: Score(correct[kind], guessed[kind], wanted[kind]) for kind in sorted(guessed | wanted)
    }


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
