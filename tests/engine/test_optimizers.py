"""The optimizers take the steps that their papers describe."""

import numpy as np
import pytest

from bubs.engine.optimizers import Adam, Muon
from tests.support import assert_close


def test_adam_follows_its_formula_with_clipping_and_decay():
    rng = np.random.default_rng(0)
    weights = {"a.kernel": rng.normal(size=(3, 4)).astype("f")}
    expected, mean, square = weights["a.kernel"].astype(float), 0, 0
    optimizer = Adam(weights, max_norm=2, weight_decay=0.5)
    for step, scale in enumerate([0.1, 10, 1], 1):
        gradient = scale * rng.normal(size=(3, 4))
        optimizer.step({"a.kernel": gradient.astype("f")}, 0.1)
        gradient *= min(1, 2 / np.linalg.norm(gradient))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        change = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
        expected = 0.95 * expected - 0.1 * change
    assert_close(weights["a.kernel"], expected, 1e-4)


def test_a_layer_can_have_a_rate_of_its_own():
    weights = {name: np.zeros(1, "f") for name in ("crf.start", "scores.bias")}
    optimizer = Adam(weights, rate_factors={"crf": 8})
    optimizer.step({name: np.float32([-1]) for name in weights}, 0.01)
    assert_close(list(weights.values()), [[0.08], [0.01]])


@pytest.mark.parametrize(("shape", "size"), [((64, 256), 2), ((256, 64), 1)])
def test_muon_evens_out_a_wide_kernels_step_and_leaves_the_rest_to_adam(shape, size):
    gradient = np.random.default_rng(0).normal(size=shape).astype("f")
    gradient[0] *= 30
    weights = {"a.kernel": np.zeros(shape, "f"), "a.bias": np.zeros(3, "f")}
    Muon(weights).step({"a.kernel": gradient.copy(), "a.bias": np.float32([1, -2, 3])}, 0.01)
    values = np.linalg.svd(weights["a.kernel"], compute_uv=False)
    assert_close(values / (0.01 * Muon.kernel_rate_factor * size), np.ones(64), 0.35)
    assert np.vdot(weights["a.kernel"], gradient) < 0
    assert_close(weights["a.bias"], [-0.01, 0.01, -0.01])
