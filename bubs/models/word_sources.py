"""The ways of giving `word_vectors=`."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

from bubs.files import PathLike
from bubs.models.tagger import StaticVectors
from bubs.models.word_vectors import read_word_vectors

WordSource: TypeAlias = PathLike | StaticVectors | Sequence[PathLike | StaticVectors] | None


def listed(source: WordSource) -> list[PathLike | StaticVectors]:
    """Return none, one or several sources as a list."""
    if source is None:
        return []
    sources: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    for each in sources:
        if not isinstance(each, str | os.PathLike | StaticVectors):
            raise TypeError(f"word_vectors must name a file of word vectors, but is {each!r:.80}.")
    return list(sources)


def load_tables(source: WordSource) -> list[StaticVectors]:
    """Read the files among the sources."""
    return [
        each if isinstance(each, StaticVectors) else read_word_vectors(each)
        for each in listed(source)
    ]
