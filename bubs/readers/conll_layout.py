"""Which columns of a CoNLL file hold the tokens and the tags.

The first of these that answers decides: the user's arguments, the names that the file gives its
columns, a standard layout, and the default. A default that had a real choice is announced.
"""

import re
from collections import Counter
from typing import NamedTuple, TypeAlias

from bubs.tags.schemes import PLAIN, TagScheme, are_brackets

Cells: TypeAlias = list[str]

ROW_ID = re.compile(r"\d+([-.]\d+)?")

_TOKEN_NAME = re.compile(r"(?i)(token|word|form)s?|text")
_TAG_NAME = re.compile(r"(?i)(tag|label)s?|(.*:)?(ner?|entity|bio|iob)([-_].+)?")
_OTHER_NAME = re.compile(r"(?i)\w*(tag|label)s?|[ux]pos|chunk|lemma|(?-i:pos)")
_CONLLU_WIDTH, _CONLLU_UPOS = 10, 3
_ONTONOTES_WORD, _ONTONOTES_ENTITY = 3, 10


class Layout(NamedTuple):
    """The columns of a file's rows."""

    values: list[Counter[str]]  # For each column.
    is_numbered: bool
    token_column: int
    tag_column: int
    others: list[int]  # Columns that the default could as well have taken for the tags.


def find_layout(rows: list[Cells], names: Cells, token: int | None, tag: int | None) -> Layout:
    """Choose the columns that are not given, from rows of one width and any header's names."""
    values = list(map(Counter, zip(*rows, strict=True)))
    width = len(values)
    names = names if len(names) == width else []
    is_numbered = width > 1 and _counts_rows([cells[0] for cells in rows], width)
    # WebAnno's numbers are followed by offsets.
    has_offsets = width > 2 and all(re.fullmatch(r"\d+-\d+", cell) for cell in values[1])
    first = is_numbered + (is_numbered and has_offsets)
    declared = next((at for at, name in enumerate(names) if _TOKEN_NAME.fullmatch(name)), first)
    choices = [at for at in range(first, width) if at != (declared if token is None else token)]
    named = [at for at in choices if names and _TAG_NAME.fullmatch(names[at])]
    spans = [at for at in choices if _count_marked(values[at], is_numbered)]

    if tag is not None:
        choices = [tag]
    elif named or ("UPOS" in names and not spans):
        choices = named or [names.index("UPOS")]
    elif is_numbered and (width == _CONLLU_WIDTH or (width > _CONLLU_WIDTH and not spans)):
        # CoNLL-2009 has a predicted lemma before its part of speech.
        repeats_lemma = 2 * sum(cells[2] == cells[3] for cells in rows) > len(rows)
        choices = [_CONLLU_UPOS + (width > _CONLLU_WIDTH and repeats_lemma)]
    if width > _ONTONOTES_ENTITY and not is_numbered and "".join(values[1] | values[2]).isdigit():
        declared, choices = _ONTONOTES_WORD, [_ONTONOTES_ENTITY if tag is None else tag]
    elif width == 2 and tag in (None, 0) and not spans and _has_beginnings(values[0]):
        declared, choices = 1, [0]  # As in MIT's corpora.
    if len(choices) > 1:
        choices = _by_default(choices if is_numbered or named else choices[::-1], values, spans)
    chosen, *others = choices or [declared]
    return Layout(values, is_numbered, declared if token is None else token, chosen, others)


def is_header(first: Cells, below: list[list[Cells]]) -> bool:
    """Whether a first row names its columns, as `token tag` does, given the sentences below it."""
    words = " ".join(first).split()
    tag_names = [each for each in words if _TAG_NAME.fullmatch(each) or _OTHER_NAME.fullmatch(each)]
    if not (tag_names and any(map(_TOKEN_NAME.fullmatch, words))):
        return False
    # In German, `Word NE` is a token and its part of speech, which other tokens have too.
    rows = (cells for rows in below for cells in rows[rows[:1] == [first] :])
    last = Counter(cells[-1] for cells in rows)
    return first[-1] not in last or _has_beginnings(last)


def _by_default(choices: list[int], values: list[Counter[str]], spans: list[int]) -> list[int]:
    """Prefer columns of spans: not of phrase chunks, nor with under half the fullest one's tags."""
    is_first_kept = spans[-1:] == choices[:1] or spans[:1] == choices[:1]
    chunks = {at for at in spans if values[at].keys() & {"B-NP", "I-NP"}}
    if is_first_kept:
        chunks.discard(choices[0])
    counts = {at: _count_marked(values[at], False) for at in choices if at in {*spans} - chunks}
    if counts:
        return sorted(counts, key=lambda at: 2 * counts[at] < max(counts.values()))
    is_blank = values[choices[0]].keys() == {"O"}  # Span tags, in a file that has no spans.
    return [choices[0], *(at for at in choices[1:] if len(values[at]) > 1 and not is_blank)]


def _counts_rows(cells: Cells, width: int) -> bool:
    """Whether a column numbers the rows: it begins as a count does, or rises as an excerpt's."""
    ids = list(filter(ROW_ID.fullmatch, cells))
    if len(ids) <= 0.9 * len(cells) or max(width, len(cells)) < 3:  # A title may be among them.
        return False
    numbers = [int(cell) for cell in ids[:3] if cell.isdigit() and len(cell) < 10]
    rises = len(numbers) == 3 and numbers[1:] == [numbers[0] + 1, numbers[0] + 2]
    return width >= _CONLLU_WIDTH or bool(re.match(r"[01]\b", ids[0])) or rises


def _has_beginnings(tags: Counter[str]) -> bool:
    return any(tag.startswith("B-") for tag in tags) and _count_marked(tags, True) > 0


def _count_marked(tags: Counter[str], needs_prefixes: bool) -> int:
    """Count the tokens inside spans, which is 0 if the column holds no span tags."""
    scheme = TagScheme.of(tags)
    if scheme.name == PLAIN:
        return tags.total() - tags["*"] if are_brackets(set(tags)) else 0
    outside = sum(tags[tag] for tag in tags if scheme.split(tag)[0] == "O")
    prefixed = sum(tags[tag] for tag in tags if scheme.split(tag)[1] not in ("", tag))
    # Any column may have an O among its values.
    has_spans = 2 * (prefixed + outside if prefixed else tags["O"]) >= tags.total()
    if not has_spans or (needs_prefixes and not prefixed):
        return 0
    return tags.total() - outside
