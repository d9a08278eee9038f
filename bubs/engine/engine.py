"""Spreads rows of character codes over a model's directions and over threads."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from threading import Event
from typing import TypeAlias

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.kernels import check_compute_type
from bubs.engine.runner import Runner
from bubs.engine.schedule import make_plan, split_by_length
from bubs.engine.threads import available_cores, map_on_threads, run_jobs
from bubs.errors import require_at_least
from bubs.models.parts import CharacterModel

Row: TypeAlias = tuple[Integers, Integers]  # Codes, and the positions at which to read.
# Takes a part's index, indices into all its rows' positions, and the vectors read there.
Sink: TypeAlias = Callable[[int, Integers, Floats], None]

# A worker reads the whole recurrent matrix at each step, which fewer rows would not repay. Then
# threads join in teams: each member reads a part, and one matrix at a time fills the cache.
_ROWS_PER_WORKER = 512
_MIN_ROWS_PER_BATCH = 16


class Engine:
    """The prepared weights of some character models. Any number of threads may share it."""

    def __init__(
        self, parts: Sequence[CharacterModel], compute_type: str, threads: int | None = None
    ) -> None:
        self.threads = available_cores() if threads is None else threads
        require_at_least(1, threads=self.threads)
        check_compute_type(compute_type, [layer.cell for part in parts for layer in part.layers])
        self._runners = map_on_threads(Runner, [(p, compute_type) for p in parts], self.threads)

    def run(self, rows_by_part: Sequence[Sequence[Row]], sink: Sink) -> None:
        """Hand every vector asked for to `sink`, in no order and perhaps from several threads."""
        workers, team = self._share_threads(sum(map(len, rows_by_part)))

        def work(part: int, batch: list[int], firsts: list[int], cancelled: Event) -> None:
            codes, positions = zip(*(rows_by_part[part][row] for row in batch), strict=True)
            places = np.concatenate([np.arange(firsts[row], firsts[row + 1]) for row in batch])
            plan = make_plan(codes, positions)
            for reads, vectors in self._runners[part].run(plan, team, cancelled):
                sink(part, places[reads], vectors)

        jobs = []
        for part, rows in enumerate(rows_by_part):
            counts = [len(positions) for _, positions in rows]
            firsts = list(accumulate(counts, initial=0))
            wanted = [row for row, count in enumerate(counts) if count]
            if not wanted:
                continue
            shares = -(-workers // len(rows_by_part))
            shares = min(shares, -(-len(wanted) // _MIN_ROWS_PER_BATCH))
            for indices in split_by_length([len(rows[row][0]) for row in wanted], shares):
                batch = [wanted[index] for index in indices.tolist()]
                jobs.append(partial(work, part, batch, firsts))
        run_jobs(jobs, workers)

    def _share_threads(self, rows: int) -> tuple[int, int]:
        """Return how many workers take batches, and how many threads each of them has."""
        largest = min((runner.largest_team for runner in self._runners), default=1)
        needed = max(-(-self.threads // largest), rows // _ROWS_PER_WORKER)
        # A multiple of the number of parts, so that all end together.
        needed += -needed % max(len(self._runners), 1) if needed > 1 else 0
        workers = min(needed, self.threads)
        return workers, self.threads // workers
