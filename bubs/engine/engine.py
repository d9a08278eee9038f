"""Spreads rows of character codes over a model's directions and over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeAlias

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.kernels import check_compute_type
from bubs.engine.runner import Runner
from bubs.engine.schedule import make_plan, split_by_length
from bubs.errors import require_at_least
from bubs.models.records import CharacterModel

Row: TypeAlias = tuple[Integers, Integers]  # Codes, and the positions at which to read.
# Takes a part's index, indices into all its rows' positions, and the vectors read there.
Sink: TypeAlias = Callable[[int, Integers, Floats], None]

# Every thread reads the whole recurrent matrix at each step, which few rows would not repay.
_MIN_ROWS_PER_THREAD = 16


class Engine:
    """The prepared weights of some character models. Any number of threads may share it."""

    def __init__(
        self, parts: Sequence[CharacterModel], compute_type: str, threads: int | None = None
    ) -> None:
        self.threads = available_cores() if threads is None else threads
        require_at_least(1, threads=self.threads)
        check_compute_type(compute_type, [layer.cell for part in parts for layer in part.layers])
        with ThreadPoolExecutor(self.threads) as pool:
            self._runners = list(pool.map(lambda part: Runner(part, compute_type), parts))

    def run(self, rows_by_part: Sequence[Sequence[Row]], sink: Sink) -> None:
        """Hand every vector asked for to `sink`, in no order and from several threads."""
        cancelled = Event()

        def work(part: int, batch: Integers, firsts: Integers) -> None:
            codes, positions = zip(*(rows_by_part[part][row] for row in batch), strict=True)
            places = np.concatenate([np.arange(firsts[row], firsts[row + 1]) for row in batch])
            for reads, vectors in self._runners[part].run(make_plan(codes, positions), cancelled):
                sink(part, places[reads], vectors)

        jobs = []
        for part, rows in enumerate(rows_by_part):
            firsts = np.cumsum([0, *(len(positions) for _, positions in rows)])
            wanted = np.flatnonzero(np.diff(firsts))
            if len(wanted):
                shares = -(-self.threads // len(rows_by_part))
                shares = min(shares, -(-len(wanted) // _MIN_ROWS_PER_THREAD))
                batches = split_by_length([len(rows[row][0]) for row in wanted.tolist()], shares)
                jobs += [(part, wanted[batch], firsts) for batch in batches]

        # A pool per call leaves no thread behind for a fork to lose.
        pool = ThreadPoolExecutor(self.threads)
        try:
            for future in [pool.submit(work, *job) for job in jobs]:
                future.result()
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def available_cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
