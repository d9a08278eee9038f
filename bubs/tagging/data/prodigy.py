"""What Prodigy adds to a text and its spans: answers, tokens, and a row for each pass."""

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
    for place, record in records:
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
    """Join the rows about one input, such as those of a pass for each label, as Prodigy does."""
    by_input: dict[object, AnnotatedText] = {}
    for number, (text, (_, record)) in enumerate(zip(texts, records, strict=True)):
        input_hash = record.get("_input_hash")
        key = number if input_hash is None else (str(input_hash), text.text)
        first = by_input.setdefault(key, text)
        if first is not text:
            by_input[key] = first._replace(spans=list(dict.fromkeys([*first.spans, *text.spans])))
    return list(by_input.values())
