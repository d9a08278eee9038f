"""CoNLL files as they come: two columns, CoNLL-2000 to -2012, CoNLL-U and their relatives."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from bubs.errors import InputFileError, warn
from bubs.files import PathLike
from bubs.readers.conll_layout import ROW_ID, Cells, Layout, find_layout, is_header
from bubs.readers.decoding import read_lines
from bubs.tags.schemes import PLAIN, TagScheme, are_brackets, from_brackets

_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_COLUMN_NAMES = re.compile(r"#\s*global\.columns\s*=(.*)")
_COMMENT = re.compile(r"#+(\s|begin |end )|#\S+\s*=")
_SURE_COMMENT = re.compile(r"(# ?\S+( \S+)? = |#(begin|end) doc)[^\t]*")
_HASHTAG = re.compile(r"#+[^#\s]\S*")
_MARKUP = re.compile(r"</?[A-Za-z][^<>\t]*>")
_LABEL_STUDIO_ROW = re.compile(r"(\S+) (-X-) (_) (\S.*)")  # Its labels may hold spaces.
_WEBANNO = re.compile(r"#FORMAT=WebAnno")
_QUOTED = {'""""': '"', '","': ","}  # As spreadsheets save these two tokens.
_LONG_SENTENCE = 1000


class _Row(NamedTuple):
    number: int
    line: str
    cells: Cells


def read_conll(
    path: PathLike,
    *,
    token_column: int | None = None,
    tag_column: int | None = None,
    encoding: str | None = None,
) -> tuple[list[list[str]], list[list[str]]]:
    """Read a CoNLL file, which has a row per token and a blank line after each sentence.

    Columns that you do not choose are taken from the file's header, or else from a standard layout
    such as CoNLL-U. Failing those, the token is the first column that does not number the rows,
    and the tag is in a column of span tags, or else in the last (in numbered rows, the third). A
    warning says so if other columns could have been meant.

    Args:
        path: The file, which may be compressed.
        token_column: The column of the tokens, counted from 0.
        tag_column: The column of the tags, counted from 0.
        encoding: The file's encoding. By default it is detected.

    Returns:
        Two lists with an entry per sentence: its tokens, and their tags.

    Raises:
        InputFileError: A row lacks its token or its tag. The message names the line.
    """
    layout, sentences = _read(path, token_column, tag_column, encoding, None)
    pairs = list(sentences)
    tokens = [sentence for sentence, _ in pairs]
    tags = [row for _, row in pairs]
    if _are_whole_sentences(tokens, tags):
        raise InputFileError(
            f"{path} has a whole sentence in each row, but CoNLL has a row per token. Put a header "
            "such as `tokens` and `tags` above the columns, and end the file's name in .tsv."
        )
    if layout and tag_column is None and tokens == tags:
        raise InputFileError(
            f"{path} has no column of tags beside its tokens. Separate columns by tabs or spaces."
        )
    if layout and layout.others:
        shown = (
            f"{at} ({', '.join(repr(tag[:20]) for tag, _ in layout.values[at].most_common(3))})"
            for at in sorted([layout.tag_column, *layout.others])
        )
        warn(
            f"{path} may have its tags in column {' or '.join(shown)}. Column {layout.tag_column} "
            "is taken, counting from 0. Choose with `tag_column=`."
        )
    if are_brackets(set(chain(*tags))):
        tags = list(map(from_brackets, tags))
    return tokens, _from_attributes(tags)


def conll_tokens(path: PathLike, encoding: str | None, sampled: int) -> Iterator[list[str]]:
    """Yield each sentence's tokens. The first `sampled` sentences decide the layout."""
    return (tokens for tokens, _ in _read(path, None, None, encoding, sampled)[1])


def _are_whole_sentences(tokens: list[list[str]], tags: list[list[str]]) -> bool:
    """Whether most tokens are several words, each with as many words as its tag."""
    pairs = list(zip(chain(*tokens), chain(*tags), strict=True))
    return 2 * sum(1 < len(token.split()) == len(tag.split()) for token, tag in pairs) > len(pairs)


