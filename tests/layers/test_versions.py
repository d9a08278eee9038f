import keras
import pytest

import bubs
from bubs.errors import KerasVersionError
from tests.support import PAIR, run_python


def test_beside_keras_2_the_layers_give_one_error_and_the_embedder_works(tmp_path, pair_file):
    (tmp_path / "keras.py").write_text("__version__ = '2.15.0'")
    code = f"""import keras, bubs
print(bubs.Embedder({str(pair_file)!r}).embed_document("A cat.").vectors.shape[0])
for name in ("ContextualizedEmbedding", "InputEncoder", "layers", "metrics", "helpers"):
    try:
        getattr(bubs, name)
    except bubs.BubsError as error:
        print(error)"""
    count, *errors = run_python("-c", code, cwd=tmp_path).stdout.splitlines()
    assert count == "3" and len(errors) == 5
    assert all("need Keras 3" in error and "TensorFlow 2.16" in error for error in errors)


def test_an_input_of_keras_2_is_refused():
    legacy = type("KerasTensor", (), {"__module__": "tf_keras.src.engine.keras_tensor"})()
    layer = bubs.ContextualizedEmbedding.from_preset(PAIR)
    for call, inputs in [(layer, legacy), (layer, [legacy] * 6), (layer.preprocessor, legacy)]:
        with pytest.raises(KerasVersionError, match="TF_USE_LEGACY_KERAS"):
            call(inputs)


def test_keras_3_still_works_where_keras_2_is_chosen(monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    layer = bubs.ContextualizedEmbedding.from_preset(PAIR)
    with pytest.warns(bubs.BubsWarning, match="Keras 2"):
        inputs = layer.encoder.keras_inputs()
    assert keras.Model(inputs, layer(inputs)).output_shape[-1] == layer.output_dim
