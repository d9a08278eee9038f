"""A tagger's head in training, without Keras."""

from collections.abc import Callable, Sequence

from bubs.arrays import Floats
from bubs.engine.gradients import BidirectionalPass, LinearPass
from bubs.models.parts import linear_arrays, recurrent_arrays
from bubs.models.tagger import Head


class HeadPass:
    """Computes `scores` for the tokens of some sentences, and keeps what the gradients need.

    Args:
        vectors: `(tokens, width)`, one sentence after another.
        dropout: Returns the factors for a recurrent layer's outputs, given their width.
        compute_type: That of the large products, as in `RecurrentPass`.
    """

    def __init__(
        self,
        head: Head,
        vectors: Floats,
        lengths: Sequence[int],
        threads: int,
        dropout: Callable[[int], Floats | float],
        compute_type: str = "float32",
    ) -> None:
        self._head = head
        self._reprojection = None
        values = vectors
        if head.reprojection:
            self._reprojection = LinearPass(head.reprojection, values, threads, compute_type)
            values = self._reprojection.outputs
        self._layers: list[tuple[BidirectionalPass, Floats | float]] = []
        for pair in head.layers:
            layer = BidirectionalPass(pair, values, lengths, threads, compute_type)
            mask = dropout(layer.outputs.shape[1])
            values = layer.outputs * mask
            self._layers.append((layer, mask))
        self._scores = LinearPass(head.scores, values, threads)
        self.scores = self._scores.outputs

    def backward(self, grad_scores: Floats) -> dict[str, Floats]:
        """Return the weights' gradients, by the names of `Head.arrays`."""
        gradients = linear_arrays("scores", self._scores.weight_gradients(grad_scores))
        grad_values = self._scores.input_gradient(grad_scores)
        for index, (layer, mask) in reversed(list(enumerate(self._layers))):
            grad_values, (forward, backward) = layer.backward(grad_values * mask)
            gradients |= recurrent_arrays(f"forward{index}", forward)
            gradients |= recurrent_arrays(f"backward{index}", backward)
        self._grad_projected = grad_values
        if self._reprojection:
            grad_reprojection = self._reprojection.weight_gradients(grad_values)
            gradients |= linear_arrays("reprojection", grad_reprojection)
        return gradients

    def input_gradient(self) -> Floats:
        """After `backward`, return the vectors' gradient. A frozen language model needs none."""
        if self._reprojection:
            return self._reprojection.input_gradient(self._grad_projected)
        return self._grad_projected