def _read(
    path: PathLike, token: int | None, tag: int | None, encoding: str | None, sampled: int | None
) -> tuple[Layout | None, Iterator[tuple[list[str], list[str]]]]:
    names: Cells = []
    blocks = _blocks(path, encoding, names)
    sample = list(islice(blocks, sampled))
    rows = list(chain(*sample))
    if sampled is None and rows and _WEBANNO.match(rows[0].line):
        raise InputFileError(
            f"{path} is WebAnno TSV, which bubs does not read. In INCEpTION or WebAnno, export as "
            "CoNLL 2002."
        )
    plain = [row for row in rows if not row.cells[0].startswith("#") and not _is_markup(row)]
    header = None
    if plain and is_header(plain[0].cells, [[row.cells for row in block] for block in sample]):
        names = header = plain[0].cells
        plain = [row for row in plain if row.cells != header]
        rows = [row for row in rows if row.cells != header]
        warn(f"{path}: {' '.join(header)!r:.80} is taken as a header, and skipped.")
    if not rows:
        return None, iter(())
    plain = plain or [row for row in rows if "\t" in row.line] or rows[:1]
    width = _usual_width(plain)
    whole = [cells for row in plain if len(cells := _cells(row, width)) == width]
    layout = find_layout(whole, names, token, tag)
    if token is None and "ID" in names and "FORM" not in names and names[-1][:3] == "UP:":
        raise InputFileError(f"{path} has no column of tokens, only {', '.join(names)!r}.")
    for column in (layout.token_column, layout.tag_column):
        if not -width <= column < (most := max(len(row.cells) for row in plain)):
            raise InputFileError(f"{path} has columns 0 to {most - 1}, but not {column}.")
    reader = _Reader(path, layout, tag is not None, any("\t" in row.line for row in plain))
    kept = ([row for row in block if row.cells != header] for block in chain(sample, blocks))
    return layout, reader.sentences(filter(None, kept))


class _Reader:
    """Takes each row's token and tag, once the layout is known."""

    def __init__(self, path: PathLike, layout: Layout, is_chosen: bool, has_tabs: bool) -> None:
        self._path, self._layout = path, layout
        self._is_chosen, self._has_tabs = is_chosen, has_tabs
        self._skipped_lines: list[int] = []
        self._width = len(layout.values)
        self._tags = layout.values[min(layout.tag_column, self._width - 1)]
        self._scheme = TagScheme.of(self._tags)
        self._has_ranges = layout.is_numbered and any(map(str.isdigit, layout.values[0]))
        self._is_last = layout.tag_column == self._width - 1 and not is_chosen

    def sentences(self, blocks: Iterable[list[_Row]]) -> Iterator[tuple[list[str], list[str]]]:
        """Yield each sentence's tokens and tags, and then count the rows that had no token."""
        for block in blocks:
            tokens, tags = self._sentence(block)
            if tokens:
                yield tokens, tags
        if self._skipped_lines:
            warn(
                f"{self._path}: skipped {len(self._skipped_lines):,} row(s) that hold only markup, "
                f"or a tag without a token. The first is line {self._skipped_lines[0]}."
            )

    def _sentence(self, block: list[_Row]) -> tuple[list[str], list[str]]:
        # In some layouts each sentence adds columns of its own at the end.
        width = _usual_width(block) if self._width >= 10 else self._width
        pairs: list[tuple[str, str]] = []
        for row in block:
            cells = _cells(row, width)
            if self._has_ranges and _RANGE_OR_EMPTY_NODE.fullmatch(cells[0]):
                continue
            if self._has_no_token(row):
                self._skipped_lines.append(row.number)
                continue
            extra = len(cells) - max(width, min(self._width, 10))
            pair = None if self._tag_may_go_on(row, extra) else self._pair(cells, extra)
            if cells[0].startswith("#") and self._is_comment(row, pair, not pairs):
                continue
            if pair is None:
                raise InputFileError(
                    f"{self._path}, line {row.number}: cannot find the token and the tag. It has "
                    f"{len(row.cells)} column(s), and most lines have {self._width}. If a token or "
                    "a tag holds a space, separate the columns by tabs."
                )
            pairs.append(pair)
        if len(pairs) > _LONG_SENTENCE:
            warn(
                f"{self._path}, line {block[0].number}: {len(pairs):,} tokens follow with no blank "
                "line, and are read as one sentence. Put a blank line after each sentence."
            )
        return [token for token, _ in pairs], [tag for _, tag in pairs]

    def _has_no_token(self, row: _Row) -> bool:
        if self._width == 1:
            return False
        cells = row.line.rstrip("\t ").split("\t")
        is_blank = len(cells) == self._width and not cells[self._layout.token_column % self._width]
        return is_blank or _is_markup(row)

    def _tag_may_go_on(self, row: _Row, extra: int) -> bool:
        """Whether the words after a last column's tag could belong to it: `B-Date of birth`."""
        column = self._layout.tag_column
        if extra <= 0 or "\t" in row.line or column not in (-1, self._width - 1):
            return False
        cell = row.cells[self._width - 1]
        return cell[:2] in ("B-", "I-", "E-", "S-", "L-", "U-")

    def _pair(self, cells: Cells, extra: int) -> tuple[str, str] | None:
        """Return a row's token and tag. One with `extra` cells must have just one reading."""
        values, is_numbered, at, column, _ = self._layout
        token, tag = (
            cells[each] if -len(cells) <= each < len(cells) else "" for each in (at, column)
        )
        if extra and at + 1 < len(cells) and 0 <= column + extra < len(cells) and column > at:
            fits, moved = self._is_tag(tag), cells[column + extra]
            if moved in self._tags and not fits and not self._is_chosen:
                # The gap lies before the tag, and the cell beside the token shows on which side.
                beside = values[at + 1] if at + 1 < column else ()
                is_sure = cells[at + 1] in beside if extra > 0 else token not in beside
                return (token, moved) if is_sure and beside and self._is_last else None
            is_doubtful = (
                self._is_tag(moved) if fits else self._scheme.name != PLAIN or self._is_last
            )
            if is_doubtful and not self._is_chosen and (self._is_last or not fits):
                return None
        is_stray = is_numbered and not ROW_ID.fullmatch(cells[0])
        return (token, tag) if token and tag.strip() and not is_stray else None

    def _is_tag(self, cell: str) -> bool:
        return cell in self._tags or (self._scheme.name != PLAIN != TagScheme.of([cell]).name)

    def _is_comment(self, row: _Row, pair: tuple[str, str] | None, is_first: bool) -> bool:
        """Tell a comment from a row whose token is `#` or a hashtag."""
        if self._layout.is_numbered or (self._layout.token_column and pair is None):
            return True
        if pair is None or row.cells[2:3] == ["="]:
            return is_first or bool(_COMMENT.match(row.line))
        if self._has_tabs and "\t" not in row.line:
            return pair[1] not in self._tags
        has_prefixes = any(kind not in ("", tag) for tag, (_, kind) in self._scheme.parts.items())
        signs = [has_prefixes, not self._has_tabs]
        # A hashtag's tag may be one that no other token has.
        is_doubtful = all(signs) if _HASHTAG.fullmatch(row.cells[0]) else any(signs)
        is_bare = not has_prefixes and self._tags.keys() != {"O"} and not pair[1].islower()
        return (
            is_first and is_doubtful and self._width > 1 and not (is_bare or self._is_tag(pair[1]))
        )


