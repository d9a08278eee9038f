"""Tagged files, each kind known by its name or by its first lines."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from bubs.errors import InputFileError, needs_extra, warn
from bubs.readers.conll import read_conll
from bubs.readers.decoding import read_lines
from bubs.readers.json_rows import read_json_values
from bubs.readers.sources import format_named, rereadable
from bubs.readers.tables import read_table
from bubs.tagging.data.brat import read_brat
from bubs.tagging.data.corpus import Corpus, Placed
from bubs.tagging.data.folders import JSON_START, find_tagged_files
from bubs.tagging.data.objects import class_names_in, read_records
from bubs.tagging.data.settings import NUMBER, Settings
from bubs.tagging.data.spacy_docs import read_doc_bin
from bubs.tagging.data.tables import (
    SENTENCE_NAME,
    has_a_sentence_per_row,
    read_rows,
    tag_columns,
    token_columns,
)

_LINES_ABOVE_HEADER = 30
_WAYS_OUT = {
    ".xmi": "In INCEpTION or WebAnno, export as CoNLL 2002",
    ".arrow": "Open it with datasets.load_from_disk, and pass the Dataset",
    ".zip": "Unpack it, and name the files in it",
    ".ann": "End the names of brat's files in .ann and .txt, in lower case",
    ".xlsx": "Save it as CSV",
    ".db": "Export it with `prodigy db-out`",
}


def read_paths(paths: Sequence[Path], settings: Settings) -> Corpus:
    """Read files, and the tagged files in folders."""
    files = find_tagged_files(paths, settings.encoding)
    parts = [read_brat(files.brat, settings)] if files.brat else []
    for name in files.others:
        with rereadable(str(name)) as path:
            parts.append(_read_file(path, settings))
    read = [*files.brat, *files.others]
    return replace(Corpus.joined(parts), files=tuple(path.absolute() for path in read))


def _read_file(path: Path, settings: Settings) -> Corpus:
    suffix = path.suffix.lower()
    if suffix in _WAYS_OUT:
        raise InputFileError(f"{path} is not a form that bubs reads. {_WAYS_OUT[suffix]}.")
    if suffix == ".spacy":
        return read_records(read_doc_bin(path), str(path), settings, {})
    if suffix == ".parquet":
        return _read_parquet(path, settings)
    lines = (line for _, line in read_lines(path, settings.encoding, in_pieces=True))
    top = [line[:10_000] for line in islice(filter(str.strip, lines), _LINES_ABOVE_HEADER)]
    if not top:
        raise InputFileError(f"{path} has no tokens.")
    if format_named(path) == "jsonl" or JSON_START.match(top[0]):
        records = list(read_json_values(path, settings.encoding))
        if not records:
            raise InputFileError(f"{path} has no records.")
        return read_records(records, str(path), settings, {})
    table = _read_table(path, top, settings)
    return _read_conll(path, top[0], settings) if table is None else table


def _read_table(path: Path, top: Sequence[str], settings: Settings) -> Corpus | None:
    """Read a table that has a header and marks its sentences. Return `None` for anything else."""
    is_csv = format_named(path) == "csv"
    for line in top if is_csv else top[:1]:
        names = [cell.strip(' "\n') for cell in re.split("[,;\t|]", line)]
        if is_csv:
            _refuse_other_tables(path, names)
        tokens, tags = token_columns(names, settings), tag_columns(names, settings)
        # A column's number fits any line, so only a name shows that this one is a header.
        is_header = bool(token_columns(names, Settings())) or settings.token_column in names
        if not (tokens and is_header):
            continue
        if any(SENTENCE_NAME.fullmatch(name) for name in names if name != tokens[0]):
            rows = _rows(path, names, settings)
            return read_rows(rows, str(path), settings, {}) if rows else Corpus()
        if is_csv and tags and _begins_with_sentences(path, tokens[0], tags[0], settings):
            return read_rows(_rows(path, names, settings), str(path), settings, {})
    return None


def _refuse_other_tables(path: Path, names: Sequence[str]) -> None:
    if {"annotation_id", "annotator"} <= set(names):
        raise InputFileError(f"{path} is Label Studio's CSV. Choose its JSON export instead.")
    if ",start,end," in ",".join(names):
        raise InputFileError(
            f"{path} has spans without their texts. Write them with -o FILE.jsonl instead."
        )


def _begins_with_sentences(path: Path, tokens: str, tags: str, settings: Settings) -> bool:
    try:
        rows = list(islice(read_table(path, [tokens, tags], settings.encoding), 20))
    except InputFileError:  # CoNLL under the name .tsv need not be a table.
        return False
    return bool(rows) and has_a_sentence_per_row([(cells[0], cells[1]) for _, cells in rows])


def _rows(path: Path, names: Sequence[str], settings: Settings) -> list[Placed]:
    # The first column that is asked for tells the table's reader where the header is.
    wanted = sorted(filter(None, names), key=lambda name: not SENTENCE_NAME.fullmatch(name))
    rows = []
    for place, cells in read_table(path, wanted, settings.encoding):
        by_name = dict(zip(wanted, cells, strict=True))
        rows.append((place, {name: by_name.get(name, "").strip(" ") for name in names}))
    return rows


def _read_conll(path: Path, first_line: str, settings: Settings) -> Corpus:
    token_column = _column_number(path, first_line, settings.token_column)
    tag_column = _column_number(path, first_line, settings.tag_column)
    try:
        sentences, tags = read_conll(
            path, token_column=token_column, tag_column=tag_column, encoding=settings.encoding
        )
    except InputFileError as error:
        if path.suffix.lower() == ".tsv" or format_named(path) != "csv" or "\t" in first_line:
            raise
        raise InputFileError(
            f"{path} begins with {first_line.strip()!r:.80}. A table needs a row per token, and "
            "columns such as sentence_id, token and tag; or a row per sentence, and columns such "
            "as tokens and tags."
        ) from error
    if settings.tag_names is None and any(tags) and all(map(NUMBER.fullmatch, chain(*tags))):
        warn(f"{path} has numbers as its tags. If they stand for names, pass `tag_names=`.")
    return Corpus(sentences, [settings.named(row, str(path)) for row in tags])


def _column_number(path: Path, header: str, column: int | str | None) -> int | None:
    if not isinstance(column, str):
        return column
    if column not in header.split():
        raise InputFileError(f"{path} has no column named {column!r}. Give its number, from 0.")
    return header.split().index(column)


def _read_parquet(path: Path, settings: Settings) -> Corpus:
    with needs_extra("parquet"):
        from pyarrow import ArrowException, parquet
    try:
        table = parquet.read_table(path)
    except ArrowException as error:
        raise InputFileError(f"{path} cannot be read as Parquet: {error}") from error
    rows = [(f"{path}, row {number}", row) for number, row in enumerate(table.to_pylist(), 1)]
    return read_records(rows, str(path), settings, class_names_in(table.schema))
