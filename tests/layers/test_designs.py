"""The examples of slots with an intent and of a transformer block, on every backend."""

import runpy
from functools import partialmethod

import keras
import numpy as np
import pytest

from tests.layers.test_embedding import on_tensorflow
from tests.support import ROOT, assert_close, run_python, tagged_text

NAMES = ["slots_and_intent", "transformer_block"]
TEXTS = ["Play some jazz", "Book a flight to Lisbon on Friday", "", "Whisk the eggs in a bowl."]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def run(name, *arguments):
    example(name)["main"](list(map(str, arguments)), standalone_mode=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pair_file):
    """Where both examples have saved their models, after an epoch."""
    path = tmp_path_factory.mktemp("designs")
    (path / "train.conll").write_text(tagged_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        if keras.backend.backend() == "tensorflow":  # Tracing would take most of the time.
            patch.setattr(
                keras.Model, "compile", partialmethod(keras.Model.compile, run_eagerly=True)
            )
        for name, data in zip(NAMES, ([], ["train.conll"]), strict=True):
            keras.utils.set_random_seed(0)
            run(name, "train", *data, "--model", pair_file, "--epochs", 1)
    return path


@pytest.mark.parametrize("name", NAMES)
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


@pytest.mark.slow
@on_tensorflow
def test_they_serve_in_a_fresh_process(folder, monkeypatch, capsys):
    code = f"""import runpy
for name in {NAMES}:
    main = runpy.run_path({str(ROOT / "examples")!r} + f"/{{name}}.py")["main"]
    main(["serve", *{TEXTS}], standalone_mode=False)"""
    lines = run_python("-c", code, cwd=folder).stdout.splitlines()
    monkeypatch.chdir(folder)
    for name in NAMES:
        run(name, "serve", *TEXTS)
    assert lines == capsys.readouterr().out.splitlines()
    assert len(lines) == 2 * len(TEXTS)
    assert lines[0].split()[0] in ("book_flight", "get_weather", "play_music")


@on_tensorflow
@pytest.mark.slow
@pytest.mark.traced
def test_the_joint_model_runs_in_onnx_runtime_and_in_litert(tmp_path, monkeypatch, pair_file):
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    # Untrained, it gives many tags, and not only the commonest.
    run("slots_and_intent", "train", "--model", pair_file, "--epochs", 0)
    run("slots_and_intent", "export")
    model = example("slots_and_intent")["load"]()
    session = onnxruntime.InferenceSession("slots_and_intent.onnx")
    litert = Interpreter("slots_and_intent.tflite").get_signature_runner()
    for texts in (TEXTS, TEXTS[1:2]):
        inputs = model.get_layer("embedding").encoder.encode_texts(texts)
        expected = model(inputs)
        assert len(np.unique(expected["slots"])) > 1
        onnx = dict(zip(expected, session.run(list(expected), inputs), strict=True))
        for outputs in (onnx, litert(**inputs)):
            np.testing.assert_array_equal(outputs["slots"], expected["slots"])
            assert_close(outputs["intent"], expected["intent"])
