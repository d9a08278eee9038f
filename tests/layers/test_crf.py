from itertools import product

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from bubs.engine.head import HeadRunner
from bubs.layers import CRF, crf_loss
from bubs.models.parts import Linear
from bubs.models.tagger import Head
from bubs.tags.sequences import well_formed
from tests.support import PAIR, assert_close, run_python


@pytest.mark.parametrize(
    "tags", [None, ["O", "B-A", "I-A", "B-B"], ["O", "B-A", "E-A", "S-A"]], ids=str
)
@pytest.mark.parametrize("real", [[0, 1, 2, 3], [0], [2, 3], [0, 2, 3], [1, 3]], ids=str)
@pytest.mark.parametrize("compact", [False, True])
def test_likelihood_and_best_path_equal_brute_force(tags, real, compact):
    rng, crf = np.random.default_rng(sum(real)), CRF(4, tags=tags, compact=compact)
    crf.build((None, None, 4))
    start, pairs, end = (rng.normal(size=weight.shape) for weight in crf.weights)
    crf.set_weights([start, pairs, end])
    scores, mask = rng.normal(size=(1, 4, 4)).astype(np.float32), np.zeros((1, 4), bool)
    mask[0, real] = True
    length = len(real)

    def is_allowed(path):
        names = [tags[code] for code in path] if tags else []
        return not tags or well_formed([names, tags[-1:]])[0] == names

    paths = np.array(list(filter(is_allowed, product(range(4), repeat=length))))
    totals = (
        scores[0, real][np.arange(length), paths].sum(1) + start[paths[:, 0]] + end[paths[:, -1]]
    )
    totals += pairs[paths[:, :-1], paths[:, 1:]].sum(1)
    outputs = ops.convert_to_numpy(crf(scores, mask=ops.convert_to_tensor(mask)))
    padded = np.full((len(paths), 4), -100)
    padded[:, real] = paths
    found = crf.log_likelihood(ops.convert_to_tensor(outputs.repeat(len(paths), 0)), padded)

    assert_close(ops.convert_to_numpy(found), totals - np.logaddexp.reduce(totals), 1e-4)
    assert crf.decode(outputs)[0, real].tolist() == paths[totals.argmax()].tolist()
    identity = Linear(np.eye(4, dtype=np.float32), np.zeros(4, np.float32))
    runner = HeadRunner(Head(tuple("abcd"), None, (), identity, crf.transitions()))
    path, confidences = runner.predict(scores[0, real], [0, length])
    assert path.tolist() == paths[totals.argmax()].tolist()
    odds = np.exp(totals - np.logaddexp.reduce(totals))
    marginals = np.einsum("p,ptk->tk", odds, np.eye(4)[paths])
    assert_close(runner.probabilities(scores[0, real], [0, length]), marginals)
    if compact:
        assert_close(crf.decode(outputs, return_scores=True)[1][0, real], confidences)


def test_many_tags_give_the_likelihood_of_exact_sums():
    names = ["O", *(f"{place}-{kind}" for place in "BI" for kind in range(20))]
    rng, crf = np.random.default_rng(0), CRF(41, tags=names, compact=True)
    scores = rng.normal(0, 8, (1, 30, 41)).astype(np.float32)
    crf.build(scores.shape)
    crf.set_weights([rng.normal(size=weight.shape) for weight in crf.weights])
    start, pairs, end = (np.float64(each) for each in vars(crf.transitions()).values())
    totals, path = start + scores[0, 0], rng.integers(21, size=30)
    for row in scores[0, 1:]:
        totals = np.logaddexp.reduce(totals[:, None] + pairs) + row
    own = start[path[0]] + scores[0, range(30), path].sum() + pairs[path[:-1], path[1:]].sum()
    expected = own + end[path[-1]] - np.logaddexp.reduce(totals + end)
    found = ops.convert_to_numpy(crf.log_likelihood(crf(scores), path[None]))
    np.testing.assert_allclose(found, [expected], rtol=1e-6)


def crf_model(**options):
    return keras.Sequential([keras.Input((None, 2)), keras.layers.Masking(), CRF(3, **options)])


