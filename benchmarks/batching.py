"""Batches for the systems that do not make their own."""

import re
from collections.abc import Callable, Iterable
from typing import Any


def in_batches(
    run: Callable[[list[list[str]]], Iterable[Any]],
    batch_size: int,
    sort: bool,
    sentences: list[list[str]],
) -> list[Any]:
    """Run batches, the longest sentences first with `sort`, and return results in order."""
    order = list(range(len(sentences)))
    if sort:
        order.sort(key=lambda row: -len(" ".join(sentences[row])))
    vectors: dict[int, Any] = {}
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        vectors.update(zip(rows, run([sentences[row] for row in rows]), strict=True))
    return [vectors[row] for row in range(len(sentences))]


def as_text(tokens: list[str]) -> str:
    """Join tokens as a writer would, with no space before punctuation and clitics."""
    return re.sub(r" (?=[.,;:!?%)]|n't\b|'s\b)|(?<=[($]) ", "", " ".join(tokens))
