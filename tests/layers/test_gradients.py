"""The kernels' gradients equal those of stock Keras layers."""

import keras
import numpy as np
import pytest
from keras import ops

from bubs.layers import BiLSTM
from bubs.models.records import LanguageModel
from tests.layers.test_embedding import make_model
from tests.support import PAIR, SENTENCES, as_on_a_gpu, assert_close, flair_file, random_part


def gradients(model, inputs):
    """One step of SGD at the rate 1 takes the gradients off the weights."""
    before = model.get_weights()
    shapes = [tuple(each.shape) for each in keras.tree.flatten(model(inputs))]
    targets = [np.random.default_rng(0).normal(size=shape).astype("float32") for shape in shapes]
    model.compile(keras.optimizers.SGD(1.0), lambda y, found: ops.sum(y * found) + 0 * y[..., 0])
    model.train_on_batch(inputs, targets if len(targets) > 1 else targets[0])
    found = [old - new for old, new in zip(before, model.get_weights(), strict=True)]
    model.set_weights(before)
    return found


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert theirs.any()
        assert_close(ours, theirs, 1e-4 * np.abs(theirs).max())


@pytest.mark.traced
@pytest.mark.parametrize("source", ["layers and a projection", "odd and wide"])
def test_fine_tuning(source):
    parts = random_part(True, 37), random_part(False, 260)
    deep = [flair_file("lm-2layer-nout-forward"), PAIR[1]]
    layer, model = make_model(LanguageModel("", parts) if "odd" in source else deep, trainable=True)
    inputs = layer.encoder.encode_tokens([*SENTENCES, [], ["", ""]])
    with as_on_a_gpu():
        expected = gradients(model, inputs)
    assert_same(gradients(model, inputs), expected)


@pytest.mark.usefixtures("either_path")
def test_a_bilstm_that_is_used_twice_on_rows_with_holes():
    vectors = np.random.default_rng(0).normal(size=(4, 6, 10)).astype(np.float32)
    vectors[0, 4:] = vectors[1, :2] = vectors[2, 1:4] = vectors[3] = 0
    stock = keras.layers.Bidirectional(keras.layers.LSTM(5, return_sequences=True))
    stock.supports_masking = True
    inputs, models = keras.Input((None, 10)), []
    for layer in (stock, BiLSTM(5)):
        first = keras.layers.Dense(10, name="first")(keras.layers.Masking()(inputs))
        models.append(keras.Model(inputs, layer(layer(first))))
    models[1].set_weights(models[0].get_weights())
    assert_close(*(model.predict_on_batch(vectors) for model in models))
    assert_same(gradients(models[1], vectors), gradients(models[0], vectors))
