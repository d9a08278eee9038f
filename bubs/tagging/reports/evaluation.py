"""How a tagger's guesses are scored."""

import html
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from bubs.errors import warn
from bubs.files import PathLike
from bubs.tagging.reports.mistakes import Mistake, unequal_pairs
from bubs.tagging.reports.writing import evaluation_page, write_report
from bubs.tags.schemes import PLAIN, TagScheme, TokenSpan
from bubs.tags.scores import Score, score_by_type, scoring_scheme, total_score
from bubs.tags.sequences import TagLists

_ERRORS_IN_A_NOTEBOOK = 200


@dataclass(frozen=True)
class Evaluation:
    """How a tagger did, from `Tagger.evaluate`. Print it, or show it in a notebook.

    Scores go from 0 to 1. A span is correct if its type and both its ends are.

    Attributes:
        by_type: For each type, its `precision`, `recall` and `f1`, and the counts `correct`,
            `predicted` and `gold`.
        precision: The share of predicted spans that are correct.
        recall: The share of gold spans that were found.
        f1: Their harmonic mean, over all spans. For plain tags it is the accuracy.
        scheme: How the tags were read, such as `"BIO"` or `"plain"`.
        sentences: The tokens that were tagged.
        gold: Their right tags.
        predicted: The tagger's tags.
        confidences: Its confidence in each.
    """

    by_type: dict[str, Score]
    precision: float
    recall: float
    f1: float
    scheme: str = "unnamed"  # Older pickles have none of the following.
    sentences: TagLists = field(default=(), repr=False, compare=False)
    gold: TagLists = field(default=(), repr=False, compare=False)
    predicted: TagLists = field(default=(), repr=False, compare=False)
    confidences: Sequence[Sequence[float]] = field(default=(), repr=False, compare=False)
    _reading: TagScheme = field(default=TagScheme(PLAIN, {}), repr=False, compare=False)

    @classmethod
    def of(
        cls,
        gold: TagLists,
        predicted: TagLists,
        known: Collection[str] = (),
        *,
        scheme: str | None = None,
        sentences: TagLists = (),
        confidences: Sequence[Sequence[float]] = (),
    ) -> "Evaluation":
        """Score guesses. The gold tags decide the scheme, unless it is named.

        A few unprefixed tags can be parts of speech or types. If all are among a tagger's `known`
        tags, they are what those are.
        """
        wanted = set(chain(*gold))
        guessed = {TagScheme.of(each).name for each in (wanted, known)}
        if scheme is None and wanted <= set(known) and guessed == {PLAIN, "IO"}:
            scheme = TagScheme.of(known).name
        reading = scoring_scheme(gold, predicted, scheme)
        by_type = score_by_type(gold, predicted, reading)
        total = total_score(by_type.values())
        scores = total.precision, total.recall, total.f1
        return cls(by_type, *scores, reading.name, sentences, gold, predicted, confidences, reading)

    @property
    def macro_f1(self) -> float:
        """The mean of the types' F1 scores, in which a rare type counts as much as any."""
        return sum(each.f1 for each in self.by_type.values()) / max(len(self.by_type), 1)

    @cached_property
    def errors(self) -> list[Mistake]:
        """Every missed, spurious, mistyped and misbounded span, the most confident first."""
        rows = zip(self._spans(), self.sentences, self.confidences, strict=False)
        found = [
            Mistake.of(number, pair, tokens, scores)
            for number, (spans, tokens, scores) in enumerate(rows)
            for pair in unequal_pairs(*spans)
        ]
        return sorted(found, key=lambda each: -each.score)

    @cached_property
    def confusion(self) -> dict[str, dict[str, int]]:
        """Counts of spans as `confusion[gold type][predicted type]`.

        The type is `"O"` where the other side has no span of exactly those tokens.
        """
        counts = Counter[tuple[str, str]]()
        for spans in self._spans():
            gold, found = ({(first, stop): kind for first, stop, kind in each} for each in spans)
            counts.update((gold.get(at, "O"), found.get(at, "O")) for at in gold | found)
        kinds = [*self.by_type, *["O"] * any("O" in pair for pair in counts)]
        return {row: {column: counts[row, column] for column in kinds} for row in kinds}

    def save(self, path: PathLike) -> None:
        """Write a report, of the kind that the file's name tells.

        Args:
            path: `.html` is one page with the scores and the errors in their sentences. `.json` has
                the same as data. `.conll` has a row per token, with its gold and predicted tags.

        Raises:
            ValueError: The name has another ending.
        """
        write_report(self, path)

    def _spans(self) -> Iterator[tuple[list[TokenSpan], list[TokenSpan]]]:
        for gold, predicted in zip(self.gold, self.predicted, strict=True):
            yield list(self._reading.spans(gold)), list(self._reading.spans(predicted))

    def _repr_html_(self) -> str:
        # In a frame, so that neither the notebook's styles nor its typesetting touch the text.
        page = html.escape(evaluation_page(self, _ERRORS_IN_A_NOTEBOOK))
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts" width="100%" height="600"></iframe>'
        )

    def __str__(self) -> str:
        rows = [*self.by_type.items(), ("all", total_score(self.by_type.values()))]
        width = max(4, *(len(name) for name, _ in rows))
        lines = [
            f"{name:<{width}}{100 * each.precision:11.2f}{100 * each.recall:8.2f}"
            f"{100 * each.f1:8.2f}{each.gold:8}"
            for name, each in rows
        ]
        header = f"{'type':<{width}}  precision  recall      F1   count  ({self.scheme} tags)"
        return "\n".join([header, *lines])


def warn_of_unseen(gold: TagLists, known: Collection[str], role: str) -> None:
    """Report the types that a tagger can never predict."""

    def types(tags: Collection[str]) -> set[str]:
        return {kind for _, kind in map(TagScheme.of(tags).split, tags)}

    if unseen := types(set(chain(*gold))) - types(known) - {"", *known}:
        warn(
            f"The {role} data has tags unseen in training, which count as errors: "
            f"{', '.join(sorted(unseen))}."
        )
