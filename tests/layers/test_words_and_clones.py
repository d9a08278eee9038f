import gc
import json

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from tests.layers.test_embedding import expected_vectors, make_model
from tests.support import PAIR, SENTENCES, assert_close, random_pair

ROWS = [["Tolls", "rose", "1999", "X7", "unseen"], []]
WORDS = [[1, 1], [2, 2], [4, 4], [5, 5], [0, 0]]


@pytest.fixture
def words(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("Tolls 1 1\nrose 2 2\ntolls 3 3\n#### 4 4\nx0 5 5\n")
    return path


@pytest.mark.parametrize("trainable", [False, True])
def test_word_vectors_are_stacked_saved_and_never_trained(words, tmp_path, trainable):
    layer, model = make_model(word_vectors=words, trainable=trainable, name="embedding")
    found = model.predict(layer.encoder.dataset(ROWS), verbose=0)
    assert layer.output_dim == found.shape[-1] == 34
    assert_close(found[..., :32], expected_vectors(ROWS))
    assert found[..., 32:].tolist() == [WORDS, [[0, 0]] * 5]
    layer.trainable = trainable
    assert len(model.trainable_weights) == 8 * trainable

    model.save(tmp_path / "model.keras")
    words.unlink()
    again = keras.models.load_model(tmp_path / "model.keras")
    assert_close(again.predict_on_batch(again.get_layer("embedding").preprocessor(ROWS)), found)


def test_word_vectors_apart(words):
    layer = bubs.ContextualizedEmbedding.from_preset(
        PAIR, word_vectors=[words] * 2, merge_mode=None
    )
    inputs = layer.encoder.encode_tokens(ROWS)
    assert ops.convert_to_numpy(layer(list(inputs.values()))[2])[0].tolist() == [
        w * 2 for w in WORDS
    ]
    with pytest.raises(ValueError, match="also takes word_input"):
        layer(bubs.InputEncoder.from_preset(PAIR).encode_tokens(ROWS))


def test_a_clone_has_the_presets_weights(words):
    layer, model = make_model(word_vectors=words)
    expected = layer.get_weights()
    for _ in ("as it was made", "after training"):
        for clone in (
            keras.models.clone_model(model),
            keras.models.model_from_json(model.to_json()),
        ):
            assert all(map(np.array_equal, clone.get_weights(), expected))
        model.set_weights([weight + 1 for weight in expected])
        del clone
        gc.collect()


def test_a_clone_of_a_model_that_has_no_file():
    source = random_pair(seed=5)
    layer, model = make_model(source)
    found = keras.models.clone_model(model).predict_on_batch(layer.encoder.encode_tokens(SENTENCES))
    assert_close(found, expected_vectors(SENTENCES, source))


@pytest.mark.parametrize(
    "cause", [pytest.param("has changed", marks=pytest.mark.traced), "neither a preset nor a file"]
)
def test_weights_that_cannot_be_found_again_are_named(tmp_path, cause):
    path = tmp_path / "own.npz"
    random_pair(seed=6).save(path)
    layer, model = make_model(path)
    model.set_weights([weight + 1 for weight in model.get_weights()])
    random_pair(seed=7).save(path) if cause == "has changed" else path.unlink()
    rebuilt = keras.models.model_from_json(model.to_json())
    inputs = layer.encoder.encode_tokens(SENTENCES[:1])
    with pytest.raises(Exception, match=f"weights of random are missing.*{cause}.*load_weights"):
        rebuilt.predict_on_batch(inputs)
    model.save_weights(tmp_path / "own.weights.h5")
    rebuilt = keras.models.model_from_json(model.to_json())  # JAX has freed the first one's state.
    rebuilt.load_weights(tmp_path / "own.weights.h5")
    assert_close(rebuilt.predict_on_batch(inputs), model.predict_on_batch(inputs))


def test_a_config_gives_the_same_weights_whether_or_not_its_layer_lives():
    layer = bubs.ContextualizedEmbedding.from_preset(random_pair(seed=8))
    config, expected = layer.get_config(), layer.get_weights()
    for _ in ("alive", "collected"):
        again = bubs.ContextualizedEmbedding.from_config(config)
        assert all(map(np.array_equal, again.get_weights(), expected))
        plain = bubs.ContextualizedEmbedding.from_config(json.loads(json.dumps(config)))
        with pytest.raises(ValueError, match="came from no preset or file"):
            plain(plain.encoder.encode_tokens(SENTENCES))
        layer = None
        gc.collect()


def test_a_layer_of_loaded_weights_tells_of_no_folder(pair_file, words):
    loaded = {
        "model": bubs.load_language_model(pair_file),
        "word_vectors": bubs.read_word_vectors(words),
    }
    config = json.dumps(bubs.ContextualizedEmbedding.from_preset(**loaded).get_config())
    assert pair_file.parent.name not in config and words.parent.name not in config
