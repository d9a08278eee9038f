"""Tokens with tags, from a row per sentence as on Hugging Face, or from a row per token."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from bubs.errors import InputFileError, warn
from bubs.tagging.data.annotations import is_list
from bubs.tagging.data.corpus import Corpus, Placed
from bubs.tagging.data.settings import NUMBER, Settings

ClassNames: TypeAlias = Mapping[str, Sequence[str] | None]  # For each column of numbers.

TOKEN_NAME = re.compile(r"(?i)(token|word|form)s?")
SENTENCE_NAME = re.compile(r"(?i)sent(ence)?[ _-]*(#|id|idx|index|no\.?|num|number)?")
_DOCUMENT_NAME = re.compile(r"(?i)doc(ument)?[ _-]*(#|id|idx|index)?")
_TOKEN_NAMES = (TOKEN_NAME.pattern, "text", "sentences?")
# Entities come before parts of speech.
_TAG_NAMES = (
    r"(ner?|entity|bio|iob2?)([ _-]?(tag|label)s?)?",
    r"((word|token)[ _-]?)?(tag|label)s?",
    r"u?pos([ _-]?tags?)?",
)
# An item of a list as JSON, Python or NumPy prints it. NumPy leaves out the commas.
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+""")


def token_columns(names: Sequence[str], settings: Settings) -> list[str]:
    """Return the columns that could hold the tokens, the likeliest first."""
    return _columns(names, settings.token_column, _TOKEN_NAMES)


def tag_columns(names: Sequence[str], settings: Settings) -> list[str]:
    """Return the columns that could hold the tags, the likeliest first."""
    return _columns(names, settings.tag_column, _TAG_NAMES)


def read_rows(
    rows: Sequence[Placed], source: str, settings: Settings, class_names: ClassNames
) -> Corpus:
    """Read a table's rows, which are dicts. All are sentences, or all are tokens."""
    names = [str(name) for name in rows[0][1]]
    token_column, tag_column = _choose_columns(names, source, settings)
    if settings.tag_names is None:
        settings = replace(settings, tag_names=class_names.get(tag_column))
    rows = [(place, row if isinstance(row, Mapping) else {}) for place, row in rows]
    cells: list[tuple[Any, Any]] = [(row.get(token_column), row.get(tag_column)) for _, row in rows]
    if has_a_sentence_per_row(cells):
        starts = [True] * len(rows)
        token_cells = _as_lists([tokens for tokens, _ in cells], r"\S+")
        tag_cells = _as_lists([tags for _, tags in cells], r"[^\s,]+")
        cells = list(zip(token_cells, tag_cells, strict=True))
    else:
        others = [name for name in names if name != token_column]
        starts = list(_sentence_starts(rows, others))
        cells = [([token], [tag]) for token, tag in cells]

    corpus = Corpus()
    for (place, _), (tokens, tags), starts_sentence in zip(rows, cells, starts, strict=True):
        _check_row(place, tokens, tags, token_column, tag_column)
        if starts_sentence:
            corpus.sentences.append([])
            corpus.tags.append([])
        corpus.sentences[-1] += map(str, tokens)
        corpus.tags[-1] += settings.named(tags, place)
    are_numbers = any(corpus.tags) and all(map(NUMBER.fullmatch, chain(*corpus.tags)))
    if settings.tag_names is None and are_numbers:
        raise InputFileError(
            f"{source} has numbers as its tags. Name them in order, with `tag_names=`."
        )
    return corpus


def has_a_sentence_per_row(cells: Sequence[tuple[Any, Any]]) -> bool:
    """Whether `(tokens, tags)` cells hold lists. In CSV those are text: printed, or spaced."""
    if any(is_list(tokens) for tokens, _ in cells):
        return True

    def is_sentence(tokens: str, tags: str) -> bool:
        is_printed = _is_printed_list(tokens) and _is_printed_list(tags)
        return is_printed or (len(tokens.split()) > 1 and bool(re.search(r"\S[\s,]+\S", tags)))

    return 2 * sum(is_sentence(str(tokens), str(tags)) for tokens, tags in cells) >= len(cells)


