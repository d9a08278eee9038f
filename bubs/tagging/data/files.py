"""Tagged files and folders, each kind known by its name or by its first lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from bubs.errors import InputFileError, needs_extra, warn
from bubs.readers.conll import read_conll
from bubs.readers.decoding import read_lines
from bubs.readers.json_rows import read_json_values
from bubs.readers.sources import files_in, format_named, may_be_text, rereadable
from bubs.readers.tables import read_table
from bubs.tagging.data.brat import from_brat
from bubs.tagging.data.objects import read_records
from bubs.tagging.data.settings import NUMBER, Sentences, Settings
from bubs.tagging.data.spacy_docs import read_doc_bin
from bubs.tagging.data.tables import SENTENCE_NAME, TOKEN_NAME, read_rows

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_LINES_ABOVE_HEADER = 30
_BINARY = (".parquet", ".spacy")
_WAYS_OUT = {
    ".xmi": "In INCEpTION or WebAnno, export as CoNLL 2002",
    ".arrow": "Open it with datasets.load_from_disk, and pass the Dataset",
    ".zip": "Unpack it, and name the files in it",
    ".ann": "End the names of brat's files in .ann and .txt, in lower case",
    ".xlsx": "Save it as CSV",
    ".db": "Export it with `prodigy db-out`",
}


def read_paths(paths: list[Path], settings: Settings) -> Iterator[Sentences]:
    """Yield the sentences of each file, and of each folder's files."""
    files = files_in(paths, is_wanted=lambda path: may_be_text(path) or path.suffix in _BINARY)
    twins = (path.with_suffix(".ann") for path in files if path.suffix in (".ann", ".txt"))
    if brat := [path for path in dict.fromkeys(twins) if path.exists()]:
        folders, known = {path.parent for path in brat}, set(brat)
        own = {
            path
            for path in files
            if path.parent in folders and path.suffix in (".ann", ".txt", ".conf")
        }
        if bare := sorted(
            p for p in own if p.suffix == ".txt" and p.with_suffix(".ann") not in known
        ):
            warn(f"Left out {len(bare):,} text(s) that have no .ann file, the first {bare[0]}.")
        yield read_records(
            list(from_brat(brat, settings.encoding)), str(brat[0].parent), settings, {}
        )
        files = [path for path in files if path not in own]
    for given in files:
        with rereadable(str(given)) as path:
            yield _read_file(path, settings)


def _read_file(path: Path, settings: Settings) -> Sentences:
    if way_out := _WAYS_OUT.get(suffix := path.suffix.lower()):
        raise InputFileError(f"{path} is not a form that bubs reads. {way_out}.")
    if suffix == ".spacy":
        return read_records(read_doc_bin(path), str(path), settings, {})
    if suffix == ".parquet":
        return _read_parquet(path, settings)
    lines = (
        line for _, line in read_lines(path, settings.encoding, in_pieces=True) if line.strip()
    )
    top = [line[:10_000] for line in islice(lines, _LINES_ABOVE_HEADER)]
    if not top:
        raise InputFileError(f"{path} has no tokens.")
    if format_named(path) == "jsonl" or _JSON_START.match(top[0]):
        if not (records := list(read_json_values(path, settings.encoding))):
            raise InputFileError(f"{path} has no records.")
        return read_records(records, str(path), settings, {})
    is_table = format_named(path) == "csv"
    for line in top if is_table else top[:1]:
        names = [cell.strip(' "\n') for cell in re.split("[,;\t|]", line)]
        if is_table and {"annotation_id", "annotator"} <= {*names}:
            raise InputFileError(f"{path} is Label Studio's CSV. Choose its JSON export instead.")
        if is_table and ",start,end," in ",".join(names):
            raise InputFileError(
                f"{path} has spans without their texts. Write them with -o FILE.jsonl instead."
            )
        is_named = settings.token_column in names or any(map(TOKEN_NAME.fullmatch, names))
        if is_named and any(map(SENTENCE_NAME.fullmatch, names)):
            return _read_token_table(path, names, settings)
    columns = {"token_column": settings.token_column, "tag_column": settings.tag_column}
    header = top[0].split()
    if unknown := [
        each for each in columns.values() if isinstance(each, str) and each not in header
    ]:
        raise InputFileError(f"{path} has no column named {unknown[0]!r}. Give its number, from 0.")
    numbers = {
        key: header.index(each) if isinstance(each, str) else each for key, each in columns.items()
    }
    try:
        sentences, tags = read_conll(path, encoding=settings.encoding, **numbers)
    except InputFileError as error:
        if not is_table or "\t" in top[0]:
            raise
        raise InputFileError(
            f"{path} begins with {top[0].strip()!r:.80}. A table needs a row per token, and "
            "columns such as sentence_id, token and tag. Save whole sentences as JSON lines."
        ) from error
    if settings.tag_names is None and any(tags) and all(map(NUMBER.fullmatch, chain(*tags))):
        warn(f"{path} has numbers as its tags. If they stand for names, pass `tag_names=`.")
    return sentences, [settings.named(row, str(path)) for row in tags]


def _read_token_table(path: Path, names: list[str], settings: Settings) -> Sentences:
    # The first column that is asked for tells the table's reader where the header is.
    wanted = sorted(filter(None, names), key=lambda name: not SENTENCE_NAME.fullmatch(name))
    rows = []
    for place, cells in read_table(path, wanted, settings.encoding):
        by_name = dict(zip(wanted, cells, strict=True))
        rows.append((place, {name: by_name.get(name, "").strip(" ") for name in names}))
    return read_rows(rows, str(path), settings, {}) if rows else ([], [])


def _read_parquet(path: Path, settings: Settings) -> Sentences:
    with needs_extra("parquet"):
        from pyarrow import ArrowException, parquet
    try:
        table = parquet.read_table(path)
    except ArrowException as error:
        raise InputFileError(f"{path} cannot be read as Parquet: {error}") from error
    stored = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = {}
    for name, feature in stored.get("info", {}).get("features", {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        features[name] = inner.get("names")
    rows = [(f"{path}, row {number}", row) for number, row in enumerate(table.to_pylist(), 1)]
    return read_records(rows, str(path), settings, features)
