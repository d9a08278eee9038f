"""A name holds no address and no markup, and neither starts nor ends with a mark.

That holds only for a tagger's `name_types`, which its training data decides. So `$3 million` keeps
its sign, and a tagger that was taught addresses finds them. `export/graph_names.py` does the same
in TensorFlow, from the tables here.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.rules import BARRIER, NO_WORD, TAG_WITH_ATTRIBUTES
from bubs.text.shapes import shape
from bubs.text.tokens import TokenizedText

# One of these stays at a name's edge if its partner is inside, as in "Shell (UK)".
PAIRED_MARKS = frozenset('()[]"“”„«»（）')
# So many of a name type's annotations may be slips.
_MOST_SLIPS = 0.02

_BARRIER, _NO_WORD = re.compile(BARRIER), re.compile(NO_WORD)
_TAG_WITH_ATTRIBUTES = re.compile(TAG_WITH_ATTRIBUTES)


class NameTrimmer:
    """Rewrites a sentence's tags so that its names stand alone.

    Attributes:
        name_tags: The tags of the types that are names.
        outside: The tag of a token in no span.
        as_first: For each of `name_tags`, what it becomes if the token before it is dropped.
        as_last: Likewise, if the token after it is.
    """

    def __init__(self, tags: Sequence[str], scheme: TagScheme, name_types: Iterable[str]) -> None:
        self.tags, self.scheme = tags, scheme
        self._spellings = {scheme.split(tag): tag for tag in tags}
        self.outside = self._spellings.get(("O", ""))
        kinds = set() if self.outside is None else set(name_types)
        self.name_tags = frozenset(tag for tag in tags if scheme.split(tag)[1] in kinds)

        def moved(tag: str, places: dict[str, str]) -> str:
            place, kind = scheme.split(tag)
            return self._spelt(places.get(place, "") + place, kind)

        self.as_first = {tag: moved(tag, {"I": "B", "E": "SB"}) for tag in self.name_tags}
        self.as_last = {tag: moved(tag, {"I": "E", "B": "S"}) for tag in self.name_tags}

    def span_tags(self, length: int, kind: str) -> list[str]:
        """Return the tags of one span, in the tagger's own scheme and spelling."""
        places = ["SBEI"] if length == 1 else ["BISE", *["IBES"] * (length - 2), "EIBS"]
        return [self._spelt(preferred, kind) for preferred in places]

    def _spelt(self, places: str, kind: str) -> str:
        """Return the tag for the first of these places that the tagger has one for."""
        return next(self._spellings[at, kind] for at in places if (at, kind) in self._spellings)

    def trim(self, tokens: Sequence[str], tags: list[str]) -> list[str]:
        """Return the tags, with any address, markup or outer mark taken out of the names."""
        in_names = compress(tokens, map(self.name_tags.__contains__, tags))
        if self.outside is None or all(map(str.isalpha, in_names)):
            return tags
        trimmed = list(tags)
        for start, stop, _ in self.scheme.lenient_spans(tags):
            if not self.name_tags.issuperset(tags[start:stop]):
                continue
            trimmed[start:stop] = [self.outside] * (stop - start)
            for first, end in _names_within(tokens, start, stop):
                trimmed[first:end] = tags[first:end]
                if first > start:
                    trimmed[first] = self.as_first[trimmed[first]]
                if end < stop:
                    trimmed[end - 1] = self.as_last[trimmed[end - 1]]
        return trimmed


def with_markup_barred(tokenized: TokenizedText) -> list[str]:
    """Return the tokens to trim by: a barrier stands for each one in a tag with attributes."""
    if "<" not in "".join(tokenized.tokens):
        return tokenized.tokens
    pieces, starts = [], []
    length = previous_end = 0
    for token, (start, end) in zip(tokenized.tokens, tokenized.offsets.tolist(), strict=True):
        gap = " " if start > previous_end else ""
        pieces.append(gap + shape(token))
        starts.append(length + len(gap))
        length += len(pieces[-1])
        previous_end = end
    tokens = list(tokenized.tokens)
    for tag in _TAG_WITH_ATTRIBUTES.finditer("".join(pieces)):
        first, stop = bisect_left(starts, tag.start()), bisect_left(starts, tag.end())
        tokens[first:stop] = ["<"] * (stop - first)
    return tokens


def name_types_in(
    sentences: Iterable[Sequence[str]],
    tag_lists: Sequence[Sequence[str]],
    scheme: str | None = None,
) -> tuple[str, ...]:
    """Return the types whose annotations hardly ever hold an address, markup or an outer mark."""
    tag_scheme = TagScheme.of({tag for tags in tag_lists for tag in tags}, scheme)
    if tag_scheme.name == PLAIN:
        return ()
    totals, changed = Counter[str](), Counter[str]()
    for tokens, tags in zip(sentences, tag_lists, strict=True):
        for start, stop, kind in tag_scheme.spans(tags):
            totals[kind] += 1
            changed[kind] += list(_names_within(tokens, start, stop)) != [(start, stop)]
    return tuple(sorted(kind for kind in totals if changed[kind] <= _MOST_SLIPS * totals[kind]))


def _names_within(tokens: Sequence[str], start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Yield the parts of a span between its barriers, without their outer marks."""
    shapes = {index: shape(tokens[index]) for index in range(start, stop)}
    barriers = [index for index in shapes if _BARRIER.fullmatch(shapes[index])]
    for before, after in zip([start - 1, *barriers], [*barriers, stop], strict=True):
        words = [at for at in range(before + 1, after) if not _NO_WORD.fullmatch(shapes[at])]
        if not words:
            continue
        first, end = words[0], words[-1] + 1
        if sum(token in PAIRED_MARKS for token in tokens[first:end]) % 2:
            if end < after and tokens[end] in PAIRED_MARKS:
                end += 1
            elif first - 1 > before and tokens[first - 1] in PAIRED_MARKS:
                first -= 1
        yield first, end
