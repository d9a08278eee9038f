"""Tagged documents as JSON lines, as CoNLL, as a table of spans and as a page."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from bubs.readers.documents import Record
from bubs.tagging.reports import pages
from bubs.tagging.texts import TaggedText

# A spreadsheet runs a cell that starts with one of these, even between quotes.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


# One document, as each tagger has tagged it. With a single tagger, its name is not written.
Document: TypeAlias = dict[str, TaggedText]


def json_lines(documents: Iterable[Document]) -> Iterator[str]:
    """Yield a line per document. With one tagger it has the form that `Tagger.train` reads."""
    for document in documents:
        record = _first(document).record
        by_tagger = {name: list(map(vars, tagged.spans())) for name, tagged in document.items()}
        spans = by_tagger if len(by_tagger) > 1 else next(iter(by_tagger.values()))
        yield json.dumps({**_origin(record), "text": record.text, "spans": spans}) + "\n"


def conll_lines(documents: Iterable[Document]) -> Iterator[str]:
    """Yield each document's rows of a token and its tags. A comment says where a file begins."""
    file = None
    for document in documents:
        first = _first(document)
        lines = []
        if first.predictions and first.record.file != file:
            file = first.record.file
            lines.append(f"# file = {json.dumps(file, ensure_ascii=False)}\n")
        for index, tokens in enumerate(first.tokenized.token_lists()):
            tag_columns = [tagged.predictions[index][0] for tagged in document.values()]
            lines += ["\t".join(row) + "\n" for row in zip(tokens, *tag_columns, strict=True)]
            lines.append("\n")
        yield "".join(lines)


def csv_lines(
    documents: Iterable[Document], has_files: bool, has_ids: bool, has_several: bool
) -> Iterator[str]:
    """Yield a header, and then each document's rows, one to a span."""
    is_shown = {"document": True, "file": has_files, "id": has_ids, "tagger": has_several}
    columns = [column for column in is_shown if is_shown[column]]
    yield _csv_row([*columns, "start", "end", "text", "label", "score"])
    for number, document in enumerate(documents):
        for name, tagged in document.items():
            fields: dict[str, str | float] = {"document": number, "tagger": name}
            fields.update(_origin(tagged.record))
            origin = [fields.get(column, "") for column in columns]
            rows = (
                [*origin, span.start, span.end, span.text, span.label, round(span.score, 6)]
                for span in tagged.spans()
            )
            yield "".join(map(_csv_row, rows))


def html_lines(documents: Iterable[Document]) -> Iterator[str]:
    """Yield one page, on which each document has its spans highlighted."""
    yield pages.page_start("Tagged text")
    for number, document in enumerate(documents):
        record = _first(document).record
        paragraphs = []
        for name, tagged in document.items():
            highlights = [(span.start, span.end, span.label) for span in tagged.spans()]
            title = Path(name).stem if len(document) > 1 else ""
            paragraphs.append(pages.paragraph(record.text, highlights, title))
        caption = " · ".join(filter(None, _origin(record).values())) or f"document {number}"
        yield pages.entry(caption, paragraphs)


def _first(document: Document) -> TaggedText:
    return next(iter(document.values()))


def _origin(record: Record) -> dict[str, str]:
    fields = {"file": record.file, "id": record.id}
    return {name: value for name, value in fields.items() if value is not None}


def _csv_row(cells: list[str | float]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(map(_inert, cells))
    return row.getvalue()


def _inert(cell: str | float) -> str | float:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\0", "\ufffd")  # Spreadsheets drop a NUL, and would run what follows.
    return f"'{cell}" if _FORMULA.match(cell) else cell
