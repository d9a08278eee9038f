"""How a tagger's predictions are scored."""

import html
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from bubs.errors import warn
from bubs.files import PathLike
from bubs.tagging.data.corpus import Corpus
from bubs.tagging.reports.mistakes import Mistake, confused_types, unequal_pairs
from bubs.tagging.reports.offsets import ScoredSentence, scored_sentences, warn_of_shifted_spans
from bubs.tagging.reports.writing import BY_OFFSETS, basis, evaluation_page, write_report
from bubs.tagging.texts import Prediction, TaggedText
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.tags.scores import (
    Score,
    SentenceSpans,
    score_by_type,
    score_spans,
    scoring_scheme,
    spans_of_tags,
    total_score,
)
from bubs.tags.sequences import TagLists, scheme_of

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
        scheme: How the tags were read, such as `"BIO"` or `"plain"`. It is `"offsets"` if the
            data is texts with spans, which are compared with the spans that `tag` gives.
        sentences: The tokens that were tagged.
        gold: Their right tags. Of spans that overlap they show the longest, though all are scored.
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
    _sentence_spans: Sequence[SentenceSpans] = field(default=(), repr=False, compare=False)
    _inputs: Sequence[str] = field(default=(), repr=False, compare=False)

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
        """Score predicted tags. The gold tags decide the scheme, unless it is named.

        A few unprefixed tags can be parts of speech or types. If all are among a tagger's `known`
        tags, they are what those are.
        """
        gold_tags = set(chain(*gold))
        schemes = {TagScheme.of(gold_tags).name, TagScheme.of(known).name}
        if scheme is None and gold_tags <= set(known) and schemes == {PLAIN, "IO"}:
            scheme = TagScheme.of(known).name
        reading = scoring_scheme(gold, predicted, scheme)
        by_type = score_by_type(gold, predicted, reading)
        total = total_score(by_type.values())
        return cls(
            by_type,
            total.precision,
            total.recall,
            total.f1,
            scheme=reading.name,
            sentences=sentences,
            gold=gold,
            predicted=predicted,
            confidences=confidences,
            _reading=reading,
        )

    @property
    def macro_f1(self) -> float:
        """The mean of the types' F1 scores, in which a rare type counts as much as any."""
        return sum(score.f1 for score in self.by_type.values()) / max(len(self.by_type), 1)

    @cached_property
    def errors(self) -> list[Mistake]:
        """Every missed, spurious, mistyped and misbounded span, the most confident first."""
        rows = zip(self._spans(), self.sentences, self.confidences, strict=False)
        mistakes = [
            Mistake.of(number, pair, tokens, confidences)
            for number, (spans, tokens, confidences) in enumerate(rows)
            for pair in unequal_pairs(spans)
        ]
        return sorted(mistakes, key=lambda mistake: -mistake.score)

    @cached_property
    def confusion(self) -> dict[str, dict[str, int]]:
        """Counts of spans as `confusion[gold type][predicted type]`.

        The type is `"O"` where the other side has no span of exactly those tokens.
        """
        counts = Counter(pair for spans in self._spans() for pair in confused_types(spans))
        labels = list(self.by_type)
        if any("O" in pair for pair in counts):
            labels.append("O")
        return {row: {column: counts[row, column] for column in labels} for row in labels}

    def save(self, path: PathLike) -> None:
        """Write a report, of the kind that the file's name tells.

        Args:
            path: `.html` is one page with the scores and the errors in their sentences. `.json` has
                the same as data. `.conll` has a row per token, with its gold and predicted tags.

        Raises:
            ValueError: The name has another ending, or is that of a file that was scored.
        """
        write_report(self, path, self._inputs)

    def _with_texts(self, scored: Sequence[ScoredSentence], inputs: Sequence[Path]) -> "Evaluation":
        """Add the sentences of texts that were scored by offsets, and note the files read."""
        spans = [*self._spans(), *(sentence.spans for sentence in scored)]
        by_type = score_spans(spans)
        total = total_score(by_type.values())
        return Evaluation(
            by_type,
            total.precision,
            total.recall,
            total.f1,
            scheme=self.scheme if self.sentences else BY_OFFSETS,
            sentences=[*self.sentences, *(sentence.tokens for sentence in scored)],
            gold=[*self.gold, *(sentence.gold_tags for sentence in scored)],
            predicted=[*self.predicted, *(sentence.predicted_tags for sentence in scored)],
            confidences=[*self.confidences, *(sentence.confidences for sentence in scored)],
            _sentence_spans=spans,
            _inputs=tuple(map(str, inputs)),
        )

    def _spans(self) -> Sequence[SentenceSpans]:
        return self._sentence_spans or spans_of_tags(self.gold, self.predicted, self._reading)

    def _repr_html_(self) -> str:
        # In a frame, so that neither the notebook's styles nor its typesetting touch the text.
        page = html.escape(evaluation_page(self, _ERRORS_IN_A_NOTEBOOK))
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts" width="100%" height="600"></iframe>'
        )

    def __str__(self) -> str:
        # A label is the user's text, and may hold a terminal's escape codes.
        rows = [
            (label if label.isprintable() else repr(label)[1:-1], score)
            for label, score in self.by_type.items()
        ]
        rows.append(("all", total_score(self.by_type.values())))
        width = max(len("type"), *(len(label) for label, _ in rows))
        lines = [f"{'type':<{width}}  precision  recall      F1   count  ({basis(self.scheme)})"]
        for label, score in rows:
            shares = f"{100 * score.precision:11.2f}{100 * score.recall:8.2f}{100 * score.f1:8.2f}"
            lines.append(f"{label:<{width}}{shares}{score.gold:8}")
        return "\n".join(lines)


