"""English sentences to measure with when the user gives none."""

import re
from pydoc_data.topics import topics

from bubs.text.tokens import tokenize


def sample_sentences(count: int) -> list[list[str]]:
    """Return up to `count` different sentences of prose from Python's built-in reference."""
    found: dict[str, list[str]] = {}
    for topic in topics.values():
        for paragraph in re.findall(r"(?m)^[A-Z].*(?:\n\w.*)+\.$", topic):
            for tokens in tokenize(" ".join(paragraph.split())).token_lists():
                found[" ".join(tokens)] = tokens
        if len(found) >= count:
            break
    return list(found.values())[:count]
