from dataclasses import replace
from functools import partial
from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

import bubs
from bubs.layers import Preprocessor, TokenPooling
from bubs.models.word_vectors import WordVectors
from bubs.text.codes import Alphabet, Reading
from tests.layers.test_embedding import expected_vectors, on_tensorflow
from tests.support import PAIR, SENTENCES, assert_close, run_python, shared_texts

TEXTS = ["Zoë's cat isn't here. It left!", "", " \n", "Tolls rose\nby €5."]
PIECES = [*"aS9 .,;:'’\"”`-!\n\r()@\u200b\0\uffffΣİ\u0301", "n't", "'s", "http://a.b", "Mr", "..."]
any_text = st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join)


@pytest.fixture(scope="module")
def embedding():
    return bubs.ContextualizedEmbedding.from_preset(PAIR)


def assert_same_arrays(found, expected):
    assert list(found) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(np.asarray(found[name]), array, name, strict=True)


def assert_same_tokens(preprocessor, texts):
    tokens, offsets = map(np.asarray, preprocessor.tokenize(texts))
    for row, text in enumerate(texts):
        expected = bubs.tokenize(text, "graph")
        count = len(expected.tokens)
        assert [token.decode() for token in tokens[row] if token] == expected.tokens
        assert offsets[row, :count].tolist() == expected.offsets.tolist()
        assert not offsets[row, count:].any()


@given(st.lists(any_text, max_size=6))
def test_python_and_tensorflow_tokenize_any_text_alike(embedding, texts):
    assert_same_tokens(embedding.preprocessor, texts)


@on_tensorflow
def test_they_agree_on_every_character(embedding):
    points = [*range(0xD800), *range(0xE000, 0x33000), *range(0x33000, 0x110000, 97)]
    assert_same_tokens(embedding.preprocessor, ["".join(f"a{chr(point)} " for point in points)])


@on_tensorflow
def test_they_agree_on_the_corpora(embedding):
    texts = shared_texts("*/*-ud-*")
    for start in range(0, len(texts), 2000):
        assert_same_tokens(embedding.preprocessor, texts[start : start + 2000])


@pytest.mark.filterwarnings("ignore:.*outside the model's alphabet")
@pytest.mark.parametrize(
    ("lower", "with_whitespace", "delimiter"),
    list(product([False, True], [False, True], ["\n", "", "<s>"])),
)
def test_its_arrays_are_the_encoders(lower, with_whitespace, delimiter):
    alphabet = Alphabet(("<unk>", *" \n<s>aiIİ\u0307σςΣ😀.\ufffd"))
    forward = Reading(alphabet, True, delimiter, lower, with_whitespace)
    readings = [
        forward,
        replace(forward, is_forward=False, alphabet=Alphabet(alphabet.items[::-1])),
    ]
    encoder = bubs.InputEncoder(None, None, readings=readings, padding="right")
    rows = [["İI", "ΣAΣ", "aΣ.", "aΣ'a", "Σ", "AΣΣ"], [], ["", "a i", "😀\uffff"], ["a"]]
    for batch in (rows, [[]], [[""]]):
        assert_same_arrays(Preprocessor(encoder)(batch), encoder.encode_tokens(batch))


@pytest.mark.filterwarnings("ignore:.*outside the model's alphabet")
@given(st.lists(st.lists(any_text, max_size=4), min_size=1, max_size=3))
def test_lower_case_and_words_are_pythons(rows):
    model = bubs.load_language_model(PAIR, lower=True)
    words = {token.lower(): 0 for row in rows for token in row[::2]} | {"a#": 1, "s0": 2, "S": 3}
    table = WordVectors(
        {word: row for word, row in words.items() if "\uffff" not in word}, np.eye(5)
    )
    encoder = bubs.InputEncoder.from_preset(model, word_vectors=table)
    rows = [*rows, ["A٣", "S9", "S", "zz"]]
    assert_same_arrays(Preprocessor(encoder)(rows), encoder.encode_tokens(rows))


