"""CoNLL files as they come: CoNLL-U, CoNLL-2003, Universal NER and two-column files."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TypeAlias

from bubs.errors import InputFileError
from bubs.files import PathLike
from bubs.text.decoding import read_lines
from bubs.text.spans import has_prefix

_Row: TypeAlias = tuple[int, list[str]]  # A line's number and its cells.

_ROW_ID = re.compile(r"\d+([-.]\d+)?")
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_HEADER = re.compile(r"(?i)(\w+\s+)?(token|word|form)s?\s+(\w+\s+)*\w*(tag|label)s?")
_QUOTED = {'""""': '"', '","': ","}  # As spreadsheets save these two tokens.
_CONLLU_COLUMNS = 10
_SENTENCES_SAMPLED = 50


def read_conll(
    path: PathLike,
    *,
    token_column: int | None = None,
    tag_column: int | None = None,
    encoding: str | None = None,
) -> tuple[list[list[str]], list[list[str]]]:
    """Return a file's sentences and their tags.

    Columns count from 0. By default the token is the first column and the tag the last. Where
    the first column numbers the tokens, the token is the second. The tag is then CoNLL-U's
    universal part of speech, or else the first column of span tags, or else the third.
    """
    pairs = list(iterate_conll(path, token_column, tag_column, encoding))
    if tag_column is None and pairs and all(tokens == tags for tokens, tags in pairs):
        raise InputFileError(
            f"{path} has no column of tags beside its tokens. Separate columns by tabs or spaces."
        )
    return [tokens for tokens, _ in pairs], [tags for _, tags in pairs]


def iterate_conll(
    path: PathLike, token_column: int | None, tag_column: int | None, encoding: str | None
) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each sentence's tokens and tags, in constant memory."""
    blocks = _blocks(path, encoding)
    sample = list(islice(blocks, _SENTENCES_SAMPLED))
    plain = [cells for block in sample for _, cells in block if not cells[0].startswith("#")]
    if not sample:
        return
    plain = plain or [sample[0][0][1]]
    width = len(plain[0])
    numbered = width > 1 and plain[0][0] in ("0", "1", "1-2", "1-3", "0.1")
    numbered = numbered and all(_ROW_ID.fullmatch(cells[0]) for cells in plain)
    numbered = numbered and (width > 2 or len(plain) > 2)
    if token_column is None:
        token_column = int(numbered)
    if tag_column is None:
        tag_column = _numbered_tag_column(plain) if numbered else -1
    for column in (token_column, tag_column):
        if not -width <= column < width:
            raise InputFileError(f"{path} has columns 0 to {width - 1}, but not {column}.")

    for block in chain(sample, blocks):
        tokens: list[str] = []
        tags: list[str] = []
        for number, cells in block:
            if _is_comment(cells, width, numbered, opens_sentence=not tokens):
                continue
            if len(cells) != width:
                raise InputFileError(
                    f"{path}, line {number}: {len(cells)} columns, where the first row has {width}."
                )
            if not (numbered and _RANGE_OR_EMPTY_NODE.fullmatch(cells[0])):
                tokens.append(cells[token_column])
                tags.append(cells[tag_column])
        if tokens:
            yield tokens, tags


def _numbered_tag_column(rows: list[list[str]]) -> int:
    width = len(rows[0])
    if width == _CONLLU_COLUMNS:
        return 3
    for column in range(2, width):
        tags = {cells[column] for cells in rows if len(cells) == width} - {"O"}
        if all(map(has_prefix, tags)):
            return column
    return min(2, width - 1)


def _is_comment(cells: list[str], width: int, numbered: bool, *, opens_sentence: bool) -> bool:
    """Tell a comment from a row whose token is `#` or a hashtag."""
    if not cells[0].startswith("#"):
        return False
    if numbered:
        return True
    return opens_sentence and (len(cells) != width or cells[2:3] == ["="])


def _blocks(path: PathLike, encoding: str | None) -> Iterator[list[_Row]]:
    block: list[_Row] = []
    for number, line in read_lines(path, encoding):
        line = line.strip(" \t\n")
        is_heading = line.startswith("-DOCSTART-") or (number == 1 and _HEADER.fullmatch(line))
        if line.strip() and not is_heading:
            # A token may hold spaces only where tabs separate the columns.
            cells = re.split(r" *\t[ \t]*" if "\t" in line else " +", line)
            block.append((number, [_QUOTED.get(cell, cell) for cell in cells]))
        elif block:
            yield block
            block = []
    if block:
        yield block
