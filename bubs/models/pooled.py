"""The memory of Flair's `PooledFlairEmbeddings` (Akbik, Bergmann and Vollgraf, NAACL 2019)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bubs.arrays import Array, Floats
from bubs.errors import ModelFileError
from bubs.models.parts import CharacterModel, checked_array

_POOLINGS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "min": np.minimum,
    "max": np.maximum,
    "mean": np.add,  # The sum is divided when it is recalled.
    "fade": lambda old, new: (old + new) / 2,
}


@dataclass(frozen=True, eq=False, repr=False)
class PooledMemory:
    """For each word, a pool of the vectors that `source`, a model of the same stack, gave it.

    `counts` says how often each word was seen, and `table` has their pools in that order.
    """

    source: CharacterModel
    pooling: str
    only_capitalized: bool
    counts: dict[str, int]
    table: Floats

    @property
    def dim(self) -> int:
        return self.source.dim

    @cached_property
    def pools(self) -> dict[str, tuple[Floats, int]]:
        """Each word's pool and count."""
        return dict(
            zip(self.counts, zip(self.table, self.counts.values(), strict=True), strict=True)
        )

    def pack(self, index: int, source_index: int) -> tuple[Any, dict[str, Array]]:
        """Return its entry in the header of a tagger's file, and its arrays there."""
        entry = ["pooled", source_index, self.pooling, self.only_capitalized, self.counts]
        return entry, {f"words{index}": self.table}


class CallMemory:
    """A memory as one call extends it. The stored one stays as it is."""

    def __init__(self, stored: PooledMemory) -> None:
        self._stored = stored
        self._pools: dict[str, tuple[Floats, int]] = {}

    def remember(self, tokens: Iterable[str], vectors: Floats) -> None:
        """Add each token's vector to its word's pool."""
        combine = _POOLINGS[self._stored.pooling]
        for token, vector in zip(tokens, vectors, strict=True):
            if token and (token[0].isupper() or not self._stored.only_capitalized):
                pool, count = self._pool_of(token) or (None, 0)
                pool = vector.copy() if pool is None else combine(pool, vector)
                self._pools[token] = pool, count + 1

    def recall(self, tokens: Sequence[str], vectors: Floats) -> Floats:
        """Return each token's pool, or its own vector where its word has none."""
        recalled = vectors.copy()
        for row, token in enumerate(tokens):
            if found := self._pool_of(token):
                pool, count = found
                recalled[row] = pool / count if self._stored.pooling == "mean" else pool
        return recalled

    def _pool_of(self, word: str) -> tuple[Floats, int] | None:
        return self._pools.get(word) or self._stored.pools.get(word)


def checked_memory(
    source: CharacterModel,
    pooling: str,
    only_capitalized: bool,
    counts: dict[str, int],
    table: Array,
) -> PooledMemory:
    """Build a memory, checking that each word has a count and a pool."""
    if pooling not in _POOLINGS:
        raise ModelFileError(f"it uses PooledFlairEmbeddings with pooling={pooling[:50]!r}")
    if not all(isinstance(count, int) and 0 < count < 2**53 for count in counts.values()):
        raise ModelFileError("a word in its pooled memory has no count")
    pools = np.zeros((0, source.dim), np.float32)
    if counts:
        pools = checked_array({"pooled memory": table}, "pooled memory", len(counts), source.dim)
    return PooledMemory(source, pooling, only_capitalized, counts, pools)
