"""A frozen layer computes a sentence once in `fit`, and never serves a stale vector."""

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from bubs.engine.engine import Engine
from tests.layers.test_embedding import expected_vectors, make_model
from tests.support import assert_close, random_pair

ROWS = [["Crate", str(number), "left", "the", "dock"][: 2 + number % 4] for number in range(12)]
LABELS = [[[1.0]] * len(row) for row in ROWS]


@pytest.fixture
def computed(monkeypatch):
    """The number of rows in each of the engine's calls."""
    counts, run = [], Engine.run
    monkeypatch.setattr(Engine, "run", lambda *a: counts.append(len(a[1][0])) or run(*a))
    return counts


def fitted(source=None, epochs=3, feed="dataset", **options):
    head = keras.layers.Dense(1, kernel_initializer="ones")
    layer, model = make_model(source or random_pair(), [head], **options)
    model.compile("sgd", "mse")
    held_out = layer.encoder.dataset(ROWS[8:], LABELS[8:])
    batches = layer.encoder.dataset(ROWS[:8], LABELS[:8], 3, shuffle=True, seed=0)
    given = {"x": batches, "shuffle": False}
    if feed != "dataset":
        given = {
            "x": layer.encoder.encode_tokens(ROWS[:8]),
            "y": np.ones((8, 5, 1)),
            "batch_size": 3,
        }
    if feed == "tf.data":
        import tensorflow as tf

        pairs = tf.data.Dataset.from_tensor_slices((given["x"], given["y"]))
        given = {"x": pairs.shuffle(8).batch(3), "shuffle": False}
    history = model.fit(**given, validation_data=held_out, epochs=epochs, verbose=0).history
    return layer, model, history


@pytest.mark.parametrize(
    "feed", [pytest.param("dataset", marks=pytest.mark.traced), "arrays", "tf.data"]
)
def test_each_sentence_is_computed_once(computed, feed):
    fitted(feed=feed)
    assert sum(computed) == len(ROWS)


def test_the_results_are_those_without_it_and_a_small_one_helps_in_part(computed):
    totals, histories = [], []
    for cache_bytes in (0, 6000, 10**6):
        computed.clear()
        histories.append(fitted(cache_bytes=cache_bytes)[2])
        totals.append(sum(computed))
    assert histories[0] == histories[1] == histories[2]
    assert 3 * len(ROWS) == totals[0] > totals[1] > totals[2]


def test_a_model_that_only_predicts_and_evaluates_stores_nothing(computed):
    layer, model = make_model(head=[keras.layers.Dense(1)])
    model.compile(loss="mse")
    for _ in range(2):
        model.predict(layer.encoder.dataset(ROWS), verbose=0)
        model.evaluate(layer.encoder.dataset(ROWS, LABELS), verbose=0)
    assert computed == [len(ROWS)] * 4


def test_predicting_after_training_keeps_no_more_than_training_did():
    layer, model, _ = fitted(epochs=1)
    before = layer._runner.cache.size
    model.predict(
        layer.encoder.dataset([[str(each), "x"] for each in range(200)], None, 200), verbose=0
    )
    assert layer._runner.cache.size < 2 * before


def test_no_vector_is_stale(tmp_path):
    layer, model, _ = fitted(epochs=1)
    model.save_weights(tmp_path / "first.weights.h5")
    inputs = layer.encoder.encode_tokens(ROWS)

    def train():
        layer.trainable = True
        model.compile("sgd", "mse")
        model.train_on_batch(inputs, np.ones((12, 5, 1)))
        layer.trainable = False

    def change_one_number():
        kernel = layer.forward_layers[0].weights[1]
        kernel.assign(ops.scatter_update(kernel.numpy(), [[3, 17]], ops.full((1,), 9.0)))

    other = bubs.ContextualizedEmbedding.from_preset(random_pair(seed=1)).get_weights()
    before = ops.convert_to_numpy(layer(inputs, training=True))
    for change in (
        lambda: layer.set_weights(other),
        lambda: model.load_weights(tmp_path / "first.weights.h5"),
        train,
        change_one_number,
    ):
        change()
        found = ops.convert_to_numpy(layer(inputs, training=True))
        assert_close(found, expected_vectors(ROWS, layer.to_language_model()))
        assert np.abs(found - before).max() > 1e-4
        before = found


def test_one_text_cut_into_tokens_in_two_ways():
    layer, _ = make_model()
    for tokens in (["New York", "is"], ["New", "York is"], ["New", "York", "is"]):
        found = layer(layer.encoder.encode_tokens([tokens]), training=True)
        assert_close(ops.convert_to_numpy(found), expected_vectors([tokens]))
