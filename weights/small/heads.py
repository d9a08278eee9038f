"""The layers that turn token vectors into predictions, with their gradients."""

import numpy as np

from bubs.arrays import Floats
from bubs.engine.gradients import RecurrentPass
from bubs.engine.kernels import multiply
from bubs.models.parts import Linear, Recurrent
from weights.small.optimizer import Weights
from weights.small.targets import softmax

SIDES = ("forward0", "backward0")
LSTM_WEIGHTS = ("kernel", "bias", "recurrent_kernel")


class Pass:
    """One batch's way through some weights. It collects their gradients, and the losses."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.gradients: Weights = {}
        self.losses: dict[str, float] = {}

    def tag_loss(self, name: str, inputs: Floats, odds: Floats, weight: float) -> Floats:
        """Return the inputs' gradient for a linear layer that is to predict each row's odds."""
        found = softmax(self.linear(name, inputs))
        self.losses[name] = -float(np.vdot(odds, np.log(found + 1e-9))) / len(odds)
        errors = found * odds.sum(1, keepdims=True) - odds
        return self.linear_backward(name, inputs, errors * (weight / len(odds)))

    def vector_loss(self, name: str, inputs: Floats, wanted: Floats, weight: float) -> Floats:
        """Return the inputs' gradient for a linear layer that is to predict vectors."""
        errors = self.linear(name, inputs) - wanted
        self.losses[name] = float(np.vdot(errors, errors)) / errors.size
        return self.linear_backward(name, inputs, errors * (2 * weight / errors.size))

    def tagger_loss(
        self, inputs: Floats, lengths: list[int], tasks: dict[str, tuple[Floats, float]]
    ) -> Floats:
        """The same for a projection and a BiLSTM, which some tasks share. Each has its weight."""
        projected = self.linear("reprojection", inputs)
        passes = [
            RecurrentPass(self.lstm(side), projected, lengths, side == SIDES[0], 1, None, "int8")
            for side in SIDES
        ]
        states = np.hstack([each.outputs for each in passes])
        to_states = np.sum([self.tag_loss(name, states, *tasks[name]) for name in tasks], axis=0)
        to_projected = np.zeros_like(projected)
        for side, each, upstream in zip(SIDES, passes, np.hsplit(to_states, 2), strict=True):
            to_inputs, own = each.backward(upstream)
            self.gradients |= zip((f"{side}.{name}" for name in LSTM_WEIGHTS), own, strict=True)
            to_projected += to_inputs
        return self.linear_backward("reprojection", inputs, to_projected)

    def lstm(self, name: str) -> Recurrent:
        kernel, bias, recurrent_kernel = (self.weights[f"{name}.{each}"] for each in LSTM_WEIGHTS)
        return Recurrent(Linear(kernel, bias), recurrent_kernel)

    def linear(self, name: str, inputs: Floats) -> Floats:
        return _times(inputs, self.weights[f"{name}.kernel"]) + self.weights[f"{name}.bias"]

    def linear_backward(self, name: str, inputs: Floats, upstream: Floats) -> Floats:
        self.gradients[f"{name}.kernel"] = _times(inputs.T, upstream)
        self.gradients[f"{name}.bias"] = upstream.sum(0)
        return _times(upstream, self.weights[f"{name}.kernel"].T)


def new_tagger(inputs: int, projection: int, units: int, rng: np.random.Generator) -> Weights:
    """Return random weights for `Pass.tagger_loss`, but for those of the tasks."""
    shapes = {"reprojection.kernel": (inputs, projection)}
    weights = {"reprojection.bias": np.zeros(projection, np.float32)}
    for side in SIDES:
        shapes[f"{side}.kernel"] = projection, 4 * units
        shapes[f"{side}.recurrent_kernel"] = units, 4 * units
        weights[f"{side}.bias"] = np.zeros(4 * units, np.float32)
    for name, shape in shapes.items():
        weights[name] = rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
    return weights


def dropout_mask(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Floats:
    """Return factors that drop that share of an array, and keep its mean."""
    return (rng.integers(256, size=shape, dtype=np.uint8) >= 256 * rate) * np.float32(
        1 / (1 - rate)
    )


def _times(left: Floats, right: Floats) -> Floats:
    """Rounding repays its cost only when both operands are wide."""
    is_wide = min(*left.shape, *right.shape) >= 200
    return multiply(left, right, 1, 0, "int8") if is_wide else left @ right
