"""Has the teacher read sentences, and stores what it said of each token."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from bubs.arrays import Array, Floats
from bubs.files import replacing
from weights.small.text import Corpora

TAGS = ("O", "B-MISC", "I-MISC", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC")
# How many principal components are kept of each of the teacher's layers.
COMPONENTS = {4: 128, 8: 256, 12: 64}
SENTENCES_PER_FILE = 2000
_SENTENCES_FOR_SCALES = 40


@dataclass(frozen=True, eq=False)
class Lessons:
    """Sentences, and for all their tokens the teacher's vectors and its scores for `TAGS`."""

    sentences: list[list[str]]
    vectors: Array
    scores: Floats

    @classmethod
    def read(cls, folder: Path) -> "Lessons":
        """Join all that `teach` has written."""
        files = [np.load(path) for path in sorted(folder.glob("[0-9]*.npz"))]
        return cls(
            [tokens for file in files for tokens in json.loads(file["text"].tobytes())],
            np.concatenate([file["vectors"] for file in files]),
            np.concatenate([file["scores"] for file in files]),
        )

    def layer(self, number: int) -> Array:
        """Return the components of one layer, the largest first."""
        first = sum(size for layer, size in COMPONENTS.items() if layer < number)
        return self.vectors[:, first : first + COMPONENTS[number]]


def teach(corpora: Corpora, seed: int, files: int, folder: Path) -> None:
    """Write the files that are missing. Several processes may share the work."""
    from weights.small.teacher import Teacher

    folder.mkdir(parents=True, exist_ok=True)
    teacher, lots = Teacher(), _lots(corpora, seed)
    assert tuple(teacher.tags) == TAGS
    first = next(lots)
    teacher.quantize(first[:_SENTENCES_FOR_SCALES])
    for number, sentences in zip(range(files), chain([first], lots), strict=False):
        path = folder / f"{number:04}.npz"
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0):
                if not path.exists():
                    _write(sentences, np.concatenate(teacher(sentences)), path)
        except Timeout:
            continue


def _lots(corpora: Corpora, seed: int) -> Iterator[list[list[str]]]:
    """The web text is spread over the early files, so that any number of them is a fair mix."""
    plain, web = corpora.sample(seed), corpora.web_sentences()
    np.random.default_rng(seed).shuffle(web)
    share = SENTENCES_PER_FILE // 2
    for number in count():
        own = web[number * share : (number + 1) * share]
        yield [*islice(plain, SENTENCES_PER_FILE - len(own)), *own]


def _write(sentences: list[list[str]], outputs: Floats, path: Path) -> None:
    vectors, scores = np.split(outputs, [-len(TAGS)], axis=1)
    layers = np.split(vectors, len(COMPONENTS), axis=1)
    basis_path = path.with_name("basis.npz")
    with FileLock(basis_path.with_suffix(".lock")):
        if not basis_path.exists():
            with replacing(basis_path) as temporary, temporary.open("wb") as file:
                axes = [np.linalg.eigh(np.cov(layer.T))[1][:, ::-1] for layer in layers]
                np.savez(
                    file, axes=np.array(axes, np.float32), means=[layer.mean(0) for layer in layers]
                )
    basis = np.load(basis_path)
    parts = zip(layers, basis["means"], basis["axes"], COMPONENTS.values(), strict=True)
    reduced = np.hstack([(layer - mean) @ axes[:, :size] for layer, mean, axes, size in parts])
    text = np.frombuffer(json.dumps(sentences).encode(), np.uint8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, text=text, vectors=reduced.astype(np.float16), scores=scores)
