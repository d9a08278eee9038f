"""Packs sentences end to end into batches of one fixed shape, with no padding."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from bubs.arrays import Array
from bubs.tasks.training.corpus import Line
from bubs.tasks.training.recipe import Recipe
from bubs.text.codes import Reading

# Where the state is zeroed: at the delimiter, as for vectors; after it, as for perplexity; or
# nowhere, which teaches the model to read on through long text.
_RESET_ODDS = (0.6, 0.25, 0.15)
# Room for targets, as a share of the characters. English has a token for every five or six.
_TARGET_SHARE = 0.2

_CODE, _KEEP, _TARGET = range(3)


class Batcher:
    """Fills one direction's rows, and remembers what did not fit for the next batch."""

    def __init__(self, reading: Reading, recipe: Recipe, target_width: int, seed: int) -> None:
        self._reading, self._target_width = reading, target_width
        self._steps = recipe.batch_steps
        self._rng = np.random.default_rng([recipe.seed, seed])
        # Per row: a column for each pending character, and the pending targets in reading order.
        self._columns = [np.zeros((3, 0), np.int32) for _ in range(recipe.batch_rows)]
        self._targets: list[deque[Array]] = [deque() for _ in range(recipe.batch_rows)]

    def next_batch(self, lines: Iterator[Line]) -> dict[str, Array]:
        """Return arrays whose first two axes, where they have them, are steps and rows."""
        steps, taken, targets = self._steps, [], []
        for row, columns in enumerate(self._columns):
            while columns.shape[1] <= steps:
                columns = np.concatenate([columns, self._frame(next(lines), row)], axis=1)
            taken.append(columns[:, : steps + 1])
            self._columns[row] = columns[:, steps:]
            targets += [self._targets[row].popleft() for _ in range(columns[_TARGET, :steps].sum())]
        codes, keep, is_read = np.stack(taken, axis=2)
        batch = {
            "codes": codes[:-1],
            "next_codes": codes[1:],
            "keep": keep[:-1, :, None].astype(np.float32),
        }
        return batch | self._pack_targets(is_read[:-1], targets) if self._target_width else batch

    def _frame(self, line: Line, row: int) -> Array:
        codes, positions = self._reading.frame(line.text.split(" "))
        columns = np.stack([codes, np.ones_like(codes), np.zeros_like(codes)])
        choice = self._rng.choice(len(_RESET_ODDS), p=_RESET_ODDS)
        if choice < 2:
            columns[_KEEP, choice * len(self._reading.delimiter)] = 0
        if line.targets is not None:
            columns[_TARGET, positions] = 1
            self._targets[row].extend(line.targets[np.argsort(positions)])
        return columns

    def _pack_targets(self, is_read: Array, targets: list[Array]) -> dict[str, Array]:
        room = max(1, int(is_read.size * _TARGET_SHARE))
        rows, steps = np.nonzero(is_read.T)
        places = (steps * is_read.shape[1] + rows)[:room]
        count = len(places)
        packed = np.zeros((room, self._target_width), np.float32)
        packed[:count] = np.reshape(targets[:count], (count, self._target_width))
        return {
            "targets": packed,
            "target_places": np.pad(places, (0, room - count)).astype(np.int32),
            "target_shares": (np.arange(room)[:, None] < count) / np.float32(max(count, 1)),
        }
