"""Sets development sentences aside, where the user gives none."""

from collections import Counter

import numpy as np

from bubs.errors import TrainingError
from bubs.tagging.data.reader import Sentences

HELD_OUT_SHARE = 0.1


def hold_out(data: Sentences, seed: int) -> tuple[Sentences, Sentences]:
    """Return the data without a tenth of its distinct sentences, and those.

    A tag's last example is never taken.
    """
    sentences, tags = data
    rows_by_sentence: dict[tuple[str, ...], list[int]] = {}
    for row, tokens in enumerate(sentences):
        if tokens:
            rows_by_sentence.setdefault(tuple(tokens), []).append(row)
    groups = list(rows_by_sentence.values())
    group_tags = [{tag for row in rows for tag in tags[row]} for rows in groups]
    groups_left = Counter(tag for tag_set in group_tags for tag in tag_set)
    held_groups: list[list[int]] = []
    for group in np.random.default_rng(seed).permutation(len(groups)):
        has_last_example = any(groups_left[tag] == 1 for tag in group_tags[group])
        if len(held_groups) < HELD_OUT_SHARE * len(groups) and not has_last_example:
            groups_left.subtract(group_tags[group])
            held_groups.append(groups[group])
    if not held_groups:
        raise TrainingError(
            "No sentence can be held out to score the epochs on, as each has a tag that no other "
            "has. Add sentences, or pass `dev=`, which may be the same data."
        )
    held_rows = {row for rows in held_groups for row in rows}

    def part(is_held: bool) -> Sentences:
        rows = [row for row in range(len(sentences)) if (row in held_rows) == is_held]
        return [sentences[row] for row in rows], [tags[row] for row in rows]

    return part(False), part(True)
