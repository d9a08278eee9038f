import json
import zipfile

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from bubs.helpers import InputEncoder
from bubs.layers._native.engine_runner import EngineRunner
from bubs.text.codes import Alphabet, common_alphabet
from tests.support import PAIR, SENTENCES, STORED, assert_close, flair_file, random_pair, run_python

on_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="TensorFlow only"
)
both_paths = pytest.mark.usefixtures("either_path")


def make_model(source=PAIR, head=(), **options):
    layer = bubs.ContextualizedEmbedding.from_preset(source, **options)
    inputs = layer.encoder.keras_inputs()
    outputs = layer(inputs)
    for each in head:
        outputs = each(outputs)
    return layer, keras.Model(inputs, outputs)


def expected_vectors(sentences, source=PAIR, width=None, **options):
    arrays = bubs.Embedder(source, **options).embed_tokens(sentences)
    width = width or max(map(len, sentences))
    return np.stack([np.pad(array, ((0, width - len(array)), (0, 0))) for array in arrays])


def test_the_example_of_0_1_0(pair_file, monkeypatch):
    monkeypatch.setenv("BUBS_MODEL", str(pair_file))
    layer = bubs.ContextualizedEmbedding(125, bubs.load_weights_from_npz())
    encoder = InputEncoder(125, 2500)
    inputs = list(encoder.keras_inputs().values())
    model = keras.Model(inputs=inputs, outputs=list(layer(inputs)))
    model.compile(optimizer=keras.optimizers.Adam(), loss="categorical_crossentropy")
    generator, count, _ = encoder.input_batches_from_raw_text("Bubs is a cat. Bubs is cute.", 128)
    batch = next(generator)
    forward, backward = model.predict_on_batch(batch)

    assert forward.shape == backward.shape == (2, 125, 16)
    assert_close(
        np.hstack([forward[0, -5:], backward[0, -5:]]),
        expected_vectors([["Bubs", "is", "a", "cat", "."]])[0],
    )
    assert not forward[0, :-5].any()
    assert not model.trainable_weights
    assert layer.compute_mask(inputs) is None
    assert_close(model.predict(generator, steps=count, verbose=0), [forward, backward])
    assert_close(model.predict_on_batch(list(batch.values())), [forward, backward])


def test_a_plain_dict_of_any_dtype_is_accepted_and_stays_frozen():
    weights = dict(bubs.load_weights_from_npz(PAIR))
    weights["char_embed_weights_forward"] = np.ones((275, 8), np.int64)
    with pytest.warns(bubs.BubsWarning, match="frozen"):
        layer = bubs.ContextualizedEmbedding(4, weights, trainable=True)
    assert (layer.get_weights()[0] == 1).all()
    assert not layer.trainable_weights


def test_a_model_saved_by_0_1_0_loads_frozen():
    model = keras.models.load_model(STORED / "bubs-0.1.0.h5")
    stored = dict(np.load(STORED / "bubs-0.1.0.npz"))
    expected = stored.pop("output")
    assert_close(model.predict_on_batch(stored), expected)
    assert len(model.trainable_weights) == 2


def test_another_alphabet_works_only_with_its_own_encoder():
    model = random_pair(
        alphabet=Alphabet(common_alphabet().items + tuple(map(chr, range(0x3041, 0x305A))))
    )
    sentences = [["Zürich", "costs", "€", "5", "あ"]]
    layer, keras_model = make_model(model)
    assert_close(
        keras_model.predict_on_batch(layer.encoder.encode_tokens(sentences)),
        expected_vectors(sentences, model),
    )
    for weights in (bubs.load_weights_from_npz(model), dict(bubs.load_weights_from_npz(model))):
        with pytest.raises(ValueError, match=r"300 characters.*275"):
            bubs.ContextualizedEmbedding(5, weights)


@both_paths
def test_empty_rows_and_blank_tokens_keep_their_places():
    sentences = [["Ferries", "run", "daily", "."], [], ["kettle", " ", "boiled", ""], ["ok", "\t"]]
    layer = bubs.ContextualizedEmbedding.from_preset(PAIR)
    found = layer(layer.encoder.encode_tokens(sentences))
    assert_close(ops.convert_to_numpy(found), expected_vectors(sentences))
    mask = ops.convert_to_numpy(found._keras_mask)
    assert (mask.dtype, mask.sum(1).tolist()) == (bool, [4, 0, 4, 2])
    assert not ops.convert_to_numpy(layer(layer.encoder.encode_tokens([[]]))).any()


