"""Heads to train from: a random one, or a trained one whose tags are changed."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.models.parts import Linear, Recurrent
from bubs.models.tagger import Head, Transitions
from bubs.tags.sequences import FORBIDDEN, allowed_transitions

# A new tag starts this far below the tag that it copies: it wins nowhere, and is near to winning.
_NEW_TAG_MARGIN = 1.0


def random_head(
    tags: Sequence[str],
    scheme: str | None,
    *,
    width: int,
    projection_size: int,
    hidden_size: int,
    seed: int,
) -> Head:
    """Return a BiLSTM-CRF with Keras's usual first weights, and ill-formed paths barred."""
    rng = np.random.default_rng(seed)

    def lstm() -> Recurrent:
        gates = _random_linear(projection_size, 4 * hidden_size, rng)
        gates.bias[hidden_size : 2 * hidden_size] = 1  # The forget gate starts open.
        orthogonal = np.linalg.qr(rng.normal(size=(4 * hidden_size, hidden_size)))[0]
        return Recurrent(gates, np.ascontiguousarray(orthogonal.T, np.float32))

    # One product for the whole batch leaves far less to the LSTM's steps.
    reprojection = _random_linear(width, projection_size, rng)
    scores = _random_linear(2 * hidden_size, len(tags), rng)
    crf = barred_transitions(tags, scheme)
    return Head(tuple(tags), reprojection, ((lstm(), lstm()),), scores, crf)


def barred_transitions(tags: Sequence[str], scheme: str | None = None) -> Transitions:
    """Return a CRF that gives every well-formed path a score of 0, and forbids the others."""
    allowed = allowed_transitions(tags, scheme)
    return Transitions(*(np.where(mask, 0, FORBIDDEN).astype(np.float32) for mask in allowed))


def for_other_task(head: Head, tags: Sequence[str]) -> Head:
    """Keep a head's hidden layers, under scores for other tags that start at 0."""
    kernel = np.zeros((len(head.scores.kernel), len(tags)), np.float32)
    scores = Linear(kernel, np.zeros(len(tags), np.float32))
    return replace(head, tags=tuple(tags), scores=scores, crf=barred_transitions(tags))


def without_tags(head: Head, dropped: Collection[str]) -> Head:
    """Return a head that cannot predict these tags."""
    kept = [index for index, tag in enumerate(head.tags) if tag not in dropped]
    return _with_columns(head, [head.tags[index] for index in kept], np.array(kept))


def with_new_tags(head: Head, labels: Iterable[str], predictions: Iterable[int]) -> Head:
    """Add the labels that a head lacks, each as a copy of what it most often predicts for them."""
    sources: dict[str, int] = {}
    for (label, predicted), _ in Counter(zip(labels, predictions, strict=True)).most_common():
        if label not in head.tags:
            sources.setdefault(label, predicted)
    old_count, new_tags = len(head.tags), sorted(sources)
    columns = np.array([*range(old_count), *map(sources.get, new_tags)])
    grown = _with_columns(head, [*head.tags, *new_tags], columns)
    grown.scores.bias[old_count:] -= _NEW_TAG_MARGIN
    if not grown.crf:
        return grown
    is_new = np.arange(len(columns)) >= old_count
    source_barred = _take(barred_transitions(head.tags), columns)
    barred = barred_transitions(grown.tags)

    def merged(name: str, is_added: np.ndarray) -> Floats:
        # Copy a transition's score only if it was allowed; a new one that BIO needs starts at 0.
        scores = getattr(grown.crf, name)
        copied = np.where(getattr(source_barred, name) == 0, scores, 0)
        added = np.where(getattr(barred, name) == 0, copied, FORBIDDEN)
        return np.where(is_added, added, scores).astype(np.float32)

    pairs = merged("pairs", is_new | is_new[:, None])
    return replace(grown, crf=Transitions(merged("start", is_new), pairs, merged("end", is_new)))


def _with_columns(head: Head, tags: Sequence[str], columns: Integers) -> Head:
    """Return a head whose tags have the weights of those at these indices."""
    scores = Linear(np.ascontiguousarray(head.scores.kernel[:, columns]), head.scores.bias[columns])
    crf = _take(head.crf, columns) if head.crf else None
    return replace(head, tags=tuple(tags), scores=scores, crf=crf)


def _take(crf: Transitions, columns: Integers) -> Transitions:
    return Transitions(crf.start[columns], crf.pairs[np.ix_(columns, columns)], crf.end[columns])


def _random_linear(inputs: int, outputs: int, rng: np.random.Generator) -> Linear:
    kernel = rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))
    return Linear(kernel.astype(np.float32), np.zeros(outputs, np.float32))
