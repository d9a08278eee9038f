"""Plans the steps for a batch of rows, so that no padding and no shared prefix is computed.

The rows form a prefix tree. A node is one character read in one state, and the nodes are numbered
depth by depth, so each time step is a run of consecutive nodes whose parents are in the run before.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bubs.arrays import Integers
from bubs.engine.reference import Steps

# Enough rows to share many prefixes, and few enough that one step is over in a moment.
MAX_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Plan:
    """The nodes of a batch, and which of them are read."""

    codes: Integers  # Per node: its character.
    parents: Integers  # Per node: the node whose state it starts from, or -1 for zeros.
    step_starts: Integers  # The first node of each step, then the number of nodes.
    reads: Integers  # Per position asked for, row after row: its node.

    def windows(self, max_nodes: int) -> Iterator[Integers]:
        """Cut `step_starts` into runs of whole steps, of about `max_nodes` nodes each."""
        first, steps = 0, len(self.step_starts) - 1
        while first < steps:
            limit = self.step_starts[first] + max_nodes
            last = max(first + 1, int(self.step_starts.searchsorted(limit, "right")) - 1)
            yield self.step_starts[first : last + 1]
            first = last


def make_plan(rows: Sequence[Integers], positions: Sequence[Integers]) -> Plan:
    """Plan rows of codes, each with the positions at which its state is wanted."""
    count = len(rows)
    if count == 1:  # The tree is a chain. A service's usual call should not pay for the sorting.
        nodes = np.arange(len(rows[0]) + 1)
        return Plan(rows[0], nodes[:-1] - 1, nodes, positions[0].astype(np.int64))
    order = sorted(range(count), key=lambda row: rows[row].tobytes())
    ranked = [rows[row] for row in order]
    shared = [0, *(_common_length(*pair) for pair in pairwise(ranked))]
    # Sorted neighbours share the longest prefixes, so a row owns only the nodes after that.
    # A node's key is its depth, then its owner's rank.
    keys = np.concatenate(
        [np.arange(shared[rank], len(row)) * count + rank for rank, row in enumerate(ranked)]
    )
    codes = np.concatenate([row[skip:] for row, skip in zip(ranked, shared, strict=True)])
    by_key = np.argsort(keys)
    keys = keys[by_key]

    def node_at(wanted: Integers) -> Integers:
        """A row that does not own its node at some depth shares that of the last row that does."""
        return np.searchsorted(keys, wanted, "right") - 1

    ranks = np.argsort(order)
    depths = np.concatenate(positions).astype(np.int64)
    reads = node_at(depths * count + np.repeat(ranks, [len(row) for row in positions]))
    step_starts = np.searchsorted(keys, np.arange(max(map(len, rows)) + 1) * count)
    return Plan(codes[by_key], node_at(keys - count), step_starts, reads)


def walk(lengths: Sequence[int], is_forward: bool) -> tuple[Steps, Integers]:
    """Plan sequences that share nothing. Return also each item's row; row 0 is the zero state."""
    tokens = np.arange(sum(lengths))
    if len(lengths) == 1:
        order = tokens if is_forward else tokens[::-1]
        return Steps(np.arange(1, len(tokens) + 2), tokens, order), order + 1
    ends = np.repeat(np.cumsum(lengths, dtype=int), lengths)
    depths = tokens - ends + np.repeat(lengths, lengths) if is_forward else ends - 1 - tokens
    order = np.argsort(depths, kind="stable")
    rows = 1 + np.argsort(order)
    parents = np.where(depths > 0, np.roll(rows, 1 if is_forward else -1), 0)
    starts = 1 + np.searchsorted(depths[order], np.arange(max(lengths, default=0) + 1))
    return Steps(starts, parents[order], order), rows


def split_by_length(lengths: Sequence[int], shares: int) -> list[Integers]:
    """Group rows of like length into batches, as at least `shares` about equal loads of work."""
    if shares == 1 and len(lengths) <= MAX_ROWS:
        return [np.arange(len(lengths))]
    order = np.argsort(lengths, kind="stable")[::-1]
    work = np.cumsum(np.take(lengths, order))
    cuts = np.searchsorted(work, work[-1] * np.arange(1, shares) / shares) + 1
    return [
        batch
        for load in np.split(order, cuts)
        if len(load)
        for batch in np.array_split(load, -(-len(load) // MAX_ROWS))
    ]


def _common_length(first: Integers, second: Integers) -> int:
    length = min(len(first), len(second))
    differences = (first[:length] != second[:length]).nonzero()[0]
    return int(differences[0]) if len(differences) else length
