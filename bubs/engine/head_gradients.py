"""A tagger's head in training, without Keras."""

from collections.abc import Callable, Sequence

import numpy as np

from bubs.arrays import Floats
from bubs.engine.gradients import RecurrentPass
from bubs.engine.kernels import multiply
from bubs.engine.threads import map_on_threads
from bubs.models.parts import Linear, recurrent_arrays
from bubs.models.tagger import Head


class HeadPass:
    """Computes `scores` for the tokens of some sentences, and keeps what the gradients need.

    Args:
        dropout: Returns the factors for a recurrent layer's outputs, given their width.
    """

    def __init__(
        self,
        head: Head,
        vectors: Floats,
        lengths: Sequence[int],
        threads: int,
        dropout: Callable[[int], Floats | float],
    ) -> None:
        self._head, self._vectors, self._threads = head, vectors, threads
        values = self._forward(head.reprojection, vectors) if head.reprojection else vectors
        self._layers = []
        for forward, backward in head.layers:
            own = max(threads // 2, 1)
            jobs = [(forward, values, lengths, True, own), (backward, values, lengths, False, own)]
            sides = map_on_threads(RecurrentPass, jobs, threads)
            kept = dropout(forward.units + backward.units)
            values = np.hstack([side.outputs for side in sides]) * kept
            self._layers.append((sides, kept))
        self._last = values
        self.scores = self._forward(head.scores, values)

    def backward(self, upstream: Floats) -> tuple[dict[str, Floats], Callable[[], Floats]]:
        """Return the gradients by the names of `Head.arrays`, and a way to that of the vectors."""
        head, threads = self._head, self._threads
        gradients = self._gradients("scores", self._last, upstream)
        upstream = multiply(upstream, head.scores.kernel.T, threads)
        for index, (sides, kept) in reversed(list(enumerate(self._layers))):
            halves = np.hsplit(upstream * kept, [head.layers[index][0].units])
            found = map_on_threads(
                RecurrentPass.backward, [*zip(sides, halves, strict=True)], threads
            )
            for side, layer, (_, own) in zip(
                ("forward", "backward"), head.layers[index], found, strict=True
            ):
                gradients |= zip(recurrent_arrays(f"{side}{index}", layer), own, strict=True)
            upstream = found[0][0] + found[1][0]
        if not (first := head.reprojection):
            return gradients, lambda: upstream
        gradients |= self._gradients("reprojection", self._vectors, upstream)
        return gradients, lambda: multiply(upstream, first.kernel.T, threads)

    def _forward(self, linear: Linear, inputs: Floats) -> Floats:
        return multiply(inputs, linear.kernel, self._threads, linear.bias)

    def _gradients(self, name: str, inputs: Floats, upstream: Floats) -> dict[str, Floats]:
        to_kernel = multiply(inputs.T, upstream, self._threads)
        return {f"{name}.kernel": to_kernel, f"{name}.bias": upstream.sum(0)}
