"""Reduces a teacher's layers to the few components that a student can learn."""

from collections.abc import Sequence

import numpy as np

from bubs.arrays import Floats
from bubs.engine.kernels import multiply
from bubs.models.parts import Linear


def principal_components(
    layers: Sequence[Floats], wanted: Sequence[tuple[int, float]]
) -> list[Linear]:
    """Return a projection for each layer's sample. Together their outputs have a variance of 1.

    Args:
        layers: A `(tokens, width)` sample of each layer.
        wanted: For each layer, the number of components and their share of the total variance.
    """
    counts = [min(count, layer.shape[1]) for layer, (count, _) in zip(layers, wanted, strict=True)]
    projections = []
    for layer, count, (_, share) in zip(layers, counts, wanted, strict=True):
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(layer.T)))
        variances = np.maximum(variances[-count:], 1e-4 * variances[-1] + 1e-12)
        # Halfway to whitening, so that the few largest components do not take the whole loss.
        scales = variances**-0.25 * np.sqrt(share * sum(counts) / np.sqrt(variances).sum())
        kernel = (axes[:, -count:] * scales).astype(np.float32)
        projections.append(Linear(kernel, -layer.mean(0) @ kernel))
    return projections


def project(layers: Sequence[Floats], projections: Sequence[Linear]) -> Floats:
    """Return all layers' components, side by side."""
    pairs = zip(layers, projections, strict=True)
    return np.hstack([multiply(layer, linear.kernel, 1, linear.bias) for layer, linear in pairs])