@both_paths
@pytest.mark.traced
def test_rows_keep_their_vectors_however_they_are_batched():
    sentences = [["Crate", str(i), "left", "the", "dock"][: 2 + i % 4] for i in range(70)]
    layer, model = make_model()
    order = np.random.default_rng(0).permutation(70)
    shuffled = {
        name: array[order] for name, array in layer.encoder.encode_tokens(sentences).items()
    }
    for batch_size in (1, 8, 32):
        assert_close(
            model.predict(shuffled, batch_size, verbose=0), expected_vectors(sentences)[order]
        )


@pytest.mark.traced
@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_dataset_whose_last_batch_is_longer(jit_compile):
    sentences = [
        ["red", "cab"],
        ["big", "van"],
        ["old", "bus"],
        ["an", "articulated", "lorry", "reversed", "."],
    ]
    layer, model = make_model()
    model.compile(loss="mse", jit_compile=jit_compile)
    assert model.jit_compile == (jit_compile and keras.backend.backend() != "torch")
    assert_close(
        model.predict(layer.encoder.dataset(sentences, batch_size=1), verbose=0),
        expected_vectors(sentences),
    )
    layer, model = make_model(head=[keras.layers.Dense(1)])
    model.compile("sgd", "mse", jit_compile=jit_compile)
    dataset = layer.encoder.dataset(sentences, [[1.0] * len(tokens) for tokens in sentences], 1)
    losses = model.fit(dataset, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def test_the_mask_reaches_a_tagger_and_its_loss():
    recurrent = keras.layers.Bidirectional(keras.layers.LSTM(4, return_sequences=True))
    recurrent.supports_masking = True
    _, model = make_model(head=[recurrent, keras.layers.Dense(1)])
    model.compile(loss="mse")
    sentences, results = (
        [["Ask", "Imre"], ["Ask", "Imre", "about", "the", "Velden", "contract"]],
        [],
    )
    for width in (6, 50):
        inputs = bubs.InputEncoder.from_preset(PAIR, max_token_sequence_len=width).encode_tokens(
            sentences
        )
        loss = model.evaluate(inputs, np.ones((2, width, 1)), verbose=0)
        results.append([loss, *model.predict_on_batch(inputs)[0, :2, 0]])
    assert_close(*results)


def test_outputs_that_are_apart_each_have_the_mask():
    layer, model = make_model(merge_mode=None)
    pooled = keras.Model(model.input, [bubs.layers.TokenPooling()(each) for each in model.outputs])
    found = np.hstack(pooled.predict_on_batch(layer.encoder.encode_tokens(SENTENCES)))
    assert_close(found, [each.mean(0) for each in bubs.Embedder(PAIR).embed_tokens(SENTENCES)])


def test_fine_tuning_gives_a_model_that_the_engine_runs():
    source = [flair_file("lm-gru"), flair_file("lm-2layer-nout-backward")]
    layer, model = make_model(source, trainable=True)
    inputs, before = layer.encoder.encode_tokens(SENTENCES), layer.get_weights()
    model.compile(keras.optimizers.Adam(0.01), "mse")
    model.fit(inputs, np.ones((6, 12, 28)), verbose=0)
    assert not any(map(np.array_equal, before, layer.get_weights()))
    assert_close(
        model.predict_on_batch(inputs), expected_vectors(SENTENCES, layer.to_language_model())
    )


def test_a_frozen_layer_takes_the_engine_by_itself(monkeypatch):
    calls, run = [], EngineRunner._prepared_for
    monkeypatch.setattr(
        EngineRunner, "_prepared_for", lambda *given: calls.append(1) or run(*given)
    )
    layer, model = make_model()
    model.predict(layer.encoder.encode_tokens(SENTENCES), verbose=0)
    assert calls == [1]


def test_compute_type_follows_new_weights():
    first, second = random_pair(seed=1), random_pair(seed=2)
    layer, model = make_model(first, compute_type="int8")
    inputs = layer.encoder.encode_tokens(SENTENCES)
    for source in (first, second):
        layer.set_weights(bubs.ContextualizedEmbedding.from_preset(source).get_weights())
        assert_close(
            model.predict(inputs, verbose=0),
            expected_vectors(SENTENCES, source, compute_type="int8"),
            1e-7,
        )


def test_a_head_trains_on_int8():
    layer, model = make_model(head=[keras.layers.Dense(1)], compute_type="int8")
    model.compile("sgd", "mse")
    losses = model.fit(
        layer.encoder.encode_tokens(SENTENCES), np.ones((6, 12, 1)), epochs=3, verbose=0
    ).history["loss"]
    assert losses[-1] < losses[0]


def test_compute_type_is_refused_where_it_cannot_work():
    with pytest.raises(ValueError, match="needs trainable=False"):
        make_model(compute_type="int8", trainable=True)
    with pytest.raises(ValueError, match="GRU"):
        make_model([flair_file("lm-gru"), PAIR[1]], compute_type="int8")
    layer, _ = make_model(compute_type="int8")
    layer.trainable = True
    with pytest.raises(ValueError, match="needs trainable=False"):
        layer(layer.encoder.encode_tokens(SENTENCES))


@on_tensorflow
@pytest.mark.traced
def test_compute_type_is_refused_under_xla():
    import tensorflow as tf

    layer, model = make_model(compute_type="int8")
    with pytest.raises(ValueError, match="jit_compile=False"):
        tf.function(model, jit_compile=True)(layer.encoder.encode_tokens(SENTENCES))


@both_paths
@pytest.mark.traced
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_keeps_positions_and_codes_exact(policy):
    sentences = [["granite", "quarry", "λ÷щ"] * 120]
    layer, model = make_model(dtype=policy)
    found = model.predict_on_batch(layer.encoder.encode_tokens(sentences))
    assert found.dtype.name == policy.removeprefix("mixed_") or keras.backend.backend() == "torch"
    assert_close(found.astype(np.float32), expected_vectors(sentences), 0.02)


@pytest.mark.filterwarnings("ignore:.*quantiz")
def test_quantizing_a_model_leaves_the_layer_alone():
    source = [flair_file("lm-2layer-nout-forward"), PAIR[1]]
    layer, model = make_model(source)
    model.quantize("int8")
    assert_close(
        model.predict_on_batch(layer.encoder.encode_tokens(SENTENCES)),
        expected_vectors(SENTENCES, source),
    )


@pytest.mark.parametrize(
    "imports", ["import bubs, keras", pytest.param("import keras, bubs", marks=pytest.mark.slow)]
)
def test_a_saved_model_loads_in_a_fresh_process(tmp_path, imports):
    bubs.load_language_model([flair_file("lm-gru"), flair_file("lm-2layer-nout-backward")]).save(
        tmp_path / "lm.npz"
    )
    _, model = make_model(tmp_path / "lm.npz")
    model.save(tmp_path / "model.keras")
    expected = expected_vectors(SENTENCES, tmp_path / "lm.npz")
    (tmp_path / "lm.npz").unlink()
    code = f"""{imports}, numpy
model = keras.models.load_model("model.keras")
assert not model.trainable_weights
numpy.save("found.npy", model.predict(model.layers[-1].encoder.encode_tokens({SENTENCES!a})))"""
    run_python("-c", code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "found.npy"), expected)
    config = zipfile.ZipFile(tmp_path / "model.keras").read("config.json")
    assert len(json.dumps(json.loads(config))) < 20_000


