"""Static word vectors, which a tagger can stack on the character models' vectors."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bubs.arrays import Array, Floats, Integers
from bubs.errors import InputFileError, ModelFileError
from bubs.files import PathLike
from bubs.models.parts import checked_array
from bubs.readers.word_vectors import read_vector_rows


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    """A table with a row per word. Its last row is for unknown words."""

    rows: dict[str, int]
    table: Floats
    look_ups: ClassVar[int] = 1  # How many rows make a token's vector.

    @property
    def dim(self) -> int:
        return int(self.table.shape[1])

    def rows_of(self, tokens: Iterable[str]) -> Integers:
        """Try each word as it is, in lower case, and then with its digits as `#` and as `0`."""
        return np.fromiter(map(self._row, tokens), np.int64)

    def look_up(self, tokens: Iterable[str]) -> Floats:
        """Return a vector for each token."""
        return self.table[self.rows_of(tokens)]

    def pack(self, index: int) -> tuple[Any, dict[str, Array]]:
        """Return its entry in the header of a tagger's file, and its arrays there."""
        return self.rows, {f"words{index}": self.table}

    def to_config(self) -> dict[str, Any]:
        """Return all but the vectors, as plain JSON for a Keras layer."""
        # One string, because Keras would visit each of several hundred thousand entries.
        return {"shape": list(self.table.shape), "rows": json.dumps(self.rows)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], table: Floats) -> "WordVectors":
        """Undo `to_config`."""
        return cls(json.loads(config["rows"]), table)

    def _row(self, token: str) -> int:
        if token in self.rows:
            return self.rows[token]
        lower = token.lower()
        forms = lower, re.sub(r"\d", "#", lower), re.sub(r"\d", "0", lower)
        return next((self.rows[form] for form in forms if form in self.rows), len(self.table) - 1)


def checked_words(rows: dict[str, int], arrays: Mapping[str, Array], name: str) -> WordVectors:
    """Pair words with a table, checking that each has a row in it."""
    table = checked_array(arrays, name, None, None)
    if set(map(type, rows)) - {str} or set(map(type, rows.values())) - {int}:
        raise ModelFileError("its word list does not pair words with rows")
    if rows and not 0 <= min(rows.values()) <= max(rows.values()) < len(table):
        raise ModelFileError("a word has no row among the word vectors")
    return WordVectors(rows, table)


def read_word_vectors(path: PathLike, encoding: str | None = None) -> WordVectors:
    """Read a table of word vectors, to pass as `word_vectors=`. Unknown words get zeros.

    Args:
        path: A file as GloVe, word2vec or fastText publish them: text or word2vec's binary layout,
            plain, compressed or zipped. `"glove.6B.zip/glove.6B.50d.txt"` names one of several.
        encoding: The words' encoding, by default UTF-8.

    Returns:
        The table. Its `dim` is its width, and `look_up(tokens)` returns their vectors.

    Raises:
        FileNotFoundError: There is no such file.
        InputFileError: The file holds no table. A few broken rows only get a warning.
    """
    rows: dict[str, int] = {}
    vectors: list[Floats] = []
    for word, vector in read_vector_rows(path, encoding):
        rows.setdefault(word, len(vectors))
        vectors.append(vector)
    if not vectors:
        raise InputFileError(f"{path} holds no word vectors.")
    return WordVectors(rows, np.stack([*vectors, np.zeros_like(vectors[0])]))
