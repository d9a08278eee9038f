"""Files that earlier releases wrote must open whole. The `.keras` one was saved on TensorFlow."""

import pickle
import shutil
import zipfile

import keras
import numpy as np
import pytest

import bubs
from tests.support import SENTENCES, STORED, assert_close

ROWS = SENTENCES[:2]
EXPECTED = dict(np.load(STORED / "expected-v1.npz"))


def test_language_model():
    found = bubs.Embedder(STORED / "language-model-v1.npz").embed_tokens(ROWS)
    assert_close(np.concatenate(found), EXPECTED["vectors"])


def test_tagger():
    found = bubs.Tagger.load(STORED / "tagger-v1.npz").predict(ROWS)
    assert_close(np.concatenate([scores for _, scores in found]), EXPECTED["confidences"])


def test_keras_model():
    model = keras.models.load_model(STORED / "layers-v1.keras")
    found = model.predict(model.get_layer("embedding").encoder.encode_tokens(ROWS), verbose=0)
    assert_close(np.exp(found[0]), np.exp(EXPECTED["crf"]), 1e-3)
    assert_close(found[1], EXPECTED["path"])
    assert_close(found[2], EXPECTED["pooled"])
    config = model.get_layer("embedding").get_config()
    with pytest.raises(ValueError, match="format version 2"):
        bubs.ContextualizedEmbedding.from_config(
            config | {"architecture": config["architecture"] | {"version": 2}}
        )


def test_checkpoint(tmp_path):
    shutil.copy(STORED / "checkpoint-v1.npz", tmp_path / "checkpoint.npz")
    (tmp_path / "text").write_text("".join(f"line {number} of text\n" for number in range(800)))
    recipe = bubs.Recipe(hidden_size=4, embedding_size=2, batch_rows=4, batch_steps=8)
    bubs.train_language_model(
        tmp_path / "text", tmp_path, max_characters=96, recipe=recipe, resume=True
    )
    rows = (tmp_path / "curve.csv").read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == ["32", "64", "96"]


def test_shards(tmp_path):
    assert_close(bubs.read_vectors(STORED / "shards-v1").vectors, EXPECTED["vectors"])
    (tmp_path / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(bubs.BubsError, match="format version 2"):
        bubs.read_vectors(tmp_path)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it takes strings")
def test_keras_model_with_strings_word_vectors_and_metrics():
    model, expected = (
        keras.models.load_model(STORED / "layers-v2.keras"),
        np.load(STORED / "expected-v2.npz"),
    )
    texts = np.array(["Tolls rose .", "Zoë paid it"], object)
    assert_close(model.predict(texts, verbose=0), expected["crf"])
    assert_close(
        model.evaluate(texts, np.array([[1, 2, 0], [1, 0, 0]]), verbose=0), expected["scores"]
    )


def test_tagger_with_a_scheme_and_a_history():
    tagger = bubs.Tagger.load(STORED / "tagger-v3.npz")
    assert [(span.text, span.label) for span in tagger.tag("a a b")] == [
        ("a", "A"),
        ("a", "A"),
        ("b", "O"),
    ]
    assert (len(tagger.history), tagger.history[-1]["dev_f1"]) == (20, 1)


TEXTS = ["O'Neill's <p>cat.</p> Thanks,Anna :-) Lisbon.[3]", "Go"]


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it takes strings")
@pytest.mark.filterwarnings("ignore:.*outside the model's alphabet")
def test_a_model_keeps_its_tokens_its_crf_its_padding_and_its_lack_of_a_mask(tmp_path):
    expected = np.load(STORED / "layers-v3-expected.npz")
    loaded = keras.models.load_model(STORED / "layers-v3.keras")
    loaded.save(tmp_path / "again.keras")
    with zipfile.ZipFile(STORED / "layers-v3.keras") as archive:
        from_json = keras.models.model_from_json(archive.read("config.json"))
    from_json.set_weights(loaded.get_weights())
    for model in (loaded, keras.models.load_model(tmp_path / "again.keras"), from_json):
        for name, outputs in model.predict_on_batch(np.array(TEXTS, object)).items():
            assert_close(outputs, expected[name])
        encoded = model.get_layer("embedding").encoder.encode_texts(TEXTS)
        assert_close(encoded["forward_mask_input"], expected["mask"])


@pytest.mark.filterwarnings("ignore:.*outside the model's alphabet")
def test_a_pickled_encoder_and_its_datasets():
    pytest.importorskip("numpy._core", reason="NumPy 1.26.0 cannot read NumPy 2's pickles")
    old = pickle.loads((STORED / "encoder-v3.pickle").read_bytes())
    expected = np.load(STORED / "layers-v3-expected.npz")["mask"]
    new = bubs.InputEncoder.from_preset(STORED / "language-model-v1.npz")
    assert new.encode_texts(TEXTS)["forward_mask_input"].shape != expected.shape
    for encoder in (old["encoder"], pickle.loads(pickle.dumps(old["encoder"]))):
        assert_close(encoder.encode_texts(TEXTS)["forward_mask_input"], expected)
    assert pickle.loads(pickle.dumps(new)).string_tokenizer == "graph"
    _, labels, weights = old["dataset"][0]
    assert (labels[:, :2].tolist(), weights[:, :2].tolist()) == ([[1, 2], [3, 0]], [[2, 2], [3, 0]])
    np.testing.assert_equal(next(old["generator"]), new.encode_tokens([["a"]]))
