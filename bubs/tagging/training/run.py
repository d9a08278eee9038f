"""A tagger's training run: its epochs, their scores, and the best of them."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from tqdm import tqdm

from bubs.arrays import Integers
from bubs.chunks import split_rows
from bubs.engine.head import HeadRunner
from bubs.errors import TrainingError, warn
from bubs.files import PathLike
from bubs.models.tagger import Head, TaggerModel, write_tagger
from bubs.tagging.data.reader import Sentences, in_scheme_of
from bubs.tagging.features import Features
from bubs.tagging.reports.evaluation import Evaluation, warn_of_unseen
from bubs.tagging.training.heads import with_new_tags
from bubs.tagging.training.learner import Learner
from bubs.tagging.training.origin import Origin
from bubs.tagging.training.recipe import TaggerRecipe
from bubs.tagging.training.vectors import FrozenVectors, TunedVectors
from bubs.tags.sequences import well_formed

_NOTABLE_LOSS = 0.03
# A head that is still random would spoil the language model, whose rate so rises from zero.
_WARM_UP_SHARE = 0.1


@dataclass
class Training:
    """One run, whose settings are those of `Tagger.train`."""

    origin: Origin
    recipe: TaggerRecipe
    scheme: str | None
    callbacks: Sequence[Any]
    save_to: PathLike | None
    compute_type: str
    threads: int
    verbose: bool

    def run(self, train: Sentences, dev: Sentences) -> TaggerModel:
        """Return the tagger of the epoch with the best development score, with the history."""
        sentences, tags, names = self._prepared(train, dev)
        if self.recipe.fine_tune:
            self._vectors: Any = TunedVectors(self.origin, self.threads, (sentences, dev[0]))
        else:
            self._say(f"Embedding {sum(map(len, sentences + dev[0])):,} tokens")
            stack = self.origin.model_name, self.origin.embeddings
            features = Features(*stack, self.compute_type, self.threads)
            self._vectors = FrozenVectors(self.origin, features, (sentences, dev[0]))
        first, before = self.origin.head, 0.0
        if first:
            self._say(f"before training: development F1 {100 * (before := self._score(first)):.2f}")
        if first and (new := sorted(set(names) - set(first.tags))):
            first = with_new_tags(first, chain(*tags), chain(*self._guesses(first, 0)))
            self._say(f"New tags: {', '.join(new)}")
        learner = Learner(
            first or names, self._vectors, self.recipe, self.threads, self.origin.scheme
        )
        codes = {tag: code for code, tag in enumerate(first.tags if first else names)}
        best = self._train(learner, [np.array([codes[tag] for tag in row]) for row in tags])
        after = max(each["dev_f1"] for each in best.history)
        if after < before - _NOTABLE_LOSS:
            warn(
                f"The best epoch's development F1 is {100 * after:.2f}, and the tagger began with "
                f"{100 * before:.2f}. Keep that one, or lower `learning_rate=`."
            )
        return best

    def _prepared(
        self, train: Sentences, dev: Sentences
    ) -> tuple[list[list[str]], list[list[str]], list[str]]:
        """Return the sentences that have tokens, shuffled, their tags as learned, and all tags."""
        order = np.random.default_rng(self.recipe.seed).permutation(len(train[0]))
        sentences, given = ([side[row] for row in order if side[row]] for side in train)
        self._dev_tags, self._dev_scheme = dev[1], self.scheme
        known: tuple[str, ...] = ()
        if self.origin.head:
            known = self.origin.head.tags
            tags, self._dev_tags = (
                in_scheme_of(each, known, self.scheme, self.origin.scheme)
                for each in (given, dev[1])
            )
            self._dev_scheme = self.origin.scheme
        else:
            tags = well_formed(given, name=self.scheme)
            if tags == given:  # Otherwise they are now spelt so that no guess is needed.
                self.origin = replace(self.origin, scheme=self.scheme)
        names = sorted({*known, *chain(*tags)})
        warn_of_unseen(self._dev_tags, names, "development")
        return sentences, tags, names

    def _train(self, learner: Learner, tags: list[Integers]) -> TaggerModel:
        recipe, rng = self.recipe, np.random.default_rng([self.recipe.seed, 2])
        steps = math.ceil(len(tags) / recipe.batch_size)
        watchers = self._watchers(learner, steps)
        watchers.on_train_begin()
        history: list[dict[str, float]] = []
        for epoch in range(recipe.epochs):
            watchers.on_epoch_begin(epoch)
            losses, batches = [], np.array_split(rng.permutation(len(tags)), steps)
            for step, rows in enumerate(
                tqdm(batches, leave=False, delay=10, disable=not self.verbose or None)
            ):
                watchers.on_train_batch_begin(step)
                progress = (epoch * steps + step) / (recipe.epochs * steps)
                rate = watchers.rate(recipe.learning_rate * (1 + math.cos(math.pi * progress)) / 2)
                share = recipe.fine_tune_share * min(1, progress / _WARM_UP_SHARE)
                with np.errstate(all="ignore"):
                    losses.append(
                        learner.step(rows.tolist(), [tags[row] for row in rows], rate, share)
                    )
                if not math.isfinite(losses[-1]):
                    raise TrainingError(
                        f"The loss is not finite in epoch {epoch + 1}. Lower the learning rate."
                    )
                watchers.on_train_batch_end(step, {"loss": losses[-1]})
                if watchers.model.stop_training:
                    break
            head = learner.head()
            logs = {"loss": float(np.mean(losses)), "dev_f1": self._score(head)}
            history.append({"epoch": epoch + 1, **logs})
            leader = max(history, key=lambda each: each["dev_f1"])
            if logs["dev_f1"] == leader["dev_f1"]:
                best = self._vectors.origin().with_head(head)
                self._saved(best, history)
            self._say(
                f"epoch {epoch + 1}/{recipe.epochs}: loss {logs['loss']:.4f}, "
                f"development F1 {100 * logs['dev_f1']:.2f}"
            )
            watchers.show(head)
            watchers.on_epoch_end(epoch, logs)
            # A new head can take some epochs to find its first span.
            if (
                recipe.patience
                and leader["dev_f1"]
                and epoch + 1 - leader["epoch"] >= recipe.patience
            ):
                self._say(f"Stopping, as no epoch was better than epoch {leader['epoch']}.")
                break
            if watchers.model.stop_training:
                break
        watchers.on_train_end(logs)
        return self._saved(best, history)

    def _watchers(self, learner: Learner, steps: int) -> Any:
        if not self.callbacks:
            return _NoCallbacks()
        from bubs.tagging.training.keras_callbacks import KerasCallbacks

        width = sum(each.dim for each in self.origin.embeddings)
        return KerasCallbacks(self.callbacks, learner.head(), width, self.recipe, steps)

    def _guesses(self, head: Head, part: int) -> Iterator[Integers]:
        runner = HeadRunner(head, self.threads)
        for vectors, lengths in self._vectors.lots(part):
            yield from split_rows(runner.predict(vectors, lengths)[0], lengths)

    def _score(self, head: Head) -> float:
        guesses = [[head.tags[code] for code in row] for row in self._guesses(head, 1)]
        return Evaluation.of(self._dev_tags, guesses, head.tags, scheme=self._dev_scheme).f1

    def _saved(self, tagger: TaggerModel, history: list[dict[str, float]]) -> TaggerModel:
        tagger = replace(tagger, history=tuple(history))
        if self.save_to is not None:
            write_tagger(tagger, self.save_to)
        return tagger

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr)


class _NoCallbacks:
    """Stands in for `KerasCallbacks`, so that a run without any does not import Keras."""

    stop_training = False

    def __init__(self) -> None:
        self.model = self

    def rate(self, scheduled: float) -> float:
        return scheduled

    def show(self, *_: Any) -> None: ...

    on_train_begin = on_epoch_begin = on_train_batch_begin = show
    on_train_end = on_epoch_end = on_train_batch_end = show
