import keras
import numpy as np
import pytest

import bubs
from bubs.layers import CRF, TokenPooling, _compat
from tests.layers.test_embedding import expected_vectors, make_model, on_tensorflow
from tests.support import PAIR, SENTENCES, STORED, assert_close, flair_file, random_pair, run_python

pytestmark = pytest.mark.traced
exports = pytest.mark.skipif(keras.backend.backend() == "torch", reason="Keras needs torch_xla")


@exports
def test_an_export_runs_without_bubs_at_other_shapes(tmp_path):
    for name, options in {"plain": {}, "int8": {"compute_type": "int8"}}.items():
        layer, model = make_model(**options)
        model.predict(layer.encoder.encode_tokens([["Go"]]), verbose=0)
        # Keras 3.8 cannot work out the signature of a dict.
        signature = [model.input] if keras.__version__.startswith("3.8.") else None
        model.export(str(tmp_path / name), input_signature=signature, verbose=False)
    np.savez(tmp_path / "inputs.npz", **layer.encoder.encode_tokens(SENTENCES))
    code = """import sys; sys.modules["bubs"] = None
import numpy, tensorflow as tf
inputs = dict(numpy.load("inputs.npz"))
models = [tf.saved_model.load(name) for name in ("plain", "int8")]
numpy.save("found.npy", [model.serve(inputs) for model in models])"""
    run_python("-c", code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "found.npy"), [expected_vectors(SENTENCES)] * 2)


@exports
def test_a_tagger_and_a_classifier_export(tmp_path):
    import tensorflow as tf

    layer, model = make_model()
    crf = CRF(3)
    outputs = [crf.decode(crf(model.output)), TokenPooling("attention")(model.output)]
    model = keras.Model(model.input, outputs)
    model.predict(layer.encoder.encode_tokens([["Go"]]), verbose=0)
    model.export(str(tmp_path), input_signature=[model.input], verbose=False)
    loaded, inputs = tf.saved_model.load(tmp_path), layer.encoder.encode_tokens(SENTENCES)
    for found, expected in zip(loaded.serve(inputs), model.predict(inputs), strict=True):
        assert_close(found, expected)


@pytest.mark.slow
def test_a_file_saved_on_any_backend_loads_on_the_others(tmp_path):
    encoder = keras.models.load_model(STORED / "layers-v1.keras").get_layer("embedding").encoder
    np.savez(tmp_path / "inputs.npz", **encoder.encode_tokens(SENTENCES[:2]))
    code = f"""import glob, numpy, keras, bubs
own, inputs = keras.backend.backend(), dict(numpy.load("inputs.npz"))
if not glob.glob(own + ".keras"):
    keras.models.load_model({str(STORED / "layers-v1.keras")!r}).save(own + ".keras")
for path in glob.glob("*.keras"):
    if not glob.glob(found := f"{{path}} on {{own}}.npy"):
        numpy.save(found, keras.models.load_model(path).predict(inputs)[2])"""
    for backend in ("tensorflow", "jax", "torch", "jax", "tensorflow"):
        options = {"KERAS_BACKEND": backend, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
        run_python("-c", code, cwd=tmp_path, **options)
    found = [np.load(path) for path in tmp_path.glob("* on *.npy")]
    assert_close(found, [np.load(STORED / "expected-v1.npz")["pooled"]] * 9)


@on_tensorflow
def test_a_callback_is_never_saved(tmp_path):
    import tensorflow as tf

    layer, model = make_model()
    inputs = layer.encoder.encode_tokens(SENTENCES)
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    module.serve = tf.function(lambda given: model(given))
    module.serve(inputs)
    tf.saved_model.save(module, str(tmp_path / "retraced"))
    assert b"PyFunc" not in (tmp_path / "retraced/saved_model.pb").read_bytes()
    with pytest.raises(ValueError, match=r"model\.export\(\)"):
        tf.saved_model.save(
            module, str(tmp_path / "traced"), module.serve.get_concrete_function(inputs)
        )


def in_litert(model, path, inputs, **options):
    """Export a model, and run it in an interpreter that has none of TensorFlow's operations."""
    from ai_edge_litert.interpreter import Interpreter

    model.export(str(path), format="litert", verbose=False, **options)
    (outputs,) = Interpreter(str(path)).get_signature_runner()(**inputs).values()
    return outputs


@on_tensorflow
@pytest.mark.live
def test_a_converted_tagger_that_trains_runs_in_litert(tmp_path):
    model = bubs.Tagger.load(flair_file("tagger-gru-2layer")).to_keras(trainable=True)
    inputs = model.get_layer("embedding").encoder.encode_tokens(SENTENCES)
    assert_close(in_litert(model, tmp_path / "a.tflite", inputs), model(inputs), 1e-4)


@on_tensorflow
@pytest.mark.live
def test_kerass_own_lstm_runs_in_litert_at_the_encoders_fixed_shapes(tmp_path):
    layer, model = make_model(head=[keras.layers.LSTM(2)])
    fixed = layer.encoder.with_fixed_shapes(tokens=16, characters=80)
    inputs, signature = fixed.encode_tokens(SENTENCES[:1]), fixed.input_signature(batch_size=1)
    outputs = in_litert(model, tmp_path / "a.tflite", inputs, input_signature=signature)
    assert_close(outputs, model(layer.encoder.encode_tokens(SENTENCES[:1])))


@on_tensorflow
@pytest.mark.parametrize("name", ["litert", pytest.param("onnx", marks=pytest.mark.live)])
def test_strings_are_refused_where_they_cannot_run(tmp_path, name):
    if keras.__version__.startswith("3.8."):
        pytest.skip("It writes no LiteRT files")
    text, layer = keras.Input((), dtype="string"), bubs.ContextualizedEmbedding.from_preset(PAIR)
    model = keras.Model(text, layer(text))
    model(keras.ops.convert_to_tensor(["Go"]))
    with pytest.raises(ValueError, match=r"split strings.*bubs convert"):
        model.export(str(tmp_path / "a.tflite"), format=name, verbose=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(keras.backend.backend() == "tensorflow", reason="It exports")
def test_other_backends_refuse_onnx(monkeypatch):
    monkeypatch.setitem(_compat.FORMATS, "ONNX", (__name__,))  # In place of their converters.
    monkeypatch.setattr(_compat, "EXPORTERS", (__name__,))
    layer, model = make_model()
    with pytest.raises(ValueError, match=r"only from TensorFlow.*bubs convert"):
        model(layer.encoder.encode_tokens(SENTENCES))


@on_tensorflow
def test_a_layer_without_its_weights_is_not_exported(tmp_path):
    model = keras.models.model_from_json(make_model(random_pair())[1].to_json())
    with pytest.raises(ValueError, match="weights of random are missing"):
        model.export(str(tmp_path), input_signature=[model.input], verbose=False)
