"""Where a head's training gets its vectors: from a frozen model once, or from one that learns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from bubs.arrays import Floats
from bubs.chunks import chunked, split_rows
from bubs.engine.gradients import CharacterPass
from bubs.engine.optimizers import Adam
from bubs.engine.threads import map_on_threads
from bubs.models.parts import CharacterModel
from bubs.models.pooled import PooledMemory
from bubs.models.tagger import character_models, refuse_pooled
from bubs.tagging.features import Features
from bubs.tagging.training.origin import Origin

# Some sentences' vectors, one after another, and the sentences' lengths.
Lot: TypeAlias = tuple[Floats, list[int]]


class FrozenVectors:
    """Embeds the training and the development sentences once, and keeps the vectors."""

    def __init__(
        self, origin: Origin, features: Features, parts: Sequence[list[list[str]]]
    ) -> None:
        self._origin = origin
        self._vectors = [split_rows(features(each), map(len, each)) for each in parts]

    def origin(self) -> Origin:
        """Return the embeddings as they now are."""
        return self._origin

    def lots(self, part: int) -> Iterator[Lot]:
        """Yield the vectors of the training (0) or the development (1) sentences, in order."""
        for arrays in chunked(self._vectors[part], len, 2048):
            yield np.concatenate(arrays), list(map(len, arrays))

    def batch(self, rows: Sequence[int]) -> Floats:
        """Return the vectors of some training sentences, in an array of the caller's own."""
        return np.concatenate([self._vectors[0][row] for row in rows])

    def learn(self, to_vectors: Callable[[], Floats], rate: float) -> None:
        """Nothing is learned, so the gradient of the last batch is never computed."""


class TunedVectors:
    """The same from character models that are trained. It keeps no vectors but one batch's."""

    def __init__(self, origin: Origin, threads: int, parts: Sequence[list[list[str]]]) -> None:
        refuse_pooled(origin.embeddings, "Fine-tuning")
        if not character_models(origin.embeddings):
            raise ValueError("This tagger has no language model. Leave `fine_tune=True` out.")
        self._threads, self._sentences = threads, parts
        self._origin = _with_own_weights(
            replace(origin, model_name=f"{origin.model_name} (fine-tuned)")
        )
        self._models = character_models(self._origin.embeddings)
        self._share = max(threads // len(self._models), 1)
        self._optimizers = [Adam(each.arrays(), self._share) for each in self._models]

    def origin(self) -> Origin:
        return _with_own_weights(self._origin)

    def lots(self, part: int) -> Iterator[Lot]:
        features = Features("", self._origin.embeddings, "float32", self._threads)
        for sentences, vectors in features.in_chunks(self._sentences[part]):
            yield vectors, list(map(len, sentences))

    def batch(self, rows: Sequence[int]) -> Floats:
        sentences = [self._sentences[0][row] for row in rows]
        jobs = [(each, each.reading.frame_all(sentences), self._share) for each in self._models]
        self._passes = map_on_threads(CharacterPass, jobs, self._threads)
        sides, passes = [], iter(self._passes)
        for each in self._origin.embeddings:
            assert not isinstance(each, PooledMemory)
            sides.append(
                next(passes).outputs
                if isinstance(each, CharacterModel)
                else each.look_up([*chain(*sentences)])
            )
        return np.hstack(sides)

    def learn(self, to_vectors: Callable[[], Floats], rate: float) -> None:
        embeddings = self._origin.embeddings
        sides = split_rows(to_vectors().T, (each.dim for each in embeddings))
        upstream = [
            side.T for side, each in zip(sides, embeddings, strict=True) if each in self._models
        ]

        def step(optimizer: Adam, done: CharacterPass, own: Floats) -> None:
            optimizer.step(done.backward(own), rate)

        jobs = list(zip(self._optimizers, self._passes, upstream, strict=True))
        map_on_threads(step, jobs, self._threads)
        self._passes = []


def _with_own_weights(origin: Origin) -> Origin:
    """Copy the character models, without the decoders, which fine-tuning would leave stale."""

    def copied(part: CharacterModel) -> CharacterModel:
        arrays = {name: each.copy() for name, each in replace(part, decoder=None).arrays().items()}
        return CharacterModel.from_arrays(part.reading, arrays)

    own = (copied(each) if isinstance(each, CharacterModel) else each for each in origin.embeddings)
    return replace(origin, embeddings=tuple(own))
