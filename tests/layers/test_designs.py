"""The examples of slots with an intent and of a transformer block, on every backend."""

import runpy

import keras
import numpy as np
import pytest

from tests.layers.test_embedding import on_tensorflow
from tests.support import ROOT, assert_close, run_python

pytestmark = pytest.mark.traced

ARGUMENTS = {
    "slots_and_intent": [],
    "transformer_block": [str(ROOT / "examples/data/train.conll")],
}
TEXTS = ["Play some jazz", "Book a flight to Lisbon on Friday", "", "Whisk the eggs in a bowl."]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where both examples have saved their models. Only on TensorFlow do they train to the end."""
    path = tmp_path_factory.mktemp("designs")
    epochs = [] if keras.backend.backend() == "tensorflow" else ["--epochs", "1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        for name, arguments in ARGUMENTS.items():
            keras.utils.set_random_seed(0)
            example(name)["main"](["train", *arguments, *epochs], standalone_mode=False)
    return path


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_text_gives_the_same_alone_and_in_any_batch(folder, name):
    model = keras.models.load_model(folder / f"{name}.keras", compile=False)
    encoder = model.get_layer("embedding").encoder

    def outputs(texts):
        return keras.tree.flatten(model.predict_on_batch(encoder.encode_texts(texts)))

    alone = outputs(TEXTS[:1])
    for texts in (TEXTS, TEXTS[::-1]):
        for expected, batch in zip(alone, outputs(texts), strict=True):
            assert np.isfinite(batch).all()
            # A CRF's output ends in its tokens' scores, and the padding comes after those.
            assert_close(batch[texts.index(TEXTS[0]), : expected.shape[1]], expected[0], 1e-4)


@on_tensorflow
def test_they_serve_in_a_fresh_process(folder):
    code = f"""import runpy
for name, texts in {{"slots_and_intent": {TEXTS[:2]}, "transformer_block": {TEXTS[2:]}}}.items():
    main = runpy.run_path({str(ROOT / "examples")!r} + f"/{{name}}.py")["main"]
    main(["serve", *texts], standalone_mode=False)"""
    assert run_python("-c", code, cwd=folder).stdout.splitlines() == [
        "play_music [('genre', 'jazz')]",
        "book_flight [('city', 'Lisbon'), ('day', 'Friday')]",
        "[]",
        "[('INGREDIENT', 'eggs'), ('TOOL', 'bowl')]",
    ]


@on_tensorflow
@pytest.mark.live
def test_the_joint_model_runs_in_onnx_runtime_and_in_litert(tmp_path, monkeypatch, pair_file):
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    script = example("slots_and_intent")
    for arguments in (["train", "--model", str(pair_file), "--epochs", "5"], ["export"]):
        script["main"](arguments, standalone_mode=False)
    model = script["load"]()
    session = onnxruntime.InferenceSession("slots_and_intent.onnx")
    litert = Interpreter("slots_and_intent.tflite").get_signature_runner()
    for texts in (TEXTS, TEXTS[1:2]):
        inputs = model.get_layer("embedding").encoder.encode_texts(texts)
        expected = model(inputs)
        assert len(np.unique(expected["slots"])) > 2
        onnx = dict(zip(expected, session.run(list(expected), inputs), strict=True))
        for outputs in (onnx, litert(**inputs)):
            np.testing.assert_array_equal(outputs["slots"], expected["slots"])
            assert_close(outputs["intent"], expected["intent"])
