"""An `Evaluation` as a page, as JSON and as CoNLL."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bubs.files import PathLike, replacing
from bubs.outputs import check_output
from bubs.tagging.reports import pages
from bubs.tagging.reports.mistakes import KINDS, Mistake
from bubs.tags.scores import Score, total_score
from bubs.text.tokens import join_tokens

BY_OFFSETS = "offsets"  # The `scheme` of an evaluation that read no tags.

_TOKENS_AROUND = 25


def basis(scheme: str) -> str:
    """Say what an evaluation compared, for a heading."""
    return "by offsets" if scheme == BY_OFFSETS else f"{scheme} tags"


def evaluation_page(evaluation: Any, most_errors: int | None = None) -> str:
    """Return one page of scores, confusions and errors."""
    errors = evaluation.errors[:most_errors]
    error_count = f"{len(evaluation.errors):,}"
    if len(errors) < len(evaluation.errors):
        error_count = f"{len(errors):,} of {error_count}"
    parts = [
        pages.page_start(f"F1 {100 * evaluation.f1:.1f} on {len(evaluation.gold):,} sentences"),
        _score_table(evaluation.by_type, evaluation.scheme),
        _confusion_table(evaluation.confusion),
        f"<h2>Errors, the most confident first: {error_count}</h2>",
        pages.choice("type", evaluation.by_type),
        pages.choice("kind", KINDS),
        *map(_error_entry, errors),
    ]
    return "".join(parts)


def writer_for(path: PathLike) -> Callable[[Any], str]:
    """Return what makes the report that a file's name asks for."""
    writers: dict[str, Callable[[Any], str]] = {
        ".html": evaluation_page,
        ".json": _as_json,
        ".conll": _as_conll,
    }
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise ValueError(f"Name the report .html, .json or .conll, not {path}.")
    return writers[suffix]


def write_report(evaluation: Any, path: PathLike, inputs: Sequence[PathLike]) -> None:
    """Write the report that a file's name asks for, but over none of the files that were scored."""
    writer = writer_for(path)
    with replacing(check_output(path, list(inputs))) as temporary:
        temporary.write_text(writer(evaluation), "utf-8", "backslashreplace", newline="")


def _score_table(by_type: dict[str, Score], scheme: str) -> str:
    rows: list[Sequence[object]] = [["type", "precision", "recall", "F1", "count"]]
    for label, score in [*by_type.items(), ("all", total_score(by_type.values()))]:
        percentages = [f"{100 * share:.1f}" for share in (score.precision, score.recall, score.f1)]
        rows.append([label, *percentages, score.gold])
    return pages.table(f"Scores ({basis(scheme)})", rows)


def _confusion_table(confusion: dict[str, dict[str, int]]) -> str:
    rows: list[Sequence[object]] = [["gold \\ predicted", *confusion]]
    for label, counts in confusion.items():
        rows.append([label, *(count or "" for count in counts.values())])
    return pages.table("Confusion (O: no span of those tokens)", rows)


def _error_entry(error: Mistake) -> str:
    """Show the tokens around an error twice: with the gold span, and with the predicted one."""
    sides = {"gold": error.gold, "predicted": error.predicted}
    spans = [span for span in sides.values() if span]
    window_start = max(min(first for first, _, _ in spans) - _TOKENS_AROUND, 0)
    window_stop = max(stop for _, stop, _ in spans) + _TOKENS_AROUND
    tokens = list(error.tokens[window_start:window_stop])
    offsets = join_tokens(tokens).offsets
    paragraphs = []
    for side, span in sides.items():
        highlights = []
        if span:
            first, stop, label = span
            start, end = offsets[first - window_start, 0], offsets[stop - 1 - window_start, 1]
            highlights.append((start, end, label))
        paragraphs.append(pages.paragraph(" ".join(tokens), highlights, side))
    caption = f"{error.kind} · confidence {error.score:.2f} · sentence {error.sentence}"
    labels = [label for _, _, label in spans]
    return pages.entry(caption, paragraphs, type=labels, kind=[error.kind])


def _as_json(evaluation: Any) -> str:
    names = "scheme", "precision", "recall", "f1", "macro_f1", "confusion"
    report = {name: getattr(evaluation, name) for name in names}
    report["by_type"] = {
        label: {"precision": score.precision, "recall": score.recall, "f1": score.f1, **vars(score)}
        for label, score in evaluation.by_type.items()
    }
    report["errors"] = [
        {name: value for name, value in vars(error).items() if name != "tokens"}
        for error in evaluation.errors
    ]
    return json.dumps(report, ensure_ascii=False) + "\n"


def _as_conll(evaluation: Any) -> str:
    lines = []
    sentences = zip(evaluation.sentences, evaluation.gold, evaluation.predicted, strict=True)
    for tokens, gold, predicted in sentences:
        lines += ["\t".join(row) + "\n" for row in zip(tokens, gold, predicted, strict=True)]
        if tokens:
            lines.append("\n")
    return "".join(lines)
