"""Where training gets its token vectors: from a frozen model once, or from one that learns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from bubs.arrays import Floats
from bubs.chunks import chunked, split_rows
from bubs.engine.gradients import CharacterPass, LinearPass
from bubs.engine.kernels import is_native
from bubs.engine.optimizers import Muon
from bubs.engine.threads import map_on_threads
from bubs.models.parts import CharacterModel, linear_arrays
from bubs.models.pooled import PooledMemory
from bubs.models.tagger import Embedding, character_models, refuse_pooled
from bubs.tagging.features import Features
from bubs.tagging.training.examples import Example

# Some sentences' vectors, one after another, and the sentences' lengths.
Chunk: TypeAlias = tuple[Floats, list[int]]

_TOKENS_PER_CHUNK = 2048


class FrozenVectors:
    """Embeds each example once, and keeps the vectors in it."""

    is_trained = False

    def __init__(self, embeddings: Sequence[Embedding], compute_type: str, threads: int) -> None:
        self._embeddings = tuple(embeddings)
        self._compute_type, self._threads = compute_type, threads

    def embeddings(self) -> tuple[Embedding, ...]:
        return self._embeddings

    def prepare(self, examples: Sequence[Example], *, is_exact: bool = True) -> None:
        """Embed those that have no vectors yet. Unless `is_exact`, in the fastest number type."""
        if new := [example for example in examples if example.vectors is None]:
            compute_type = self._compute_type if is_exact else fastest_type(self._embeddings)
            features = Features("", self._embeddings, compute_type, self._threads)
            vectors = features([example.tokens for example in new])
            for example, rows in zip(new, split_rows(vectors, map(len, new)), strict=True):
                example.vectors = rows

    def in_chunks(self, examples: Sequence[Example]) -> Iterator[Chunk]:
        """Yield the examples' vectors, in order."""
        self.prepare(examples)
        for chunk in chunked(examples, len, _TOKENS_PER_CHUNK):
            yield self.forward(chunk), list(map(len, chunk))

    def forward(self, batch: Sequence[Example]) -> Floats:
        """Return the vectors of prepared examples."""
        return np.concatenate([example.vectors for example in batch])

    def learn(self, grad_vectors: Floats, rate: float) -> None:
        """Nothing is learned."""


