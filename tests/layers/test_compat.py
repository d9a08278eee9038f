"""Each private name that bubs needs still does what it did, and is what bubs goes by."""

import gc
import re
import weakref
from importlib.metadata import version

import keras
import numpy as np
import pytest

from bubs.layers import CRF, BiLSTM, _compat
from bubs.metrics import SpanF1
from tests.layers.test_embedding import make_model, on_tensorflow
from tests.support import ROOT, SENTENCES

pytestmark = pytest.mark.traced

SEEN = set()
ONES = np.ones((2, 2), np.float32)


@keras.saving.register_keras_serializable(package="tests")
class Witness(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        SEEN.add(("loading", _compat.is_loading()))

    def call(self, values):
        SEEN.update({("exporting", _compat.is_exporting()), ("xla", _compat.is_inside_xla())})
        return values


def witnessed():
    SEEN.clear()
    return keras.Sequential([keras.Input((2,)), keras.layers.Dense(2), Witness()])


def test_a_metric_sees_the_batch_in_training_and_in_evaluation():
    batches = []

    def metric(gold, found):
        batch = _compat.batch_being_scored()
        batches.append({name: tuple(each.shape)[1:] for name, each in batch.items()})
        return found

    model = witnessed()
    model.compile("sgd", "mse", metrics=[metric])
    for step in (model.train_on_batch, model.test_on_batch):
        step(ONES, ONES, ONES[0])
        assert batches.pop() == {"x": (2,), "y": (2,), "sample_weight": ()}
    assert not {("loading", True), ("exporting", True), ("xla", True)} & SEEN


def only(monkeypatch, group, start):
    """Leave bubs just one name of a group, so that no other can make up for it."""
    (name,) = [each for each in getattr(_compat, group) if each.startswith(start)]
    monkeypatch.setattr(_compat, group, (name,))


@pytest.mark.parametrize(
    ("start", "file"), [("keras.src.saving", "a.keras"), ("keras.src.legacy", "a.h5")]
)
def test_each_loader_is_seen(monkeypatch, tmp_path, start, file):
    only(monkeypatch, "LOADERS", start)
    witnessed().save(tmp_path / file)
    keras.models.load_model(tmp_path / file, {"Witness": Witness})
    assert ("loading", True) in SEEN


def export_with(start, model, folder):
    import tensorflow as tf

    spec, function = tf.TensorSpec([1, 2]), tf.function(lambda values: model(values))
    if start == "keras":
        model.export(folder, verbose=False)
    elif start == "tensorflow.python":
        module = tf.Module()
        module.weights = [each.value for each in model.weights]
        module.serve = tf.function(lambda values: model(values), [spec])
        tf.saved_model.save(module, folder)
    elif start == "tensorflow.lite":
        if tf.__version__.startswith("2.16."):
            pytest.skip("This converter aborts the process on a model of Keras 3")
        tf.lite.TFLiteConverter.from_keras_model(model).convert()
    else:
        import tf2onnx

        tf2onnx.convert.from_function(function, [spec])


@on_tensorflow
@pytest.mark.parametrize(
    "start",
    ["keras", "tensorflow.python", "tensorflow.lite", pytest.param("tf2", marks=pytest.mark.live)],
)
def test_each_exporter_is_seen(monkeypatch, tmp_path, start):
    only(monkeypatch, "EXPORTERS", start)
    export_with(start, witnessed(), str(tmp_path))
    assert ("exporting", True) in SEEN


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="JAX only")
@pytest.mark.parametrize("start", ["jax._src", "jax.experimental"])
def test_each_of_jaxs_exporters_is_seen(monkeypatch, start):
    import jax.export
    from jax.experimental import jax2tf

    only(monkeypatch, "EXPORTERS", start)
    model = witnessed()
    convert = jax2tf.convert if "experimental" in start else lambda f: jax.export.export(jax.jit(f))
    convert(lambda values: model(values))(ONES)
    assert ("exporting", True) in SEEN


@on_tensorflow
def test_xla_is_seen():
    import tensorflow as tf

    tf.function(witnessed(), jit_compile=True)(ONES)
    assert ("xla", True) in SEEN


@pytest.mark.skipif(keras.__version__.startswith("3.8."), reason="it guesses from the name")
def test_early_stopping_knows_that_higher_is_better():
    model, stop = (
        keras.Sequential([keras.Input((2, 2)), keras.layers.Dense(2)]),
        keras.callbacks.EarlyStopping("score"),
    )
    model.compile(
        "sgd",
        "sparse_categorical_crossentropy",
        metrics=[SpanF1(["A", "B"], "score")],
        run_eagerly=True,
    )
    model.fit(ONES[None], ONES[:1], callbacks=[stop], verbose=0)
    assert stop.monitor_op(1, 0)


@on_tensorflow
def test_a_model_that_was_trained_is_freed():
    crf = CRF(3)
    layer, model = make_model(head=[BiLSTM(2), crf], trainable=True)
    model.compile("sgd", crf.loss)
    model.train_on_batch(layer.encoder.encode_tokens(SENTENCES[:1]), np.zeros((1, 3)))
    traces = [
        weakref.ref(each) for each in (layer._runner, model.layers[-2]._kernels, crf.pairs.value)
    ]
    del layer, model, crf
    keras.backend.clear_session()
    gc.collect()
    assert traces[-1]() is None
    # TensorFlow 2.16 never frees what a py_function calls, in any model.
    assert version("tensorflow").startswith("2.16.") or not any(each() for each in traces)


@pytest.mark.parametrize(
    ("backend", "dtype", "wanted"),
    [
        ("jax", "mixed_float16", False),
        ("jax", "float32", "auto"),
        ("tensorflow", "mixed_float16", "auto"),
    ],
)
def test_jax_gets_cudnn_only_in_float32(monkeypatch, backend, dtype, wanted):
    lstm = keras.layers.LSTM(2, dtype=dtype)
    monkeypatch.setattr(keras.backend, "backend", lambda: backend)
    _compat.allow_cudnn([lstm], True)
    assert lstm.use_cudnn == wanted


def test_no_other_module_names_one_or_looks_at_its_callers():
    pattern = re.compile(
        r"keras\.src|tensorflow\.python|__internal__|jax\._src|\._keras_|compat\.v1|_getframe|f_locals"
    )
    found = [path.name for path in ROOT.glob("bubs/**/*.py") if pattern.search(path.read_text())]
    assert found == ["_compat.py"]