@both_paths
@pytest.mark.traced
def test_a_position_past_its_row_never_reads_the_next_row():
    layer, model = make_model()
    inputs = layer.encoder.encode_tokens([["ab"], ["cd"]])
    inputs["forward_index_input"][0, 0, 1] = inputs["forward_input"].shape[1] + 1
    with pytest.raises(Exception, match=r"read at (a )?position"):
        ops.convert_to_numpy(layer(inputs))
    try:
        assert np.isnan(model.predict_on_batch(inputs)[0, 0, :16]).all()
    except Exception as error:
        assert "read at" in str(error)


def test_bad_arguments_are_named():
    layer, _ = make_model()
    with pytest.raises(ValueError, match="six inputs"):
        layer({"forward_input": np.zeros((1, 2), np.int16)})
    with pytest.raises(ValueError, match="at least 1"):
        bubs.ContextualizedEmbedding(0, bubs.load_weights_from_npz(PAIR))
    with pytest.raises(TypeError, match="from_preset"):
        bubs.ContextualizedEmbedding(5, "news-fast")
    with pytest.raises(
        TypeError, match=r"Pass max_token_sequence_len to InputEncoder\.from_preset"
    ):
        bubs.ContextualizedEmbedding.from_preset(PAIR, max_token_sequence_len=200)
    with pytest.raises(ValueError, match="colour"):
        bubs.ContextualizedEmbedding.from_preset(PAIR, colour="red")