def test_every_form_of_a_batch(embedding):
    expected = embedding.encoder.encode_texts(TEXTS)
    rows = [bubs.tokenize(text, "graph").tokens for text in TEXTS]
    ragged = tf.ragged.constant(rows, row_splits_dtype=tf.int32)
    padded = np.array([row + [""] * (len(rows[0]) - len(row)) for row in rows])
    for batch in (TEXTS, np.array(TEXTS), tf.constant(TEXTS), rows, ragged, padded):
        assert_same_arrays(embedding.preprocessor(batch), expected)
    assert_close(ops.convert_to_numpy(embedding(TEXTS)), expected_vectors(rows))
    assert expected["forward_mask_input"].sum(1).tolist() == [10, 0, 0, 6]


def test_padded_tokens_stay_beside_their_labels(embedding):
    found = ops.convert_to_numpy(embedding(tf.constant([["", "Go", "", "on", ""]])))
    assert_close(found[:, [1, 3]], expected_vectors([["Go", "on"]]))
    assert not found[:, [0, 2, 4]].any()


def test_the_layer_of_0_1_0_pads_on_the_left_and_cuts_nothing():
    layer = bubs.ContextualizedEmbedding(6, bubs.load_weights_from_npz(PAIR), tokenizer="graph")
    assert_same_arrays(layer.preprocessor(TEXTS[1:]), layer.encoder.encode_texts(TEXTS[1:]))
    assert np.asarray(layer.preprocessor.tokenize(["Go on"])[0])[0, -3:].tolist() == [
        b"",
        b"Go",
        b"on",
    ]
    with pytest.raises(tf.errors.InvalidArgumentError, match="up to 6 tokens"):
        layer.preprocessor(TEXTS)


