"""Which of the files that a user names, or keeps in a folder, hold tagged data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bubs.errors import InputFileError, warn
from bubs.readers.decoding import read_lines
from bubs.readers.sources import files_in, format_named, may_be_text

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')

# What lies around a corpus: its documentation, brat's settings, and scripts.
_COMPANION = re.compile(
    r"(?i)(read_?me|licen[cs]e|copying|notice|changelog|citation|authors|makefile)\b.*"
    r"|.*\.(md|rst|html?|conf|cfg|ini|toml|ya?ml|bib|py|ipynb)"
)
_DATASET_CARDS = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json")
_TAGGED_SUFFIXES = (".parquet", ".spacy", ".xmi")
_LINES_SAMPLED = 200
_NAMES_SHOWN = 5


class TaggedFiles(NamedTuple):
    """The files to read."""

    brat: list[Path]  # The `.ann` files.
    others: list[Path]


def find_tagged_files(paths: Sequence[Path], encoding: str | None) -> TaggedFiles:
    """Search folders at any depth, and name once the files that are left out."""
    files = files_in(paths, is_wanted=lambda path: True)
    named = set(paths)
    annotations = (path.with_suffix(".ann") for path in files if path.suffix in (".ann", ".txt"))
    brat = [path for path in dict.fromkeys(annotations) if path.exists()]
    brat_folders = {path.parent for path in brat}
    brat_files = {*brat, *(path.with_suffix(".txt") for path in brat)}

    others, unannotated, left_out = [], [], []
    for path in (path for path in files if path not in brat_files):
        if _is_companion(path):
            left_out.append(path)
        elif path.suffix == ".txt" and path.parent in brat_folders:
            unannotated.append(path)
        elif path in named or _holds_tagged_data(path, encoding):
            others.append(path)
        else:
            left_out.append(path)
    if not brat and not others:
        raise InputFileError(
            f"Found no tagged data, but only {_listed(left_out)}. To have a file read as CoNLL, "
            "end its name in .conll."
        )
    if unannotated:
        warn(
            f"Left out {len(unannotated):,} text(s) that have no .ann file: {_listed(unannotated)}."
        )
    if left_out:
        warn(f"Left out {len(left_out):,} file(s) that hold no tagged data: {_listed(left_out)}.")
    return TaggedFiles(brat, others)


def _is_companion(path: Path) -> bool:
    if path.name in _DATASET_CARDS:
        return True
    # `authors.conll` is data.
    is_data = format_named(path) or path.suffix.lower() in _TAGGED_SUFFIXES
    return bool(_COMPANION.fullmatch(path.name)) and not is_data


def _holds_tagged_data(path: Path, encoding: str | None) -> bool:
    """Whether a file's name tells a format, or else its first lines are JSON or columns."""
    if format_named(path) or path.suffix.lower() in _TAGGED_SUFFIXES:
        return True
    if not may_be_text(path):
        return False
    try:
        lines = read_lines(path, encoding, lax=True, in_pieces=True)
        top = [line.strip() for _, line in islice(lines, _LINES_SAMPLED) if line.strip()]
    except InputFileError:  # Such as a binary file.
        return False
    if top and JSON_START.match(top[0]):
        return True
    rows = [line.split("\t" if "\t" in line else None) for line in top if line[0] != "#"]
    if not rows:
        return False
    # Prose has lines of all lengths. Rows have as many cells, and in one column they repeat.
    [(width, count)] = Counter(map(len, rows)).most_common(1)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    has_tags = any(map(_could_be_tags, columns))
    return width > 1 and count >= 0.7 * len(rows) and has_tags


def _could_be_tags(cells: Sequence[str]) -> bool:
    are_tags = all(re.fullmatch(r"O|[BIES]-.+|[A-Z]{2,}|\W", cell) for cell in cells)
    repeat = len(cells) >= 10 and 2 * len(set(cells)) <= len(cells)
    return repeat or (are_tags and len(cells) > 1)


def _listed(paths: Sequence[Path]) -> str:
    shown = ", ".join(map(str, paths[:_NAMES_SHOWN]))
    return f"{shown}, ..." if len(paths) > _NAMES_SHOWN else shown
