"""Label Studio's JSON and JSON-MIN exports, as texts with spans."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.tagging.data.settings import Placed

_OWN_FIELDS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def is_label_studio(record: Any) -> bool:
    """Whether a record is a task, or a row of JSON-MIN."""
    return isinstance(record, Mapping) and (
        isinstance(record.get("data"), Mapping) or "annotation_id" in record
    )


def from_label_studio(records: Sequence[Placed], source: str) -> Iterator[Placed]:
    """Take each task's ground truth, or else its last annotation. Count all that is left out."""
    unused = Counter[str]()
    rows = Counter(str(record.get("id")) for _, record in records if "annotation_id" in record)
    for where, record in records:
        has_id = isinstance(record, Mapping) and "id" in record
        place = f"{where} (task {record['id']})" if has_id else where
        try:
            if isinstance(record.get("data"), Mapping):
                data, values = record["data"], _values_of_task(record, unused)
            else:
                data, values = record, _values_of_row(record, rows, unused)
            if values is None:
                continue
            spans = [each for each in values if each.get("labels") and "start" in each]
            unused["results that are not spans"] += len(values) - len(spans)
            unused["second labels of a span"] += sum(len(each["labels"]) - 1 for each in spans)
            spans = [{**each, "label": each["labels"][0]} for each in spans]
            yield place, {"text": _text(data, spans, place), "spans": spans}
        except (AttributeError, KeyError, TypeError) as error:
            raise InputFileError(
                f"{place} is not as Label Studio writes it: its annotations must be a list, each "
                "with a list as its result. Export the project again, as JSON or JSON-MIN."
            ) from error
    if counts := [f"{what}: {count:,}" for what, count in unused.items() if count]:
        warn(f"{source}: left out {'; '.join(counts)}.")


def _values_of_task(task: Any, unused: Counter[str]) -> list[Any] | None:
    done = task.get("annotations") or task.get("completions") or []
    done = [each for each in done if not each.get("was_cancelled")]
    unused["tasks that are skipped or not annotated"] += not done
    unused["earlier annotations of a task"] += len(done[1:])
    if not done:
        return None
    chosen = next((each for each in done if each.get("ground_truth")), done[-1])
    return [result.get("value", {}) for result in chosen["result"]]


def _values_of_row(row: Any, rows: Counter[str], unused: Counter[str]) -> list[Any] | None:
    """JSON-MIN has a row for each annotation, with the results under the name of their control."""
    rows[key := str(row.get("id"))] -= 1
    if not row.get("annotation_id"):
        unused["tasks that are skipped or not annotated"] += 1
        return None
    if "id" in row and rows[key] > 0:
        unused["earlier annotations of a task"] += 1
        return None
    lists = (value for value in row.values() if isinstance(value, list))
    return [each for values in lists for each in values if isinstance(each, Mapping)]


def _text(data: Mapping[str, Any], spans: list[Any], place: str) -> str:
    """The text is the field `text`, or else the longest field that holds what the spans quote."""
    if isinstance(data.get("text"), str):
        return str(data["text"])
    texts = [
        value for name, value in data.items() if isinstance(value, str) and name not in _OWN_FIELDS
    ]
    if not texts:
        raise InputFileError(f"{place} has no text. bubs reads projects that label plain text.")
    return max(
        texts, key=lambda text: (sum(each.get("text", "") in text for each in spans), len(text))
    )
