"""Add columns to a teacher's targets that stress what tells one kind of name from another.

Names are an eighth of the tokens, so the plain targets spend little of the loss on them. No labels
are used: the columns are the leading principal components of the capitalized tokens' own targets.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from bubs.arrays import Array
from bubs.files import replacing

COMPONENTS = 32
STRESS = 8  # How many times more an error in these columns counts.
NAMES_FOR_COMPONENTS = 100_000


def find_names(sentences: list[list[str]]) -> Array:
    """Flag each capitalized token, but a sentence's first only if it is usually capitalized."""
    within = Counter(token for tokens in sentences for token in tokens[1:])
    return np.array(
        [
            token[0].isupper() and (index > 0 or within[token] >= within[token.lower()])
            for tokens in sentences
            for index, token in enumerate(tokens)
        ]
    )


def write_name_targets(text: Path, targets: Path, output: Path) -> None:
    """Copy `targets` to `output` with the added columns, which are zero for other tokens."""
    is_name = find_names([line.split() for line in text.read_text("utf-8").split("\n")])
    plain = np.load(targets, mmap_mode="r")
    names = plain[is_name].astype(np.float32)
    names -= names.mean(0)
    axes = np.linalg.eigh(np.cov(names[:NAMES_FOR_COMPONENTS].T))[1][:, -COMPONENTS:]
    added = np.zeros((len(plain), COMPONENTS), np.float16)
    added[is_name] = names @ axes * np.sqrt(STRESS)
    with replacing(output) as temporary, temporary.open("wb") as file:
        np.save(file, np.hstack([plain, added]))
