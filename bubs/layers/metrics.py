"""Metrics for taggers, on scores per tag or on a `CRF`'s output."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from bubs.arrays import Tensor
from bubs.layers import _compat
from bubs.layers._ops.assertions import refused
from bubs.layers._ops.masks import mask_of
from bubs.layers._ops.sequences import take_from_rows, tokens_first
from bubs.layers.crf import read_chain
from bubs.tags.schemes import TagScheme


class _TagMetric(keras.metrics.Metric):
    """Adds up what was right, what was predicted and what was wanted."""

    def __init__(self, tags: Sequence[str], name: str) -> None:
        if isinstance(tags, str | set) or not all(isinstance(tag, str) for tag in tags):
            raise TypeError(f"Expected the tags' names in the outputs' order, not {tags!r:.80}.")
        super().__init__(name=name, dtype="float32")
        self.tags = tuple(map(str, tags))
        self.counts = self.add_variable((3,), "zeros", name="counts")
        _compat.mark_higher_as_better(self)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        gold = ops.convert_to_tensor(y_true)
        guesses, is_token = self._guesses(y_pred, gold)
        if len(gold.shape) == 3:
            gold = gold[..., 0] if gold.shape[-1] == 1 else ops.argmax(gold, axis=-1)
        gold = ops.cast(gold, "int32")
        # A layer may have dropped the mask, so all that tells of padding is heard.
        for sign in (sample_weight, mask_of(y_pred), gold >= 0, *_signs_of_padding(y_true)):
            if _is_per_token(sign, gold):
                is_token = ops.logical_and(is_token, ops.cast(sign, "bool"))
        is_bad = ops.any(ops.logical_and(is_token, gold >= len(self.tags)))
        counts = self._count(ops.clip(gold, 0, len(self.tags) - 1), guesses, is_token)
        totals = ops.stack([ops.sum(ops.cast(each, "float32")) for each in counts])
        message = f"{self.name} was given {len(self.tags)} tags, but a label is beyond them."
        self.counts.assign_add(refused(is_bad, message, totals))

    def result(self) -> Tensor:
        correct, predicted, gold = ops.unstack(ops.convert_to_tensor(self.counts), 3)
        return 2 * correct / ops.maximum(predicted + gold, 1)

    def get_config(self) -> dict[str, Any]:
        return {"tags": list(self.tags), "name": self.name}

    def _guesses(self, outputs: Tensor, gold: Tensor) -> tuple[Tensor, Tensor]:
        outputs, count = ops.convert_to_tensor(outputs), len(self.tags)
        rank, width = len(outputs.shape), outputs.shape[-1]
        is_longer = None in (outputs.shape[1], gold.shape[1]) or outputs.shape[1] > gold.shape[1]
        if (rank, width) == (4, count) or ((rank, width) == (3, count + 1) and is_longer):
            chain = read_chain(outputs)
            return chain.best_path()[0], chain.is_token
        if rank > 2 and width != count:
            raise ValueError(
                f"{self.name} was given {count} tags, but the outputs are {width} wide."
            )
        guesses = ops.cast(ops.argmax(outputs, axis=-1) if rank == 3 else outputs, "int32")
        return guesses, ops.ones_like(guesses, "bool")

    def _count(self, gold: Tensor, guesses: Tensor, is_token: Tensor) -> list[Tensor]:
        raise NotImplementedError


@keras.saving.register_keras_serializable(package="bubs")
class TagAccuracy(_TagMetric):
    """The share of tokens whose tag is right. It takes what `SpanF1` takes.

    Use it in place of Keras's accuracy, which cannot read a CRF's output.

    Args:
        tags: The tags' names, in the order of the model's outputs.
        name: Its name in the logs.

    Example:
        ```python
        >>> float(bubs.metrics.TagAccuracy(["O", "B-PER"])(np.array([[1, 0]]), np.array([[0, 0]])))
        0.5

        ```
    """

    def __init__(self, tags: Sequence[str], name: str = "accuracy") -> None:
        super().__init__(tags, name)

    def _count(self, gold: Tensor, guesses: Tensor, is_token: Tensor) -> list[Tensor]:
        return [ops.logical_and(ops.equal(gold, guesses), is_token), is_token, is_token]


@keras.saving.register_keras_serializable(package="bubs")
class SpanF1(_TagMetric):
    """The F1 score of whole spans, over all the batches of an epoch.

    It takes integer or one-hot labels. The model's output can be a score for each tag, a CRF's
    output, or tags. A token is left out as padding if it is masked, has a sample weight of 0, or
    has a negative label.

    Args:
        tags: The tags' names, in the order of the model's outputs.
        name: Its name in the logs.
        scheme: How tags mark spans, as in `bubs.span_f1`. By default their spelling decides.

    Example:
        ```python
        >>> metric = bubs.metrics.SpanF1(["O", "B-PER", "I-PER"])
        >>> float(metric(np.array([[1, 2, 0, 1]]), np.array([[1, 0, 0, 1]])))
        0.5

        ```
    """

    def __init__(
        self, tags: Sequence[str], name: str = "span_f1", *, scheme: str | None = None
    ) -> None:
        super().__init__(tags, name)
        self.scheme = TagScheme.of(tags, scheme).name if scheme else None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scheme": self.scheme}

    def _count(self, gold: Tensor, guesses: Tensor, is_token: Tensor) -> list[Tensor]:
        order, padding = tokens_first(is_token)[0], len(self.tags)
        wanted, found = (
            self._spans(take_from_rows(ops.where(is_token, each, padding), order))
            for each in (gold, guesses)
        )
        kinds, starts, ends = (ops.reshape(each, (-1,)) for each in wanted)
        differences = [ops.not_equal(*pair) for pair in zip(wanted, found, strict=True)]
        is_wrong = ops.logical_and(
            ops.reshape(ops.any(ops.stack(differences), 0), (-1,)), kinds > 0
        )
        numbers = ops.cumsum(ops.cast(starts, "int32"))
        faults = ops.segment_sum(ops.cast(is_wrong, "float32"), numbers, ops.shape(numbers)[0] + 1)
        return [ops.logical_and(ends, ops.equal(ops.take(faults, numbers), 0)), found[1], starts]

    def _spans(self, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each token's type, from 1, and where spans start and end, as `TagScheme.spans`."""
        parts = [*map(TagScheme.of(self.tags, self.scheme).split, self.tags), ("O", "")]
        types = {kind: number for number, (_, kind) in enumerate(parts, 1)}

        def types_at(places: str) -> Tensor:
            table = np.array([types[kind] * (place in places) for place, kind in parts], np.int32)
            return ops.take(table, codes)

        kinds, left_open = types_at("BIES"), ops.pad(types_at("BI"), [[0, 0], [1, 0]])[:, :-1]
        goes_on = ops.logical_and(left_open > 0, ops.equal(types_at("IE"), left_open))
        is_joined = ops.cast(goes_on, "int32")
        is_last = ops.equal(ops.pad(is_joined, [[0, 0], [0, 1]])[:, 1:], 0)
        starts = ops.logical_and(kinds > 0, ops.logical_not(goes_on))
        return kinds, starts, ops.logical_and(kinds > 0, is_last)


def _signs_of_padding(labels: Tensor) -> list[Tensor]:
    """Return the weights that came with these labels, and the mask among the model's inputs.

    Keras hands neither to a metric in `metrics=`, and a softmax may have lost its mask.
    """
    batch = _compat.batch_being_scored()
    inputs, weights = batch.get("x"), batch.get("sample_weight")
    outputs = keras.tree.flatten(batch.get("y"))
    signs: list[Tensor] = keras.tree.flatten(weights)
    if len(signs) == len(outputs) > 1:
        signs = [sign for sign, output in zip(signs, outputs, strict=True) if output is labels]
    if isinstance(inputs, Mapping):
        signs.append(inputs.get("forward_mask_input"))
    return signs


def _is_per_token(values: Any, gold: Tensor) -> bool:
    shape = tuple(getattr(values, "shape", ()))
    return len(shape) == 2 and (None in (shape[1], gold.shape[1]) or shape[1] == gold.shape[1])
