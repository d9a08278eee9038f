"""The recurrent cells in NumPy. They define the right answer for every faster path."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.models.parts import CharacterModel, Recurrent


@dataclass(frozen=True, eq=False)
class Steps:
    """Some consecutive time steps, over state buffers with one row per node.

    Step `s` computes the rows from `starts[s]` to `starts[s + 1]`. The arrays below have an entry
    for each row from `starts[0]` on.
    """

    starts: Integers
    parents: Integers  # The row that holds the state before this character.
    addend_rows: Integers  # The row of the addends that this character contributes to the gates.


class ReferenceKernel:
    """Runs one LSTM or GRU layer in float32."""

    largest_team = 1  # How many threads can share a step. NumPy chooses its own.

    def __init__(self, layer: Recurrent) -> None:
        self._layer = layer

    def advance(
        self, steps: Steps, addends: Floats, hidden: Floats, cell: Floats, threads: int = 1
    ) -> None:
        """Fill the steps' rows of `hidden` and, for an LSTM, of `cell`."""
        first = steps.starts[0]
        for start, stop in pairwise(steps.starts):
            parents = steps.parents[start - first : stop - first]
            addend = addends[steps.addend_rows[start - first : stop - first]]
            hidden[start:stop], cell[start:stop] = step(
                self._layer, addend, hidden[parents], cell[parents]
            )


def plain_vectors(model: CharacterModel, sentences: list[list[str]]) -> Floats:
    """Return all tokens' vectors in the most direct way, to check the engine against."""
    frames = [model.reading.frame(tokens) for tokens in sentences]
    lengths = np.array([len(codes) for codes, _ in frames])
    states = [np.zeros((2, len(frames), layer.units), np.float32) for layer in model.layers]
    vectors = [np.empty((len(tokens), model.layers[-1].units), np.float32) for tokens in sentences]
    for time in range(lengths.max()):
        rows = np.flatnonzero(lengths > time)
        outputs = model.embedding[[frames[row][0][time] for row in rows]]
        for layer, state in zip(model.layers, states, strict=True):
            state[:, rows] = step(layer, layer.input(outputs), *state[:, rows])
            outputs = state[0, rows]
        for row, output in zip(rows, outputs, strict=True):
            vectors[row][frames[row][1] == time] = output
    return (
        model.projection(np.concatenate(vectors)) if model.projection else np.concatenate(vectors)
    )


def step(layer: Recurrent, addend: Floats, hidden: Floats, cell: Floats) -> tuple[Floats, Floats]:
    """Return the next hidden and cell states. `addend` is the layer's input term, with its bias."""
    product = hidden @ layer.recurrent_kernel
    if layer.recurrent_bias is None:
        input_, forget, candidate, output = np.split(addend + product, 4, axis=1)
        cell = _sigmoid(forget) * cell + _sigmoid(input_) * np.tanh(candidate)
        return _sigmoid(output) * np.tanh(cell), cell
    reset, update, new = np.split(addend, 3, axis=1)
    state_reset, state_update, state_new = np.split(product + layer.recurrent_bias, 3, axis=1)
    new = np.tanh(new + _sigmoid(reset + state_reset) * state_new)
    return new + _sigmoid(update + state_update) * (hidden - new), cell


def step_backward(
    layer: Recurrent, addend: Floats, before: tuple[Floats, Floats], after: tuple[Floats, Floats]
) -> tuple[Floats, Floats, Floats, Floats]:
    """Take the gradients of the states `after` a step back through it.

    Returns those of the addend, of the recurrent product, and of the two states `before`.
    """
    (hidden, cell), (to_hidden, to_cell) = before, after
    product = hidden @ layer.recurrent_kernel
    if layer.recurrent_bias is None:
        gates = np.split(addend + product, 4, axis=1)
        input_, forget, output = (_sigmoid(gates[index]) for index in (0, 1, 3))
        candidate = np.tanh(gates[2])
        squashed = np.tanh(forget * cell + input_ * candidate)
        to_cell = to_cell + to_hidden * output * (1 - squashed**2)
        to_gates = np.hstack(
            [
                to_cell * candidate * input_ * (1 - input_),
                to_cell * cell * forget * (1 - forget),
                to_cell * input_ * (1 - candidate**2),
                to_hidden * squashed * output * (1 - output),
            ]
        )
        return to_gates, to_gates, to_gates @ layer.recurrent_kernel.T, to_cell * forget
    own, states = np.split(addend, 3, axis=1), np.split(product + layer.recurrent_bias, 3, axis=1)
    reset, update = _sigmoid(own[0] + states[0]), _sigmoid(own[1] + states[1])
    new = np.tanh(own[2] + reset * states[2])
    to_new = to_hidden * (1 - update) * (1 - new**2)
    to_reset = to_new * states[2] * reset * (1 - reset)
    to_update = to_hidden * (hidden - new) * update * (1 - update)
    to_product = np.hstack([to_reset, to_update, to_new * reset])
    to_before = to_product @ layer.recurrent_kernel.T + to_hidden * update
    return np.hstack([to_reset, to_update, to_new]), to_product, to_before, to_cell


def _sigmoid(values: Floats) -> Floats:
    # The bound changes nothing above 1e-11, and keeps slow denormal numbers out of the states.
    result: Floats = 1 / (1 + np.exp(np.minimum(-values, 25)))
    return result
