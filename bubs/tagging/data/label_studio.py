"""Label Studio's JSON and JSON-MIN exports, as texts with spans.

A result names its target, which is a tag of the labelling interface: `to_name` in JSON, and in
JSON-MIN the control under whose name it stands. The export does not say which field of the data a
target shows, so that is settled once for the file, from what all the target's spans quote.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from bubs.errors import InputFileError, warn
from bubs.tagging.data.annotations import corpus_of, is_list, parse_span
from bubs.tagging.data.corpus import AnnotatedText, Annotation, Corpus, Placed
from bubs.tagging.data.settings import Settings

_ROW_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_ADDRESS = re.compile(r"(\w+://|/data/)\S+")
_NOT_ANNOTATED = "tasks that are skipped or not annotated"
_SUPERSEDED = "earlier annotations of a task"
# Such spans count their offsets in a page as a browser shows it, or in a dialogue's turns.
_LABELS_OFF_PLAIN_TEXT = ("hypertextlabels", "htmllabels", "paragraphlabels")


class _Task(NamedTuple):
    place: str
    fields: dict[str, str]  # Those of its data that could be a text.
    spans: dict[str, list[Annotation]]  # By target.


def is_label_studio(record: Any) -> bool:
    """Whether a record is a task, or a row of JSON-MIN."""
    if not isinstance(record, Mapping):
        return False
    return isinstance(record.get("data"), Mapping) or "annotation_id" in record


def has_label_studio_spans(record: Any) -> bool:
    """Whether a row of JSON-MIN has spans as Label Studio writes them, with a list of labels."""
    lists = filter(is_list, record.values()) if is_label_studio(record) else ()
    return any(isinstance(span, Mapping) and "labels" in span for span in chain(*lists))


def read_label_studio(records: Sequence[Placed], source: str, settings: Settings) -> Corpus:
    """Take each task's ground truth, or else its newest annotation. Count all that is left out."""
    unused = Counter[str]()
    is_json_min = any(isinstance(row, Mapping) and "annotation_id" in row for _, row in records)
    read_tasks = _tasks_of_rows if is_json_min else _tasks_of_json
    tasks = list(read_tasks(records, unused))
    targets_by_field = _targets_by_field(tasks, source, settings, unused)
    texts = []
    for task in tasks:
        for field, targets in targets_by_field.items():
            spans = [span for target in targets for span in task.spans.get(target, ())]
            if field in task.fields:
                texts.append(AnnotatedText(task.place, task.fields[field], spans))
            elif spans or len(targets_by_field) == 1:
                raise InputFileError(f"{task.place} has no text under {field!r}, as others have.")
    if texts and all(_ADDRESS.fullmatch(text.text) for text in texts):
        raise InputFileError(
            f"{source} has only the addresses of its texts, such as {texts[0].text!r:.80}. Put "
            "each text in its address's place."
        )
    if counts := [f"{what}: {count:,}" for what, count in unused.items() if count]:
        warn(f"{source}: left out {'; '.join(counts)}.")
    return corpus_of(texts, source, settings)


def _tasks_of_json(records: Sequence[Placed], unused: Counter[str]) -> Iterator[_Task]:
    for where, record in records:
        place = _place_of(where, record)
        with _well_formed(place):
            annotations = record.get("annotations", record.get("completions"))
            if annotations is None:
                annotations = []
            submitted = [entry for entry in annotations if not entry.get("was_cancelled")]
            unused[_NOT_ANNOTATED] += not submitted
            if not submitted:
                continue
            unused[_SUPERSEDED] += len(submitted) - 1
            truths = [entry for entry in submitted if entry.get("ground_truth")]
            newest = sorted(truths or submitted, key=_age)[-1]
            values = [
                (str(result.get("to_name", "text")), result.get("value") or {})
                for result in newest["result"]
            ]
            yield _task(place, record["data"], values, unused)


def _tasks_of_rows(records: Sequence[Placed], unused: Counter[str]) -> Iterator[_Task]:
    """JSON-MIN has a row for each annotation, with the task's data and the results side by side."""
    rows_by_task: dict[str, list[Placed]] = {}
    for where, row in records:
        with _well_formed(where):
            if row.get("annotation_id"):
                rows_by_task.setdefault(str(row.get("id", where)), []).append((where, row))
            else:
                unused[_NOT_ANNOTATED] += 1
    for rows in rows_by_task.values():
        unused[_SUPERSEDED] += len(rows) - 1
        with _well_formed(rows[0][0]):
            where, row = sorted(rows, key=lambda placed: _age(placed[1]))[-1]
            values = [
                (control, value)
                for control, results in row.items()
                if is_list(results)
                for value in results
                if isinstance(value, Mapping)
            ]
            data = {name: value for name, value in row.items() if name not in _ROW_KEYS}
            yield _task(_place_of(where, row), data, values, unused)


