"""Padding never becomes data: a lost mask is refused, and `RestoreMask` brings it back."""

import keras
import numpy as np
import pytest
from keras import layers, ops

import bubs
from bubs.layers import CRF, BiLSTM, RestoreMask, TokenPooling
from tests.layers.test_embedding import on_tensorflow
from tests.support import PAIR, SENTENCES, assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")


class Wrapped(layers.Layer):
    def __init__(self):
        super().__init__()
        self.dense = layers.Dense(2)

    def call(self, values):
        return self.dense(values)


def attend(values):
    return layers.Add()([values, layers.MultiHeadAttention(1, 2)(values, values)])


LOSES = {
    "attention": attend,
    "attention, and Masking": lambda x: layers.Masking()(attend(x) + 1),
    "convolution": lambda x: layers.Conv1D(2, 3, padding="same")(x),
    "arithmetic": lambda x: layers.Dense(2)(x + 1),
    "an unmasked neighbour": lambda x: layers.Concatenate()([x, x + 1]),
}
KEEPS = {
    "dense": lambda x: layers.Dropout(0.1)(layers.Dense(2)(x)),
    "a nested model": lambda x: keras.Sequential([layers.Dense(2)])(x),
    "a user's layer": lambda x: Wrapped()(x),
    "zeros, and Masking": lambda x: layers.Masking()(x * 2),
}


@pytest.fixture(scope="module")
def embedding():
    return bubs.ContextualizedEmbedding.from_preset(PAIR)


def assert_alone_as_in_a_batch(embedding, model):
    rows = [SENTENCES[0], SENTENCES[1], []]
    alone, together = (
        ops.convert_to_numpy(model(embedding.encoder.encode_tokens(batch)))
        for batch in (rows[:1], rows)
    )
    assert alone.any() and np.isfinite(together).all()
    assert_close(together[:1], alone)


@pytest.mark.parametrize("name", LOSES)
def test_a_lost_mask_is_refused_until_it_is_restored(embedding, name):
    if name == "an unmasked neighbour" and keras.__version__.startswith("3.8."):
        pytest.skip("Its Concatenate fails on masks of unknown length")
    inputs = embedding.encoder.keras_inputs()
    vectors = embedding(inputs)
    values = LOSES[name](vectors)
    with pytest.raises(ValueError, match=r"'pool' \(TokenPooling\) gets no mask.*RestoreMask"):
        TokenPooling(name="pool")(values)
    pooled = TokenPooling()(RestoreMask()([values, vectors]))
    assert_alone_as_in_a_batch(embedding, keras.Model(inputs, pooled))


@pytest.mark.parametrize("name", KEEPS)
def test_a_mask_that_is_kept_is_not_refused(embedding, name):
    inputs = embedding.encoder.keras_inputs()
    pooled = TokenPooling()(KEEPS[name](embedding(inputs)))
    assert_alone_as_in_a_batch(embedding, keras.Model(inputs, pooled))


@pytest.mark.parametrize("kind", [CRF, BiLSTM])
def test_the_other_layers_refuse_too_and_see_into_nested_models(embedding, kind):
    inputs = embedding.encoder.keras_inputs()
    base = keras.Model(inputs, embedding(inputs) + 1)
    with pytest.raises(ValueError, match="gets no mask"):
        kind(3)(base(embedding.encoder.keras_inputs()))


@on_tensorflow
@pytest.mark.parametrize("shape", [(), (None,)])
def test_a_sequential_model_on_strings_is_checked(embedding, shape):
    start = [keras.Input(shape, dtype="string"), embedding]
    with pytest.raises(ValueError, match="gets no mask"):
        keras.Sequential([*start, layers.Conv1D(2, 3), TokenPooling()])


def test_what_has_no_padding_or_brings_its_mask_is_exempt(embedding):
    inputs = embedding.encoder.keras_inputs()
    vectors = embedding(inputs)
    pooled = TokenPooling()(vectors + 1, mask=inputs["forward_mask_input"])
    repeated = TokenPooling()(layers.RepeatVector(2)(pooled))
    assert_alone_as_in_a_batch(embedding, keras.Model(inputs, repeated))

    old = bubs.ContextualizedEmbedding(5, bubs.load_weights_from_npz(PAIR))
    inputs = old.encoder.keras_inputs()
    model = keras.Model(inputs, TokenPooling()(old(inputs)[0] + 1))
    assert model(old.encoder.encode_tokens([["a"]])).shape == (1, 16)


def test_attention_in_another_branch_is_never_silent(embedding):
    inputs = embedding.encoder.keras_inputs()
    vectors = embedding(inputs)
    pooled = TokenPooling()(vectors)
    model = keras.Model(inputs, [pooled, attend(vectors)])
    encode = embedding.encoder.encode_tokens
    try:
        in_batch = model(encode(SENTENCES))[0]
    except ValueError as error:
        assert "gets no mask" in str(error)
    else:  # Older releases of Keras leave the mask on attention's input.
        assert_close(in_batch[0], model(encode(SENTENCES[:1]))[0][0])


def test_the_mask_comes_from_any_tensor_that_had_it_and_is_saved(embedding, tmp_path):
    inputs = embedding.encoder.keras_inputs()
    first = layers.Dense(4, bias_initializer="ones")(embedding(inputs))
    values = RestoreMask()([attend(first), first])
    for _ in range(2):
        convolved = layers.Conv1D(4, 3, padding="same", bias_initializer="ones")(values)
        values = RestoreMask()([convolved, values])
    keras.Model(inputs, TokenPooling()(values)).save(tmp_path / "model.keras")
    assert_alone_as_in_a_batch(embedding, keras.models.load_model(tmp_path / "model.keras"))


def test_a_source_without_a_mask_is_refused(embedding):
    vectors = embedding(embedding.encoder.keras_inputs())
    with pytest.raises(ValueError, match="has lost the mask too"):
        RestoreMask()([vectors, vectors + 1])
    with pytest.raises(ValueError, match="a list of two"):
        RestoreMask()(vectors)
    with pytest.raises(ValueError, match="as many tokens"):
        RestoreMask()([TokenPooling()(vectors), vectors])
