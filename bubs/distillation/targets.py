"""From the teacher's stored outputs to the student's examples."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from bubs.arrays import Array, Floats
from bubs.chunks import chunked, split_rows
from bubs.distillation.noise import TaughtSentence, in_whole_words, with_markup, with_slips
from bubs.distillation.store import Shard, TeacherStore
from bubs.tagging.training.examples import Example
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.tokenizers import FINE_TOKENIZER

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000
_TOKENS_SHUFFLED_TOGETHER = 20_000
# "graph-fine" cuts "P-38" and "4th" apart, but the tokens that users bring often have them whole.
_WHOLE_WORDS_SHARE = 0.3
_MARKUP_SHARE = 0.08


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
        self._has_spans = bool(self.tags) and scheme.name != PLAIN
        self._is_cut_finely = store.manifest.source["tokenizer"] == FINE_TOKENIZER
        count = min(max(round(_HELD_OUT_SHARE * store.manifest.sentences), 1), _MOST_HELD_OUT)
        self.held_out = list(islice(self.in_order(), count))
        self._held_out_keys = {tuple(sentence.tokens) for sentence in self.held_out}

    def in_order(self) -> Iterator[TaughtSentence]:
        """Yield all the sentences, in the order in which the teacher read them."""
        return self._sentences_in(range(self._store.manifest.shards))

    def sample(self, tokens: int) -> list[Example]:
        """Return training examples with about so many tokens."""
        sentences = next(chunked(filter(self._is_for_training, self.in_order()), len, tokens))
        return [sentence.example() for sentence in sentences]

    def for_ever(self, rng: random.Random) -> Iterator[Example]:
        """Yield the training examples again and again, shuffled and with new noise each time."""
        shards = list(range(self._store.manifest.shards))
        while True:
            rng.shuffle(shards)
            sentences = filter(self._is_for_training, self._sentences_in(shards))
            for chunk in chunked(sentences, len, _TOKENS_SHUFFLED_TOGETHER):
                rng.shuffle(chunk)
                yield from (self._with_noise(sentence, rng).example() for sentence in chunk)

    def best_tags(self, sentence: TaughtSentence) -> list[str]:
        """Return the tags that the teacher found most likely. One without tags finds no span."""
        if not self.tags:
            return ["O"] * len(sentence)
        return [self.tags[index] for index in sentence.probabilities.argmax(1)]

    def _with_noise(self, sentence: TaughtSentence, rng: random.Random) -> TaughtSentence:
        if self._is_cut_finely and rng.random() < _WHOLE_WORDS_SHARE:
            sentence = in_whole_words(sentence, self.best_tags(sentence))
        if self._has_spans and rng.random() < _MARKUP_SHARE:
            sentence = with_markup(sentence, self.best_tags(sentence), rng)
        return with_slips(sentence, rng)

    def _is_for_training(self, sentence: TaughtSentence) -> bool:
        return tuple(sentence.tokens) not in self._held_out_keys

    def _sentences_in(self, shards: Sequence[int]) -> Iterator[TaughtSentence]:
        return chain.from_iterable(self._sentences(self._store.shard(number)) for number in shards)

    def _sentences(self, shard: Shard) -> Iterator[TaughtSentence]:
        lengths = list(map(len, shard.sentences))
        arrays = self._in_student_tags(shard, lengths), shard.vectors, shard.word_starts
        return map(TaughtSentence, shard.sentences, *(split_rows(each, lengths) for each in arrays))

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