@pytest.mark.parametrize("tag", [pytest.param(3, marks=pytest.mark.traced), -1])
def test_a_tag_out_of_range_never_gives_a_loss(tag):
    model, vectors, tags = crf_model(), np.ones((1, 2, 2), np.float32), np.array([[0, tag]])
    with pytest.raises(ValueError, match="tags are 0 to 2"):
        crf_loss(tags, model(vectors))
    model.compile("sgd", crf_loss)
    try:
        assert np.isnan(model.test_on_batch(vectors, tags))
    except Exception as error:
        assert "tags are 0 to 2" in str(error)


@pytest.mark.parametrize("compact", [False, True])
def test_kerass_accuracy_fails_and_gives_no_figure(compact):
    model = crf_model(compact=compact)
    model.compile("sgd", crf_loss, metrics=["accuracy"])
    with pytest.raises(
        Exception, match=r"(?i)incompatible|dimensions must|size of tensor|broadcast"
    ):
        model.fit(np.ones((1, 2, 2)), np.zeros((1, 2)), verbose=0)


@pytest.mark.parametrize("compact", [False, True])
def test_padding_gets_the_tag_that_is_asked_for(compact):
    model = crf_model(compact=compact)
    outputs = model.predict_on_batch(np.array([[[1, 2], [0, 0]]], np.float32))
    decode = model.layers[-1].decode
    assert [decode(outputs)[0, 1], decode(outputs, padding=0)[0, 1]] == [-1, 0]


@pytest.mark.slow
def test_400_tags_and_a_long_sentence_need_little_memory():
    code = """import keras, numpy as np, bubs
rng = np.random.default_rng(0)
tags = [[f"T{code}" for code in rng.integers(400, size=n)] for n in [300, *[40] * 95]]
names = bubs.tag_names(tags)
data = bubs.VectorDataset([np.ones((len(row), 8)) for row in tags], tags, classes=names)
crf = bubs.layers.CRF(len(names), compact=True)
model = keras.Sequential([keras.Input((None, 8)), keras.layers.Masking(), crf])
model.compile("adam", crf.loss, metrics=[bubs.metrics.SpanF1(names)])
model.fit(data, verbose=0)
bubs.Tagger.train((tags, tags), model=MODEL, epochs=1)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    peak = run_python("-c", code.replace("MODEL", repr(list(map(str, PAIR))))).stdout
    assert int(peak) * 1024 < 1.5e9


@pytest.mark.parametrize(
    ("jit_compile", "compact"), [(False, False), pytest.param(True, True, marks=pytest.mark.traced)]
)
def test_it_learns_transitions_and_goes_on_after_loading(tmp_path, jit_compile, compact):
    if keras.backend.backend() == "jax" and not jit_compile:
        pytest.skip("JAX would compile every operation on its own")
    labels = [[index % 3 for index in range(length)] for length in (2, 4, 3, 4)]
    vectors = [np.ones((len(row), 2)) for row in labels]
    crf = CRF(3, compact=compact, name="crf")
    model = keras.Sequential([keras.Input((None, 2)), keras.layers.Masking(), crf])
    model.compile(keras.optimizers.Adam(0.3), crf.loss, jit_compile=jit_compile)
    model.fit(bubs.VectorDataset(vectors, labels, shuffle=True), epochs=15, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.models.load_model(tmp_path / "model.keras")
    assert model.fit(bubs.VectorDataset(vectors, labels), verbose=0).history["loss"][0] < 0.1
    paths = model.get_layer("crf").decode(model.predict(bubs.VectorDataset(vectors), verbose=0))
    assert [path[: len(row)].tolist() for path, row in zip(paths, labels, strict=True)] == labels


@pytest.mark.parametrize(
    ("tags", "message"), [([[0, 1]], "one tag for each"), ([[0, 0.5, 1]], "0 to 1")]
)
def test_tags_that_do_not_fit_are_refused(tags, message):
    crf = bubs.layers.CRF(2)
    with pytest.raises(ValueError, match=message):
        crf.loss(np.array(tags), crf(np.ones((1, 3, 2), np.float32)))