def _task(
    place: str, data: Mapping[str, Any], values: Sequence[tuple[str, Any]], unused: Counter[str]
) -> _Task:
    spans: dict[str, list[Annotation]] = {}
    for target, value in values:
        _require_plain_text(place, value)
        labels = value.get("labels") if "start" in value else None
        if labels is None or not len(labels):
            unused["results that are not spans"] += 1
            continue
        for label in labels:
            spans.setdefault(target, []).append(parse_span({**value, "label": label}, place))
    fields = {name: value for name, value in data.items() if isinstance(value, str)}
    return _Task(place, fields, spans)


def _require_plain_text(place: str, value: Mapping[str, Any]) -> None:
    """Refuse a span that cannot be placed: without it, its words would be learned as no name."""
    keys = [key for key in _LABELS_OFF_PLAIN_TEXT if key in value]
    if "labels" in value and "startOffset" in value and isinstance(value.get("start"), str):
        keys.append("labels")
    if keys:
        raise InputFileError(
            f"{place} has {keys[0]!r} on HTML or on paragraphs, whose offsets do not count in the "
            "exported text. bubs reads projects on plain text, with <Text> and <Labels>."
        )


def _age(annotation: Mapping[str, Any]) -> tuple[float, int]:
    """Sort annotations from the oldest to the newest. Ids rise too, where times do not tell."""
    created = str(annotation.get("created_at") or 0)
    if re.fullmatch(r"[\d.]+", created):  # Before version 1.0.
        seconds = float(created)
    else:
        # Python 3.10 reads neither the Z nor every length of a fraction.
        fraction = re.search(r"\.\d+", created)
        whole = re.sub(r"\.\d+", "", created).replace("Z", "+00:00")
        seconds = datetime.fromisoformat(whole).timestamp() + float(fraction[0] if fraction else 0)
    number = str(annotation.get("annotation_id", annotation.get("id")))
    return seconds, int(number) if number.isdecimal() else 0


def _targets_by_field(
    tasks: Sequence[_Task], source: str, settings: Settings, unused: Counter[str]
) -> dict[str, list[str]]:
    """Return the fields that were annotated, each with the targets that show it."""
    if not tasks:
        return {}
    names = list(dict.fromkeys(name for task in tasks for name in task.fields))
    if not names:
        raise InputFileError(f"{tasks[0].place} has no text. bubs reads projects on plain text.")
    named = str(settings.token_column) if settings.token_column in names else None
    targets = list(dict.fromkeys(target for task in tasks for target in task.spans)) or ["text"]
    if named and len(targets) == 1:
        return {named: targets}

    targets_by_field: dict[str, list[str]] = {}
    for target in targets:
        candidates = _fields_shown_by(target, tasks, names)
        if len(candidates) > 1 and named not in candidates:
            raise InputFileError(
                f"{source} does not tell which of the fields {candidates} was annotated as "
                f"{target!r}. Name it with `token_column=`."
            )
        field = named if named and named in candidates else candidates[0]
        if named in (None, field):
            targets_by_field.setdefault(field, []).append(target)
        else:
            unused["spans on other fields"] += sum(len(t.spans.get(target, ())) for t in tasks)
    return targets_by_field


def _fields_shown_by(target: str, tasks: Sequence[_Task], names: Sequence[str]) -> list[str]:
    """Return the fields that a target's spans fit best. Its name decides between equals."""
    fits = {name: sum(_fit(task, target, name) for task in tasks) for name in names}
    best = [name for name in names if fits[name] == max(fits.values())]
    for name in (target, "text"):
        if name in best:
            return [name]
    copies = {tuple(task.fields.get(name) for task in tasks) for name in best}
    return best[:1] if len(copies) == 1 else best


def _fit(task: _Task, target: str, field: str) -> int:
    """Count the spans that lie within a field, and again those that it quotes near their place."""
    text = task.fields.get(field, "")
    fit = 0
    for start, end, _, quote, _ in task.spans.get(target, ()):
        fit += end <= len(text)
        if quote:
            fit += 2 * (text[start:end] == quote)
            # Offsets that count in another way are shifted, but seldom far.
            fit += 2 * (quote in text[max(start - 200, 0) : end + 200])
    return fit


def _place_of(where: str, record: Any) -> str:
    has_id = isinstance(record, Mapping) and str(record.get("id")).isdecimal()
    return f"{where} (task {record['id']})" if has_id else where


@contextmanager
def _well_formed(place: str) -> Iterator[None]:
    try:
        yield
    except InputFileError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputFileError(
            f"{place} is not as Label Studio writes it: its annotations must be a list, each with "
            "a date, and a list as its result. Export the project again, as JSON or JSON-MIN."
        ) from error