def evaluate_corpus(
    corpus: Corpus,
    predictions: Sequence[Prediction],
    tagged_texts: Iterable[TaggedText],
    known: Collection[str],
    scheme: str | None,
) -> Evaluation:
    """Score a corpus: its sentences by their tags, and its texts by offsets.

    Args:
        corpus: The gold data.
        predictions: The tagger's prediction for each of its sentences.
        tagged_texts: What the tagger made of each of its texts.
        known: The tagger's tags.
        scheme: How the gold tags mark spans, if that is not to be guessed.
    """
    warn_of_unseen(corpus.tags, known, "test")
    labels = {span.label for annotated in corpus.texts for span in annotated.spans}
    _warn_of_unseen_types(labels, known, "test")
    scheme_of([[f"B-{label}" for label in labels]], "BIO")  # It names types that look like slips.
    warn_of_shifted_spans(corpus.texts)
    of_tags = Evaluation.of(
        corpus.tags,
        [tags for tags, _ in predictions],
        known,
        scheme=scheme,
        sentences=corpus.sentences,
        confidences=[confidences for _, confidences in predictions],
    )
    scored = [
        sentence
        for annotated, tagged in zip(corpus.texts, tagged_texts, strict=True)
        for sentence in scored_sentences(annotated, tagged)
    ]
    return of_tags._with_texts(scored, corpus.files)


def scores_without(evaluation: Evaluation, kinds: Collection[str]) -> Evaluation:
    """Take those of these types that the data never labels out of the scores."""
    by_type = {
        kind: score for kind, score in evaluation.by_type.items() if score.gold or kind not in kinds
    }
    total = total_score(by_type.values())
    return replace(
        evaluation, by_type=by_type, precision=total.precision, recall=total.recall, f1=total.f1
    )


def warn_of_unseen(gold: TagLists, known: Collection[str], role: str) -> None:
    """Report the types that a tagger can never predict."""
    _warn_of_unseen_types(_types(set(chain(*gold))), known, role)


def _warn_of_unseen_types(types: set[str], known: Collection[str], role: str) -> None:
    if unseen := types - _types(known) - {"", *known}:
        warn(
            f"The {role} data has tags unseen in training, which count as errors: "
            f"{', '.join(map(repr, sorted(unseen)))}."
        )


def _types(tags: Collection[str]) -> set[str]:
    return {kind for _, kind in map(TagScheme.of(tags).split, tags)}
