"""Batches and models as Keras makes them, and models that are broken."""

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from bubs.engine.engine import Engine
from bubs.layers import CRF, BiLSTM, TokenPooling
from bubs.metrics import SpanF1, TagAccuracy
from tests.layers.test_embedding import expected_vectors, make_model, on_tensorflow
from tests.support import PAIR, SENTENCES, assert_close, flair_file, run_python

NAMES = ["O", "B-A", "I-A"]


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("compact", [False, True])
def test_every_layer_and_metric_takes_a_batch_of_no_rows(compact):
    crf = CRF(3, compact=compact)
    layer, model = make_model(head=[BiLSTM(2), crf], trainable=True)
    inputs = {name: each[:0] for name, each in layer.encoder.encode_tokens([["a", "b"]]).items()}
    outputs, tags = model(inputs, training=True), np.zeros((0, 2), np.int32)
    assert crf.decode(outputs).shape == crf.loss(tags, outputs).shape == (0, 2)
    assert SpanF1(NAMES)(tags, outputs) == TagAccuracy(NAMES)(tags, outputs) == 0
    for mode in ("mean", "max", "ends", "attention"):
        assert tuple(TokenPooling(mode)(layer(inputs)).shape) == (0, 32)


@pytest.mark.slow
@on_tensorflow
def test_a_replica_may_get_no_rows_in_a_fresh_process(pair_file):
    code = f"""import tensorflow as tf
two = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
import bubs, keras, numpy as np
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    layer = bubs.ContextualizedEmbedding.from_preset({str(pair_file)!r}, trainable=True)
    inputs, crf = layer.encoder.keras_inputs(), bubs.layers.CRF(3, compact=True)
    model = keras.Model(inputs, crf(bubs.layers.BiLSTM(2)(layer(inputs))))
    model.compile("sgd", crf.loss)
model.fit(layer.encoder.encode_tokens([["a", "b"]] * 5), np.ones((5, 2)), 4, verbose=0)
print(all(np.isfinite(each).all() for each in model.get_weights()))"""
    assert run_python("-c", code).stdout.strip() == "True"


@on_tensorflow
@pytest.mark.traced
def test_a_subclassed_model_on_strings_exports(tmp_path):
    import tensorflow as tf

    class Pooled(keras.Model):
        def __init__(self):
            super().__init__()
            self.embedding = bubs.ContextualizedEmbedding.from_preset(PAIR)
            self.pooling = TokenPooling()

        def call(self, texts):
            return self.pooling(self.embedding(texts))

    model, texts = Pooled(), tf.constant(["Tolls rose.", ""])
    expected = model(texts)
    model.export(str(tmp_path), input_signature=[tf.TensorSpec([None], tf.string)], verbose=False)
    loaded = tf.saved_model.load(str(tmp_path))
    assert_close(loaded.serve(texts), expected)
    assert loaded.serve(texts[:0]).shape == (0, 32)


def test_two_texts_per_example():
    layer, (lefts, rights) = (
        bubs.ContextualizedEmbedding.from_preset(PAIR),
        (SENTENCES[:3], SENTENCES[3:]),
    )
    left, right = (layer.encoder.keras_inputs(prefix=each) for each in ("left_", "right_"))
    model = keras.Model(left | right, TokenPooling()(layer(left)) - TokenPooling()(layer(right)))
    means = np.array([each.mean(0) for each in bubs.Embedder(PAIR).embed_tokens(SENTENCES)])
    arrays = layer.encoder.encode_tokens(lefts, "left_") | layer.encoder.encode_tokens(
        rights, "right_"
    )
    assert_close(model.predict_on_batch(arrays), means[:3] - means[3:])
    model.compile(loss="mae")
    dataset = layer.encoder.dataset({"left_": lefts, "right_": rights}, means[:3] - means[3:], 2)
    assert model.evaluate(dataset, verbose=0) < 1e-5
    with pytest.raises(ValueError, match="3 for 'left_' and 2 for 'right_'"):
        layer.encoder.dataset({"left_": lefts, "right_": rights[:2]})


