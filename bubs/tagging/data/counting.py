r"""How a file's offsets count. Python counts characters, but tools in a browser may not.

JavaScript counts UTF-16 units, so an emoji is two, and a page shows `\r\n` as one line break. An
export does not say which way it took, so the one that fits all of a file's spans best is chosen.
"""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from bubs.errors import warn
from bubs.tagging.data.corpus import AnnotatedText, Annotation


class _Counting(NamedTuple):
    emoji_width: int
    crlf_width: int
    description: str


CHARACTERS = "characters"
BROWSER = "utf16-lf"
COUNTINGS = {
    CHARACTERS: _Counting(1, 2, "characters, as Python does"),
    "utf16": _Counting(2, 2, "an emoji as two (UTF-16)"),
    "characters-lf": _Counting(1, 1, r"\r\n as one"),
    BROWSER: _Counting(2, 1, r"an emoji as two (UTF-16) and \r\n as one"),
}

_COUNTED_DIFFERENTLY = re.compile("[\U00010000-\U0010ffff]|\r\n")


def in_characters(
    texts: Sequence[AnnotatedText], source: str, named: str | None, usual: str
) -> list[AnnotatedText]:
    """Return one file's texts with offsets that count characters.

    Args:
        texts: All the texts of the file.
        source: The file's name, for the warning that says what was chosen.
        named: The way of counting that the user named, if any.
        usual: The tool's usual way, which decides between ways that fit equally well.
    """
    if named:
        return [_recounted(text, COUNTINGS[named]) for text in texts]
    readings: dict[str, list[AnnotatedText]] = {}
    for name, counting in COUNTINGS.items():
        reading = [_recounted(text, counting) for text in texts]
        if name == usual:
            usual_reading = reading
        # Of ways that give the same spans, the simplest stands for all.
        if reading not in readings.values():
            readings[name] = reading
    if len(readings) == 1:
        return readings[CHARACTERS]

    misfits = {name: sum(map(_count_misfits, reading)) for name, reading in readings.items()}
    best = [name for name in readings if misfits[name] == min(misfits.values())]
    chosen = next((name for name in best if readings[name] == usual_reading), best[0])
    if best != [CHARACTERS]:
        reason = "fits its spans best" if len(best) == 1 else "fits its spans as well as any other"
        warn(
            f"{source}: its offsets are taken to count {COUNTINGS[chosen].description}, a way "
            f"that {reason}. To name another, pass `offsets=` with one of {', '.join(COUNTINGS)}."
        )
    return readings[chosen]


def _recounted(annotated: AnnotatedText, counting: _Counting) -> AnnotatedText:
    text = annotated.text
    if counting == COUNTINGS[CHARACTERS] or not _COUNTED_DIFFERENTLY.search(text):
        return annotated
    widths = [1] * len(text)
    for match in _COUNTED_DIFFERENTLY.finditer(text):
        if match[0] == "\r\n":
            widths[match.start() + 1] = counting.crlf_width - 1
        else:
            widths[match.start()] = counting.emoji_width
    index_at = {offset: index for index, offset in enumerate(accumulate(widths, initial=0))}
    length = sum(widths)

    def index_of(offset: int) -> int:
        if offset > length:
            return len(text) + offset - length
        return index_at[offset] if offset in index_at else index_at[offset + 1]  # Half an emoji.

    return annotated._replace(
        spans=[
            span._replace(start=index_of(span.start), end=index_of(span.end))
            for span in annotated.spans
        ]
    )


def _count_misfits(annotated: AnnotatedText) -> int:
    return sum(_misfit(annotated, span) for span in annotated.spans)


def _misfit(annotated: AnnotatedText, span: Annotation) -> int:
    """Count the signs of a shifted span: another text than it quotes, or ends off the words."""
    text = annotated.text
    if not annotated.is_on_text(span):
        return 4
    covered = text[span.start : span.end]
    if span.quote is not None:
        return 0 if span.quote.split() == covered.split() else 4
    # A mouse often takes a space along, so that says less than a cut through a word.
    spaces = covered[0].isspace() + covered[-1].isspace()
    cuts = sum(0 < at < len(text) and text[at - 1 : at + 1].isalnum() for at in span[:2])
    return spaces + 2 * cuts
