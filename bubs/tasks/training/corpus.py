"""Streams a corpus in shuffled order, in constant memory, from any point."""

import hashlib
import heapq
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bubs.arrays import Array
from bubs.errors import TrainingError
from bubs.text.codes import Alphabet, Reading
from bubs.text.decoding import read_lines
from bubs.text.tokens import tokenize

MIN_CHARACTERS = 10_000
MIN_LINES = 10
_SLICE_CHARACTERS = 20_000_000
_HELD_OUT_CHARACTERS = 20_000
_HELD_OUT_SHARE = 0.05
_MAX_ALPHABET = 3000
_RAW_SHARE = 0.07


@dataclass(frozen=True)
class Source:
    """A text file. With `targets`, it is tokenized, and that `.npy` has a row for each token."""

    text: Path
    targets: Path | None = None


class Line(NamedTuple):
    text: str
    targets: Array | None  # A row per space-separated token.


class Corpus:
    """Text files, read once here to measure them and to choose the held-out lines."""

    def __init__(
        self, sources: Sequence[Source], tokenizer: str | None, seed: int, encoding: str | None
    ) -> None:
        self._sources, self._tokenizer, self._seed = sources, tokenizer, seed
        self._encoding = encoding
        self._targets = [_open_targets(source) for source in sources]
        widths = {targets.shape[1] for targets in self._targets if targets is not None}
        if len(widths) > 1:
            raise TrainingError(f"All targets must be equally wide, but are {sorted(widths)}.")
        self.target_width = widths.pop() if widths else 0

        self.characters = 0
        self._counts: Counter[str] = Counter()
        digest = hashlib.sha256()
        lowest: list[tuple[int, str, bool]] = []  # The lines with the lowest hashes.
        for text, targets in self._read():
            encoded = text.encode()
            digest.update(encoded + b"\n")
            self._counts.update(text + "\n")
            self.characters += len(text)
            entry = (-zlib.crc32(encoded), text[:_HELD_OUT_CHARACTERS], targets is not None)
            (heapq.heappush if len(lowest) < 1000 else heapq.heappushpop)(lowest, entry)
        self.signature = digest.hexdigest()[:16]
        distinct = sorted(set(lowest), reverse=True)
        if self.characters < MIN_CHARACTERS or len(distinct) < MIN_LINES:
            raise TrainingError(
                f"Training needs {MIN_CHARACTERS:,} characters in {MIN_LINES} different lines, and "
                f"far more to be of use, but the text has {self.characters:,} in {len(distinct)}."
            )

        # Choosing by hash keeps every copy of a held-out line out of training.
        room = min(_HELD_OUT_CHARACTERS, self.characters * _HELD_OUT_SHARE)
        self.held_out: list[str] = []
        for negated_hash, text, is_tokenized in distinct[: len(distinct) // 2]:
            self._last_held_out_hash = -negated_hash
            sentences = [text] if is_tokenized else self._sentences(text, raw=False)
            self.held_out += [sentence for sentence in sentences if len(sentence) > 1]
            room -= len(text)
            if room <= 0:
                break
        if not self.held_out:
            raise TrainingError(
                "The text's lines are too short to learn from. Use whole sentences."
            )

    def alphabet(self) -> Alphabet:
        """Return the corpus's characters by frequency, without those that are too rare to learn."""
        least = max(1, self.characters // 1_000_000)
        common = [item for item, count in self._counts.most_common(_MAX_ALPHABET) if count >= least]
        return Alphabet(tuple(dict.fromkeys(["<unk>", " ", "\n", *common])))

    def code_counts(self, alphabet: Alphabet) -> Array:
        """Return how often each of an alphabet's codes occurs."""
        codes = alphabet.encode("".join(self._counts))
        return np.bincount(codes, list(self._counts.values()), len(alphabet))

    def unknown_counts(self, readings: Sequence[Reading]) -> Counter[str]:
        """Return how often each character occurs that one of the readings lacks."""
        missing = (item for item in self._counts for each in readings if each.unknown_share(item))
        return Counter({item: self._counts[item] for item in missing})

    def stream(self, start: tuple[int, int]) -> Iterator[tuple[tuple[int, int], Line]]:
        """Yield sentences for ever, each with the position from which to go on after it.

        The corpus is dealt line by line into slices that fit in memory, and each is shuffled.
        """
        slices = -(-self.characters // _SLICE_CHARACTERS)
        turn, skip = start
        while True:
            lines = [
                line
                for index, line in enumerate(self._read())
                if index % slices == turn % slices
                and zlib.crc32(line.text.encode()) > self._last_held_out_hash
            ]
            rng = np.random.default_rng([self._seed, turn])
            order, raw = rng.permutation(len(lines)), rng.random(len(lines)) < _RAW_SHARE
            for index in range(skip, len(lines)):
                line = lines[order[index]]
                is_taught = line.targets is not None
                for text in [line.text] if is_taught else self._sentences(line.text, raw[index]):
                    yield (turn, index + 1), Line(text, line.targets)
            turn, skip = turn + 1, 0

    def _sentences(self, text: str, raw: bool) -> list[str]:
        if raw or self._tokenizer is None:
            return [text]
        return [" ".join(tokens) for tokens in tokenize(text, self._tokenizer).token_lists()]

    def _read(self) -> Iterator[Line]:
        for source, targets in zip(self._sources, self._targets, strict=True):
            row = 0
            for _, line in read_lines(source.text, self._encoding):
                if not line.strip():
                    continue
                if targets is None:
                    yield Line(line.strip(), None)
                else:
                    tokens = line.split()
                    yield Line(" ".join(tokens), targets[row : row + len(tokens)])
                    row += len(tokens)
            if targets is not None and row != len(targets):
                raise TrainingError(
                    f"Targets need a row per token, but {source.text} has {row:,} tokens and "
                    f"{source.targets} has {len(targets):,} rows."
                )


def _open_targets(source: Source) -> Array | None:
    if source.targets is None:
        return None
    try:
        targets = np.asarray(np.lib.format.open_memmap(source.targets, "r"))
    except ValueError as error:
        raise TrainingError(f"{source.targets} is not a readable .npy file: {error}") from error
    if targets.ndim != 2 or targets.dtype.kind != "f":
        raise TrainingError(
            f"{source.targets} must hold floats of shape (tokens, width), "
            f"but holds {targets.dtype} of shape {targets.shape}."
        )
    return targets
