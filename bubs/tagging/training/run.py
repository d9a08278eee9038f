"""A run on tagged data: its epochs, their scores, and the tagger that is kept."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from bubs.errors import TrainingError, needs_full_install, require_at_least, warn
from bubs.models.tagger import Head, TaggerModel
from bubs.tagging.data.reader import Sentences, TrainingData
from bubs.tagging.names import name_types_in
from bubs.tagging.training.ensemble import Ensemble
from bubs.tagging.training.examples import Example
from bubs.tagging.training.held_out import hold_out
from bubs.tagging.training.loop import Step, train
from bubs.tagging.training.origin import Origin
from bubs.tagging.training.recipe import Choices
from bubs.tagging.training.saving import TaggerOutput
from bubs.tagging.training.tag_objective import HeadSettings, TagObjective
from bubs.tagging.training.task import Task
from bubs.tagging.training.vectors import FrozenVectors, TokenVectors, TunedVectors
from bubs.tags.schemes import TagScheme

_NOTABLE_LOSS = 0.03
# A head that is still random would spoil the language model, whose rate so rises from zero.
_WARM_UP_SHARE = 0.1
# Fewer held-out sentences say more about chance than about an epoch, and are worth learning from.
_FEWEST_TO_CHOOSE_ON = 100
# They are then learned in a last phase, with these shares of the epochs and of the first rate.
_LAST_PHASE_EPOCHS, _LAST_PHASE_RATE = 0.2, 0.3
_HELD_OUT_REPEATS = 3
_FEWEST_GENERAL_SENTENCES = 8  # In each batch, where a tagger keeps old types.
_FEWEST_BESIDE_GENERAL_TEXT = 24  # Sentences in an epoch. Fewer are repeated.


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The arguments of `Tagger.train` that have these names."""

    threads: int
    fine_tune: bool = False
    keep_types: bool = True
    patience: int | None = None
    seed: int = 0
    scheme: str | None = None
    callbacks: Sequence[Any] = ()
    save_to: Path | None = None
    compute_type: str = "float32"
    verbose: bool = True

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        require_at_least(1, threads=self.threads)
        require_at_least(1, patience=1 if self.patience is None else self.patience)


