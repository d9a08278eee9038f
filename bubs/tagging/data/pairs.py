"""Tokens and tags in plain lists: `(sentences, tags)`, or a `(tokens, tags)` pair per sentence."""

from collections.abc import Sequence
from typing import Any

from bubs.tagging.data.annotations import is_list
from bubs.tagging.data.corpus import Corpus
from bubs.tagging.data.settings import Settings
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.tokens import check_sentences


def read_pairs(items: Sequence[Any], is_tuple: bool, role: str, settings: Settings) -> Corpus:
    """Read either form. `is_tuple` is whether the user's `items` were one."""
    are_pairs = all(map(_is_tokens_and_tags, items))
    if are_pairs and (len(items) != 2 or _are_two_sentences(items, is_tuple, role)):
        sentences, tags = [tokens for tokens, _ in items], [row for _, row in items]
    elif len(items) == 2:
        sentences, tags = items
    else:
        raise TypeError(
            f"The {role} data must be files, dicts of a text and its spans, a table, spaCy's Docs, "
            "a pair (sentences, tags), or pairs (tokens, tags) with a tag for each token."
        )
    if settings.tag_names is not None:
        tags = [settings.named(row, f"The {role} data") for row in tags]
    return _checked(sentences, tags, role)


def _is_tokens_and_tags(item: Any) -> bool:
    if not is_list(item) or len(item) != 2:
        return False
    tokens, tags = item
    return is_list(tokens) and is_list(tags) and len(tokens) == len(tags)


def _are_two_sentences(items: Sequence[Any], is_tuple: bool, role: str) -> bool:
    """Tell `[(tokens, tags), (tokens, tags)]` from `(sentences, tags)` of two sentences."""
    (first, second), (third, last) = items
    if len(first) != len(third):
        return True
    # In both forms the last list holds tags, and so does one of the two in the middle.
    known = {str(tag) for tag in last}
    second_count, third_count = _count_tags(second, known), _count_tags(third, known)
    if second_count != third_count:
        return second_count > third_count
    are_tuples = all(isinstance(item, tuple) for item in items)
    if is_tuple != are_tuples:
        return are_tuples
    raise ValueError(
        f"The {role} data could be (sentences, tags), or two pairs (tokens, tags). Write it as "
        '[{"tokens": [...], "tags": [...]}, ...].'
    )


def _count_tags(values: Sequence[Any], known: set[str]) -> int:
    return sum(
        not isinstance(value, str)
        or value in known
        or value == "O"
        or (len(value) > 2 and TagScheme.of([value]).name != PLAIN)
        for value in values
    )


def _checked(sentences: Any, tags: Any, role: str) -> Corpus:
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
    for number, (tokens, row) in enumerate(zip(sentences, tags, strict=True)):
        if len(tokens) != len(row):
            raise ValueError(
                f"Sentence {number} of the {role} data has {len(tokens)} tokens, "
                f"but {len(row)} tags."
            )
    return Corpus(sentences, tags)
