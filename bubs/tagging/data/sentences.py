"""Texts with spans, as the sentences of tokens and BIO tags that a tagger learns from."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeAlias

from bubs.errors import warn
from bubs.tagging.data.alignment import (
    cut_tokens,
    off_borders,
    sentence_slices,
    token_ranges,
    without_overlaps,
)
from bubs.tagging.data.corpus import AnnotatedText, Annotation
from bubs.tags.schemes import are_parts_of_speech, span_tags
from bubs.text.tokens import TokenizedText, tokenize

_Limits: TypeAlias = dict[str, list[str]]  # The spans that tags cannot teach whole, by the reason.

_INSIDE_A_TOKEN = "start or end inside a token, so tagging raw text cannot find them"
_OVERLAPS = "overlap a span that is no shorter, which is learned in their place"
_HAS_GAP = "have a gap, and each of their pieces is learned as a span"
_CROSSES = "cross the end of a sentence, and each of their pieces is learned as a span"


class TaggedSentence(NamedTuple):
    """A sentence to learn from, and the piece of text that it was made of, with its gold spans."""

    tokens: list[str]
    tags: list[str]
    excerpt: AnnotatedText


def tagged_sentences(
    texts: Sequence[AnnotatedText], tokenizer: str, split: str, role: str
) -> list[TaggedSentence]:
    """Cut texts into sentences as `tag` does, and count the spans that tags cannot express."""
    limits: _Limits = {_INSIDE_A_TOKEN: [], _OVERLAPS: [], _HAS_GAP: [], _CROSSES: []}
    sentences: list[TaggedSentence] = []
    for annotated in texts:
        sentences += _sentences_of(
            annotated, tokenize(annotated.text, tokenizer, split=split), limits
        )
    lines = [
        f"{len(examples):,} span(s) of the {role} data {reason}. The first is {examples[0]}."
        for reason, examples in limits.items()
        if examples
    ]
    if lines:
        warn("\n".join(lines))
    return sentences


def are_tags_of_tokens(sentences: Sequence[TaggedSentence]) -> bool:
    """Whether the spans are one to a token, which is how `bubs tag` writes parts of speech."""
    tags = [tag for sentence in sentences for tag in sentence.tags]
    if not tags or "O" in tags:
        return False
    if are_parts_of_speech({tag[2:] for tag in tags}):
        return True
    # Texts that are a name or two each have no O either, but they are short.
    return len(tags) >= 3 * len(sentences) and all(tag.startswith("B-") for tag in tags)


def _sentences_of(
    annotated: AnnotatedText, tokenized: TokenizedText, limits: _Limits
) -> Iterator[TaggedSentence]:
    spans = list(filter(annotated.is_on_text, annotated.spans))
    pieces = [
        (start, end, span.label)
        for span in spans
        for start, end in span.fragments or [(span.start, span.end)]
    ]
    inside = off_borders(tokenized, [(span.start, span.end) for span in spans])
    limits[_INSIDE_A_TOKEN] += [_example(annotated, *bounds) for bounds in inside]
    limits[_HAS_GAP] += [_example(annotated, *span[:2]) for span in spans if span.fragments]

    cuts = chain(*annotated.tokens, *(piece[:2] for piece in pieces))
    tokenized = cut_tokens(annotated.text, tokenized, cuts)
    if annotated.sentence_starts:
        firsts = tokenized.offsets[:, 0].searchsorted(annotated.sentence_starts).tolist()
        tokenized = replace(tokenized, sentences=sentence_slices(firsts, len(tokenized.tokens)))
    tags = _tags(annotated, tokenized, pieces, limits)

    sentences = tokenized.sentences
    if any(span.end > len(annotated.text) for span in annotated.spans):
        sentences = sentences[:-1]  # It has a name that would be learned as none.
    for sentence, excerpt in zip(sentences, _excerpts(annotated, tokenized), strict=False):
        yield TaggedSentence(tokenized.tokens[sentence], tags[sentence], excerpt)


def _tags(
    annotated: AnnotatedText,
    tokenized: TokenizedText,
    pieces: Sequence[tuple[int, int, str]],
    limits: _Limits,
) -> list[str]:
    ranges = token_ranges(tokenized, (piece[:2] for piece in pieces))
    bounds_of = {
        (first, stop, label): (start, end)
        for (first, stop), (start, end, label) in zip(ranges, pieces, strict=True)
        if first < stop
    }
    tags = ["O"] * len(tokenized.tokens)
    sentence_firsts = {sentence.start for sentence in tokenized.sentences}
    for first, stop, label in without_overlaps(bounds_of):
        bounds = bounds_of.pop((first, stop, label))
        tags[first:stop] = span_tags(stop - first, label)
        restarts = sentence_firsts.intersection(range(first + 1, stop))
        for token in restarts:
            tags[token] = f"B-{label}"
        if restarts:
            limits[_CROSSES].append(_example(annotated, *bounds))
    limits[_OVERLAPS] += [_example(annotated, *bounds) for bounds in bounds_of.values()]
    return tags


def _excerpts(annotated: AnnotatedText, tokenized: TokenizedText) -> Iterator[AnnotatedText]:
    """Yield each sentence as a text of its own, with all the gold spans that start in it."""
    starts = [tokenized.offsets.item(sentence.start, 0) for sentence in tokenized.sentences]
    spans_by_sentence: dict[int, list[Annotation]] = {}
    for span in annotated.spans:
        number = max(bisect_right(starts, span.start) - 1, 0)
        spans_by_sentence.setdefault(number, []).append(span)
    for number, (start, sentence) in enumerate(zip(starts, tokenized.sentences, strict=True)):
        # Whether a line break is soft depends on the lines around it, which an excerpt lacks.
        text = re.sub(r"\s", " ", annotated.text[start : tokenized.offsets[sentence.stop - 1, 1]])
        spans = []
        for span in spans_by_sentence.get(number, ()):
            bounds = max(span.start - start, 0), min(span.end - start, len(text))
            is_whole = bounds == (span.start - start, span.end - start) and not span.fragments
            spans.append(Annotation(*bounds, span.label, None, () if is_whole else (bounds,)))
        yield AnnotatedText(annotated.place, text, spans)


def _example(annotated: AnnotatedText, start: int, end: int) -> str:
    return f"{annotated.text[start : min(end, start + 60)]!r}, at {annotated.place}"
