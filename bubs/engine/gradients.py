"""Passes that keep what their gradients need. Arrays are flat, so no padding is computed."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.engine import Row
from bubs.engine.kernels import NativeKernel, make_kernel, multiply
from bubs.engine.reference import Steps, step_backward
from bubs.engine.schedule import walk
from bubs.models.parts import CharacterModel, Recurrent

_SLOPES = 6  # `BUBS_SLOPES` in kernel.h.


class RecurrentPass:
    """One layer in one direction, over sequences that lie one after another.

    Args:
        inputs: A row for each item of the sequences or, with `codes`, a table of such rows.
        codes: Each item's row in `inputs`.
        compute_type: That of the large products: `"float32"`, or `"int8"`, whose gradients are
            a few per cent off.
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
        self._layer, self._inputs, self._codes = layer, inputs, codes
        self._threads, self._compute_type = threads, compute_type
        self._way_back = walk(lengths, not is_forward)
        self._steps, self._rows = steps, rows = walk(lengths, is_forward)
        self._hidden, cell = (_states(len(rows), layer.units) for _ in range(2))
        if codes is not None:
            steps = Steps(steps.starts, steps.parents, codes[steps.addend_rows])
        addends = multiply(inputs, layer.input.kernel, threads, layer.input.bias)
        kernel = make_kernel(layer, compute_type)
        self._slopes: Floats | None = None
        if isinstance(kernel, NativeKernel):
            self._slopes = np.empty((len(rows), _SLOPES, layer.units), np.float32)
            kernel.advance(steps, addends, self._hidden, cell, threads, self._slopes)
        else:
            kernel.advance(steps, addends, self._hidden, cell)
            self._addends, self._cell = addends[steps.addend_rows], cell
        self.outputs = self._hidden[rows]

    def backward(self, upstream: Floats) -> tuple[Floats, list[Floats]]:
        """Return the inputs' gradient, and the weights' in the order of `recurrent_arrays`."""
        layer, threads, (back, rows) = self._layer, self._threads, self._way_back
        order, upstream = back.addend_rows, upstream[self._steps.addend_rows]
        nodes = self._rows[order] - 1  # Where the pass itself had each item.
        if self._slopes is None:
            to_gates, to_products = (each[nodes] for each in self._back_in_numpy(upstream))
        else:
            to_gates, to_cell = (_states(len(rows), blocks * layer.units) for blocks in (4, 1))
            steps = Steps(back.starts, back.parents, nodes)
            kernel = NativeKernel(layer, self._compute_type, is_transposed=True)
            kernel.advance(steps, upstream, to_gates, to_cell, threads, self._slopes)
            to_gates = to_products = to_gates[1:]
        # Each weight's gradient is one large product, in the order of the widest array.
        before = self._hidden[self._steps.parents[nodes]]
        recurrent = [multiply(before.T, to_products, threads, 0, self._compute_type)]
        recurrent += [] if layer.recurrent_bias is None else [to_products.sum(0)]
        if self._codes is None:
            inputs, places = self._inputs[order], rows - 1
        else:
            inputs, places = self._inputs, np.arange(len(self._inputs))
            to_gates = _summed(to_gates, self._codes[order], len(inputs))
        gradients = [multiply(inputs.T, to_gates, threads), to_gates.sum(0), *recurrent]
        return multiply(to_gates, layer.input.kernel.T, threads)[places], gradients

    def _back_in_numpy(self, upstream: Floats) -> tuple[Floats, Floats]:
        to_addends, to_products = np.empty((2, *self._addends.shape), np.float32)
        to_hidden, to_cell = np.pad(upstream, ((1, 0), (0, 0))), np.zeros_like(self._cell)
        for start, stop in reversed(list(pairwise(self._steps.starts))):
            own, after = slice(start - 1, stop - 1), (to_hidden[start:stop], to_cell[start:stop])
            parents = self._steps.parents[own]
            before = self._hidden[parents], self._cell[parents]
            found = step_backward(self._layer, self._addends[own], before, after)
            to_addends[own], to_products[own], to_parents, to_cell[parents] = found
            to_hidden[parents] += to_parents
        return to_addends, to_products


class CharacterPass:
    """One character model over some rows. `outputs` has a vector for each position read."""

    def __init__(
        self,
        model: CharacterModel,
        rows: Sequence[Row],
        threads: int,
        compute_type: str = "float32",
    ) -> None:
        codes, positions = zip(*rows or [(np.zeros(0, int),) * 2], strict=True)
        lengths = list(map(len, codes))
        self._model, self._count = model, sum(lengths)
        firsts = np.cumsum([0, *lengths[:-1]])
        self._reads = np.concatenate(positions) + np.repeat(firsts, list(map(len, positions)))
        # The first layer's input term is computed once for each character that occurs.
        self._used, places = np.unique(np.concatenate(codes), return_inverse=True)
        states = model.embedding[self._used]
        self._passes: list[RecurrentPass] = []
        for layer in model.layers:
            own = None if self._passes else places
            self._passes.append(
                RecurrentPass(layer, states, lengths, True, threads, own, compute_type)
            )
            states = self._passes[-1].outputs
        self._read = states[self._reads]
        self.outputs = model.projection(self._read) if model.projection else self._read

    def backward(self, upstream: Floats) -> dict[str, Floats]:
        """Return the weights' gradients, by the names of `CharacterModel.arrays`."""
        gradients = []
        if projection := self._model.projection:
            gradients = [self._read.T @ upstream, upstream.sum(0)]
            upstream = upstream @ projection.kernel.T
        upstream = _summed(upstream, self._reads, self._count)
        for each in reversed(self._passes):
            upstream, own = each.backward(upstream)
            gradients = own + gradients
        gradients = [_summed(upstream, self._used, len(self._model.embedding)), *gradients]
        return dict(zip(self._model.arrays(), gradients, strict=False))  # A decoder comes last.


def _states(count: int, width: int) -> Floats:
    states = np.empty((1 + count, width), np.float32)
    states[0] = 0
    return states


def _summed(values: Floats, rows: Integers, count: int) -> Floats:
    total = np.zeros((count, values.shape[1]), np.float32)
    order = np.argsort(rows, kind="stable")
    targets, firsts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    total[targets] = values[order[firsts]]
    # Many times faster than `np.add.at`, as few rows are named twice, or each is named often.
    for each in np.flatnonzero(counts > 1):
        total[targets[each]] = values[order[firsts[each] :][: counts[each]]].sum(0)
    return total
