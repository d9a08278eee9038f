"""From the teacher's stored outputs to the student's examples."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from bubs.arrays import Array, Floats
from bubs.chunks import chunked, split_rows
from bubs.distillation.store import Shard, TeacherStore
from bubs.tagging.training.augmentation import add_noise
from bubs.tagging.training.examples import Example
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.tokenizers import FINE_TOKENIZER

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000
_TOKENS_SHUFFLED_TOGETHER = 20_000
# "graph-fine" cuts "P-38" and "4th" apart, but the tokens that users bring often have them whole.
_WHOLE_WORDS_SHARE = 0.3


@dataclass(eq=False, slots=True, kw_only=True)
class _Taught(Example):
    word_starts: Array


class Targets:
    """The store's sentences as examples, a few shards at a time.

    Attributes:
        tags: The student's tags. Spans are in BIO, whichever scheme the teacher has.
        held_out: The first sentences, which are never learned from.
    """

    def __init__(self, store: TeacherStore) -> None:
        self._store = store
        teacher_tags = store.manifest.tags
        self._scheme = scheme = TagScheme.of(teacher_tags)
        scheme.check(teacher_tags)
        self.tags = tuple(teacher_tags)
        if scheme.name != PLAIN:
            kinds = sorted({scheme.split(tag)[1] for tag in teacher_tags} - {""})
            self.tags = ("O", *(f"{place}-{kind}" for kind in kinds for place in "BI"))
        count = min(max(round(_HELD_OUT_SHARE * store.manifest.sentences), 1), _MOST_HELD_OUT)
        self.held_out = list(islice(self.in_order(), count))
        self._held_out_keys = {tuple(example.tokens) for example in self.held_out}

    def in_order(self) -> Iterator[Example]:
        """Yield all the examples, in the order in which the teacher read them."""
        return self._examples_in(range(self._store.manifest.shards))

    def sample(self, tokens: int) -> list[Example]:
        """Return training examples with about so many tokens."""
        return next(chunked(filter(self._is_for_training, self.in_order()), len, tokens))

    def for_ever(self, rng: random.Random) -> Iterator[Example]:
        """Yield the training examples again and again, shuffled and with new noise each time."""
        manifest = self._store.manifest
        shards = list(range(manifest.shards))
        is_cut_finely = manifest.source["tokenizer"] == FINE_TOKENIZER
        while True:
            rng.shuffle(shards)
            examples = filter(self._is_for_training, self._examples_in(shards))
            for chunk in chunked(examples, len, _TOKENS_SHUFFLED_TOGETHER):
                rng.shuffle(chunk)
                for example in chunk:
                    is_joined = is_cut_finely and rng.random() < _WHOLE_WORDS_SHARE
                    yield _with_noise(self._in_whole_words(example) if is_joined else example, rng)

    def best_tags(self, example: Example) -> list[str]:
        """Return the tags that the teacher found most likely."""
        assert example.probabilities is not None
        return [self.tags[index] for index in example.probabilities.argmax(1)]

    def _in_whole_words(self, example: _Taught) -> Example:
        """Join each word's tokens, unless a span begins or ends among them."""
        assert example.probabilities is not None and example.teacher_vectors is not None
        tags = self.best_tags(example) if self.tags else ["O"] * len(example)
        is_bound = [False, *(tag != last.replace("B-", "I-", 1) for last, tag in pairwise(tags))]
        is_inner_bound = np.logical_and(is_bound, ~example.word_starts)
        words = example.word_starts.cumsum()
        starts = np.flatnonzero(example.word_starts | np.isin(words, words[is_inner_bound]))
        bounds = list(pairwise([*starts, len(example)]))
        sums = np.add.reduceat(example.teacher_vectors, starts, dtype=np.float32)
        return Example(
            ["".join(example.tokens[start:stop]) for start, stop in bounds],
            probabilities=example.probabilities[starts],
            teacher_vectors=sums / np.diff(bounds).astype(np.float32),
        )

    def _is_for_training(self, example: Example) -> bool:
        return tuple(example.tokens) not in self._held_out_keys

    def _examples_in(self, shards: Sequence[int]) -> Iterator[_Taught]:
        return chain.from_iterable(self._examples(self._store.shard(number)) for number in shards)

    def _examples(self, shard: Shard) -> Iterator[_Taught]:
        lengths = list(map(len, shard.sentences))
        probabilities = split_rows(self._in_student_tags(shard, lengths), lengths)
        vectors = split_rows(shard.vectors, lengths)
        word_starts = split_rows(shard.word_starts, lengths)
        for row, tokens in enumerate(shard.sentences):
            yield _Taught(
                tokens,
                probabilities=probabilities[row],
                teacher_vectors=vectors[row],
                word_starts=word_starts[row],
            )

    def _in_student_tags(self, shard: Shard, lengths: list[int]) -> Floats:
        result = np.zeros((len(shard.probabilities), len(self.tags)), np.float32)
        if self._scheme.name == PLAIN:
            result[:, [self.tags.index(tag) for tag in shard.tags]] = shard.probabilities
            return result
        parts = list(map(self._scheme.split, shard.tags))
        for column, (place, kind) in zip(shard.probabilities.T, parts, strict=True):
            if place == "O":
                result[:, 0] += column
                continue
            # An inner tag begins a span unless the token before it leaves one of its type open.
            continues: Array | float = 0.0
            if place in "IE":
                leaves_open = [part in (("B", kind), ("I", kind)) for part in parts]
                is_open = np.roll(shard.probabilities[:, leaves_open].sum(1), 1)
                is_open[np.cumsum([0, *lengths[:-1]])] = 0
                continues = is_open / np.maximum(is_open, 0.5)
            begin = self.tags.index(f"B-{kind}")
            result[:, begin] += column * (1 - continues)
            result[:, begin + 1] += column * continues
        return result


def _with_noise(example: Example, rng: random.Random) -> Example:
    """The noisy sentence keeps what the teacher said of the clean one."""
    tokens = add_noise(example.tokens, rng)
    assert example.probabilities is not None and example.teacher_vectors is not None
    return Example(
        tokens,
        probabilities=example.probabilities[: len(tokens)],
        teacher_vectors=example.teacher_vectors[: len(tokens)],
    )
