"""An `Evaluation` as a page, as JSON and as CoNLL."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bubs.files import PathLike, replacing
from bubs.outputs import check_output
from bubs.tagging.reports import pages
from bubs.tagging.reports.mistakes import KINDS, Mistake
from bubs.tags.scores import total_score
from bubs.text.tokens import join_tokens

_TOKENS_AROUND = 25


def evaluation_page(result: Any, most_errors: int | None = None) -> str:
    """Return one page of scores, confusions and errors."""
    scores = [
        [
            name,
            *(f"{100 * share:.1f}" for share in (each.precision, each.recall, each.f1)),
            each.gold,
        ]
        for name, each in [*result.by_type.items(), ("all", total_score(result.by_type.values()))]
    ]
    confusion = [[name, *(n or "" for n in row.values())] for name, row in result.confusion.items()]
    errors = result.errors[:most_errors]
    shown = f"{len(errors):,} of " * (len(errors) < len(result.errors))
    return "".join(
        [
            pages.page_start(f"F1 {100 * result.f1:.1f} on {len(result.gold):,} sentences"),
            pages.table(
                f"Scores ({result.scheme} tags)",
                [["type", "precision", "recall", "F1", "count"], *scores],
            ),
            pages.table(
                "Confusion (O: no span of those tokens)",
                [["gold \\ predicted", *result.confusion], *confusion],
            ),
            f"<h2>Errors, the most confident first: {shown}{len(result.errors):,}</h2>",
            pages.choice("type", result.by_type),
            pages.choice("kind", KINDS),
            *map(_error_entry, errors),
        ]
    )


def writer_for(path: PathLike) -> Callable[[Any], str]:
    """Return what makes the report that a file's name asks for."""
    writers: dict[str, Callable[[Any], str]] = {
        ".html": evaluation_page,
        ".json": _as_json,
        ".conll": _as_conll,
    }
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise ValueError(f"Name the report .html, .json or .conll, not {path}.")
    return writers[suffix]


def write_report(result: Any, path: PathLike) -> None:
    """Write the report that a file's name asks for."""
    report = writer_for(path)(result)
    with replacing(check_output(path)) as temporary:
        temporary.write_text(report, "utf-8", "backslashreplace", newline="")


def _error_entry(error: Mistake) -> str:
    sides = {"gold": error.gold, "predicted": error.predicted}
    spans = [span for span in sides.values() if span]
    first = max(min(span[0] for span in spans) - _TOKENS_AROUND, 0)
    tokens = list(error.tokens[first : max(span[1] for span in spans) + _TOKENS_AROUND])
    text, offsets = " ".join(tokens), join_tokens(tokens).offsets
    paragraphs = []
    for side, span in sides.items():
        marks = [
            (offsets[at - first, 0], offsets[to - 1 - first, 1], kind)
            for at, to, kind in filter(None, [span])
        ]
        paragraphs.append(pages.paragraph(text, marks, side))
    caption = f"{error.kind} · confidence {error.score:.2f} · sentence {error.sentence}"
    return pages.entry(caption, paragraphs, type=[span[2] for span in spans], kind=[error.kind])


def _as_json(result: Any) -> str:
    names = "scheme", "precision", "recall", "f1", "macro_f1", "confusion"
    report = {name: getattr(result, name) for name in names}
    report["by_type"] = {
        kind: {name: getattr(each, name) for name in names[1:4]} | vars(each)
        for kind, each in result.by_type.items()
    }
    report["errors"] = [
        {name: value for name, value in vars(each).items() if name != "tokens"}
        for each in result.errors
    ]
    return json.dumps(report, ensure_ascii=False) + "\n"


def _as_conll(result: Any) -> str:
    sentences = zip(result.sentences, result.gold, result.predicted, strict=True)
    rows = (["\t".join(row) + "\n" for row in zip(*each, strict=True)] for each in sentences)
    return "".join("".join(each) + "\n" for each in rows if each)
