"""Passes that keep what their gradients need. Arrays are flat, so no padding is computed.

`grad_x` is the loss's gradient with respect to `x`. A layer's gradients come as a record of the
layer's own type. A `compute_type` is that of the large products: `"float32"`, `"int16"`, or
`"int8"`, whose gradients are a few per cent off.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.engine import Row
from bubs.engine.kernels import NativeKernel, make_kernel, multiply
from bubs.engine.reference import Steps, step_backward
from bubs.engine.schedule import walk
from bubs.engine.threads import map_on_threads
from bubs.models.parts import CharacterModel, Linear, Recurrent, linear_arrays, recurrent_arrays

_DERIVATIVES_PER_UNIT = 6  # `BUBS_SLOPES` in kernel.h.


class LinearPass:
    """`outputs = inputs @ kernel + bias`, for `(rows, width)` inputs."""

    def __init__(
        self, layer: Linear, inputs: Floats, threads: int, compute_type: str = "float32"
    ) -> None:
        self._layer, self._inputs = layer, inputs
        self._threads, self._compute_type = threads, compute_type
        self.outputs = multiply(inputs, layer.kernel, threads, layer.bias, compute_type)

    def weight_gradients(self, grad_outputs: Floats) -> Linear:
        grad_kernel = multiply(self._inputs.T, grad_outputs, self._threads, 0, self._compute_type)
        return Linear(grad_kernel, grad_outputs.sum(0))

    def input_gradient(self, grad_outputs: Floats) -> Floats:
        return multiply(grad_outputs, self._layer.kernel.T, self._threads, 0, self._compute_type)


class RecurrentPass:
    """One layer in one direction, over sequences that lie one after another.

    Args:
        inputs: A row for each item of the sequences or, with `codes`, a table of such rows.
        codes: Each item's row in `inputs`.
    """

    def __init__(
        self,
        layer: Recurrent,
        inputs: Floats,
        lengths: Sequence[int],
        is_forward: bool,
        threads: int,
        codes: Integers | None = None,
        compute_type: str = "float32",
    ) -> None:
        self._layer, self._codes = layer, codes
        self._threads, self._compute_type = threads, compute_type
        self._reverse_walk = walk(lengths, not is_forward)
        self._steps, self._rows = walk(lengths, is_forward)
        steps = self._steps
        if codes is not None:
            steps = Steps(steps.starts, steps.parents, codes[steps.addend_rows])
        # A table has few rows, so rounding its product would save nothing.
        input_type = compute_type if codes is None else "float32"
        self._input = LinearPass(layer.input, inputs, threads, input_type)
        input_projections = self._input.outputs
        count = len(self._rows)
        self._hidden, cell = _states(count, layer.units), _states(count, layer.units)
        kernel = make_kernel(layer, compute_type)
        self._derivatives: Floats | None = None
        if isinstance(kernel, NativeKernel):
            self._derivatives = np.empty((count, _DERIVATIVES_PER_UNIT, layer.units), np.float32)
            kernel.advance(steps, input_projections, self._hidden, cell, threads, self._derivatives)
        else:
            kernel.advance(steps, input_projections, self._hidden, cell)
            self._input_projections, self._cell = input_projections[steps.addend_rows], cell
        self.outputs = self._hidden[self._rows]

    def backward(self, grad_outputs: Floats) -> tuple[Floats, Recurrent]:
        """Return the gradients of the inputs and of the weights."""
        layer, threads = self._layer, self._threads
        reverse_steps, reverse_rows = self._reverse_walk
        items = reverse_steps.addend_rows  # In the order in which their gradients are computed.
        nodes = self._rows[items] - 1  # Where the forward pass had each of them.
        grad_outputs = grad_outputs[self._steps.addend_rows]
        if self._derivatives is None:
            grad_gates, grad_products = self._backward_in_numpy(grad_outputs)
            grad_gates, grad_products = grad_gates[nodes], grad_products[nodes]
        else:
            grad_gates = _states(len(nodes), 4 * layer.units)
            grad_cell = _states(len(nodes), layer.units)
            steps = Steps(reverse_steps.starts, reverse_steps.parents, nodes)
            kernel = NativeKernel(layer, self._compute_type, is_transposed=True)
            kernel.advance(steps, grad_outputs, grad_gates, grad_cell, threads, self._derivatives)
            grad_gates = grad_products = grad_gates[1:]
        # Each weight's gradient is one large product after the loop, and not one for each step.
        previous = self._hidden[self._steps.parents[nodes]]
        grad_kernel = multiply(previous.T, grad_products, threads, 0, self._compute_type)
        grad_bias = None if layer.recurrent_bias is None else grad_products.sum(0)
        if self._codes is None:
            grad_projections = grad_gates[reverse_rows - 1]
        else:
            grad_projections = _sum_rows(grad_gates, self._codes[items], len(self._input.outputs))
        gradients = Recurrent(
            self._input.weight_gradients(grad_projections), grad_kernel, grad_bias
        )
        return self._input.input_gradient(grad_projections), gradients

    def _backward_in_numpy(self, grad_outputs: Floats) -> tuple[Floats, Floats]:
        grad_gates = np.empty_like(self._input_projections)
        grad_products = np.empty_like(self._input_projections)
        grad_hidden, grad_cell = np.pad(grad_outputs, ((1, 0), (0, 0))), np.zeros_like(self._cell)
        for start, stop in reversed(list(pairwise(self._steps.starts))):
            nodes = slice(start - 1, stop - 1)
            parents = self._steps.parents[nodes]
            grad_gates[nodes], grad_products[nodes], grad_parents, grad_cell[parents] = (
                step_backward(
                    self._layer,
                    self._input_projections[nodes],
                    (self._hidden[parents], self._cell[parents]),
                    (grad_hidden[start:stop], grad_cell[start:stop]),
                )
            )
            grad_hidden[parents] += grad_parents
        return grad_gates, grad_products


class BidirectionalPass:
    """A forward and a backward layer on the same inputs. `outputs` has them side by side."""

    def __init__(
        self,
        layers: tuple[Recurrent, Recurrent],
        inputs: Floats,
        lengths: Sequence[int],
        threads: int,
        compute_type: str = "float32",
    ) -> None:
        def run(layer: Recurrent, is_forward: bool) -> RecurrentPass:
            share = max(threads // 2, 1)
            return RecurrentPass(layer, inputs, lengths, is_forward, share, None, compute_type)

        self._threads, self._forward_units = threads, layers[0].units
        self._passes = map_on_threads(run, [(layers[0], True), (layers[1], False)], threads)
        self.outputs = np.hstack([direction.outputs for direction in self._passes])

    def backward(self, grad_outputs: Floats) -> tuple[Floats, tuple[Recurrent, Recurrent]]:
        """Return the gradients of the inputs and of both layers' weights."""
        jobs = list(zip(self._passes, np.hsplit(grad_outputs, [self._forward_units]), strict=True))
        forward, backward = map_on_threads(RecurrentPass.backward, jobs, self._threads)
        return forward[0] + backward[0], (forward[1], backward[1])


