"""Runs the engine for the embedding layer: from arrays of inputs and weights to vectors."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from bubs.arrays import Array, Floats, Integers
from bubs.chunks import split_rows
from bubs.engine.engine import Engine, Row
from bubs.engine.gradients import CharacterPass
from bubs.engine.threads import available_cores
from bubs.layers._embedding.config import Architecture
from bubs.layers._embedding.sublayers import from_keras_weights
from bubs.layers._native.numpy_bridge import aligned_zeros
from bubs.layers._native.vector_cache import VectorCache, key_of


class _Seen(NamedTuple):
    digest: bytes
    held: Array | None  # The array, if its memory cannot change for as long as it is held.


class EngineRunner:
    """Runs the engine on the weights of each call. New ones get a new engine and a new cache."""

    compute_type: str | None = None
    threads: int | None = None
    cache_bytes = 0

    def __init__(self, model: Architecture) -> None:
        self.model, self.dim = model, sum(model.dims)
        self.cache = VectorCache(0)
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._seen: list[_Seen] = []

    def __call__(
        self, inputs: Sequence[Array], weights: Sequence[Array], *, training: bool, is_held: bool
    ) -> Floats:
        """Return the vectors as `(batch, tokens, dim)`, with zeros for padding.

        Args:
            inputs: Each direction's codes and positions, with -1 for padding.
            weights: Each direction's variables.
            training: Whether the model is being trained.
            is_held: Whether holding the weights' arrays keeps their memory from changing.
        """
        codes, positions = inputs[0::2], inputs[1::2]
        rows = list(map(self.rows, range(2), codes, positions))
        engine, cache = self._prepared_for(weights, is_held)
        batch, width = positions[0].shape
        outputs = aligned_zeros((batch, width, self.dim))
        flat, first_dim = outputs.reshape(-1, self.dim), self.model.dims[0]
        sides = flat[:, :first_dim], flat[:, first_dim:]

        # For each direction: the rows to compute, and where in `flat` each one's vectors belong.
        missing: list[list[Row]] = [[], []]
        slots: list[list[Integers]] = [[], []]
        for part, side in enumerate(sides):
            counts = [len(wanted) for _, wanted in rows[part]]
            by_row = split_rows(np.flatnonzero(positions[part] >= 0), counts)
            for row, row_slots in zip(rows[part], by_row, strict=True):
                cached = cache.get(key_of(part, row)) if cache.size else None
                if cached is None:
                    missing[part].append(row)
                    slots[part].append(row_slots)
                else:
                    side[row_slots] = cached
        all_slots = [np.concatenate(by_row or [np.empty(0, int)]) for by_row in slots]

        def store(part: int, places: Integers, vectors: Floats) -> None:
            sides[part][all_slots[part][places]] = vectors

        if any(missing):
            engine.run(missing, store)
        if cache.has_room(training):
            for part, side in enumerate(sides):
                for row, row_slots in zip(missing[part], slots[part], strict=True):
                    cache.offer(key_of(part, row), side[row_slots], training)
        return outputs

    def change(self, **settings: Any) -> None:
        """Take new values for some settings, and free the packed weights and the cache."""
        with self._lock:
            vars(self).update(settings)
            self._engine, self._seen, self.cache = None, [], VectorCache(self.cache_bytes)

    def _prepared_for(self, weights: Sequence[Array], is_held: bool) -> tuple[Engine, VectorCache]:
        with self._lock:
            before = self._seen or [_Seen(b"", None)] * len(weights)
            seen = [_look_at(*pair, is_held) for pair in zip(weights, before, strict=True)]
            if not self._engine or [each.digest for each in seen] != [old.digest for old in before]:
                self._engine, self.cache = None, VectorCache(self.cache_bytes)
                # The engine keeps what it does not pack, and a backend may reuse that memory.
                remaining = (array if is_held else array.copy() for array in weights)
                parts = [from_keras_weights(each, remaining) for each in self.model.parts]
                self._engine = Engine(parts, self.compute_type or "float32", self.threads)
            self._seen = seen
            return self._engine, self.cache

    def rows(self, part: int, codes: Array, positions: Array) -> list[Row]:
        """Check one direction's inputs, and return them without their padding."""
        size = len(self.model.parts[part]["reading"]["alphabet"])
        if codes.min(initial=0) < 0 or codes.max(initial=0) >= size:
            raise ValueError(
                f"The layer's alphabet has {size} characters, but it got codes from {codes.min()} "
                f"to {codes.max()}. Encode with the layer's own `encoder`."
            )
        if positions.max(initial=-1) >= codes.shape[1]:
            raise ValueError(
                f"A token is read at position {positions.max()}, but rows have {codes.shape[1]} "
                "characters. Pass the six inputs in the documented order, or as a dict."
            )
        # A row ends where its last vector is read, so its padding is never computed.
        ends = positions.max(1, initial=-1) + 1
        return [
            (row[:end], wanted[wanted >= 0])
            for row, wanted, end in zip(codes, positions, ends, strict=True)
        ]


class TrainingPass:
    """The same vectors, padded, with what the gradients of the weights need."""

    def __init__(
        self, runner: EngineRunner, inputs: Sequence[Array], weights: Sequence[Array]
    ) -> None:
        remaining, dims = iter(weights), runner.model.dims
        self.outputs = np.zeros((*inputs[1].shape, runner.dim), np.float32)
        threads, self._sides = runner.threads or available_cores(), []
        for part, columns in enumerate([slice(dims[0]), slice(dims[0], None)]):
            codes, positions = inputs[2 * part : 2 * part + 2]
            model = from_keras_weights(runner.model.parts[part], remaining)
            side = CharacterPass(model, runner.rows(part, codes, positions), threads)
            self.outputs[positions >= 0, columns] = side.outputs
            names = _in_keras_order(list(model.arrays()))
            self._sides.append((side, (positions >= 0, columns), names))

    def backward(self, upstream: Floats) -> list[Floats]:
        gradients = []
        for side, place, names in self._sides:
            by_name = side.backward(upstream[place])
            gradients += [by_name[name] for name in names]
        return gradients


def _in_keras_order(names: list[str]) -> list[str]:
    owners = [name.partition(".")[0] for name in names]
    return sorted(names, key=lambda name: (owners.index(name.partition(".")[0]), "bias" in name))


def _look_at(array: Array, before: _Seen, is_held: bool) -> _Seen:
    """Hash an array, unless it lies in the very memory that has been held since the last time."""
    if before.held is not None and before.held.ctypes.data == array.ctypes.data:
        return before
    return _Seen(xxh3_128_digest(np.ascontiguousarray(array).data), array if is_held else None)
