"""Tagged sentences, and how a tagger's guesses on them are scored."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from bubs.errors import warn
from bubs.files import PathLike
from bubs.text.conll import read_conll
from bubs.text.spans import Score, TagLists, score_by_type, split_tag, total_score
from bubs.text.tokens import check_sentences

Tagged: TypeAlias = PathLike | tuple[Sequence[Sequence[str]], TagLists]


def load_tagged(data: Tagged, role: str) -> tuple[list[list[str]], list[list[str]]]:
    """Return the sentences and tags of a CoNLL file, or of a pair of them, checked."""
    pair = read_conll(data) if isinstance(data, str | os.PathLike) else data
    if len(pair) != 2:
        raise TypeError(f"The {role} data must be a CoNLL file, or a pair (sentences, tags).")
    sentences = check_sentences(pair[0])
    try:
        tags = check_sentences(pair[1])
    except TypeError as error:
        raise TypeError(f"The {role} data needs a list of string tags per sentence.") from error
    if len(sentences) != len(tags):
        raise ValueError(
            f"The {role} data has {len(sentences)} sentences, but tags for {len(tags)}."
        )
    for row, (tokens, labels) in enumerate(zip(sentences, tags, strict=True)):
        if len(tokens) != len(labels):
            raise ValueError(
                f"Sentence {row} of the {role} data has {len(tokens)} tokens, "
                f"but {len(labels)} tags."
            )
    if not any(sentences):
        raise ValueError(f"The {role} data has no tokens.")
    return sentences, tags


def warn_of_unseen(gold: TagLists, known: Collection[str], role: str) -> None:
    """Report the types that a tagger can never predict."""
    types = {split_tag(tag)[1] for tags in gold for tag in tags}
    if unseen := types - {"", *(split_tag(tag)[1] for tag in known)}:
        warn(
            f"The {role} data has tags unseen in training, which count as errors: "
            f"{', '.join(sorted(unseen))}."
        )


@dataclass(frozen=True)
class Evaluation:
    """Span scores, by type and micro-averaged. For tags with no prefix, F1 is the accuracy."""

    by_type: dict[str, Score]
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, gold: TagLists, predicted: TagLists) -> "Evaluation":
        by_type = score_by_type(gold, predicted)
        total = total_score(by_type.values())
        return cls(by_type, total.precision, total.recall, total.f1)

    def __str__(self) -> str:
        rows = [*self.by_type.items(), ("all", total_score(self.by_type.values()))]
        width = max(4, *(len(name) for name, _ in rows))
        lines = [
            f"{name:<{width}}{100 * each.precision:11.2f}{100 * each.recall:8.2f}"
            f"{100 * each.f1:8.2f}{each.gold:8}"
            for name, each in rows
        ]
        return "\n".join([f"{'type':<{width}}  precision  recall      F1   count", *lines])
