"""Muon for the wide matrices and AdamW for the rest, as one pure function."""

from keras import ops

from bubs.arrays import Tensor
from bubs.engine.optimizers import NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, is_for_muon
from bubs.pretraining import backend
from bubs.pretraining.gradients import Tensors

_MOMENTUM = 0.9
_VARIANCE_MOMENTUM = 0.99
_ADAM_RATE_SHARE = 0.2
_MAX_GRADIENT_NORM = 1.0


def moment_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Name the running averages that are kept for a weight. They decide its optimizer."""
    if name.endswith("recurrent_kernel") or is_for_muon(name, shape):
        return [f"{name}.mean"]
    return [f"{name}.mean", f"{name}.square"]


def update(
    weights: Tensors, moments: Tensors, gradients: Tensors, rate: Tensor, step: Tensor, decay: float
) -> tuple[Tensors, Tensors, Tensor]:
    """Return the new weights and moments after `step` (from 1), and the gradient's norm."""
    norm = ops.sqrt(sum(ops.sum(gradient * gradient) for gradient in gradients.values()))
    clipping = _MAX_GRADIENT_NORM / ops.maximum(norm, _MAX_GRADIENT_NORM)
    new_weights, new_moments = {}, {}
    for name, weight in weights.items():
        gradient = gradients[name] * clipping
        mean = _MOMENTUM * moments[f"{name}.mean"] + (1 - _MOMENTUM) * gradient
        new_moments[f"{name}.mean"] = mean
        if f"{name}.square" in moments:
            square = moments[f"{name}.square"]
            square = square + (1 - _VARIANCE_MOMENTUM) * (gradient * gradient - square)
            new_moments[f"{name}.square"] = square
            spread = ops.sqrt(square / (1 - ops.power(_VARIANCE_MOMENTUM, step))) + 1e-8
            change = mean / (1 - ops.power(_MOMENTUM, step)) / spread
            own_rate = _ADAM_RATE_SHARE * rate
        else:
            nesterov = _MOMENTUM * mean + (1 - _MOMENTUM) * gradient
            inputs, outputs = weight.shape
            if inputs > outputs:
                change = ops.transpose(_orthogonalize(ops.transpose(nesterov)))
            else:
                change = _orthogonalize(nesterov) * (outputs / inputs) ** 0.5
            own_rate = rate
        shrinking = 0.0 if name.endswith("bias") else decay
        new_weights[name] = weight - own_rate * (change + shrinking * weight)
    return new_weights, new_moments, norm


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Iterate on the small Gram matrix, and touch the wide one only at both ends."""
    first, second, third = NEWTON_SCHULZ
    matrix = matrix / (ops.sqrt(ops.sum(matrix * matrix)) + 1e-20)
    # Not in bfloat16, whose rounding makes small eigenvalues negative, and those grow unbounded.
    gram = ops.matmul(matrix, ops.transpose(matrix))
    squared = ops.matmul(gram, gram)
    # This bound on the largest eigenvalue is far tighter than the trace, and saves a step.
    bound = ops.power(ops.sum(squared * squared), 0.25) + 1e-10
    gram, squared = gram / bound, squared / bound**2
    identity = ops.eye(gram.shape[0])
    total = None
    for step in range(NEWTON_SCHULZ_STEPS):
        factor = first * identity + second * gram + third * squared
        total = factor if total is None else ops.matmul(factor, total)
        if step < NEWTON_SCHULZ_STEPS - 1:
            gram = ops.matmul(ops.matmul(factor, gram), factor)
            squared = ops.matmul(gram, gram)
    return backend.times(matrix)(total / ops.sqrt(bound))
