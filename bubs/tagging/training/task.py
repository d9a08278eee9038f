"""What a run is to learn: the tags, the examples, the first head, and how an epoch is scored."""

import random
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from bubs.chunks import split_rows
from bubs.engine.head import HeadRunner
from bubs.models.tagger import Head, TaggerModel
from bubs.tagging.data.reader import Sentences
from bubs.tagging.reports.evaluation import Evaluation, warn_of_unseen
from bubs.tagging.training.augmentation import SpanSwapper
from bubs.tagging.training.examples import Example
from bubs.tagging.training.heads import random_head, with_new_tags, without_tags
from bubs.tagging.training.origin import Origin
from bubs.tagging.training.recipe import TaggerRecipe
from bubs.tagging.training.retention import Retention, unlabelled_tags
from bubs.tagging.training.spelling import in_scheme_of
from bubs.tagging.training.tag_objective import Standardization
from bubs.tagging.training.vectors import FrozenVectors, TokenVectors
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.tags.sequences import TagLists, well_formed

_SWAPPED_SHARE = 0.8  # Of a copy's spans.


class Task:
    """Tagged sentences, made ready for a head.

    Args:
        scheme: How the data's tags mark spans, if that is not to be guessed.
        keep_types: Whether a tagger keeps the types that the data never uses.

    Attributes:
        tags: The head's tags. A tagger's new ones come after its old ones.
        scheme: How those mark spans, if that is not to be guessed.
        train: The training sentences, with their tags as the head spells them.
        kept_tags: A tagger's tags that the data says nothing of.
        dropped_tags: Those same tags, if they are not to be kept.
        retention: What holds the head to its old behaviour, if it has `kept_tags`.
    """

    def __init__(
        self,
        origin: Origin,
        train: Sentences,
        dev: Sentences,
        token_vectors: TokenVectors,
        *,
        tokenizer: str,
        scheme: str | None,
        keep_types: bool,
        threads: int,
    ) -> None:
        self._token_vectors, self._threads = token_vectors, threads
        self._old_head, self._data_scheme = origin.head, scheme
        self.scheme = origin.tagger.scheme if origin.tagger else None
        self._dev, self._dev_tags, self._dev_scheme = list(map(Example, dev[0])), dev[1], scheme
        self.train = self.respelled(train)
        used = set(chain(*self.train[1]))
        self.kept_tags: list[str] = []
        self.dropped_tags: list[str] = []
        if self._old_head:
            self._dev_tags = in_scheme_of(dev[1], self._old_head.tags, scheme, self.scheme)
            self._dev_scheme = self.scheme
            unlabelled = unlabelled_tags(self._old_head, self.scheme, used)
            if keep_types:
                self.kept_tags = unlabelled
            else:
                self.dropped_tags = unlabelled
                self._old_head = without_tags(self._old_head, unlabelled)
        elif self.train[1] == [row for row in train[1] if row]:
            self.scheme = scheme  # Otherwise they are now spelled so that no guess is needed.
        old_tags = self._old_head.tags if self._old_head else ()
        self.tags = (*old_tags, *sorted(used - set(old_tags)))
        self.tag_scheme = TagScheme.of(self.tags, self.scheme)
        warn_of_unseen(self._dev_tags, self.tags, "development")
        self.retention = None
        if self._old_head and self.kept_tags:
            self.retention = Retention(
                self._old_head, self.tags, self.kept_tags, token_vectors, tokenizer, threads
            )

    @property
    def has_spans(self) -> bool:
        return self.tag_scheme.name != PLAIN

    def respelled(self, data: Sentences) -> Sentences:
        """Return the sentences that have tokens, with their tags as the head spells them."""
        sentences, tags = ([row for row in side if row] for side in data)
        if self._old_head:
            return sentences, in_scheme_of(
                tags, self._old_head.tags, self._data_scheme, self.scheme
            )
        return sentences, well_formed(tags, name=self._data_scheme)

    def versions(self, data: Sentences, copies: int, seed: int) -> list[list[Example]]:
        """Return each sentence's examples: itself, and so many copies with other spans."""
        codes = {tag: code for code, tag in enumerate(self.tags)}

        def example(tokens: list[str], tags: list[str]) -> Example:
            return Example(tokens, np.array([codes[tag] for tag in tags]))

        originals = list(map(example, *data))
        versions = [[original] for original in originals]
        swapped = []
        if copies:
            rng, swapper = random.Random(seed), SpanSwapper(*data, self.tag_scheme)
            for sentence_versions, tokens, tags in zip(versions, *data, strict=True):
                for _ in range(copies):
                    copy = swapper.swap(tokens, tags, _SWAPPED_SHARE, rng)
                    if copy[0] == tokens:
                        sentence_versions.append(sentence_versions[0])
                    else:
                        swapped.append(example(*copy))
                        sentence_versions.append(swapped[-1])
        self._token_vectors.prepare(originals)
        self._token_vectors.prepare(swapped, is_exact=False)
        if self.retention:
            self.retention.complete(originals + swapped)
        return versions

    def standardization(self, examples: Sequence[Example]) -> Standardization:
        """Return that of the examples' vectors, and of the general text's if it is learned too."""
        sample = [*examples, *(self.retention.general if self.retention else ())]
        random.Random(0).shuffle(sample)
        return Standardization.of(self._token_vectors.in_chunks(sample))

    def first_head(
        self,
        examples: Sequence[Example],
        standardization: Standardization,
        recipe: TaggerRecipe,
        seed: int,
    ) -> Head:
        """Return the head to train, for standardized vectors. `examples` are those of `train`."""
        if not (head := self._old_head):
            return random_head(
                self.tags,
                self.scheme,
                width=len(standardization.mean),
                projection_size=recipe.projection_size,
                hidden_size=recipe.hidden_size,
                seed=seed,
            )
        if self.tags != head.tags:
            predictions = map(head.tags.index, chain(*self._predict(head, examples)))
            head = with_new_tags(head, chain(*self.train[1]), predictions)
        return standardization.unfold(head)

    def score(self, head: Head) -> float:
        """Return the F1 on the development data, over the types that the data labels."""
        ignored = set(self.kept_tags) - set(chain(*self._dev_tags)) if self.has_spans else ()
        predicted = _without(ignored, self._predict(head, self._dev))
        return Evaluation.of(self._dev_tags, predicted, head.tags, scheme=self._dev_scheme).f1

    def old_tags_on_general_text(self) -> TagLists:
        """Return what `share_kept` compares with. Call it before the language model learns."""
        assert self._old_head and self.retention
        return self._predict(self._old_head, self.retention.measured)

    def share_kept(self, tagger: TaggerModel, old_tags: TagLists) -> float | None:
        """Return a tagger's F1 against those tags, over the kept types, if any of them occurs."""
        assert self.retention
        others = set(self.tags) - set(self.kept_tags) if self.has_spans else ()
        if set(chain(*(old := _without(others, old_tags)))) <= {"O"}:
            return None
        # The best epoch's language model may not be the last one's.
        token_vectors = FrozenVectors(tagger.embeddings, "float32", self._threads)
        new = self._predict(tagger.head, self.retention.measured, token_vectors)
        return Evaluation.of(old, _without(others, new), self.tags, scheme=self.scheme).f1

    def _predict(
        self, head: Head, examples: Sequence[Example], token_vectors: TokenVectors | None = None
    ) -> list[list[str]]:
        runner = HeadRunner(head, self._threads)
        return [
            [head.tags[code] for code in codes]
            for vectors, lengths in (token_vectors or self._token_vectors).in_chunks(examples)
            for codes in split_rows(runner.predict(vectors, lengths)[0], lengths)
        ]


def _without(ignored: Collection[str], tag_lists: TagLists) -> list[list[str]]:
    return [["O" if tag in ignored else tag for tag in tags] for tags in tag_lists]
