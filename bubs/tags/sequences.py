"""Sentences of tags: their scheme, and which sequences are well formed."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeAlias

from bubs.tags.schemes import PLAIN, UNTYPED, Part, TagScheme, span_tags

TagLists: TypeAlias = Sequence[Sequence[str]]

FORBIDDEN = -1e4  # A CRF's score for a transition that is not allowed.


def scheme_of(tag_lists: TagLists, name: str | None = None) -> TagScheme:
    """Return the one scheme of all these sentences' tags, and name any tag that does not fit."""
    tags = set(chain(*tag_lists))
    scheme = TagScheme.of(tags, name)
    scheme.check(tags)
    return scheme


def well_formed(
    tag_lists: TagLists, like: Iterable[str] = (), name: str | None = None
) -> list[list[str]]:
    """Write the same spans in strict BIOES if any tag marks an end, or else in strict BIO.

    Tags that are only a type, such as `NOUN` or `PERSON`, stay as they are. With `like`, a
    tagger's tags, write the spans in the scheme and the spelling of those. `name` is the given
    tags' scheme, if it is not to be guessed.
    """
    scheme, wanted = scheme_of(tag_lists, name), TagScheme.of(like)
    is_given = wanted.name != PLAIN and scheme.name != PLAIN
    parts = (wanted if is_given else scheme).parts
    marks_ends = any(place in "ES" for place, _ in parts.values())
    spelling = {f"{place}-{kind}": tag for tag, (place, kind) in sorted(parts.items())}
    is_untyped = {kind for _, kind in parts.values()} - {""} == {UNTYPED}
    if is_untyped and not is_given:  # Bare B and I stay bare.
        spelling = {f"{place}-{UNTYPED}": place for place in "BIES"} | spelling
    result = [["O" if scheme.split(tag)[0] == "O" else tag for tag in tags] for tags in tag_lists]
    for tags, written in zip(tag_lists, result, strict=True):
        for start, stop, kind in scheme.spans(tags):
            if is_given and kind in parts:
                written[start:stop] = [kind] * (stop - start)
            elif is_given or kind != tags[start]:
                span = span_tags(stop - start, kind, marks_ends=marks_ends)
                respelt = [spelling.get(tag, tag) for tag in span]
                written[start:stop] = respelt if is_given or is_untyped else span
    return result


def tag_names(tag_lists: TagLists, *, scheme: str | None = None) -> list[str]:
    """List the tags that a model must be able to predict, for `classes=` and `CRF(tags=)`.

    Spans are first written in strict BIO, or in BIOES if any tag marks an end.

    Args:
        tag_lists: A list of tags for each sentence.
        scheme: How the tags mark spans, as in `span_f1`. By default their spelling decides.

    Returns:
        The tags, sorted.

    Raises:
        ValueError: A tag does not fit the scheme.
    """
    rows = list(tag_lists)
    check_aligned(rows, rows)
    return sorted({tag for tags in well_formed(rows, name=scheme) for tag in tags})


def allowed_transitions(
    tags: Sequence[str], scheme: str | None = None
) -> tuple[list[bool], list[list[bool]], list[bool]]:
    """Say which tags may come first, which may follow which, and which may come last."""
    parts = list(map(TagScheme.of(tags, scheme).split, tags))
    begun = {kind for place, kind in parts if place == "B"}
    ended = {kind for place, kind in parts if place == "E"} & begun

    def may_follow(first: Part, second: Part) -> bool:
        (place, kind), (next_place, next_kind) = first, second
        if place in "BI" and next_place in "IE" and kind == next_kind:
            return True
        is_left_open = place in "BI" and kind in ended
        return not is_left_open and not (next_place in "IE" and next_kind in begun)

    edge = "O", ""
    pairs = [[may_follow(first, second) for second in parts] for first in parts]
    return [may_follow(edge, at) for at in parts], pairs, [may_follow(at, edge) for at in parts]


def check_aligned(gold: TagLists, predicted: TagLists) -> None:
    """Refuse two sets of tags that are not for the same tokens."""
    if len(gold) != len(predicted):
        raise ValueError(f"There are {len(gold)} gold sentences, but {len(predicted)} predicted.")
    for row, (gold_tags, predicted_tags) in enumerate(zip(gold, predicted, strict=True)):
        if isinstance(gold_tags, str) or isinstance(predicted_tags, str):
            raise TypeError(
                f"Expected a list of tags per sentence, but sentence {row} is a string."
            )
        if len(gold_tags) != len(predicted_tags):
            raise ValueError(
                f"Sentence {row} has {len(gold_tags)} gold tags, but {len(predicted_tags)} guesses."
            )
