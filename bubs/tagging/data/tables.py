"""Tokens with tags, from a row per sentence as on Hugging Face, or from a row per token."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from bubs.errors import InputFileError, warn
from bubs.tagging.data.settings import NUMBER, Placed, Sentences, Settings

TOKEN_NAME = re.compile(r"(?i)(token|word|form)s?")
SENTENCE_NAME = re.compile(r"(?i)sent(ence)?[ _-]*(#|id|idx|index|no\.?|num|number)?")
_DOCUMENT_NAME = re.compile(r"(?i)doc(ument)?[ _-]*(#|id|idx|index)?")
# Entities come before parts of speech.
_TAG_NAMES = (
    r"(ner?|entity|bio|iob2?)([ _-]?(tag|label)s?)?",
    r"(tag|label)s?",
    r"u?pos([ _-]?tags?)?",
)


def has_tokens(record: Any, settings: Settings) -> bool:
    """Whether a record has tokens, or is one, and is not a text with spans."""
    if not isinstance(record, Mapping) or ("text" in record and {"spans", "ents"} & record.keys()):
        return False
    has_sentence = "text" not in record and any(map(SENTENCE_NAME.fullmatch, map(str, record)))
    if has_sentence or settings.token_column in record:
        return True
    values = [value for name, value in record.items() if _is_list(value) and len(value)]
    has_spans = any(_is_list(value[0]) or isinstance(value[0], Mapping) for value in values)
    return any(TOKEN_NAME.fullmatch(str(name)) for name in record) and not (
        "text" in record and has_spans
    )


def read_rows(
    rows: Sequence[Placed], source: str, settings: Settings, features: Mapping[str, Sequence[str]]
) -> Sentences:
    """`features` has the names of each column's numbers, where the data declares them."""
    names = list(map(str, rows[0][1]))
    token = _column(names, settings.token_column, [TOKEN_NAME.pattern, "text"], source, "token")
    tag = _column(names, settings.tag_column, _TAG_NAMES, source, "tag")
    if tag == token:
        raise InputFileError(f"{source} has its tokens under {tag!r}. Choose from {names}.")
    if settings.tag_names is None:
        settings = replace(settings, tag_names=features.get(tag))
    marks = [
        name for name in names if SENTENCE_NAME.fullmatch(name) or _DOCUMENT_NAME.fullmatch(name)
    ]
    sentences: list[list[str]] = []
    tags: list[list[str]] = []
    current: dict[str, str] = {}
    for place, row in rows:
        fields: Any = row if isinstance(row, Mapping) else {}
        tokens, labels = fields.get(token), fields.get(tag)
        is_new = True
        if not _is_list(tokens):
            if not any(map(SENTENCE_NAME.fullmatch, marks)):
                raise InputFileError(
                    f"{place}: expected a list of tokens, or a column such as sentence_id."
                )
            # A sentence's mark may stand on its first row only.
            marked = {name: str(row[name]) for name in marks if not _is_blank(row.get(name))}
            is_new, current = current | marked != current or not sentences, current | marked
            if not current:
                raise InputFileError(f"{place}: the first sentence has no mark under {marks}.")
            tokens, labels = [tokens], [labels]
        if not _is_list(labels) or len(labels) != len(tokens):
            count = len(labels) if _is_list(labels) else "no list of"
            raise InputFileError(
                f"{place}: each token under {token!r} needs a tag under {tag!r}, but there are "
                f"{len(tokens)} tokens and {count} tags."
            )
        if any(map(_is_blank, [*tokens, *labels])):
            raise InputFileError(
                f"{place}: a token under {token!r} or a tag under {tag!r} is blank. If pandas read "
                'the data, it took a word such as "null" for a blank: use keep_default_na=False.'
            )
        if is_new:
            sentences.append([])
            tags.append([])
        sentences[-1] += map(str, tokens)
        tags[-1] += settings.named(labels, place)
    if settings.tag_names is None and any(tags) and all(map(NUMBER.fullmatch, chain(*tags))):
        raise InputFileError(
            f"{source} has numbers as its tags. Name them in order, with `tag_names=`."
        )
    return sentences, tags


def _column(
    names: list[str], given: int | str | None, patterns: Sequence[str], source: str, role: str
) -> str:
    if given is None:
        found = [
            name for each in patterns for name in names if re.fullmatch(each, name.strip(), re.I)
        ]
    else:
        found = [name for at, name in enumerate(names) if given in (at, at - len(names), name)]
    if not found:
        raise InputFileError(
            f"{source} has no column of {role}s. Choose `{role}_column=` from {names}."
        )
    if role == "tag" and len(found) > 1:
        warn(f"{source} has tags in {found}. {found[0]!r} is taken. Choose with `tag_column=`.")
    return found[0]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _is_blank(value: Any) -> bool:
    """pandas has NaN or NA for a blank cell."""
    return value == "" if isinstance(value, str) else str(value) in ("None", "nan", "<NA>")
