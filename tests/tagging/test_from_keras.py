from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers

import bubs
from bubs.layers import CRF, BiLSTM
from tests.layers.test_embedding import make_model, on_tensorflow
from tests.support import PAIR, SENTENCES, STORED, assert_close, flair_file

pytestmark = pytest.mark.usefixtures("eagerly")

NAMES = ["B-A", "I-A", "O"]
HEADS = {
    "a CRF alone": lambda: [CRF(3, tags=NAMES)],
    "a BiLSTM": lambda: [layers.Dropout(0.5), layers.Dense(5), BiLSTM(4), CRF(3, compact=True)],
    "linear layers": lambda: [layers.Dense(5, use_bias=False), layers.Dense(3, "softmax")],
    "two recurrent layers": lambda: [
        layers.Bidirectional(layers.GRU(4, return_sequences=True)),
        layers.Dense(6),
        layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
        layers.Dense(3),
        layers.Activation("softmax"),
    ],
}


@pytest.mark.parametrize("name", HEADS)
def test_it_gives_the_models_tags(name, data):
    keras.utils.set_random_seed(0)
    head = HEADS[name]()
    layer, model = make_model(head=head, word_vectors=data / "words.txt")
    tagger = bubs.Tagger.from_keras(model, None if name == "a CRF alone" else NAMES)
    for tokens in (SENTENCES[1], ["Anna", "left", "Paris"]):
        outputs = model.predict_on_batch(layer.encoder.encode_tokens([tokens]))
        codes = head[-1].decode(outputs) if isinstance(head[-1], CRF) else outputs.argmax(-1)
        assert tagger.tag_tokens([tokens]) == [[NAMES[code] for code in codes[0]]]
        if not isinstance(head[-1], CRF):
            assert_close(tagger.probabilities([tokens]), outputs)


@pytest.mark.parametrize("kind", ["crf-wordemb", "gru-2layer"])
def test_it_undoes_to_keras(kind):
    tagger = bubs.Tagger.load(flair_file(f"tagger-{kind}"))
    again = bubs.Tagger.from_keras(tagger.to_keras(), tagger.tags)
    assert_close(*(np.concatenate(each.probabilities(SENTENCES)) for each in (again, tagger)))


@pytest.mark.parametrize("has_crf", [True, False])
def test_the_way_to_read_tags_survives_keras_and_its_file(tmp_path, has_crf):
    stored = bubs.Tagger.load(STORED / "tagger-v3.npz").model
    head = stored.head if has_crf else replace(stored.head, crf=None)
    tagger = bubs.Tagger(replace(stored, head=head, name_types=("A",)))
    tagger.to_keras().save(tmp_path / "a.keras")
    again = bubs.Tagger.from_keras(tmp_path / "a.keras")
    assert (again.model.scheme, again.model.name_types) == ("plain", ("A",))
    assert [span.text for span in again.tag("a a b")] == [span.text for span in tagger.tag("a a b")]


def test_the_scheme_can_be_named():
    model = make_model(head=[CRF(2, tags=["A", "O"])])[1]
    assert len(bubs.Tagger.from_keras(model, scheme="plain").tag("a b c")) == 3


@on_tensorflow
def test_the_commands_take_a_keras_file_of_strings(cli, data, tmp_path):
    text, embedding = (
        keras.Input((), dtype="string"),
        bubs.ContextualizedEmbedding.from_preset(PAIR),
    )
    keras.Model(text, layers.Dense(3)(embedding(text))).save(saved := tmp_path / "a.keras")
    assert "with --tags" in cli("tag", saved, "--text", "A", fails=True).stderr
    named = saved, "--tags", "O,B-PER,B-LOC"
    cli("convert", *named, "--to", "npz", "-o", tmp_path / "a.npz")
    assert bubs.Tagger.load(tmp_path / "a.npz").model.tokenizer == "graph"
    for command in ("tag", "evaluate"):
        assert (
            cli(command, *named, data / "train.conll").stdout
            == cli(command, tmp_path / "a.npz", data / "train.conll").stdout
        )


@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize(
    "odd",
    [
        lambda: layers.Dense(4, "relu", name="odd"),
        lambda: layers.Conv1D(4, 1, name="odd"),
        lambda: layers.LSTM(4, return_sequences=True, name="odd"),
        lambda: layers.Bidirectional(layers.LSTM(4, return_sequences=True), "sum", name="odd"),
        lambda: layers.LayerNormalization(name="odd"),
    ],
)
def test_any_other_design_is_refused_by_its_layer(odd):
    with pytest.raises(bubs.BubsError, match=r"layer 'odd'.*to_spans"):
        bubs.Tagger.from_keras(make_model(head=[odd(), layers.Dense(3)])[1], NAMES)


def test_a_model_that_only_looks_like_a_tagger_is_refused():
    twice = layers.Dense(32)
    with pytest.raises(bubs.BubsError, match="other results"):
        bubs.Tagger.from_keras(make_model(head=[twice, twice, layers.Dense(3)])[1], NAMES)
    _, model = make_model()
    with pytest.raises(bubs.BubsError, match=r"\(Multiply\)"):
        bubs.Tagger.from_keras(keras.Model(model.input, layers.Dense(3)(model.output * 2)), NAMES)


def test_a_file_that_is_no_keras_model_is_called_damaged(tmp_path):
    (path := tmp_path / "a.keras").write_text("junk")
    with pytest.raises(bubs.BubsError, match="damaged or of another format"):
        bubs.Tagger.from_keras(path)
