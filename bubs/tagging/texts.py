"""Tagging whole texts: their sentences share batches, and their tags become spans."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any, TypeAlias

import numpy as np

from bubs.readers.documents import Record
from bubs.tags.schemes import TagScheme
from bubs.text.tokens import TokenizedText, check_text

Prediction: TypeAlias = tuple[list[str], list[float]]  # A sentence's tags, and their confidences.


@dataclass(frozen=True)
class Span:
    """A labelled piece of a text.

    Attributes:
        text: The piece itself, which is the original text's `[start:end]`.
        start: Where it starts, in characters.
        end: Where it ends.
        label: Its type, such as `"PER"`.
        score: The mean confidence in its tokens' tags, from 0 to 1.
    """

    text: str
    start: int
    end: int
    label: str
    score: float


@dataclass(frozen=True, eq=False)
class TaggedText:
    """A document, its tokens, and a prediction for each of its sentences."""

    record: Record
    tokenized: TokenizedText
    predictions: list[Prediction]
    scheme: TagScheme

    def spans(self) -> list[Span]:
        offsets = self.tokenized.offsets
        return [
            span
            for sentence, found in zip(self.tokenized.sentences, self.predictions, strict=True)
            for span in _spans(self.record.text, offsets[sentence], found, self.scheme)
        ]


def to_spans(
    text: str,
    offsets: Any,
    tags: Any,
    scores: Any = None,
    *,
    sentences: Any = None,
    scheme: str | None = None,
) -> list[Span]:
    """Turn one text's tags, from a model of your own, into spans.

    Args:
        text: The raw text.
        offsets: Each token's `(start, end)` in it, as from `bubs.tokenize` or from
            `preprocessor.tokenize`. Padding, whose start equals its end, is skipped.
        tags: Each token's tag by name, as a string or as bytes.
        scores: The confidence in each tag. Without them, every span's score is 1.
        sentences: The number of each token's sentence, as from a tagger's SavedModel. No span
            runs from one into the next.
        scheme: How tags mark spans, as in `span_f1`. By default their spelling decides.

    Returns:
        The spans, in the order of the text.

    Raises:
        TypeError: The tags are numbers. Look them up in your list of names first.
        ValueError: The arguments differ in length, or an offset lies outside the text.
    """
    bounds, tags = np.reshape(offsets, (-1, 2)), np.asarray(tags, object)
    scores = np.ones(len(bounds)) if scores is None else np.asarray(scores)
    sentences = np.zeros(len(bounds)) if sentences is None else np.asarray(sentences)
    if sentences.shape != (len(bounds),):
        raise ValueError(
            f"One text needs a sentence number for each of its {len(bounds)} offsets, but their "
            f"shape is {sentences.shape}."
        )
    if not tags.shape == scores.shape == (len(bounds),):
        raise ValueError(
            f"One text needs a tag and a score for each of its {len(bounds)} offsets, but their "
            f"shapes are {tags.shape} and {scores.shape}."
        )
    if bounds.min(initial=0) < 0 or bounds.max(initial=0) > len(check_text(text)):
        raise ValueError(f"The offsets must lie within the text's {len(text)} characters.")
    is_token = bounds[:, 0] < bounds[:, 1]
    names = [tag.decode() if isinstance(tag, bytes) else tag for tag in tags[is_token]]
    bounds, confidences = bounds[is_token], scores[is_token].tolist()
    tag_scheme = TagScheme.of(names, scheme)
    starts = np.flatnonzero(np.diff(sentences[is_token])) + 1
    return [
        span
        for part in starmap(slice, pairwise([0, *starts, len(names)]))
        for span in _spans(text, bounds[part], (names[part], confidences[part]), tag_scheme)
    ]


def to_json(spans: Iterable[Span] | Iterable[Iterable[Span]] | Mapping[str, Any]) -> str:
    """Write spans as JSON.

    Args:
        spans: What `tag`, `tag_texts`, `to_spans` or `tag_together` gave: spans, in any nesting of
            lists and dicts.

    Returns:
        JSON of the same shape, with each span as an object of its five fields.
    """
    return json.dumps(spans, default=lambda each: vars(each) if isinstance(each, Span) else [*each])


def _spans(text: str, offsets: Any, found: Prediction, scheme: TagScheme) -> Iterator[Span]:
    tags, scores = found
    for first, stop, label in scheme.lenient_spans(tags):
        start, end = offsets.item(first, 0), offsets.item(stop - 1, 1)
        yield Span(text[start:end], start, end, label, sum(scores[first:stop]) / (stop - first))