class TunedVectors:
    """The same from copies of the character models, which are trained. It keeps no vectors.

    Args:
        weight_decay: As in `Adam`.
        character_weight: The weight of the loss on predicting the next character. With 0 the
            decoders are dropped, since they would go stale.
    """

    is_trained = True

    def __init__(
        self,
        embeddings: Sequence[Embedding],
        threads: int,
        *,
        weight_decay: float = 0.0,
        character_weight: float = 0.0,
    ) -> None:
        refuse_pooled(embeddings, "Fine-tuning")
        if not character_models(embeddings):
            raise ValueError("This tagger has no language model. Leave `fine_tune=True` out.")
        self._embeddings = _copied(embeddings, keeps_decoders=character_weight > 0)
        self._threads, self._compute_type = threads, fastest_type(embeddings)
        models = character_models(self._embeddings)
        share = max(threads // len(models), 1)
        self._directions = [
            _Direction(model, share, self._compute_type, weight_decay, character_weight)
            for model in models
        ]

    def embeddings(self) -> tuple[Embedding, ...]:
        """Return a copy of the embeddings as they now are."""
        return _copied(self._embeddings, keeps_decoders=True)

    def prepare(self, examples: Sequence[Example], *, is_exact: bool = True) -> None:
        """Nothing can be computed ahead."""

    def in_chunks(self, examples: Sequence[Example]) -> Iterator[Chunk]:
        features = Features("", self._embeddings, self._compute_type, self._threads)
        for sentences, vectors in features.in_chunks([example.tokens for example in examples]):
            yield vectors, list(map(len, sentences))

    def forward(self, batch: Sequence[Example]) -> Floats:
        """Return the batch's vectors, and keep what `learn` needs."""
        sentences = [example.tokens for example in batch]
        jobs = [(direction, sentences) for direction in self._directions]
        contextual = iter(map_on_threads(_Direction.forward, jobs, self._threads))
        columns = []
        for embedding in self._embeddings:
            assert not isinstance(embedding, PooledMemory)
            if isinstance(embedding, CharacterModel):
                columns.append(next(contextual))
            else:
                columns.append(embedding.look_up(list(chain(*sentences))))
        return np.hstack(columns)

    def learn(self, grad_vectors: Floats, rate: float) -> None:
        """Take one optimizer step, given the gradient of what `forward` returned."""
        columns = split_rows(grad_vectors.T, (embedding.dim for embedding in self._embeddings))
        gradients = [
            gradient.T
            for gradient, embedding in zip(columns, self._embeddings, strict=True)
            if isinstance(embedding, CharacterModel)
        ]
        jobs = [(*job, rate) for job in zip(self._directions, gradients, strict=True)]
        map_on_threads(_Direction.learn, jobs, self._threads)


TokenVectors: TypeAlias = FrozenVectors | TunedVectors


def fastest_type(embeddings: Sequence[Embedding]) -> str:
    """Return int8 if kernels can run these in it. Its errors are small beside a batch's noise."""
    cells = [layer.cell for model in character_models(embeddings) for layer in model.layers]
    return "int8" if is_native(cells) else "float32"


class _Direction:
    """One character model in training."""

    def __init__(
        self,
        model: CharacterModel,
        threads: int,
        compute_type: str,
        weight_decay: float,
        character_weight: float,
    ) -> None:
        self._model, self._character_weight = model, character_weight
        self._threads, self._compute_type = threads, compute_type
        self._optimizer = Muon(model.arrays(), threads, weight_decay=weight_decay)
        self._steps = 0

    def forward(self, sentences: list[list[str]]) -> Floats:
        self._steps += 1
        rows, next_codes, is_token = [], [], []
        for codes, token_positions in self._model.reading.frame_all(sentences):
            # Predicting every other character is half the work.
            stop = len(codes) if self._model.decoder else 0
            positions = np.arange(self._steps % 2, stop, 2)
            rows.append((codes, np.append(token_positions, positions)))
            # A row's last character is followed by its first, the line break.
            next_codes.append(codes[(positions + 1) % len(codes)])
            is_token += [True] * len(token_positions) + [False] * len(positions)
        self._next_codes, self._is_token = np.concatenate(next_codes), np.array(is_token)
        self._pass = CharacterPass(self._model, rows, self._threads, self._compute_type)
        vectors: Floats = self._pass.outputs[self._is_token]
        return vectors

    def learn(self, grad_vectors: Floats, rate: float) -> None:
        grad_states, gradients = np.empty_like(self._pass.outputs), {}
        grad_states[self._is_token] = grad_vectors
        if self._model.decoder:
            states = self._pass.outputs[~self._is_token]
            decoder = LinearPass(self._model.decoder, states, self._threads, self._compute_type)
            grad_logits = np.exp(decoder.outputs - decoder.outputs.max(1, keepdims=True))
            grad_logits /= grad_logits.sum(1, keepdims=True)
            grad_logits[np.arange(len(states)), self._next_codes] -= 1
            grad_logits *= self._character_weight / len(states)
            gradients = linear_arrays("decoder", decoder.weight_gradients(grad_logits))
            grad_states[~self._is_token] = decoder.input_gradient(grad_logits)
        self._optimizer.step(self._pass.backward(grad_states) | gradients, rate)
        del self._pass


def _copied(embeddings: Sequence[Embedding], *, keeps_decoders: bool) -> tuple[Embedding, ...]:
    """Copy the character models' weights. Tables of words are never changed."""

    def copy(model: CharacterModel) -> CharacterModel:
        arrays = (model if keeps_decoders else replace(model, decoder=None)).arrays()
        copies = {name: array.copy() for name, array in arrays.items()}
        return CharacterModel.from_arrays(model.reading, copies)

    return tuple(copy(part) if isinstance(part, CharacterModel) else part for part in embeddings)
