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


def lenient_spans(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Like `spans_of`, by Flair's rules for predictions that are not well formed.

    Only `O` or a new start ends a span, and its type is that of most of its tokens.
    """
    start, votes, before = 0, dict[str, float](), ""
    for index, tag in enumerate([*tags, "O"]):
        place, kind = split_tag("O" if tag in ("", "_") else tag)
        opens = place in "BS" or (place == "I" and kind != before)
        if votes and (opens or place == "O"):
            yield start, index, max(votes, key=votes.__getitem__)
            votes = {}
        if place != "O":
            start = start if votes else index
            votes[kind] = votes.get(kind, 0) + (1.1 if opens else 1)
        before = kind


def well_formed(tag_lists: TagLists) -> list[list[str]]:
    """Write the same spans in strict BIOES if any tag is of that scheme, or else in strict BIO."""
    marks_ends = _marks_ends(tag for tags in tag_lists for tag in tags)
    result = [list(tags) for tags in tag_lists]
    for tags in result:
        for start, stop, kind in list(spans_of(tags)):
            if has_prefix(tags[start]):
                places = "B" + "I" * (stop - start - 1)
                if marks_ends:
                    places = "S" if len(places) == 1 else places[:-1] + "E"
                tags[start:stop] = [f"{place}-{kind}" for place in places]
    return result


def allowed_transitions(tags: Sequence[str]) -> tuple[list[bool], list[list[bool]], list[bool]]:
    """Say which tags may come first, which may follow which, and which may come last."""
    marks_ends = _marks_ends(tags)

    def may_follow(first: str, second: str) -> bool:
        (place, kind), (next_place, next_kind) = split_tag(first), split_tag(second)
        if next_place in "IE":
            return place in "BI" and kind == next_kind
        return not (marks_ends and place in "BI")

    pairs = [[may_follow(first, second) for second in tags] for first in tags]
    return [may_follow("O", tag) for tag in tags], pairs, [may_follow(tag, "O") for tag in tags]


def _marks_ends(tags: Iterable[str]) -> bool:
    return any(has_prefix(tag) and split_tag(tag)[0] in "ES" for tag in tags)
