"""From BIO, IOB1 or BIOES tags to spans, and scores over spans."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

TagLists: TypeAlias = Sequence[Sequence[str]]

_SYNONYMS = {"L": "E", "U": "S"}  # BILOU is BIOES under other letters.


def split_tag(tag: str) -> tuple[str, str]:
    """Return a tag's place in its span and its type. A tag with no prefix is a span by itself."""
    if tag == "O":
        return "O", ""
    if has_prefix(tag):
        return _SYNONYMS.get(tag[0], tag[0]), tag[2:]
    return "S", tag


def has_prefix(tag: str) -> bool:
    """Whether a tag marks part of a span, as `B-PER` does and `NOUN` does not."""
    return tag[1:2] == "-" and tag[0] in "BIESLU"


def spans_of(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield `(first token, token after the last, type)`, by the rules of the CoNLL scorer."""
    start, current = 0, None
    for index, tag in enumerate([*tags, "O"]):
        place, kind = split_tag(tag)
        if current is not None and (place in "OBS" or kind != current):
            yield start, index, current
            current = None
        if current is None and place != "O":
            start, current = index, kind
        if place in "ES":
            yield start, index + 1, kind
            current = None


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


def score_by_type(gold: TagLists, predicted: TagLists) -> dict[str, Score]:
    """Count each type's spans. A span is correct if its type and both its ends are."""
    if len(gold) != len(predicted):
        raise ValueError(f"There are {len(gold)} gold sentences, but {len(predicted)} predicted.")
    correct, guessed, wanted = Counter[str](), Counter[str](), Counter[str]()
    for row, (gold_tags, predicted_tags) in enumerate(zip(gold, predicted, strict=True)):
        if isinstance(gold_tags, str) or isinstance(predicted_tags, str):
            raise TypeError(
                f"Expected a list of tags per sentence, but sentence {row} is a string."
            )
        if len(gold_tags) != len(predicted_tags):
            raise ValueError(
                f"Sentence {row} has {len(gold_tags)} gold tags, but {len(predicted_tags)} guesses."
            )
        right, found = set(spans_of(gold_tags)), set(spans_of(predicted_tags))
        for counter, spans in ((correct, right & found), (guessed, found), (wanted, right)):
            counter.update(kind for *_, kind in spans)
    return {
        kind: Score(correct[kind], guessed[kind], wanted[kind]) for kind in sorted(guessed | wanted)
    }


def span_f1(gold: TagLists, predicted: TagLists) -> float:
    """Return the micro F1 over spans, from 0 to 1. For tags without prefixes it is the accuracy."""
    return total_score(score_by_type(gold, predicted).values()).f1