class Training:
    """One run. `run` returns the tagger.

    Attributes:
        dev: The development sentences, which were given or held out.
        scored_tagger: After the run, the best or last tagger that has not learned from `dev`.
    """

    def __init__(
        self, origin: Origin, data: TrainingData, choices: Choices, settings: RunSettings
    ) -> None:
        if origin.tagger:
            choices.refuse_sizes()
        self._origin, self._tokenizer, self._settings = origin, data.tokenizer, settings
        for note in data.notes:
            self._say(note)
        train, self.dev = (
            (data.train, data.dev) if data.dev else hold_out(data.train, settings.seed)
        )
        needs_scores = bool(data.dev or settings.patience or settings.callbacks)
        self._chooses_epoch = needs_scores or len(self.dev[0]) >= _FEWEST_TO_CHOOSE_ON
        self._token_vectors: TokenVectors
        if settings.fine_tune:
            self._token_vectors = TunedVectors(origin.embeddings, settings.threads)
        else:
            self._token_vectors = FrozenVectors(
                origin.embeddings, settings.compute_type, settings.threads
            )
        self._task = task = Task(
            origin,
            train,
            self.dev,
            self._token_vectors,
            tokenizer=data.tokenizer,
            scheme=settings.scheme,
            keep_types=settings.keep_types,
            threads=settings.threads,
        )
        self._recipe = choices.recipe(
            len(task.train[0]),
            sum(map(len, task.train[0])),
            has_spans=task.has_spans,
            is_continued=bool(origin.tagger),
            fine_tune=settings.fine_tune,
        )
        self._name_types = self._types_of_names(data.train)
        self._rng = np.random.default_rng([settings.seed, 2])
        self._history: list[dict[str, float]] = []
        has_no_spans = set(chain(*data.train[1])) == {"O"}
        if has_no_spans and settings.save_to and settings.save_to.is_file():
            raise TrainingError(f"The data has no spans, so {settings.save_to} is kept as it was.")
        self._output = TaggerOutput(settings.save_to) if settings.save_to else None

    @property
    def has_learned_dev(self) -> bool:
        """Whether the held-out sentences are so few that the run ends by learning from them."""
        return not self._chooses_epoch

    @property
    def kept_types(self) -> set[str]:
        """The first tagger's types of spans that the data leaves unlabelled."""
        task = self._task
        return {task.tag_scheme.split(tag)[1] for tag in task.kept_tags if task.has_spans}

    def run(self) -> TaggerModel:
        """Train, and return the tagger with its history."""
        try:
            tagger = replace(self._train(), history=tuple(self._history))
        except BaseException:
            if self._output and self._output.unfinished:
                print(f"{self._output.unfinished} holds the best epoch so far.", file=sys.stderr)
            raise
        if self._output:
            self._output.save_finished(tagger)
        return tagger

    def _train(self) -> TaggerModel:
        task, recipe, settings = self._task, self._recipe, self._settings
        self._describe()
        versions = task.versions(task.train, recipe.swapped_copies, settings.seed)
        # A handful of sentences would be outweighed by the general text, and get few steps.
        repeats = math.ceil(_FEWEST_BESIDE_GENERAL_TEXT / len(versions)) if task.retention else 1
        late_versions = []
        if not self._chooses_epoch:
            held_out = self._learnable(task.respelled(self.dev))
            late_versions = task.versions(held_out, recipe.swapped_copies, settings.seed)
        self._objective = self._heads([sentence_versions[0] for sentence_versions in versions])
        old_tags = task.old_tags_on_general_text() if task.retention else None
        first_score = task.score(self._objective.head()) if self._origin.tagger else 0.0
        if self._origin.tagger:
            self._say(f"before training: development F1 {100 * first_score:.2f}")

        tagger = self.scored_tagger = self._epochs(repeats * versions)
        best_score = max(epoch["dev_f1"] for epoch in self._history)
        if best_score < first_score - _NOTABLE_LOSS:
            warn(
                f"The best epoch's development F1 is {100 * best_score:.2f}, and the tagger began "
                f"with {100 * first_score:.2f}. Keep that one, or lower `learning_rate=`."
            )
        if late_versions:
            self._say("Too few to choose an epoch on: learning from the held-out sentences too.")
            self._last_phase(repeats * (versions + _HELD_OUT_REPEATS * late_versions))
            tagger = self._tagger(self._objective.head())
        if old_tags and (kept := task.share_kept(tagger, old_tags)) is not None:
            self._history[-1]["kept"] = kept
            self._say(
                f"On the types that it kept, its F1 against its old tags is {100 * kept:.1f}."
            )
        return tagger

    def _heads(self, examples: list[Example]) -> Ensemble:
        task, recipe, threads = self._task, self._recipe, self._settings.threads
        standardization, share = task.standardization(examples), max(threads // recipe.members, 1)
        first_seed, members = self._settings.seed * recipe.members, []
        for seed in range(first_seed, first_seed + recipe.members):
            head = task.first_head(examples, standardization, recipe, seed)
            settings = HeadSettings(
                dropout=recipe.dropout,
                word_dropout=recipe.word_dropout,
                optimizer=recipe.optimizer,
                rate_factors=recipe.rate_factors,
                seed=seed,
            )
            members.append(TagObjective(head, standardization, task.scheme, settings, share))
        return Ensemble(members, threads)

    def _epochs(self, versions: list[list[Example]]) -> TaggerModel:
        """Go through the epochs, and return the best or the last one's tagger."""
        recipe, history = self._recipe, self._history
        steps_per_epoch = math.ceil(len(versions) / recipe.batch_size)
        callbacks = self._callbacks(steps_per_epoch)
        callbacks.on_train_begin()
        for epoch in range(recipe.epochs):
            callbacks.on_epoch_begin(epoch)
            loss = self._epoch(versions, epoch, steps_per_epoch, callbacks)
            head = self._objective.head()
            logs = {"loss": loss, "dev_f1": self._task.score(head)}
            history.append({"epoch": epoch + 1, **logs})
            leader = max(history, key=lambda figures: figures["dev_f1"])
            if logs["dev_f1"] == leader["dev_f1"] or not self._chooses_epoch:
                tagger = self._tagger(head)
            if logs["dev_f1"] == leader["dev_f1"] and self._output:
                self._output.save_unfinished(tagger)
            self._say(
                f"epoch {epoch + 1}/{recipe.epochs}: loss {loss:.4f}, "
                f"development F1 {100 * logs['dev_f1']:.2f}"
            )
            callbacks.show(head)
            callbacks.on_epoch_end(epoch, logs)
            if callbacks.wants_to_stop or self._is_out_of_patience(leader):
                break
        callbacks.on_train_end(logs)
        return tagger

    def _epoch(
        self, versions: list[list[Example]], epoch: int, count: int, callbacks: Any
    ) -> float:
        recipe = self._recipe
        losses: list[float] = []

        def steps() -> Iterator[Step]:
            for number, batch in enumerate(self._batches(versions, epoch)):
                callbacks.on_train_batch_begin(number)
                progress = (epoch * count + number) / (recipe.epochs * count)
                rate = callbacks.rate(recipe.learning_rate * _cosine(progress))
                warm_up = min(1, progress / _WARM_UP_SHARE)
                yield Step(batch, rate, rate * recipe.lm_rate_factor * warm_up)

        running = train(self._token_vectors, [self._objective], steps())
        is_hidden = None if self._settings.verbose else True  # With None, a terminal shows it.
        for loss in tqdm(running, total=count, leave=False, delay=10, disable=is_hidden):
            callbacks.on_train_batch_end(len(losses), {"loss": loss})
            losses.append(loss)
            if callbacks.wants_to_stop:
                break
        return float(np.mean(losses))

    def _last_phase(self, versions: list[list[Example]]) -> None:
        recipe = self._recipe
        epochs = range(math.ceil(_LAST_PHASE_EPOCHS * recipe.epochs))
        batches = [batch for epoch in epochs for batch in self._batches(versions, epoch)]
        first_rate = _LAST_PHASE_RATE * recipe.learning_rate
        rates = (first_rate * _cosine(number / len(batches)) for number in range(len(batches)))
        steps = (
            Step(batch, rate, rate * recipe.lm_rate_factor)
            for batch, rate in zip(batches, rates, strict=True)
        )
        for _ in train(self._token_vectors, [self._objective], steps):
            pass

    def _batches(self, versions: list[list[Example]], epoch: int) -> Iterator[list[Example]]:
        """Yield an epoch's batches. Each has a share for every member, in an order of its own."""
        members = self._recipe.members
        orders = [self._shares(versions, epoch * members + member) for member in range(members)]
        return (list(chain(*shares)) for shares in zip(*orders, strict=True))

    def _shares(self, versions: list[list[Example]], turn: int) -> Iterator[list[Example]]:
        """Yield one version of each sentence, with general text if old types are to be kept."""
        count = math.ceil(len(versions) / self._recipe.batch_size)
        for rows in np.array_split(self._rng.permutation(len(versions)), count):
            batch = [versions[row][(turn + row) % len(versions[row])] for row in rows]
            if retention := self._task.retention:
                size = max(len(batch), _FEWEST_GENERAL_SENTENCES)
                drawn = self._rng.integers(len(retention.general), size=size)
                batch += [retention.general[row] for row in drawn]
            yield batch

    def _is_out_of_patience(self, leader: dict[str, float]) -> bool:
        patience = self._settings.patience
        # A new head can take some epochs to find its first span.
        if not (patience and leader["dev_f1"]) or len(self._history) - leader["epoch"] < patience:
            return False
        self._say(f"Stopping, as no epoch was better than epoch {leader['epoch']}.")
        return True

    def _learnable(self, data: Sentences) -> Sentences:
        """Leave out a sentence that needs a tag which no training sentence has."""
        rows = [row for row, tags in enumerate(data[1]) if set(tags) <= set(self._task.tags)]
        return [data[0][row] for row in rows], [data[1][row] for row in rows]

    def _types_of_names(self, data: Sentences) -> tuple[str, ...]:
        """The data decides for its types, and the first tagger for those that it keeps."""
        task, start = self._task, self._origin.tagger
        old = self.kept_types.intersection(start.name_types if start else ())
        return tuple(sorted({*old, *name_types_in(*task.respelled(data), task.scheme)}))

    def _tagger(self, head: Head) -> TaggerModel:
        name = self._origin.model_name
        return TaggerModel(
            f"{name} (fine-tuned)" if self._settings.fine_tune else name,
            self._token_vectors.embeddings(),
            head,
            self._tokenizer,
            self._task.scheme,
            tuple(self._history),
            self._name_types,
        )

    def _callbacks(self, steps: int) -> Any:
        if not self._settings.callbacks:
            return _NoCallbacks()
        with needs_full_install():
            from bubs.tagging.training.keras_callbacks import KerasCallbacks

        head, width = self._objective.head(), self._origin.width
        return KerasCallbacks(self._settings.callbacks, head, width, self._recipe, steps)

    def _describe(self) -> None:
        task, recipe = self._task, self._recipe
        chosen = [f"{recipe.epochs} epochs", f"batches of {recipe.batch_size}"]
        chosen += [f"a rate of {recipe.learning_rate:g}", f"dropout {recipe.dropout:g}"]
        if not self._origin.tagger:
            chosen.append(f"{recipe.members * recipe.hidden_size} units")
        if recipe.swapped_copies:
            chosen.append(f"copies of each sentence with swapped spans: {recipe.swapped_copies}")
        self._say(f"Training on {len(task.train[0]):,} sentences: {', '.join(chosen)}.")
        self._say(f"Sentences that score each epoch: {len(self.dev[0]):,}")
        old_tags = self._origin.head.tags if self._origin.head else task.tags
        if new_tags := [tag for tag in task.tags if tag not in old_tags]:
            self._say(f"New tags: {repr(new_tags)[1:-1]}")
        for verb, tags in (("Keeping", task.kept_tags), ("Dropping", task.dropped_tags)):
            if kinds := sorted({kind for _, kind in map(TagScheme.of(old_tags).split, tags)}):
                self._say(f"{verb} the types that the data never uses: {repr(kinds)[1:-1]}")

    def _say(self, message: str) -> None:
        if self._settings.verbose:
            print(message, file=sys.stderr)


def _cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


class _NoCallbacks:
    """Stands in for `KerasCallbacks`, so that a run without any does not import Keras."""

    wants_to_stop = False

    def rate(self, scheduled: float) -> float:
        return scheduled

    def show(self, *_: Any) -> None: ...

    on_train_begin = on_epoch_begin = on_train_batch_begin = show
    on_train_end = on_epoch_end = on_train_batch_end = show
