"""Static word vectors, which a tagger can stack on the character models' vectors."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bubs.arrays import Floats
from bubs.errors import InputFileError
from bubs.files import PathLike
from bubs.text.decoding import read_lines


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    """A table with a row per word. Its last row is for unknown words."""

    rows: dict[str, int]
    table: Floats

    @property
    def dim(self) -> int:
        return int(self.table.shape[1])

    def look_up(self, tokens: Iterable[str]) -> Floats:
        """Try each word as it is, in lower case, and then with its digits as `#` and as `0`."""
        return self.table[[self._row(token) for token in tokens]]

    def _row(self, token: str) -> int:
        if token in self.rows:
            return self.rows[token]
        lower = token.lower()
        forms = lower, re.sub(r"\d", "#", lower), re.sub(r"\d", "0", lower)
        return next((self.rows[form] for form in forms if form in self.rows), -1)


def read_word_vectors(path: PathLike, encoding: str | None = None) -> WordVectors:
    """Read a text file of GloVe's or word2vec's. Unknown words get zeros."""
    rows: dict[str, int] = {}
    vectors: list[Floats] = []
    for number, line in read_lines(path, encoding):
        cells = re.split("[ \t]+", line.strip(" \t\n"))
        is_header = not vectors and len(cells) == 2 and all(map(str.isdigit, cells))
        if is_header or not line.strip():
            continue
        dim = len(vectors[0]) if vectors else max(1, len(cells) - 1)
        try:
            vector = np.array(cells[-dim:], np.float32)
        except ValueError:
            vector = np.array([np.nan], np.float32)
        if len(cells) <= dim or not np.isfinite(vector).all():
            raise InputFileError(f"{path}, line {number}: expected a word and {dim} numbers.")
        # A few of GloVe's words contain spaces.
        rows.setdefault(" ".join(cells[:-dim]), len(vectors))
        vectors.append(vector)
    if not vectors:
        raise InputFileError(f"{path} holds no word vectors.")
    return WordVectors(rows, np.stack([*vectors, np.zeros_like(vectors[0])]))
