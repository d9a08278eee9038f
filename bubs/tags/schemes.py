"""Which scheme a set of tags follows, and the spans that its tags mark."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias
from unicodedata import normalize

from bubs.errors import require_one_of, warn

Part: TypeAlias = tuple[str, str]  # A place in a span, as one of the letters BIOES, and a type.
TokenSpan: TypeAlias = tuple[int, int, str]  # The first token, the one after the last, the type.

PLAIN = "plain"
SCHEMES = ("IO", "BIO", "IOE", "BIOES", "BILOU", "BMES", "BMEWO", PLAIN)
UNTYPED = "span"  # The type that bare `B`, `I` and `O` mark.

_PLACES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}
_PREFIXED = re.compile(r"(?ais)(?P<letter>[BIMELSUW])(?:[-_:.]|(?<=[BIE])/)(?P<kind>.+)")
_SUFFIXED = re.compile(r"(?ais)(?P<kind>.+)[-_](?P<letter>[BIMELSUW])")
_OUTSIDE = {"O", "0", "_", "-", "", "OUT", "OUTSIDE", "OTHER", "NONE"}
_RESERVED = re.compile(r"<\w+>|\[\w+\]|PAD")  # Such as Flair's <START> and <unk>.
_BRACKET = re.compile(r"\(([^\s()*]+)(?:\*|\*?(\)))|\*(\))?")
_PART_OF_SPEECH = re.compile(r"NOUN|VERB|ADJ|ADV|ADP|DET|PRON|PUNCT|NN[PS]?|VB[DZ]?|DT|JJ")
_NO_SPAN: Part = "O", ""


@dataclass(frozen=True)
class TagScheme:
    """How one set of tags marks spans. Make it with `TagScheme.of`.

    `name` is BIO, BIOES, BILOU, BMES, IOE, IO or the like. It is "plain" where each token has a
    tag of its own, as with parts of speech.
    """

    name: str
    parts: Mapping[str, Part]

    @classmethod
    def of(cls, tags: Iterable[str], name: str | None = None) -> "TagScheme":
        """Decide the scheme from all the tags that can occur, unless its name is given."""
        require_one_of((*SCHEMES, None), scheme=name)
        every = set(tags)
        if others := [tag for tag in every if not isinstance(tag, str)]:
            raise TypeError(f"Tags must be strings, such as 'B-PER', but one is {others[0]!r}.")
        names = {tag for tag in every if not _RESERVED.fullmatch(tag)}
        outside = {tag for tag in names if tag.upper() in _OUTSIDE}
        marked = {} if name == PLAIN else _marked(names - outside, name)
        if name == "IO":  # Here a type may be bare.
            marked = {tag: ("I", tag) for tag in names - outside} | marked
        if marked or name not in (None, PLAIN):
            parts = {tag: (_PLACES[letter], kind) for tag, (letter, kind) in marked.items()}
            name = name or _name({letter for letter, _ in marked.values()})
            return cls(name, parts | dict.fromkeys(outside, _NO_SPAN))
        no_span = dict.fromkeys(names & {"O", "_", ""}, _NO_SPAN)
        if every & {"<unk>", "<START>"}:  # Flair's dictionary of labels for single tokens.
            return cls(PLAIN, no_span)
        zero = {"O"} & names or {"o", "0"} & names
        if zero and name is None and not are_parts_of_speech(names - zero):
            is_numeric = zero == {"0"} and any(tag[-1:].isdigit() for tag in names - zero)
            if not is_numeric:
                no_span |= dict.fromkeys(zero, _NO_SPAN)
                return cls("IO", {tag: ("I", tag) for tag in names} | no_span)
        return cls(PLAIN, {})

    def reading(self, guesses: Iterable[str]) -> "TagScheme":
        """Return this scheme, which also reads these tags, each as its own spelling suggests."""
        if self.name == PLAIN:
            return self
        others = set(guesses) - self.parts.keys()
        parts = {
            tag: part
            for name in SCHEMES[:-1]
            for tag, part in TagScheme.of(others, name).parts.items()
        }
        # Bare types cannot tell two spans apart that touch, so neither may the guesses.
        is_bare = any(part == ("I", tag) for tag, part in self.parts.items())
        parts = {tag: ("I", at[1]) if is_bare and at[1] else at for tag, at in parts.items()}
        return TagScheme(self.name, parts | dict(self.parts))

    def split(self, tag: str) -> Part:
        """Return a tag's place and its type. One that marks no place is a span by itself."""
        return self.parts.get(tag) or ("S", tag)

    def check(self, tags: Iterable[str]) -> None:
        """Name the tags that do not fit the scheme, and types that look like each other's slips."""
        others = {tag for tag in tags if tag not in self.parts and not _RESERVED.fullmatch(tag)}
        listed = ", ".join(map(repr, sorted(others)[:10]))
        if are_brackets(others):
            raise ValueError(f"The tags {listed} are brackets. read_conll gives them as BIO tags.")
        if others and self.name != PLAIN:
            if _NO_SPAN not in self.parts.values():
                raise ValueError(
                    f"The tags follow {self.name}, except {listed}. Write O for a token outside "
                    "every span, and give the others a prefix."
                )
            warn(f"The tags follow {self.name}, except {listed}: each such token is one span.")
        spellings: dict[str, str] = {}
        for kind in sorted({kind for _, kind in self.parts.values()}):
            folded = normalize("NFKC", kind).casefold().strip(" .")
            if (first := spellings.setdefault(folded, kind)) != kind:
                warn(
                    f"{first!a} and {kind!a} count as two types. If they are one, spell it one way."
                )

    def spans(self, tags: Sequence[str]) -> Iterator[TokenSpan]:
        """Yield a sentence's spans, by the rules of the CoNLL scorer."""
        start, current = 0, None
        for index, (place, kind) in enumerate([*map(self.split, tags), _NO_SPAN]):
            if current is not None and (place in "OBS" or kind != current):
                yield start, index, current
                current = None
            if current is None and place != "O":
                start, current = index, kind
            if place in "ES":
                yield start, index + 1, kind
                current = None

    def lenient_spans(self, tags: Sequence[str]) -> Iterator[TokenSpan]:
        """Like `spans`, by Flair's rules for predictions that are not well formed.

        Only `O` or a new start ends a span, and its type is that of most of its tokens.
        """
        if self.name == "IOE":  # It marks no starts, and Flair has no rules for it.
            yield from self.spans(tags)
            return
        start, votes, before = 0, dict[str, float](), ""
        for index, (place, kind) in enumerate([*map(self.split, tags), _NO_SPAN]):
            opens = place in "BS" or (place == "I" and kind != before)
            if votes and (opens or place == "O"):
                yield start, index, max(votes, key=votes.__getitem__)
                votes = {}
            if place != "O":
                start = start if votes else index
                votes[kind] = votes.get(kind, 0) + (1.1 if opens else 1)
            before = kind


