"""Runs one character model over a plan, a window of steps at a time."""

from collections.abc import Iterator
from threading import Event

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.kernels import make_kernel, multiply
from bubs.engine.reference import Steps
from bubs.engine.schedule import Plan
from bubs.models.parts import CharacterModel, Linear

# A window bounds both the memory for states and the wait for Ctrl-C.
_WINDOW_NODES = 512
# The table is filled in blocks that never vary, so that its rounding does not depend on the text.
_TABLE_BLOCK = 128


class Runner:
    """One direction, ready to run. No result depends on an earlier call."""

    def __init__(self, model: CharacterModel, compute_type: str) -> None:
        # The model itself is not kept: its recurrent matrices, once packed, may be freed.
        self._embedding, self._projection = model.embedding, model.projection
        self._inputs = [layer.input for layer in model.layers]
        self._units = [layer.units for layer in model.layers]
        self._kernels = [make_kernel(layer, compute_type) for layer in model.layers]
        self.largest_team = max(kernel.largest_team for kernel in self._kernels)
        # With the embedding folded in, the first layer's input term is a row per character. Rows
        # take memory only once a text needs them, as some alphabets would need a gigabyte.
        self._table = np.empty((len(model.embedding), len(self._inputs[0].bias)), np.float32)
        self._is_filled = np.zeros(-(-len(self._table) // _TABLE_BLOCK), bool)

    def _fill_table(self, codes: Integers) -> None:
        """Two threads may fill one block at once, since they write the same numbers."""
        blocks = codes // _TABLE_BLOCK
        for block in set(blocks[~self._is_filled[blocks]].tolist()):
            rows = slice(block * _TABLE_BLOCK, (block + 1) * _TABLE_BLOCK)
            self._table[rows] = _apply(self._inputs[0], self._embedding[rows], 1)
            self._is_filled[block] = True

    def run(self, plan: Plan, threads: int, cancelled: Event) -> Iterator[tuple[Integers, Floats]]:
        """Yield, window by window, indices into `plan.reads` and the vectors read there."""
        self._fill_table(plan.codes)
        read_order = plan.reads.argsort()
        read_nodes = plan.reads[read_order]
        windows = list(plan.windows(_WINDOW_NODES))
        room = max((int(starts[-1] - starts[0]) for starts in windows), default=0)
        # Each layer's hidden and cell states: a row of zeros, and then two places that the windows
        # take in turn, so that each finds its parents where the last one left them.
        capacity = 1 + room * min(len(windows), 2)
        states = [np.empty((2, capacity, units), np.float32) for units in self._units]
        for state in states:
            state[:, 0] = 0
        shift = 1  # From a node's number to its row. The parent -1 is the row of zeros.
        for index, starts in enumerate(windows):
            if cancelled.is_set():
                return
            first, second, stop = int(starts[0]), int(starts[1]), int(starts[-1])
            last_shift, shift = shift, 1 + index % 2 * room - first
            parents = plan.parents[first:stop] + shift
            parents[: second - first] += last_shift - shift
            self._advance(Steps(starts + shift, parents, plan.codes[first:stop]), states, threads)

            low, high = read_nodes.searchsorted((first, stop)).tolist()
            # Many equal rows can read one node, so the reads are bounded apart from the nodes.
            for start in range(low, high, _WINDOW_NODES):
                reads = slice(start, min(high, start + _WINDOW_NODES))
                vectors = states[-1][0].take(read_nodes[reads] + shift, 0)
                if self._projection:
                    vectors = _apply(self._projection, vectors, threads)
                yield read_order[reads], vectors

    def _advance(self, steps: Steps, states: list[Floats], threads: int) -> None:
        """Take all layers through one window."""
        addends = self._table
        for index, kernel in enumerate(self._kernels):
            if index:
                below = states[index - 1][0, steps.starts[0] : steps.starts[-1]]
                addends = _apply(self._inputs[index], below, threads)
                steps = Steps(steps.starts, steps.parents, np.arange(len(below)))
            kernel.advance(steps, addends, states[index][0], states[index][1], threads)


def _apply(linear: Linear, inputs: Floats, threads: int) -> Floats:
    # Not NumPy's product: its threads spin on afterwards, and a fork in the middle of it hangs.
    return multiply(inputs, linear.kernel, threads, linear.bias)