def test_pairs_of_texts_are_not_taken_for_tokens_in_silence():
    pairs = [("A fine film.", "It is good."), ("Dull stuff.", "It is bad.")]
    with pytest.warns(bubs.BubsWarning, match="Most tokens are several words.*left_"):
        bubs.InputEncoder.from_preset(PAIR).dataset(pairs, [1, 0])


def test_converted_recurrent_layers_stay_off_cudnn_once_saved(tmp_path):
    bubs.Tagger.load(flair_file("tagger-gru-2layer")).to_keras().save(tmp_path / "a.keras")
    both = keras.models.load_model(tmp_path / "a.keras").get_layer("recurrent_1")
    assert both.forward_layer.use_cudnn is both.backward_layer.use_cudnn is False


def test_a_nan_in_the_data_gives_a_nan_loss():
    vectors = np.ones((2, 3, 2), np.float32)
    vectors[0, 1, 0] = np.nan
    model = keras.Sequential([keras.Input((None, 2)), BiLSTM(4), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    stop = keras.callbacks.TerminateOnNaN()
    (loss,) = model.fit(
        vectors, vectors[1:, :, :1].repeat(2, 0), epochs=4, callbacks=[stop], verbose=0
    ).history["loss"]
    assert np.isnan(loss)


@pytest.mark.parametrize("compute_type", ["float32", "int16", "int8"])
@pytest.mark.parametrize("weight", [2, 3, 4])
def test_a_nan_in_a_weight_reaches_the_vectors(compute_type, weight):
    layer, _ = make_model(compute_type=compute_type)
    weights = layer.get_weights()
    weights[weight].flat[0] = np.nan
    layer.set_weights(weights)
    vectors = ops.convert_to_numpy(layer(layer.encoder.encode_tokens([["Tolls"]])))
    assert np.isnan(vectors[..., :16]).all()


def test_a_gradient_of_a_gradient_is_refused():
    layer, vectors = BiLSTM(2), ops.ones((1, 3, 2))
    layer.build(vectors.shape)
    with pytest.raises((NotImplementedError, ValueError), match=r"gradient of a gradient|JVP"):
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            with tf.GradientTape() as outer:
                with tf.GradientTape() as inner:
                    inner.watch(vectors)
                    outputs = layer(vectors)
                penalty = inner.gradient(outputs, vectors) ** 2
            outer.gradient(penalty, [each.value for each in layer.weights])
        elif keras.backend.backend() == "jax":
            import jax

            jax.grad(lambda x: jax.grad(lambda y: layer(y).sum())(x).sum())(vectors)
        else:
            import torch

            outputs = layer(vectors.requires_grad_()).sum()
            torch.autograd.grad(outputs, vectors, create_graph=True)[0].sum().backward()


@on_tensorflow
def test_the_crfs_loss_has_a_gradient_for_its_output():
    import tensorflow as tf

    crf = CRF(3, compact=False)
    with tf.GradientTape() as tape:
        outputs = crf(np.ones((1, 2, 4), np.float32))
        loss = crf.loss([[0, 1]], outputs)
    assert np.count_nonzero(tape.gradient(loss, outputs)) == 2


def test_settings_that_are_assigned_take_effect_or_are_refused():
    layer, model = make_model()
    inputs = layer.encoder.encode_tokens(SENTENCES)
    model.predict_on_batch(inputs)
    layer.compute_type, layer.threads, layer.tokenizer = "int8", 1, "nltk"
    assert_close(
        model.predict_on_batch(inputs), expected_vectors(SENTENCES, compute_type="int8"), 1e-7
    )
    assert (layer._runner._engine.threads, layer.encoder.tokenizer) == (1, "nltk")
    for name, value in {
        "compute_type": "int4",
        "threads": 0,
        "max_token_sequence_len": 3,
        "tokenizer": "x",
    }.items():
        with pytest.raises((ValueError, AttributeError)):
            setattr(layer, name, value)
    assert (layer.get_config()["compute_type"], layer.get_config()["threads"]) == ("int8", 1)


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="JAX wraps its callbacks' errors")
def test_ctrl_c_in_an_eager_call_stays_ctrl_c(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    layer, _ = make_model()
    monkeypatch.setattr(Engine, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        layer(layer.encoder.encode_tokens(SENTENCES))