def test_fixed_shapes_are_the_same_by_every_way_in(embedding):
    fixed = embedding.encoder.with_fixed_shapes(tokens=12, characters=50)
    expected = fixed.encode_texts(TEXTS)
    (signature,) = fixed.input_signature(len(TEXTS))
    assert {name: array.shape for name, array in expected.items()} == {
        name: spec.shape for name, spec in signature.items()
    }
    assert expected["forward_input"].shape == (4, 50)
    assert_same_arrays(fixed.dataset(TEXTS)[0][0], expected)
    assert_same_arrays(Preprocessor.from_config(Preprocessor(fixed).get_config())(TEXTS), expected)
    vectors = ops.convert_to_numpy(embedding(expected))
    assert_close(vectors[:, :10], ops.convert_to_numpy(embedding(TEXTS)))
    with pytest.warns(bubs.BubsWarning, match="keeps 1 of 2 tokens"):
        fixed.encode_tokens([["a", "b" * 50]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="up to 50 characters"):
        Preprocessor(fixed)(["b" * 50])


def test_labels_and_weights_pass_through(embedding):
    data = tf.data.Dataset.from_tensor_slices((TEXTS, [1, 0, 0, 1], [0.5] * 4)).batch(4)
    inputs, labels, weights = next(data.map(embedding.preprocessor).as_numpy_iterator())
    assert inputs["forward_mask_input"].shape == (4, 10)
    assert (labels.tolist(), weights.tolist()) == ([1, 0, 0, 1], [0.5] * 4)

    tokens, tags = tf.ragged.constant([["a"], ["b", "c"]]), tf.ragged.constant([[7], [8, 9]])
    data = tf.data.Dataset.from_tensor_slices((tokens, tags)).batch(2).map(embedding.preprocessor)
    assert next(data.as_numpy_iterator())[1].tolist() == [[7, 0], [8, 9]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="one entry per token"):
        embedding.preprocessor(tokens, tags[::-1])


ROWS = [["Fly", "to", "Oslo"], ["Stop"], ["Play", "jazz"]]
LABELS = {"slots": [["O", "O", "I-city"], ["O"], ["O", "B-café"]], "intent": ["go", "stop", "go"]}
CLASSES = {"slots": ["O", "B-city", "I-city", "B-café"], "intent": ["stop", "go"]}


@pytest.mark.parametrize("form", ["ragged", "padded", "texts", "eager"])
def test_nests_names_and_further_inputs_are_as_in_the_encoders_dataset(embedding, form):
    sizes, ages = [list(map(len, row)) for row in ROWS], [7, 8, 9]
    dataset = embedding.encoder.dataset(
        ROWS,
        LABELS,
        classes=CLASSES,
        sample_weights={"slots": ages},
        row_inputs={"age": ages},
        token_inputs={"size": sizes},
    )
    batch = {"text": ROWS, "age": ages, "size": sizes}, LABELS, {"slots": ages}
    prepare = partial(embedding.preprocessor, classes=CLASSES)
    if form == "eager":
        inputs, labels, weights = prepare(*batch)
    else:
        x, y, weights = ({key: tf.ragged.constant(part[key]) for key in part} for part in batch)
        if form == "padded":
            x["text"], y["slots"] = x["text"].to_tensor(), y["slots"].to_tensor()
        elif form == "texts":
            x["text"] = list(map(" ".join, ROWS))
        data = tf.data.Dataset.from_tensor_slices((x, y, weights)).batch(3).map(prepare)
        inputs, labels, weights = next(data.as_numpy_iterator())

    expected = dataset[0]  # Its rows are padded to four tokens.
    assert set(inputs) == set(expected[0])
    np.testing.assert_array_equal(inputs["size"], expected[0]["size"][:, :3])
    np.testing.assert_array_equal(inputs["age"], ages)
    for nest, expected_nest in zip((labels, weights), expected[1:], strict=True):
        np.testing.assert_array_equal(nest["slots"], expected_nest["slots"][:, :3])
        np.testing.assert_array_equal(nest["intent"], expected_nest["intent"])


def test_only_labels_per_token_get_weights(embedding):
    tokens, tags = tf.ragged.constant([["a"], ["b", "c"]]), tf.ragged.constant([[7], [8, 9]])
    rows = tf.data.Dataset.from_tensor_slices((tokens, tags)).map(lambda *row: row)
    *_, weights = next(rows.padded_batch(2).map(embedding.preprocessor).as_numpy_iterator())
    assert weights.tolist() == [[1, 0], [1, 1]]
    one_hot = tf.data.Dataset.from_tensor_slices((["a", "b c"], np.eye(2))).batch(2)
    assert len(one_hot.map(embedding.preprocessor).element_spec) == 2
    assert len(embedding.preprocessor(["a", "b c"], np.eye(2), per_token=False)) == 2
    _, labels, weights = embedding.preprocessor(tokens, (tags, tf.constant([1, 0])))
    assert [np.shape(part) for part in (*labels, *weights)] == [(2, 2), (2,)] * 2
    pair = embedding.preprocessor({"left_": ["a"], "right_": ["b c"]})
    assert np.shape(pair["right_forward_mask_input"]) == (1, 2)
    with pytest.raises(ValueError, match='strings as "text"'):
        embedding.preprocessor({"body": ["a"]})


@pytest.mark.parametrize("options", [{}, {"tokenizer": "graph-fine"}, {"tokenizer": "characters"}])
def test_both_ways_in_give_the_same_tokens(options):
    texts = ["O'Neill's 500mg, e.g.\nTGF-beta (U.S.).", "Thanks,Anna :-) a/b"]
    layer = bubs.ContextualizedEmbedding.from_preset(PAIR, **options)
    expected = bubs.InputEncoder.from_preset(PAIR, **options).encode_texts(texts)
    assert_same_arrays(layer.preprocessor(texts), expected)
    assert_same_arrays(layer.encoder.encode_texts(texts), expected)


def test_a_classifier_trains_from_a_folder_of_texts(embedding, tmp_path):
    for (label, word), count in product([("bad", "awful"), ("good", "superb")], range(1, 9)):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{count}.txt").write_text(f"It was {word}.\n" * (1 + count % 2))
    data = keras.utils.text_dataset_from_directory(str(tmp_path), batch_size=8, seed=0)
    inputs = embedding.encoder.keras_inputs()
    model = keras.Model(inputs, keras.layers.Dense(1)(TokenPooling("max")(embedding(inputs))))
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.3), loss)
    # Every epoch would prepare the dataset's graph anew.
    model.fit(data.map(embedding.preprocessor).cache().repeat(25), verbose=0)
    scores = model.predict(embedding.preprocessor(["It was awful.", "It was superb."]), verbose=0)
    assert scores[0] < 0 < scores[1]


