"""Which gaps between words end a sentence: tabs, columns, and line breaks that are not soft.

A break is soft where the next word would not have fitted on a long line of prose. Lines are
measured against their two neighbours, so a text may hold paragraphs of several widths.
`layers/_tf_text/layout.py` does the same in TensorFlow, from the patterns and sizes here.
"""

import re
from typing import NamedTuple

from bubs.text.shapes import LINE_BREAKS, MARK, SYMBOL, shape

# The widths that people wrap at. Outside the usual ones, a sentence must plainly run on nearby.
USUAL_WIDTHS = 60, 100
POSSIBLE_WIDTHS = 30, 140
# In proportional type, and after editing, full lines differ a little.
FULL_PERCENT = 90
# So many spaces part the cells of a table, as a tab does.
CELL_SPACES = 3

# These patterns are for a line's shape, without the white space at its end.
# Five words or more, with no cells. It is no heading, and does not end in a tag or a colon.
PROSE = r"[ \t]*[^ \t|#][^ \t|]*(?: {1,2}[^ \t|]+){3,} {1,2}[^ \t|]*[^ \t|>:]"
# A bullet, a number, a quotation mark of mail, a tag, a field such as "Subject:", or cells.
ITEM = (
    rf"[ \t]*(?:[-*+{MARK}{SYMBOL}] |[#>|<{SYMBOL}]|[-=_*~`]{{3}}|\(?(?:[0-9]{{1,2}}|[a-z])[.)] |"
    r"[A-Z][A-Za-z-]{0,20}: ).*|.*[^ \t](?:\t| {3}| \| ).*"
)
# Unlike a title or a job in a signature, it has lower-case words, is a list, or is all capitals.
RUNNING_TEXT = "(?:.* [a-z]){2}.*|(?:.*, ){3}.*|[^a-z]*"
# A sentence plainly runs on after such an end, or before such a start.
OPEN_END = ".* (?:an?|and|at|by|for|from|in|of|on|or|the|to|with)"
LOWER_CASE_START = r"[ \t]*[a-z]+,?(?: .*|\.)"
FIRST_WORD = r"[ \t]*([^ \t]*).*"
# A form feed may fall inside a sentence, but these never do.
PARAGRAPH_SEPARATORS = "\x1c\x1d\x1e\u2029"

_LINE_END = re.compile(f"(\r\n|[{LINE_BREAKS}])")
_CELL_GAP = re.compile(rf"[ \t]{{{CELL_SPACES},}}| ?\t ?")
_PROSE, _ITEM, _FIRST_WORD = map(re.compile, (PROSE, ITEM, FIRST_WORD))
_RUNNING_TEXT, _OPEN_END, _LOWER_CASE_START = map(
    re.compile, (RUNNING_TEXT, OPEN_END, LOWER_CASE_START)
)


class _Line(NamedTuple):
    width: int = 0  # Zero unless it is prose.
    first_word: int = 0  # Zero unless it could continue a line.
    is_running_text: bool = False
    runs_on: bool = False  # From the line before, or into the next.


def lay_out(text: str, split: str) -> str:
    """Return a text of the same length, with `\\n` in the gaps that end a sentence and no others.

    Every other line break or tab becomes a space.
    """
    if text.isprintable() and " " * CELL_SPACES not in text:
        return text
    pieces = _LINE_END.split(text)
    lines, line_ends = pieces[::2], pieces[1::2]
    if split == "auto":
        are_soft = soft_breaks(lines)
    elif split == "paragraphs":
        are_soft = _within_paragraphs(lines, line_ends)
    else:
        are_soft = [False] * len(line_ends)
    pieces[::2] = map(_mark_cells, lines)
    pieces[1::2] = [
        (" " if is_soft and end not in PARAGRAPH_SEPARATORS else "\n") * len(end)
        for end, is_soft in zip(line_ends, are_soft, strict=True)
    ]
    return "".join(pieces)


def _within_paragraphs(lines: list[str], line_ends: list[str]) -> list[bool]:
    """Only the second break of a gap is hard. A page break does not count as one."""
    are_soft, breaks = [], 0
    for line, end in zip(lines[:-1], line_ends, strict=True):
        breaks = (0 if line.strip() else breaks) + (end not in "\v\f")
        are_soft.append(breaks < 2)
    return are_soft


def _mark_cells(line: str) -> str:
    if line.isprintable() and " " * CELL_SPACES not in line:
        return line
    line_shape = shape(line).rstrip(" \t")
    indent = len(line_shape) - len(line_shape.lstrip(" \t"))
    characters = line.replace("\t", " ")
    pieces, done = [], 0
    for gap in _CELL_GAP.finditer(line_shape, indent):
        pieces += [characters[done : gap.start()], "\n" * len(gap[0])]
        done = gap.end()
    return "".join(pieces) + characters[done:]


def soft_breaks(lines: list[str]) -> list[bool]:
    """Say for each break between these lines whether it only wraps a long line."""
    measured = [_Line(), *map(_measure, lines), _Line()]
    return list(map(_is_soft, measured, measured[1:], measured[2:], measured[3:]))


def _measure(text: str) -> _Line:
    line = shape(text).rstrip(" \t")
    is_prose = len(line) <= POSSIBLE_WIDTHS[1] and bool(_PROSE.fullmatch(line))
    return _Line(
        width=len(line) if is_prose else 0,
        first_word=0 if _ITEM.fullmatch(line) else len(_FIRST_WORD.sub(r"\1", line, count=1)),
        is_running_text=is_prose and bool(_RUNNING_TEXT.fullmatch(line)),
        runs_on=bool(_LOWER_CASE_START.fullmatch(line) or _OPEN_END.fullmatch(line)),
    )


def _is_soft(previous: _Line, line: _Line, following: _Line, after: _Line) -> bool:
    if not (line.width and following.first_word):
        return False
    needed = line.width + 1 + following.first_word
    width = max(previous.width, line.width, following.width)
    if any(near.runs_on for near in (previous, line, following, after)):
        is_long = needed > POSSIBLE_WIDTHS[0]
    else:
        is_long = (
            line.is_running_text and needed > USUAL_WIDTHS[0] and line.width <= USUAL_WIDTHS[1]
        )
    return is_long and 100 * needed > FULL_PERCENT * width
