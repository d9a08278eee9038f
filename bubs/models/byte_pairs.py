"""Byte-pair vectors: a token gets those of its first piece and its last, side by side."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bubs.arrays import Array, Floats, Integers
from bubs.errors import ModelFileError, needs_extra
from bubs.models.parts import checked_array


@dataclass(frozen=True, eq=False, repr=False)
class BytePairVectors:
    """A SentencePiece model, and a table with a row per piece. Its last row is for blank tokens."""

    model: bytes
    table: Floats
    zeroes_digits: bool = True
    look_ups: ClassVar[int] = 2  # How many rows make a token's vector.

    def __reduce__(self) -> tuple[Any, ...]:
        return BytePairVectors, (self.model, self.table, self.zeroes_digits)

    @property
    def dim(self) -> int:
        return self.look_ups * int(self.table.shape[1])

    @cached_property
    def processor(self) -> Any:
        """SentencePiece's own splitter, which also normalizes the text as its model says."""
        return _processor(self.model)

    @property
    def pieces(self) -> list[str]:
        """The pieces, in the order of their rows."""
        return [self.processor.id_to_piece(row) for row in range(len(self.table) - 1)]

    @property
    def scores(self) -> Floats:
        """Each piece's score. Of two merges, the one with the higher score comes first."""
        rows = range(len(self.table) - 1)
        return np.array([self.processor.get_score(row) for row in rows], np.float32)

    def prepare(self, token: str) -> str:
        """Return the text that is split: in lower case, and perhaps with each digit as `0`."""
        return (re.sub(r"\d", "0", token) if self.zeroes_digits else token).lower()

    def rows_of(self, tokens: Iterable[str]) -> Integers:
        """Return the rows of each token's first piece and last piece, as `(tokens, 2)`."""
        tokens = list(tokens)
        ends = {token: self._ends(token) for token in set(tokens)}
        return np.array([ends[token] for token in tokens], np.int64).reshape(-1, 2)

    def look_up(self, tokens: Iterable[str]) -> Floats:
        """Return a vector for each token."""
        return self.table[self.rows_of(tokens)].reshape(-1, self.dim)

    def pack(self, index: int) -> tuple[Any, dict[str, Array]]:
        """Return its entry in the header of a tagger's file, and its arrays there."""
        model = np.frombuffer(self.model, np.uint8)
        arrays: dict[str, Array] = {f"words{index}": self.table, f"pieces{index}": model}
        return ["byte pairs", self.zeroes_digits], arrays

    def to_config(self) -> dict[str, Any]:
        """Return all but the vectors, as plain JSON for a Keras layer."""
        return {
            "shape": list(self.table.shape),
            "sentencepiece": base64.b64encode(self.model).decode(),
            "zeroes_digits": self.zeroes_digits,
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any], table: Floats) -> "BytePairVectors":
        """Undo `to_config`."""
        return cls(base64.b64decode(config["sentencepiece"]), table, config["zeroes_digits"])

    def _ends(self, token: str) -> tuple[int, int]:
        text = self.prepare(token).encode("utf-8", "surrogatepass")
        rows = (token.strip() and self.processor.encode(text)) or [len(self.table) - 1]
        return rows[0], rows[-1]


def count_pieces(model: bytes) -> int:
    """Return the number of pieces in a SentencePiece model."""
    return int(_processor(model).get_piece_size())


def checked_byte_pairs(
    model: bytes, zeroes_digits: bool, arrays: Mapping[str, Array], name: str
) -> BytePairVectors:
    """Pair a SentencePiece model with a table, checking that each piece has a row in it."""
    table = checked_array(arrays, name, count_pieces(model) + 1, None)
    return BytePairVectors(model, table, zeroes_digits)


def _processor(model: bytes) -> Any:
    with needs_extra("bytepair"):
        import sentencepiece

    if not model:
        raise ModelFileError("its SentencePiece model is empty")
    return sentencepiece.SentencePieceProcessor(model_proto=model)