@on_tensorflow
@pytest.mark.parametrize("shape", [(), (None,)])
def test_strings_go_into_a_model_that_fits_and_saves(embedding, shape, tmp_path):
    model = keras.Sequential(
        [keras.Input(shape, dtype="string"), embedding, TokenPooling(), keras.layers.Dense(1)]
    )
    strings = np.array(TEXTS, object)
    if shape:
        strings = tf.ragged.constant(SENTENCES[:4]).to_tensor()
    model.compile("sgd", "mse")
    losses = model.fit(strings, np.ones(4), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    again = keras.models.load_model(tmp_path / "model.keras")
    assert_close(again.predict(strings, verbose=0), model.predict(strings, verbose=0))


@on_tensorflow
def test_a_served_model_takes_raw_text_in_a_fresh_process(tmp_path):
    (tmp_path / "words.txt").write_text("cat 1 2\ntolls 3 4\n")
    layer = bubs.ContextualizedEmbedding.from_preset(
        PAIR, tokenizer="graph", word_vectors=tmp_path / "words.txt"
    )
    inputs, text = layer.encoder.keras_inputs(), keras.Input((), dtype="string")
    trained = keras.Model(inputs, layer(inputs))
    tokens, offsets = layer.preprocessor.tokenize(text)
    outputs = {"vectors": trained(layer.preprocessor(text)), "tokens": tokens, "offsets": offsets}
    keras.Model(text, outputs).save(tmp_path / "served.keras")
    keras.models.load_model(tmp_path / "served.keras").export(str(tmp_path / "served"))
    code = f"""import sys; sys.modules["bubs"] = None
import numpy, tensorflow as tf
loaded = tf.saved_model.load("served")
found = loaded.serve(tf.constant({TEXTS!a}))
assert found["tokens"][3, 3].numpy().decode() == "\\u20ac"
numpy.savez("found.npz", vectors=found["vectors"], offsets=found["offsets"])"""
    run_python("-c", code, cwd=tmp_path)
    found = np.load(tmp_path / "found.npz")
    assert_close(found["vectors"], trained.predict_on_batch(layer.encoder.encode_texts(TEXTS)))
    assert found["vectors"][3, :2, -2:].tolist() == [[3, 4], [0, 0]]
    assert found["offsets"][3, 3].tolist() == [14, 15]


def test_bad_input_is_named(embedding):
    for batch in ([b"caf\xe9"], [["ok", b"caf\xe9"]], ["half \ud83d"]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="must be UTF-8"):
            embedding.preprocessor(batch)
    with pytest.raises(TypeError, match=r"Pass \[text\]"):
        embedding("One text.")
    with pytest.raises(TypeError, match="Row 1 must be a text"):
        embedding(["One text.", None])
    with pytest.raises(ValueError, match="call `batch` before `map`"):
        tf.data.Dataset.from_tensor_slices(TEXTS).map(embedding.preprocessor)
    is_tensorflow = keras.backend.backend() == "tensorflow"
    message = "whole text as one token" if is_tensorflow else "only on TensorFlow.*preprocessor"
    with pytest.raises(ValueError, match=message):
        embedding(keras.Input((1,), dtype="string"))


@on_tensorflow
def test_predict_on_strings_in_batches_of_several_widths(embedding):
    text, crf = keras.Input((), dtype="string"), bubs.layers.CRF(3)
    model = keras.Model(text, crf(embedding(text)))
    one_batch, several = (
        crf.decode(model.predict(np.array(TEXTS, object), size, verbose=0)) for size in (4, 2)
    )
    np.testing.assert_array_equal(several, one_batch, strict=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be UTF-8"):
        model.predict(tf.constant([b"caf\xe9"]), verbose=0)
