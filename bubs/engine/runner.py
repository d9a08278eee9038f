"""Runs one character model over a plan, a window of steps at a time."""

from collections.abc import Iterator
from threading import Event

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.kernels import make_kernel
from bubs.engine.reference import Steps
from bubs.engine.schedule import Plan
from bubs.models.records import CharacterModel

# A window bounds both the memory for states and the wait for Ctrl-C.
_WINDOW_NODES = 1024


class Runner:
    """One direction, ready to run. It keeps no state between calls."""

    def __init__(self, model: CharacterModel, compute_type: str) -> None:
        self.model = model
        # With the embedding folded in, the first layer's input term is a row per character.
        self._table = model.layers[0].input(model.embedding)
        self._kernels = [make_kernel(layer, compute_type) for layer in model.layers]

    def run(self, plan: Plan, cancelled: Event) -> Iterator[tuple[Integers, Floats]]:
        """Yield, window by window, indices into `plan.reads` and the vectors read there."""
        layers = self.model.layers
        read_order = np.argsort(plan.reads)
        read_nodes = plan.reads[read_order]
        widest = int(np.diff(plan.step_starts).max(initial=0))
        capacity = 1 + widest + min(len(plan.codes), max(widest, _WINDOW_NODES))
        # Each layer's hidden and cell states: a row of zeros, the previous step, then the window.
        states = [np.empty((2, capacity, layer.units), np.float32) for layer in layers]
        for state in states:
            state[:, 0] = 0
        carried = 0
        for starts in plan.windows(_WINDOW_NODES):
            if cancelled.is_set():
                return
            first, stop = starts[0], starts[-1]
            shift = 1 + carried - first  # From a node's number to its row.
            rows = slice(first + shift, stop + shift)
            parents = plan.parents[first:stop]
            parents = np.where(parents < 0, 0, parents + shift)
            addends, addend_rows = self._table, plan.codes[first:stop]
            for index, kernel in enumerate(self._kernels):
                if index:
                    addends = layers[index].input(states[index - 1][0, rows])
                    addend_rows = np.arange(stop - first)
                kernel.advance(Steps(starts + shift, parents, addend_rows), addends, *states[index])

            low, high = np.searchsorted(read_nodes, [first, stop])
            # Many equal rows can read one node, so the reads are bounded apart from the nodes.
            for start in range(low, high, _WINDOW_NODES):
                reads = slice(start, min(high, start + _WINDOW_NODES))
                vectors = states[-1][0, read_nodes[reads] + shift]
                projection = self.model.projection
                yield read_order[reads], projection(vectors) if projection else vectors

            carried = stop - starts[-2]
            for state in states:
                state[:, 1 : 1 + carried] = state[:, rows.stop - carried : rows.stop]
