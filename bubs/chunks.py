"""Gathering a stream into lots, and cutting a lot's result apart again."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import TypeVar

from bubs.arrays import Array

# Lazy calls embed this many tokens at a time: enough rows for speed, and little memory.
CHUNK_TOKENS = 8192

_Item = TypeVar("_Item")


def chunked(
    items: Iterable[_Item], size: Callable[[_Item], int], limit: int = CHUNK_TOKENS
) -> Iterator[list[_Item]]:
    """Gather items until their sizes reach `limit`. An empty item counts as 1."""
    chunk: list[_Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += max(1, size(item))
        if total >= limit:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def chunked_until_error(
    items: Iterable[_Item], size: Callable[[_Item], int]
) -> Iterator[list[_Item]]:
    """Like `chunked`, but if reading the items fails, first yield those that were read."""
    errors: list[Exception] = []

    def readable() -> Iterator[_Item]:
        try:
            yield from items
        except Exception as error:
            errors.append(error)

    yield from chunked(readable(), size)
    if errors:
        raise errors.pop()


def split_rows(array: Array, lengths: Iterable[int]) -> list[Array]:
    """Cut an array into consecutive views of these lengths."""
    return [array[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]