def span_tags(length: int, kind: str, *, marks_ends: bool = False) -> list[str]:
    """Return the tags of one span, in BIO or with `marks_ends` in BIOES."""
    places = "B" + "I" * (length - 1)
    if marks_ends:
        places = "S" if length == 1 else places[:-1] + "E"
    return [f"{place}-{kind}" for place in places]


def are_brackets(tags: set[str]) -> bool:
    """Whether these are the unnested brackets of CoNLL-2012: `(ORG*`, `*`, `*)` and `(GPE)`."""
    return all(map(_BRACKET.fullmatch, tags)) and any(tag[0] == "(" for tag in tags)


def from_brackets(tags: Iterable[str]) -> list[str]:
    """Write a sentence's brackets as BIO tags."""
    result, inside = [], "O"
    for tag in tags:
        if tag.startswith("("):
            kind = tag.strip("()*")
            result.append(f"B-{kind}")
            inside = f"I-{kind}"
        else:
            result.append(inside)
        inside = "O" if tag.endswith(")") else inside
    return result


def are_parts_of_speech(tags: set[str]) -> bool:
    """Whether tags look like parts of speech: many single letters, or well-known names."""
    letters = sum(len(tag) == 1 and tag.isalpha() for tag in tags)
    return letters > 3 or sum(bool(_PART_OF_SPEECH.fullmatch(tag)) for tag in tags) > 1


def _marked(tags: set[str], name: str | None) -> dict[str, tuple[str, str]]:
    """Return each tag's letter and type. With no scheme named, a few may look marked by chance."""
    letters = {tag: tag.upper().removesuffix("-") for tag in tags}
    bare = {tag: (letter, UNTYPED) for tag, letter in letters.items() if letter in _PLACES}
    if name is None and len(bare) == len(tags) and {*letters.values()} & {"B", "I"}:
        return bare
    sides = [
        {tag: (at["letter"].upper(), at["kind"]) for tag in tags if (at := side.fullmatch(tag))}
        for side in (_SUFFIXED, _PREFIXED)
    ]
    if not any(letter in "BE" or tag[-1].isupper() for tag, (letter, _) in sides[0].items()):
        sides[0] = {}  # Such as `n-s` and `v-i`, which are parts of speech.
    rarer, usual = sorted(sides, key=len)
    marked = rarer | usual
    if name:
        return {tag: part for tag, part in (marked | bare).items() if part[0] in name}
    begun = {kind for letter, kind in marked.values() if letter == "B"}
    goes_on = any(letter in "IMEL" and kind in begun for letter, kind in marked.values())
    return marked if goes_on or 2 * len(marked) >= len(tags) else {}


def _name(letters: set[str]) -> str:
    for name in SCHEMES[:-1]:
        if letters <= set(name):
            return name
    return "BIOES"  # Under the letters of several schemes.
