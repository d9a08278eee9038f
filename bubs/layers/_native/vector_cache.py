"""Vectors that a frozen layer has computed, kept for the next epoch."""

import threading
from typing import TypeAlias

from bubs.arrays import Floats
from bubs.engine.engine import Row

# A direction, its codes and its read positions: all that the vectors depend on but the weights.
Key: TypeAlias = tuple[int, bytes, bytes]

DEFAULT_CACHE_BYTES = 2 << 30
_ENTRY_BYTES = 400  # What Python's objects add to a key and an array.


def key_of(part: int, row: Row) -> Key:
    """Return the key of an unpadded row. It is no hash, so two rows cannot be confused."""
    return part, row[0].tobytes(), row[1].tobytes()


class VectorCache:
    """Keeps what came first, for one set of weights.

    An epoch visits every sentence once. If they do not all fit, dropping the oldest would drop
    each just before its next use.

    Keras does not tell a layer whether it validates or predicts. So calls outside training may add
    only as much as training has, and a model that is never trained keeps nothing.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = self._training_size = 0
        self._vectors: dict[Key, Floats] = {}
        self._lock = threading.Lock()

    def get(self, key: Key) -> Floats | None:
        """Return a row's vectors, if they are here."""
        return self._vectors.get(key)

    def has_room(self, training: bool, cost: int = _ENTRY_BYTES) -> bool:
        """Whether an entry of so many bytes would be kept."""
        size = self.size + cost
        return size <= self.limit and (training or size <= 2 * self._training_size)

    def offer(self, key: Key, vectors: Floats, training: bool) -> None:
        """Keep a row's vectors, which the caller gives up, if there is room."""
        cost = vectors.nbytes + len(key[1]) + len(key[2]) + _ENTRY_BYTES
        with self._lock:
            if self.has_room(training, cost) and key not in self._vectors:
                self._vectors[key] = vectors
                self.size += cost
                self._training_size += cost * training