def _choose_columns(names: Sequence[str], source: str, settings: Settings) -> tuple[str, str]:
    tokens, tags = token_columns(names, settings), tag_columns(names, settings)
    for role, columns in (("token", tokens), ("tag", tags)):
        if not columns:
            raise InputFileError(
                f"{source} has no column of {role}s. Choose `{role}_column=` from {names}."
            )
    if tags[0] == tokens[0]:
        raise InputFileError(f"{source} has its tokens under {tags[0]!r}. Choose from {names}.")
    if len(tags) > 1:
        warn(f"{source} has tags in {tags}. {tags[0]!r} is taken. Choose with `tag_column=`.")
    return tokens[0], tags[0]


def _columns(names: Sequence[str], chosen: int | str | None, patterns: Sequence[str]) -> list[str]:
    if chosen is not None:
        return [name for at, name in enumerate(names) if chosen in (at, at - len(names), name)]
    return [
        name for pattern in patterns for name in names if re.fullmatch(pattern, name.strip(), re.I)
    ]


def _sentence_starts(rows: Sequence[Placed], names: Sequence[str]) -> Iterator[bool]:
    """Yield whether each token starts a sentence, whose mark may stand on its first row only."""
    if not any(map(SENTENCE_NAME.fullmatch, names)):
        raise InputFileError(
            f"{rows[0][0]}: expected a list of tokens, or a column such as sentence_id."
        )
    columns = [
        name for name in names if SENTENCE_NAME.fullmatch(name) or _DOCUMENT_NAME.fullmatch(name)
    ]
    current: dict[str, str] = {}
    for place, row in rows:
        marks = current | {name: str(row[name]) for name in columns if not _is_blank(row.get(name))}
        if not marks:
            raise InputFileError(f"{place}: the first sentence has no mark under {columns}.")
        yield marks != current
        current = marks


def _check_row(place: str, tokens: Any, tags: Any, token_column: str, tag_column: str) -> None:
    if not is_list(tokens):
        raise InputFileError(f"{place}: expected a list of tokens under {token_column!r}.")
    if not is_list(tags) or len(tags) != len(tokens):
        count = len(tags) if is_list(tags) else "no list of"
        raise InputFileError(
            f"{place}: each token under {token_column!r} needs a tag under {tag_column!r}, but "
            f"there are {len(tokens)} tokens and {count} tags."
        )
    if any(map(_is_blank, [*tokens, *tags])):
        raise InputFileError(
            f"{place}: a token under {token_column!r} or a tag under {tag_column!r} is blank. If "
            'pandas read the data, it took a word such as "null" for a blank: use '
            "keep_default_na=False."
        )


def _is_printed_list(cell: str) -> bool:
    return cell.strip().startswith("[") and cell.strip().endswith("]")


def _as_lists(column: Sequence[Any], spaced_item: str) -> list[Any]:
    """Read all of a column's cells in one way. One that holds no such list stays as it is."""
    if not all(isinstance(cell, str) for cell in column if not _is_blank(cell)):
        return list(column)
    if 2 * sum(_is_printed_list(str(cell)) for cell in column) >= len(column):
        return [_parse_printed_list(str(cell)) for cell in column]
    return [re.findall(spaced_item, cell) if isinstance(cell, str) else cell for cell in column]


def _parse_printed_list(cell: str) -> list[str] | str:
    if not _is_printed_list(cell):
        return cell
    items = _LIST_ITEM.findall(cell.strip()[1:-1])
    if "..." in items:  # NumPy has shortened the list.
        return cell
    try:
        return [_unquoted(item) if item[0] in "'\"" else item for item in items]
    except (SyntaxError, ValueError):
        return cell


def _unquoted(literal: str) -> str:
    # JSON writes an emoji as two escapes, which Python's literals leave apart.
    return str(ast.literal_eval(literal)).encode("utf-16", "surrogatepass").decode("utf-16")


def _is_blank(value: Any) -> bool:
    """pandas has NaN or NA for a blank cell."""
    return value == "" if isinstance(value, str) else str(value) in ("None", "nan", "<NA>")
