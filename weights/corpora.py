"""The corpora that the bundled models learn from and are scored on.

The folder has plain text in `lm/NAME.txt.xz`, and the labelled sets under `eval/`.
"""

import json
import random
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import bubs
from bubs.readers.decoding import read_lines

# Each file's share of the sentences. A teacher is slow, so files with many different names, and
# those that are not Wikipedia, get more than their size would give them.
SHARES = {
    "wikipedia_2014_rendered": 0.18,
    "wikipedia_recent_articles": 0.22,
    "wikipedia_core_articles": 0.13,
    "wikipedia_current_events": 0.20,
    "wikinews": 0.07,
    "white_house_briefings": 0.08,
    "us_presidential_speeches": 0.02,
    "sgd_dialogues": 0.05,
    "common_voice_sentences": 0.04,
    "cia_world_factbook": 0.01,
}
# The next sentence of a paragraph tends to repeat its names.
SENTENCES_PER_PARAGRAPH = 2
MAX_CHARACTERS = 500

_SCORED = (
    "en_ewt-ud-dev.conllu",
    "en_ewt-ud-test.conllu",
    "en_pud-ud-test.iob2",
    "wikigold.conll.txt",
    "emerging.dev.conll",
    "emerging.test.annotated",
)
# Broad Twitter's sections F and H are its usual test and development data.
TWITTER_FILES = ("a.conll.xz", "b.conll.xz", "e.conll.xz", "g.conll.xz")
_TOKENIZED_TRAINING = ("wnut17train.conll", "FIN5.txt.xz", *TWITTER_FILES)
_LOOSE_SPACE = re.compile(r" (?=[,.;:!?)%]|'s\b|n't\b)|(?<=[($@#]) ")


@dataclass(frozen=True)
class Corpora:
    """The folder of corpora."""

    folder: Path

    def path(self, name: str) -> Path:
        """Find the one labelled file of this name."""
        (path,) = self.folder.glob(f"eval/*/{name}")
        return path

    def labelled(self, name: str) -> tuple[list[list[str]], list[list[str]]]:
        """Read a CoNLL file's sentences and tags."""
        return bubs.read_conll(self.path(name))

    def multileg(self, part: str) -> list[dict[str, Any]]:
        """Read MultiLeg's `"train"` or `"test"` part: texts, with spans under `label`."""
        with tarfile.open(self.path(f"en_{part}.tar.xz")) as archive:
            files = [archive.extractfile(name) for name in sorted(archive.getnames())]
            return [json.loads(line) for file in files if file for line in file if line.strip()]

    def is_scored(self, sentence: str) -> bool:
        """Whether a model is scored or tuned on this sentence, however it is tokenized."""
        return _key(sentence) in self._scored_keys

    def training_sentences(self) -> list[str]:
        """Return the training text of the web, legal, financial and Twitter sets."""
        lines = (line for _, line in read_lines(self.path("en_ewt-ud-train.conllu")))
        texts = [line[9:].strip() for line in lines if line.startswith("# text = ")]
        for name in _TOKENIZED_TRAINING:
            texts += (_LOOSE_SPACE.sub("", " ".join(tokens)) for tokens in self.labelled(name)[0])
        texts += (record["text"] for record in self.multileg("train"))
        sentences = (s for text in texts if not self.is_scored(text) for s in split_sentences(text))
        return [sentence for sentence in dict.fromkeys(sentences) if not self.is_scored(sentence)]

    def plain_sentences(self, rng: random.Random) -> Iterator[str]:
        """Yield sentences of the plain text, in the mix of `SHARES`, while any last."""
        streams = {name: _sample(self.folder / "lm" / f"{name}.txt.xz", rng) for name in SHARES}
        while streams:
            (name,) = rng.choices(list(streams), [SHARES[name] for name in streams])
            if (sentence := next(streams[name], None)) is None:
                del streams[name]
            elif not self.is_scored(sentence):
                yield sentence

    @cached_property
    def _scored_keys(self) -> set[str]:
        texts = ["".join(tokens) for name in _SCORED for tokens in self.labelled(name)[0]]
        for record in self.multileg("test"):
            texts += [record["text"], *split_sentences(record["text"])]
        return set(map(_key, texts))


def split_sentences(text: str) -> list[str]:
    """Return a text's sentences as they were written."""
    tokenized = bubs.tokenize(text)
    bounds = (tokenized.offsets[sentence] for sentence in tokenized.sentences)
    return [text[offsets[0, 0] : offsets[-1, 1]] for offsets in bounds]


def _key(sentence: str) -> str:
    return "".join(filter(str.isalnum, sentence)).lower()


def _sample(path: Path, rng: random.Random) -> Iterator[str]:
    paragraphs = [line for _, line in read_lines(path)]
    rng.shuffle(paragraphs)
    for paragraph in paragraphs:
        sentences = [s for s in split_sentences(paragraph) if len(s) <= MAX_CHARACTERS]
        yield from rng.sample(sentences, min(len(sentences), SENTENCES_PER_PARAGRAPH))