def _is_markup(row: _Row) -> bool:
    """Whether a row is nothing but a tag of SGML, such as `<HEADLINE>`."""
    return len(row.cells) == 1 and bool(_MARKUP.fullmatch(row.cells[0]))


def _usual_width(rows: list[_Row]) -> int:
    """Return the commonest number of cells, and of two that tie, the larger."""
    widths = Counter(len(row.cells) for row in rows if row.line[0] != "#")
    return max(widths, key=lambda width: (widths[width], width), default=len(rows[0].cells))


def _split_row(line: str) -> Cells:
    """A token may hold spaces only where tabs separate the columns."""
    if _MARKUP.fullmatch(line):
        return [line]
    if "\t" not in line and (match := _LABEL_STUDIO_ROW.fullmatch(line)):
        return list(match.groups())
    cells = (cell.strip(" ") for cell in line.split("\t" if "\t" in line else " "))
    return [_QUOTED.get(cell, cell) for cell in cells if cell]


def _cells(row: _Row, width: int) -> Cells:
    """Count blank cells too, where the row is then as wide as others: a space can be a token."""
    if len(row.cells) == width:
        return row.cells
    if "\t" in row.line:
        exact = [cell.strip(" ") or cell for cell in row.line.rstrip("\t ").split("\t")]
    else:
        exact = [" ", *row.cells] if row.line.startswith("  ") else row.cells
    return exact if len(exact) == width else row.cells


def _blocks(path: PathLike, encoding: str | None, names: Cells) -> Iterator[list[_Row]]:
    """Yield the rows between blank lines, and put any `global.columns` into `names`."""
    block: list[_Row] = []
    for number, line in chain(read_lines(path, encoding), [(0, "")]):
        line = line.removesuffix("\n")
        if line[:1] == "\ufeff" and line[1:2].strip():  # Left by joining files.
            line = line[1:]
        trimmed = line.strip(" \t")
        if declared := _COLUMN_NAMES.match(trimmed):
            names[:] = declared[1].split()
        elif line.strip("\ufeff").strip() and not trimmed.startswith("-DOCSTART-"):
            block.append(_Row(number, line, _split_row(trimmed)))
        elif block:
            if not all(_SURE_COMMENT.fullmatch(row.line) for row in block):
                yield block
            block = []


def _from_attributes(tags: list[list[str]]) -> list[list[str]]:
    """Take span tags out of cells such as `SpaceAfter=No|name=B-LOC`, if one attribute has them."""
    attributes = {
        tag: dict(re.findall(r"(?:^|\|)([^=|]+)=([^|]*)", tag)) for tag in set(chain(*tags))
    }
    keys = {
        key
        for values in attributes.values()
        for key, value in values.items()
        if value[:2] in ("B-", "S-", "U-")
    }
    if not keys:
        return tags
    chosen = min(keys)
    if len(keys) > 1:
        warn(f"The attributes {sorted(keys)} hold span tags. {chosen!r} is taken.")
    return [[attributes[tag].get(chosen, "O") for tag in row] for row in tags]
