"""The gradients of a head, its CRF and the character models equal their differences."""

import numpy as np
import pytest

import bubs
from bubs.engine.crf import Lattice
from bubs.engine.gradients import CharacterPass
from bubs.engine.head_gradients import HeadPass
from bubs.engine.kernels import available_variants, multiply
from bubs.engine.threads import available_cores
from bubs.models.parts import CharacterModel
from bubs.models.tagger import Head
from tests.support import SENTENCES, flair_file, random_part


def assert_slopes(function, arrays, gradients):
    for name, gradient in gradients.items():
        step = (3e-3 * gradient / np.linalg.norm(gradient)).astype(np.float32)
        up, down = (function(arrays | {name: arrays[name] + sign * step}) for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx(np.vdot(gradient, step), rel=0.02, abs=1e-6), name


@pytest.mark.parametrize("kernel", [available_variants()[0], "numpy"])
@pytest.mark.parametrize("kind", ["crf-wordemb", "gru-2layer", "single-nornn"])
@pytest.mark.parametrize("is_soft", [False, True])
def test_a_head(monkeypatch, kernel, kind, is_soft):
    monkeypatch.setenv("BUBS_KERNEL", kernel)
    model, rng = bubs.Tagger.load(flair_file(f"tagger-{kind}")).model, np.random.default_rng(0)
    width, lengths = sum(each.dim for each in model.embeddings), [3, 1, 0, 5]
    arrays = {
        name: rng.normal(0, 0.3, each.shape).astype("f")
        for name, each in model.head.arrays().items()
    }
    arrays["vectors"], tags = rng.normal(size=(9, width)).astype("f"), rng.integers(3, size=9)
    if is_soft:
        scores = rng.normal(size=(9, len(model.head.tags))).astype("f")
        tags = Lattice(scores, lengths, Head.from_arrays(model.head.tags, width, arrays).crf)

    def run(arrays):
        head = Head.from_arrays(model.head.tags, width, arrays)
        done = HeadPass(head, arrays["vectors"], lengths, 2, lambda _: 0.5)
        return *Lattice(done.scores, lengths, head.crf).loss(tags), done

    _, to_scores, gradients, done = run(arrays)
    gradients |= done.backward(to_scores) | {"vectors": done.input_gradient()}
    assert gradients.keys() == arrays.keys()
    assert_slopes(lambda each: run(each)[0], arrays, gradients)


@pytest.mark.parametrize("kernel", available_variants())
@pytest.mark.parametrize("name", ["lm-gru", "lm-2layer-nout-forward"])
def test_a_character_model(monkeypatch, kernel, name):
    monkeypatch.setenv("BUBS_KERNEL", kernel)
    (part,) = bubs.load_language_model(flair_file(name)).parts
    rows = part.reading.frame_all(SENTENCES)
    done = CharacterPass(part, rows, 2)
    upstream = np.random.default_rng(0).normal(size=done.outputs.shape).astype("f")

    def run(arrays):
        return np.vdot(
            CharacterPass(CharacterModel.from_arrays(part.reading, arrays), rows, 1).outputs,
            upstream.astype(float),
        )

    assert_slopes(run, part.arrays(), done.backward(upstream))


@pytest.mark.parametrize("kernel", available_variants()[:-1])
def test_int8_products_and_gradients_are_a_few_per_cent_off(monkeypatch, kernel):
    def error(found, expected):
        return np.linalg.norm(found - expected) / np.linalg.norm(expected)

    monkeypatch.setenv("BUBS_KERNEL", kernel)
    left, right = (
        np.random.default_rng(0).normal(size=each).astype("f") for each in [(1700, 301), (301, 45)]
    )
    for order in "CF":
        assert (
            0
            < error(multiply(left.copy(order), right.copy(order), 2, 0, "int8"), left @ right)
            < 0.03
        )
    right[7, 3] = np.nan
    assert np.isnan(multiply(left, right, 1, 0, "int8")).any(0).tolist() == [
        at == 3 for at in range(45)
    ]
    part = random_part(units=37)
    passes = [
        CharacterPass(part, part.reading.frame_all(SENTENCES), 1, each)
        for each in ("int8", "float32")
    ]
    rounded, exact = (each.backward(np.ones_like(each.outputs)) for each in passes)
    assert all(0 < error(rounded[name], exact[name]) < 0.05 for name in exact)


def test_the_cores_are_counted_within_a_containers_quota(monkeypatch):
    from joblib.externals.loky.backend import context

    monkeypatch.setattr(context, "_cpu_count_cgroup", lambda _: 1)
    assert available_cores() == 1