class CharacterPass:
    """One character model over some rows. `outputs` has a vector for each position read."""

    def __init__(
        self,
        model: CharacterModel,
        rows: Sequence[Row],
        threads: int,
        compute_type: str = "float32",
    ) -> None:
        nothing = np.zeros(0, int)
        codes, positions = zip(*rows or [(nothing, nothing)], strict=True)
        lengths = list(map(len, codes))
        self._model, self._characters = model, sum(lengths)
        row_starts = np.cumsum([0, *lengths[:-1]])
        self._reads = np.concatenate(positions) + np.repeat(row_starts, list(map(len, positions)))
        # The first layer's input term is computed once for each character that occurs.
        self._used, table_rows = np.unique(np.concatenate(codes), return_inverse=True)
        states = model.embedding[self._used]
        self._passes: list[RecurrentPass] = []
        for layer in model.layers:
            input_rows = None if self._passes else table_rows
            self._passes.append(
                RecurrentPass(layer, states, lengths, True, threads, input_rows, compute_type)
            )
            states = self._passes[-1].outputs
        self.outputs = states[self._reads]
        self._projection = None
        if model.projection:
            self._projection = LinearPass(model.projection, self.outputs, threads)
            self.outputs = self._projection.outputs

    def backward(self, grad_outputs: Floats) -> dict[str, Floats]:
        """Return the gradients of all but the decoder, by the names of `CharacterModel.arrays`."""
        gradients = {}
        if self._projection:
            gradients = linear_arrays("projection", self._projection.weight_gradients(grad_outputs))
            grad_outputs = self._projection.input_gradient(grad_outputs)
        grad_states = _sum_rows(grad_outputs, self._reads, self._characters)
        for index, layer in reversed(list(enumerate(self._passes))):
            grad_states, grad_layer = layer.backward(grad_states)
            gradients |= recurrent_arrays(f"layer{index}", grad_layer)
        gradients["embedding"] = _sum_rows(grad_states, self._used, len(self._model.embedding))
        return gradients


def _states(count: int, width: int) -> Floats:
    """Return a buffer with a row per node, after the zero state in row 0."""
    states = np.empty((1 + count, width), np.float32)
    states[0] = 0
    return states


def _sum_rows(values: Floats, rows: Integers, count: int) -> Floats:
    """Return `count` rows, each the sum of the values for which `rows` names it."""
    total = np.zeros((count, values.shape[1]), np.float32)
    order = np.argsort(rows, kind="stable")
    targets, firsts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    total[targets] = values[order[firsts]]
    # Many times faster than `np.add.at`, as few rows are named twice, or each is named often.
    for group in np.flatnonzero(counts > 1):
        members = order[firsts[group] : firsts[group] + counts[group]]
        total[targets[group]] = values[members].sum(0)
    return total
