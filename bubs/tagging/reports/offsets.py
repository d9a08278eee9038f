"""Gold spans given by offsets, set beside the spans that a tagger found in the same text.

Reports speak of tokens. So tokens are cut wherever a span starts or ends, and sentences are joined
where one crosses them: then two spans have the same tokens exactly if they have the same offsets.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from bubs.errors import warn
from bubs.tagging.data.alignment import cut_tokens, sentence_slices, token_ranges, without_overlaps
from bubs.tagging.data.corpus import AnnotatedText
from bubs.tagging.texts import TaggedText
from bubs.tags.schemes import PLAIN, TokenSpan, span_tags
from bubs.tags.scores import SentenceSpans
from bubs.text.tokens import TokenizedText


class ScoredSentence(NamedTuple):
    """One sentence of a text, with what was annotated and what was predicted."""

    tokens: list[str]
    spans: SentenceSpans
    gold_tags: list[str]
    predicted_tags: list[str]
    confidences: list[float]


def scored_sentences(annotated: AnnotatedText, tagged: TaggedText) -> Iterator[ScoredSentence]:
    """Yield a text's sentences. Between them they hold every gold span and every prediction."""
    if not tagged.tokenized.tokens:
        if annotated.spans:  # On a blank text they cannot be found, but they count.
            spans = SentenceSpans([], [], [(0, 1, span.label) for span in annotated.spans])
            yield ScoredSentence(["_"], spans, ["O"], ["O"], [0.0])
        return
    predictions = [(span.start, span.end, span.label) for span in tagged.spans()]
    bounds = [span[:2] for span in annotated.spans] + [span[:2] for span in predictions]
    cuts = chain.from_iterable(bounds)
    tokenized = cut_tokens(annotated.text, tagged.tokenized, cuts)
    ranges = token_ranges(tokenized, (span[:2] for span in predictions))
    predicted = [(*tokens, span[2]) for tokens, span in zip(ranges, predictions, strict=True)]
    gold, unmatchable = _gold_spans(annotated, tokenized)

    uncut_confidences = [value for _, values in tagged.predictions for value in values]
    uncut = tagged.tokenized.offsets[:, 0].searchsorted(tokenized.offsets[:, 0], "right") - 1
    confidences = [uncut_confidences[token] for token in uncut]

    sentences = _joined_sentences(tokenized, [*gold, *unmatchable, *predicted])
    groups = (_by_sentence(spans, sentences) for spans in (gold, predicted, unmatchable))
    is_plain = tagged.scheme.name == PLAIN
    for sentence, spans in zip(sentences, map(SentenceSpans, *groups), strict=True):
        tokens = tokenized.tokens[sentence]
        gold_tags = _tags([*spans.gold, *spans.unmatchable], len(tokens), is_plain)
        predicted_tags = _tags(spans.predicted, len(tokens), is_plain)
        yield ScoredSentence(tokens, spans, gold_tags, predicted_tags, confidences[sentence])


def warn_of_shifted_spans(texts: Sequence[AnnotatedText]) -> None:
    """Count the gold spans that part the letters of a word, as when a text was edited later."""
    examples = [
        f"{annotated.text[span.start : span.end][:60]!r}, at {annotated.place}"
        for annotated in texts
        for span in filter(annotated.is_on_text, annotated.spans)
        if _is_inside_word(annotated.text, span.start) or _is_inside_word(annotated.text, span.end)
    ]
    if examples:
        warn(
            f"{len(examples):,} span(s) of the test data start or end between the letters of a "
            f"word, and are scored as they are. The first is {examples[0]}. If the texts were "
            "changed after they were annotated, their offsets no longer hold."
        )


def _is_inside_word(text: str, offset: int) -> bool:
    """Only letters that have a case count, as scripts without spaces have none."""
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) == 2 and all(letter.islower() or letter.isupper() for letter in pair)


def _gold_spans(
    annotated: AnnotatedText, tokenized: TokenizedText
) -> tuple[list[TokenSpan], list[TokenSpan]]:
    """Return the spans that a prediction could equal, and the others on their nearest tokens."""
    gold, unmatchable = [], []
    offsets = tokenized.offsets
    ranges = token_ranges(tokenized, (span[:2] for span in annotated.spans))
    for span, (first, stop) in zip(annotated.spans, ranges, strict=True):
        is_exact = first < stop and (offsets[first, 0], offsets[stop - 1, 1]) == span[:2]
        if is_exact and not span.fragments:
            gold.append((first, stop, span.label))
        else:
            first = min(first, len(offsets) - 1)
            unmatchable.append((first, max(stop, first + 1), span.label))
    return gold, unmatchable


def _joined_sentences(tokenized: TokenizedText, spans: Sequence[TokenSpan]) -> list[slice]:
    changes = [0] * (len(tokenized.tokens) + 1)
    for first, stop, _ in spans:
        changes[first + 1] += 1
        changes[stop] -= 1
    spans_going_on = list(accumulate(changes))
    firsts = (sentence.start for sentence in tokenized.sentences)
    return sentence_slices((at for at in firsts if not spans_going_on[at]), len(tokenized.tokens))


def _by_sentence(spans: Sequence[TokenSpan], sentences: Sequence[slice]) -> list[list[TokenSpan]]:
    """Group spans by sentence, and count their tokens from its start."""
    firsts = [sentence.start for sentence in sentences]
    groups: list[list[TokenSpan]] = [[] for _ in sentences]
    for first, stop, label in spans:
        number = bisect_right(firsts, first) - 1
        groups[number].append((first - firsts[number], stop - firsts[number], label))
    return groups


def _tags(spans: Sequence[TokenSpan], token_count: int, is_plain: bool) -> list[str]:
    tags = ["O"] * token_count
    for first, stop, label in without_overlaps(spans):
        tags[first:stop] = [label] * (stop - first) if is_plain else span_tags(stop - first, label)
    return tags
