"""Tagged sentences, from any of the forms that users have them in."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from bubs.errors import TrainingError, require_one_of, warn
from bubs.files import PathLike, user_path
from bubs.tagging.data.files import read_paths
from bubs.tagging.data.objects import is_record, read_objects
from bubs.tagging.data.settings import Sentences as Sentences
from bubs.tagging.data.settings import Settings
from bubs.tagging.data.spacy_docs import docs_in
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.tags.sequences import TagLists, scheme_of, well_formed
from bubs.text.tokenizers import SPLITS, TOKENIZERS
from bubs.text.tokens import check_sentences

Tagged: TypeAlias = PathLike | Iterable[Any] | tuple[Sequence[Sequence[str]], TagLists]

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class TaggedReader(Settings):
    """Reads tagged data with these settings."""

    def __post_init__(self) -> None:
        require_one_of(TOKENIZERS, tokenizer=self.tokenizer)
        require_one_of(SPLITS, split=self.split)
        names = self.tag_names
        if isinstance(names, str) or (isinstance(names, Mapping) and 0 not in names):
            raise TypeError("tag_names must list the names in order, as in ['O', 'B-PER'].")

    def read(self, data: Tagged, role: str) -> Sentences:
        """Return the sentences and tags of files, folders, records or a pair, checked."""
        data = docs_in(data) if hasattr(data, "get_docs") else data
        is_table = hasattr(data, "columns") or hasattr(data, "features")
        is_one = (
            isinstance(data, str | os.PathLike) or is_record(data) or not isinstance(data, Iterable)
        )
        items: list[Any] = [] if is_table else [data] if is_one else list(data)  # type: ignore[arg-type]
        if items and all(isinstance(item, str | os.PathLike) for item in items):
            parts = list(read_paths(list(map(user_path, items)), self))
            items = [[row for part in parts for row in part[side]] for side in (0, 1)]
        elif all(map(is_record, items)):
            items = list(read_objects(data if is_table else items, f"the {role} data", self))
        elif len(items) != 2:
            raise TypeError(
                f"The {role} data must be files, dicts of a text and its spans, a table, spaCy's "
                "Docs, or a pair (sentences, tags)."
            )
        elif self.tag_names is not None:
            items[1] = [self.named(row, f"The {role} data") for row in items[1]]
        sentences, tags = _checked(items[0], items[1], role)
        if role == "training" and set(chain(*tags)) == {"O"}:
            warn("The training data has no spans: every tag is O.")
        return sentences, tags


def tokenizer_for(sentences: list[list[str]]) -> str:
    """Return the tokenizer for a tagger that learns from these, where none is named."""
    return "characters" if all(len(token) == 1 for token in chain(*sentences)) else "segtok"


def hold_out(data: Sentences, seed: int) -> tuple[Sentences, Sentences]:
    """Set a tenth of the distinct sentences aside, but never a tag's last example."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, tokens in enumerate(data[0]):
        groups.setdefault(tuple(tokens), []).append(row)
    groups.pop((), None)
    rows_of = list(groups.values())
    tags_of = [{tag for row in rows for tag in data[1][row]} for rows in rows_of]
    left = Counter(tag for tags in tags_of for tag in tags)
    held: list[list[int]] = []
    for group in np.random.default_rng(seed).permutation(len(rows_of)):
        if len(held) < HELD_OUT_SHARE * len(rows_of) and all(left[t] > 1 for t in tags_of[group]):
            left.subtract(tags_of[group])
            held.append(rows_of[group])
    if not held:
        raise TrainingError(
            "No sentence can be held out to choose the best epoch, as each has a tag that no other "
            "has. Add sentences, or pass `dev=`, which may be the same data."
        )
    aside = {row for rows in held for row in rows}

    def part(is_aside: bool) -> Sentences:
        rows = [row for row in range(len(data[0])) if (row in aside) == is_aside]
        return [data[0][row] for row in rows], [data[1][row] for row in rows]

    return part(False), part(True)


def in_scheme_of(
    tags: TagLists, known: Sequence[str], scheme: str | None, known_scheme: str | None
) -> list[list[str]]:
    """Write new data's tags as a tagger with these tags would."""
    theirs, ours = scheme_of(tags, scheme or known_scheme), TagScheme.of(known, known_scheme)
    found = {tag for row in tags for tag in row}
    if (theirs.name == PLAIN) == (ours.name == PLAIN) or found <= set(known):
        return (
            [list(row) for row in tags]
            if ours.name == PLAIN or known_scheme
            else well_formed(tags, known, scheme)
        )
    if ours.name == PLAIN:
        # Corrected output of `bubs tag` has a span for each token that got a tag.
        bare = {tag: theirs.split(tag)[1] or "O" for tag in found}
        if set(bare.values()) & set(known) - {"O"}:
            return [[bare[tag] for tag in row] for row in tags]
    raise TrainingError(
        f"The tagger to start from has {ours.name} tags, but the data has {theirs.name} ones, such "
        f"as {min(found - set(known))!r}. For another task, train a new head with `model=`."
    )


def _checked(sentences: Any, tags: Any, role: str) -> Sentences:
    sentences = check_sentences(sentences)
    try:
        tags = check_sentences(tags)
    except TypeError as error:
        raise TypeError(
            f"The {role} data needs a list of string tags per sentence. "
            "Name numbers with `tag_names=`."
        ) from error
    if len(sentences) != len(tags):
        raise ValueError(
            f"The {role} data has {len(sentences)} sentences, but tags for {len(tags)}."
        )
    for row, (tokens, labels) in enumerate(zip(sentences, tags, strict=True)):
        if len(tokens) != len(labels):
            raise ValueError(
                f"Sentence {row} of the {role} data has {len(tokens)} tokens, "
                f"but {len(labels)} tags."
            )
    if not any(sentences):
        raise ValueError(f"The {role} data has no tokens.")
    return sentences, tags
