"""Heads to train from: a random one, or a trained one that is given new tags or other inputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bubs.models.parts import Linear, Recurrent
from bubs.models.tagger import Head, Transitions
from bubs.tagging.training.recipe import TaggerRecipe
from bubs.tags.sequences import FORBIDDEN, allowed_transitions

# A new tag starts this far below the tag that it copies: it wins nowhere, and is near to winning.
_NEW_TAG_MARGIN = 1.0


def random_head(tags: Sequence[str], width: int, recipe: TaggerRecipe, scheme: str | None) -> Head:
    """Return a BiLSTM-CRF with Keras's usual first weights, and ill-formed paths barred."""
    rng, units = np.random.default_rng(recipe.seed), recipe.hidden_size

    def linear(inputs: int, outputs: int) -> Linear:
        kernel = rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))
        return Linear(kernel.astype(np.float32), np.zeros(outputs, np.float32))

    def lstm() -> Recurrent:
        gates = linear(recipe.projection_size, 4 * units)
        gates.bias[units : 2 * units] = 1  # The forget gate starts open.
        orthogonal = np.linalg.qr(rng.normal(size=(4 * units, units)))[0]
        return Recurrent(gates, np.ascontiguousarray(orthogonal.T, np.float32))

    barred = (
        np.where(each, 0, FORBIDDEN).astype(np.float32)
        for each in allowed_transitions(tags, scheme)
    )
    # One product for the whole batch leaves far less to the LSTM's steps.
    reprojection = linear(width, recipe.projection_size)
    scores = linear(2 * units, len(tags))
    return Head(tuple(tags), reprojection, ((lstm(), lstm()),), scores, Transitions(*barred))


def with_new_tags(head: Head, labels: Iterable[str], guesses: Iterable[int]) -> Head:
    """Add the labels that a head lacks, each as a copy of what it most often guessed for them."""
    twins: dict[str, int] = {}
    for (label, guess), _ in Counter(zip(labels, guesses, strict=True)).most_common():
        if label not in head.tags:
            twins.setdefault(label, guess)
    tags = (*head.tags, *sorted(twins))
    sources = np.array([*range(len(head.tags)), *(twins[tag] for tag in sorted(twins))])
    is_new = np.arange(len(tags)) >= len(head.tags)
    bias = head.scores.bias[sources] - np.float32(_NEW_TAG_MARGIN) * is_new
    head_crf, crf = head.crf, None
    if head_crf:
        indices: list[Any] = [sources, np.ix_(sources, sources), sources]
        arrays = []
        for scores, was_allowed, is_allowed, index, is_added in zip(
            (head_crf.start, head_crf.pairs, head_crf.end),
            allowed_transitions(head.tags),
            allowed_transitions(tags),
            indices,
            [is_new, is_new | is_new[:, None], is_new],
            strict=True,
        ):
            # What the twins may not do, the new tags may have to. B-PER is followed by I-PER
            # even where its twin is O.
            copied = np.where(np.array(was_allowed)[index], scores[index], 0)
            added = np.where(np.array(is_allowed), copied, FORBIDDEN)
            arrays.append(np.where(is_added, added, scores[index]).astype(np.float32))
        crf = Transitions(*arrays)
    kernel = np.ascontiguousarray(head.scores.kernel[:, sources])
    return replace(head, tags=tags, scores=Linear(kernel, bias), crf=crf)
