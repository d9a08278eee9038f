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
        (name, first), *others = document.items()
        spans = {name: list(map(vars, text.spans())) for name, text in document.items()}
        fields = {"text": first.record.text, "spans": spans if others else spans[name]}
        yield json.dumps(_origin(first.record) | fields) + "\n"


def conll_lines(documents: Iterable[Document]) -> Iterator[str]:
    """Yield each document's rows of a token and its tags. A comment says where a file begins."""
    file = None
    for document in documents:
        first, *_ = texts = list(document.values())
        lines = []
        if first.predictions and first.record.file != file:
            file = first.record.file
            lines.append(f"# file = {json.dumps(file, ensure_ascii=False)}\n")
        for index, tokens in enumerate(first.tokenized.token_lists()):
            rows = zip(tokens, *(text.predictions[index][0] for text in texts), strict=True)
            lines += [*("\t".join(row) + "\n" for row in rows), "\n"]
        yield "".join(lines)


def csv_lines(
    documents: Iterable[Document], has_files: bool, has_ids: bool, has_several: bool
) -> Iterator[str]:
    """Yield a header, and then each document's rows, one to a span."""
    origin = ["file"] * has_files + ["id"] * has_ids
    yield _csv_row(
        ["document", *origin, *["tagger"] * has_several, "start", "end", "text", "label", "score"]
    )
    for number, document in enumerate(documents):
        for name, text in document.items():
            first = [
                number,
                *(getattr(text.record, each) or "" for each in origin),
                *[name] * has_several,
            ]
            yield "".join(
                _csv_row(
                    [*first, span.start, span.end, span.text, span.label, round(span.score, 6)]
                )
                for span in text.spans()
            )


def html_lines(documents: Iterable[Document]) -> Iterator[str]:
    """Yield one page, on which each document has its spans highlighted."""
    yield pages.page_start("Tagged text")
    for number, document in enumerate(documents):
        paragraphs = []
        for name, text in document.items():
            marks = [(span.start, span.end, span.label) for span in text.spans()]
            paragraphs.append(
                pages.paragraph(text.record.text, marks, Path(name).stem * (len(document) > 1))
            )
        caption = " · ".join(filter(None, _origin(text.record).values())) or f"document {number}"
        yield pages.entry(caption, paragraphs)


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
