"""What Prodigy adds to a text and its spans: answers, tokens, and a row for each pass."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from bubs.errors import InputFileError, warn
from bubs.tagging.data.annotations import is_list
from bubs.tagging.data.corpus import AnnotatedText, Placed
from bubs.text.tokenizers import Bounds

KEYS = {"_input_hash", "_task_hash", "_view_id"}

# In these interfaces one answers yes or no to one suggested span.
_BINARY_VIEWS = ("ner", "spans", "pos")
_VIEWS_WITHOUT_SPANS = ("classification", "choice", "text", "text_input", "html")


def accepted(records: Sequence[Placed], source: str) -> list[Placed]:
    """Return the records whose spans an annotator accepted as complete."""
    binary = [place for place, record in records if record.get("_view_id") in _BINARY_VIEWS]
    binary = binary or [place for place, record in records if record.get("_is_binary") is True]
    if binary:
        raise InputFileError(
            f"{source} has {len(binary):,} of Prodigy's binary answers, as from ner.teach, the "
            f"first at {binary[0]}. Each judges one span, and says nothing of the rest of its "
            "text. Complete them with `prodigy ner.silver-to-gold`."
        )
    kept, refused, other_tasks = [], [], []
    for place, record in _without_corrected(records):
        if record.get("answer") in ("reject", "ignore"):
            refused.append(place)
        elif record.get("_view_id") in _VIEWS_WITHOUT_SPANS:
            other_tasks.append(place)
        else:
            kept.append((place, record))
    if refused:
        warn(f"Left out {len(refused):,} rejected or ignored text(s), the first at {refused[0]}.")
    if other_tasks:
        warn(
            f"Left out {len(other_tasks):,} answer(s) to tasks in which no spans are marked, the "
            f"first at {other_tasks[0]}."
        )
    return kept


def _without_corrected(records: Sequence[Placed]) -> list[Placed]:
    """Keep each task's newest answer. Where times do not tell, that is the later row."""
    numbers_by_task: dict[tuple[str, ...], list[int]] = {}
    for number, (_, record) in enumerate(records):
        # Skipping a task, or answering it in an interface without spans, corrects no span.
        is_silent = (
            record.get("answer") == "ignore" or record.get("_view_id") in _VIEWS_WITHOUT_SPANS
        )
        if not is_silent and not _is_missing(record.get("_task_hash")):
            # Hashes are short, so two texts of a large file may share them.
            task = tuple(str(record.get(key)) for key in ("_input_hash", "_task_hash", "text"))
            numbers_by_task.setdefault(task, []).append(number)
    corrected: set[int] = set()
    for numbers in numbers_by_task.values():
        if len(numbers) > 1:
            corrected.update(sorted(numbers, key=lambda number: _time(records[number]))[:-1])
    if corrected:
        warn(
            f"Left out {len(corrected):,} earlier answer(s) to a task that was answered again, "
            f"the first at {records[min(corrected)][0]}."
        )
    return [placed for number, placed in enumerate(records) if number not in corrected]


def _time(placed: Placed) -> float:
    """Return when a row was answered. Only early versions of Prodigy do not say."""
    place, record = placed
    timestamp: Any = record.get("_timestamp")
    try:
        return 0.0 if _is_missing(timestamp) else float(timestamp)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputFileError(f"{place}: its `_timestamp` must be a number of seconds.") from error


def _is_missing(value: Any) -> bool:
    # pandas has NaN where a record lacks the field.
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_accepted(span: Any) -> bool:
    """Whether a span stands. It may have an answer of its own."""
    return not isinstance(span, Mapping) or span.get("answer") in (None, "accept")


def tokens_of(record: Mapping[str, Any], text: str) -> list[Bounds]:
    """Return where a record's tokens lie, if they are words of this text.

    A recipe may also offer single characters or a transformer's word pieces, which are no tokens
    to learn from.
    """
    tokens = record.get("tokens")
    bounds = []
    for token in tokens if tokens is not None and is_list(tokens) else ():
        try:
            start, end = int(token["start"]), int(token["end"])
        except (KeyError, IndexError, TypeError, ValueError):
            return []
        is_in_text = 0 <= start < end <= len(text) and text[start:end] == token.get("text")
        if not is_in_text or "tokenizer_id" in token:
            return []
        bounds.append((start, end))
    return bounds if any(end - start > 1 for start, end in bounds) else []


def merged(texts: Sequence[AnnotatedText], records: Sequence[Placed]) -> list[AnnotatedText]:
    """Join the rows of different tasks on one input, as Prodigy does."""
    by_input: dict[object, AnnotatedText] = {}
    for number, (text, (_, record)) in enumerate(zip(texts, records, strict=True)):
        input_hash = record.get("_input_hash")
        key = number if input_hash is None else (str(input_hash), text.text)
        first = by_input.setdefault(key, text)
        if first is not text:
            by_input[key] = first._replace(spans=list(dict.fromkeys([*first.spans, *text.spans])))
    return list(by_input.values())
