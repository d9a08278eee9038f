"""From the teacher's stored outputs to the student's examples."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from bubs.arrays import Array, Floats
from bubs.chunks import chunked, split_rows
from bubs.distillation.store import Shard, TeacherStore
from bubs.tagging.training.augmentation import add_noise
from bubs.tagging.training.examples import Example
from bubs.tags.schemes import PLAIN, TagScheme

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000
_TOKENS_SHUFFLED_TOGETHER = 20_000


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
        shards = list(range(self._store.manifest.shards))
        while True:
            rng.shuffle(shards)
            examples = filter(self._is_for_training, self._examples_in(shards))
            for chunk in chunked(examples, len, _TOKENS_SHUFFLED_TOGETHER):
                rng.shuffle(chunk)
                yield from (_with_noise(example, rng) for example in chunk)

    def best_tags(self, example: Example) -> list[str]:
        """Return the tags that the teacher found most likely."""
        assert example.probabilities is not None
        return [self.tags[index] for index in example.probabilities.argmax(1)]

    def _is_for_training(self, example: Example) -> bool:
        return tuple(example.tokens) not in self._held_out_keys

    def _examples_in(self, shards: Sequence[int]) -> Iterator[Example]:
        return chain.from_iterable(self._examples(self._store.shard(number)) for number in shards)

    def _examples(self, shard: Shard) -> Iterator[Example]:
        lengths = list(map(len, shard.sentences))
        probabilities = split_rows(self._in_student_tags(shard, lengths), lengths)
        vectors = split_rows(shard.vectors, lengths)
        for tokens, row_probabilities, row_vectors in zip(
            shard.sentences, probabilities, vectors, strict=True
        ):
            yield Example(tokens, probabilities=row_probabilities, teacher_vectors=row_vectors)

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
