import numpy as np
import pytest

from tests.layers.test_embedding import expected_vectors, make_model, on_tensorflow
from tests.support import SENTENCES, assert_close, run_python

pytestmark = on_tensorflow


def test_an_export_runs_without_bubs_at_other_shapes(tmp_path):
    for name, options in {"plain": {}, "int8": {"compute_type": "int8"}}.items():
        layer, model = make_model(**options)
        model.predict(layer.encoder.encode_tokens([["Go"]]), verbose=0)
        model.export(str(tmp_path / name), verbose=False)
    np.savez(tmp_path / "inputs.npz", **layer.encoder.encode_tokens(SENTENCES))
    code = """import sys; sys.modules["bubs"] = None
import numpy, tensorflow as tf
inputs = dict(numpy.load("inputs.npz"))
models = [tf.saved_model.load(name) for name in ("plain", "int8")]
numpy.save("found.npy", [model.serve(inputs) for model in models])"""
    run_python("-c", code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "found.npy"), [expected_vectors(SENTENCES)] * 2)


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
