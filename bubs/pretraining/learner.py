"""One direction in training: its weights, its optimizer's moments and its place in the text."""

from collections.abc import Iterator
from functools import partial

import keras
import numpy as np
from keras import ops

from bubs.arrays import Array, Tensor
from bubs.models.archive import prefixed, under
from bubs.models.parts import CharacterModel
from bubs.pretraining import backend, optimizer
from bubs.pretraining.batches import Batcher
from bubs.pretraining.gradients import State, Tensors, loss_and_gradients
from bubs.pretraining.lines import Line
from bubs.pretraining.recipe import Recipe
from bubs.pretraining.shuffling import Position
from bubs.pretraining.weights import doubled, zero_linear
from bubs.text.codes import Reading


class Learner:
    """Trains one character model, from what `arrays` returned or from its weights alone."""

    _weights: Tensors
    _moments: Tensors
    _states: list[State]

    def __init__(
        self,
        reading: Reading,
        arrays: dict[str, Array],
        recipe: Recipe,
        target_width: int,
        read: int,
    ) -> None:
        self.reading, self._recipe = reading, recipe
        self._batcher = Batcher(reading, recipe, target_width, read)
        self._step = backend.compiled(partial(_step, recipe))
        weights = under("weights.", arrays)
        if target_width and "head.kernel" not in weights:
            weights |= zero_linear("head", len(weights["decoder.kernel"]), target_width)
        self._start(weights, under("moments.", arrays))
        self.position: Position = ()  # That of the last sentence taken.
        # Without these, as in older checkpoints, the rows start empty and from zero.
        if "position" in arrays:
            self.position = tuple(arrays["position"].tolist())
            self._batcher.restore(under("pending.", arrays))
            states = under("states.", arrays)
            self._states = _to_tensors([tuple(states[str(n)]) for n in range(len(states))])

    @property
    def units(self) -> int:
        return int(self._weights["layer0.recurrent_kernel"].shape[0])

    def next_batch(self, stream: Iterator[tuple[Position, Line]]) -> dict[str, Array]:
        """Fill a batch from a stream, which may begin with sentences that were taken before."""

        def unread() -> Iterator[Line]:
            for position, line in stream:
                if position > self.position:
                    self.position = position
                    yield line

        return self._batcher.next_batch(unread())

    def learn(self, batch: dict[str, Array], rate: float, step: int) -> dict[str, float]:
        """Take a step, counted from 1, and return its losses and its gradient's norm."""
        inputs = _to_tensors((batch, np.float32(rate), np.float32(step)))
        figures, self._weights, self._moments, self._states = self._step(
            self._weights, self._moments, self._states, *inputs
        )
        return {name: float(value) for name, value in figures.items()}

    def double(self, rng: np.random.Generator) -> None:
        """Double the model's width, and start its optimizer anew."""
        self._start(doubled(_to_arrays(self._weights), rng), {})

    def model(self) -> CharacterModel:
        """Return the model as it stands, without the teacher's head."""
        return CharacterModel.from_arrays(self.reading, _to_arrays(self._weights))

    def arrays(self) -> dict[str, Array]:
        """Return all that a checkpoint keeps."""
        states = {str(index): ops.stack(state) for index, state in enumerate(self._states)}
        return {
            **prefixed("weights.", _to_arrays(self._weights)),
            **prefixed("moments.", _to_arrays(self._moments)),
            **prefixed("states.", _to_arrays(states)),
            **prefixed("pending.", self._batcher.pending()),
            "position": np.array(self.position, np.int64),
        }

    def _start(self, weights: dict[str, Array], moments: dict[str, Array]) -> None:
        moments = moments or {
            moment: np.zeros_like(weight)
            for name, weight in weights.items()
            for moment in optimizer.moment_names(name, weight.shape)
        }
        layers = CharacterModel.from_arrays(self.reading, weights).layers
        zeros = [np.zeros((self._recipe.batch_rows, layer.units), np.float32) for layer in layers]
        self._weights, self._moments, self._states = _to_tensors(
            (weights, moments, [(state, state) for state in zeros])
        )


def _step(
    recipe: Recipe,
    weights: Tensors,
    moments: Tensors,
    states: list[State],
    batch: Tensors,
    rate: Tensor,
    step: Tensor,
) -> tuple[Tensors, Tensors, Tensors, list[State]]:
    losses, gradients, states = loss_and_gradients(weights, states, batch, recipe.teacher_weight)
    weights, moments, norm = optimizer.update(
        weights, moments, gradients, rate, step, recipe.weight_decay
    )
    return losses | {"gradient": norm}, weights, moments, states


def _to_tensors(arrays: object) -> Tensor:
    return keras.tree.map_structure(ops.convert_to_tensor, arrays)


def _to_arrays(tensors: Tensors) -> dict[str, Array]:
    return {name: ops.convert_to_numpy(tensor) for name, tensor in tensors.items()}
