"""Chooses the sentences that the teacher reads."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bubs.readers.conll import read_conll
from bubs.readers.decoding import read_lines
from bubs.text.tokens import tokenize

# Each file's share of the sentences. The teacher is slow, so files with many different names, and
# those that are not Wikipedia, get more than their size would give them.
SHARES = {
    "wikipedia_2014_rendered": 0.22,
    "wikipedia_recent_articles": 0.25,
    "wikipedia_core_articles": 0.13,
    "wikipedia_current_events": 0.13,
    "wikinews": 0.04,
    "white_house_briefings": 0.07,
    "us_presidential_speeches": 0.02,
    "sgd_dialogues": 0.07,
    "common_voice_sentences": 0.06,
    "cia_world_factbook": 0.01,
}
# Treebanks split "well-known" in three and segtok does not. The model should know both.
SPLIT_HYPHENS_SHARE = 0.35
MAX_TOKENS = 80
MAX_CHARACTERS = 400
# The next sentence of a paragraph tends to repeat its names.
SENTENCES_PER_PARAGRAPH = 2


@dataclass(frozen=True)
class Corpora:
    """The folder of corpora: `lm/` has plain text, and `eval/` the labelled sets."""

    folder: Path

    def labelled(self, pattern: str) -> tuple[list[list[str]], list[list[str]]]:
        """Read the one labelled file whose name matches."""
        (path,) = self.folder.glob(f"eval/*/{pattern}")
        return read_conll(path)

    def held_out(self) -> set[str]:
        """Return the key of every sentence that a model is scored or tuned on."""
        patterns = (
            "en_ewt-ud-dev.conllu",
            "en_ewt-ud-test.conllu",
            "en_pud-ud-test.iob2",
            "wikigold.conll.txt",
            "emerging.dev.conll",
            "emerging.test.annotated",
        )
        return {key(tokens) for pattern in patterns for tokens in self.labelled(pattern)[0]}

    def web_sentences(self) -> list[list[str]]:
        """Return the training sentences of EWT and WNUT-17, which are the only web text."""
        held_out = self.held_out()
        found = self.labelled("en_ewt-ud-train.conllu")[0] + self.labelled("wnut17train.conll")[0]
        distinct = {" ".join(tokens): tokens for tokens in found if key(tokens) not in held_out}
        return [tokens for tokens in distinct.values() if _is_short(tokens)]

    def sample(self, seed: int) -> Iterator[list[str]]:
        """Yield different sentences of the plain text, in the mix of `SHARES`, while any last."""
        rng, seen = random.Random(seed), self.held_out()
        streams = {name: _sentences(self.folder / "lm" / f"{name}.txt.xz", rng) for name in SHARES}
        while streams:
            (name,) = rng.choices(list(streams), [SHARES[name] for name in streams])
            if (tokens := next(streams[name], None)) is None:
                del streams[name]
            elif key(tokens) not in seen:
                seen.add(key(tokens))
                yield tokens


def key(tokens: list[str]) -> str:
    """Return what a sentence is known by, however it is tokenized or capitalized."""
    return "".join(tokens).lower()


def _is_short(tokens: list[str]) -> bool:
    return len(tokens) <= MAX_TOKENS and sum(map(len, tokens)) <= MAX_CHARACTERS


def _sentences(path: Path, rng: random.Random) -> Iterator[list[str]]:
    paragraphs = [line for _, line in read_lines(path)]
    rng.shuffle(paragraphs)
    for paragraph in paragraphs:
        sentences = list(filter(_is_short, tokenize(paragraph).token_lists()))
        rng.shuffle(sentences)
        for tokens in islice(sentences, SENTENCES_PER_PARAGRAPH):
            if rng.random() < SPLIT_HYPHENS_SHARE:
                tokens = re.sub(r"(?<=\w)-(?=\w)", " - ", " ".join(tokens)).split()
            yield tokens
