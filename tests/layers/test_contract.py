"""What every layer of ours keeps to: config, shapes, masks, dtypes and saving."""

import json

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from bubs.layers import CRF, BiLSTM, Preprocessor, TokenPooling
from bubs.layers.preprocessor import Tokenize
from bubs.models.word_vectors import WordVectors
from tests.support import PAIR, assert_close

WORDS = WordVectors({"snow": 0}, np.eye(2, dtype=np.float32))
LAYERS = {
    "embedding": lambda **options: bubs.ContextualizedEmbedding.from_preset(PAIR, **options),
    "words": lambda **options: LAYERS["embedding"](word_vectors=WORDS, **options),
    "bilstm": lambda **options: BiLSTM(3, dropout=0.5, **options),
    "crf": lambda **options: CRF(3, tags=["O", "B-A", "I-A"], compact=False, **options),
    **{
        mode: lambda mode=mode, **options: TokenPooling(mode, **options)
        for mode in ("mean", "max", "ends", "attention")
    },
}
SENTENCES = [["Snow", "."], ["Snow", "closed", "the", "pass"], []]


def around(layer):
    """Return a model that ends in the layer."""
    is_embedding = isinstance(layer, bubs.ContextualizedEmbedding)
    embedding = layer if is_embedding else LAYERS["embedding"]()
    inputs = embedding.encoder.keras_inputs()
    model = keras.Model(inputs, layer(inputs) if is_embedding else layer(embedding(inputs)))
    if not is_embedding:
        layer.set_weights([np.random.default_rng(0).normal(size=w.shape) for w in layer.weights])
    return model


def encoded(width, words):
    options = {"max_token_sequence_len": width, "word_vectors": words}
    return bubs.InputEncoder.from_preset(PAIR, **options).encode_tokens(SENTENCES)


def assert_is_its_config(layer):
    config = json.loads(json.dumps(layer.get_config()))
    again = type(layer).from_config(config)
    assert json.loads(json.dumps(again.get_config())) == config
    return again


@pytest.mark.parametrize("kind", [Preprocessor, Tokenize])
def test_the_contract_of_layers_that_take_strings(kind, tmp_path):
    encoder = bubs.InputEncoder.from_preset(PAIR, word_vectors=WORDS)
    layer, texts = kind(encoder, name="tested"), np.array(list(map(" ".join, SENTENCES)), object)
    expected = layer(texts)
    others = [assert_is_its_config(layer)(texts), kind(encoder, dtype="mixed_float16")(texts)]
    if keras.backend.backend() == "tensorflow":
        text = keras.Input((), dtype="string")
        model = keras.Model(text, layer(text))
        model.save(tmp_path / "model.keras")
        others.append(keras.models.load_model(tmp_path / "model.keras").predict(texts, verbose=0))
        for spec, found in zip(*map(keras.tree.flatten, (model.output, expected)), strict=True):
            assert (spec.dtype, found.shape.is_compatible_with(spec.shape)) == (found.dtype, True)
    for other in others:
        for pair in zip(*map(keras.tree.flatten, (other, expected)), strict=True):
            np.testing.assert_array_equal(*pair)


@pytest.mark.parametrize("name", LAYERS)
def test_the_contract(name, tmp_path):
    layer = LAYERS[name](name="tested")
    assert_is_its_config(layer)

    model, words = around(layer), WORDS if name == "words" else None
    found, padded = (ops.convert_to_numpy(model(encoded(width, words))) for width in (4, 9))
    assert found.shape == tuple(
        size or given for size, given in zip(model.output.shape, found.shape, strict=True)
    )
    assert_close(
        padded[:, :4] if found.ndim > 2 else padded, found, 1e-3 if name == "crf" else 1e-6
    )
    assert found[0].any()
    assert not found[2].any()
    assert (getattr(model.output, "_keras_mask", None) is not None) == (found.ndim > 2)

    model.save(tmp_path / "model.keras")
    again = keras.models.load_model(tmp_path / "model.keras")
    assert_close(again.predict_on_batch(encoded(4, words)), found, 1e-3 if name == "crf" else 1e-6)

    mixed = around(LAYERS[name](dtype="mixed_float16"))(encoded(4, words))
    assert keras.backend.standardize_dtype(mixed.dtype) == (
        "float32" if name == "crf" else "float16"
    )
    assert_close(ops.convert_to_numpy(mixed), found, 0.01)


@pytest.mark.parametrize("mode", ["mean", "max", "ends"])
@pytest.mark.parametrize("padding", ["left", "right"])
def test_pooling_equals_the_engines(mode, padding):
    inputs = bubs.InputEncoder.from_preset(PAIR, padding=padding).encode_tokens(SENTENCES)
    found = ops.convert_to_numpy(around(TokenPooling(mode))(inputs))
    assert_close(found, bubs.Embedder(PAIR).embed_texts(map(" ".join, SENTENCES), mode))


@pytest.mark.usefixtures("either_path")
def test_dropout_drops_the_same_inputs_for_a_whole_row_and_only_in_training():
    vectors = np.ones((8, 3, 1), np.float32)
    plain, dropping = BiLSTM(2), BiLSTM(2, dropout=0.5, seed=1)
    plain.build(vectors.shape)
    dropping.build(vectors.shape)
    dropping.set_weights(plain.get_weights())
    expected = [ops.convert_to_numpy(plain(vectors * scale))[0] for scale in (0, 1, 2)]
    assert_close(ops.convert_to_numpy(dropping(vectors))[0], expected[1])
    rows = ops.convert_to_numpy(dropping(vectors, training=True))
    is_kept = rows.any((1, 2))
    assert 0 < is_kept.sum() < 8
    assert_close(rows, [expected[2 * kept] for kept in is_kept])
