"""The pieces of self-contained HTML pages. All text that passes through here is escaped."""

import json
import zlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources


def page_start(title: str) -> str:
    """Return all of a page up to its heading. It needs no closing tags."""
    head = resources.files("bubs.tagging.reports").joinpath("page.html").read_text("utf-8")
    return f"{head}<h1>{escape(title)}</h1>\n"


def paragraph(text: str, spans: Iterable[tuple[int, int, str]], title: str = "") -> str:
    """Return a text with `(start, end, label)` spans highlighted, each label in its own colour."""
    pieces, done = [], 0
    for start, end, label in spans:
        hue = zlib.crc32(label.encode(errors="replace")) % 360
        opening = f'<mark style="--hue:{hue}" data-label="{escape(label)}">'
        pieces += [escape(text[done:start]), opening, escape(text[start:end]), "</mark>"]
        done = end
    attribute = f' title="{escape(title)}"' if title else ""
    return f"<p{attribute}>{''.join(pieces)}{escape(text[done:])}</p>"


def entry(caption: str, paragraphs: Iterable[str], **filters: list[str]) -> str:
    """Return one item of a list, with the values by which a `choice` of that name finds it."""
    attributes = "".join(
        f' data-{name}="{escape(json.dumps(values))}"' for name, values in filters.items()
    )
    return f"<article{attributes}><small>{escape(caption)}</small>{''.join(paragraphs)}</article>\n"


def choice(name: str, values: Iterable[str]) -> str:
    """Return a list of values to filter the entries by."""
    options = "".join(f'<option value="{text}">{text}</option>' for text in map(escape, values))
    return f'<label>{name} <select name="{name}"><option>all</option>{options}</select></label>'


def table(title: str, rows: Iterable[Sequence[object]]) -> str:
    """Return a table whose first row and first column are headings."""
    lines = []
    for number, row in enumerate(rows):
        cells = []
        for column, value in enumerate(row):
            element = "th" if number == 0 or column == 0 else "td"
            cells.append(f"<{element}>{escape(str(value))}</{element}>")
        lines.append(f"<tr>{''.join(cells)}</tr>\n")
    return f"<section><h2>{escape(title)}</h2><table>{''.join(lines)}</table></section>\n"
