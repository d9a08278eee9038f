import keras
import numpy as np
import pandas as pd
import pytest

import bubs
from bubs.layers import CRF, TokenPooling
from tests.layers.test_embedding import make_model
from tests.support import PAIR, assert_close

TEXTS, VERDICTS = ["Fine. Very fine.", "Dull", ""], ["good", "bad", "bad"]


@pytest.fixture
def encoder():
    return bubs.InputEncoder.from_preset(PAIR)


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda values: pd.Series(values, index=[9, 3, 5]),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.Series(values, dtype="string"),
    ],
)
def test_raw_texts_with_class_names(encoder, form):
    inputs, labels = encoder.dataset(
        form(TEXTS), form(VERDICTS), classes=form(["good", "bad", "odd"])
    )[0]
    assert inputs["forward_mask_input"].sum(1).tolist() == [5, 1, 0]
    assert labels.tolist() == [0, 1, 1]


def test_classes_that_are_numbers_and_labels_in_a_table(encoder):
    assert encoder.dataset(TEXTS, [5, 1, 5], classes=[1, 5])[0][1].tolist() == [1, 0, 1]
    assert encoder.dataset(TEXTS, [1, 0, 1], classes=["a", "b"])[0][1].tolist() == [1, 0, 1]
    table = pd.DataFrame({"a": [1, 0, 0], "b": [1, 1, 0], "c": [0, 0, 0]})
    assert encoder.dataset(TEXTS, table)[0][1].tolist() == table.to_numpy().tolist()


@pytest.mark.parametrize("is_sorted_set", [False, True])
def test_iob1_tags_keep_to_the_crfs_constraints(is_sorted_set):
    tags = [["I-PER", "I-PER", "O", "I-LOC", "B-LOC"], []]
    names = sorted(set(tags[0])) if is_sorted_set else bubs.tag_names(tags)
    crf = CRF(len(names), tags=names)
    layer, model = make_model(head=[crf])
    dataset = layer.encoder.dataset([list("abcde"), []], tags, classes=names)
    written = [names[code] for code in dataset[0][1][0, :5]]
    assert written == ["I-PER" if is_sorted_set else "B-PER", "I-PER", "O", "B-LOC", "B-LOC"]
    model.compile(loss=crf.loss)
    assert 0 < model.evaluate(dataset, verbose=0) < 5


def test_a_model_that_pools_needs_no_common_width():
    texts = ["Short."] * 6 + ["Long " * 90]
    layer, model = make_model(head=[TokenPooling()])
    dataset = layer.encoder.dataset(texts, batch_size=2, same_width=False)
    assert [dataset[index][0]["forward_mask_input"].shape[1] for index in (0, 2, 3)] == [4, 4, 96]
    assert_close(model.predict(dataset, verbose=0), bubs.Embedder(PAIR).embed_texts(texts))


def test_shuffling_without_labels_warns(encoder):
    with pytest.warns(bubs.BubsWarning, match="another order"):
        encoder.dataset(TEXTS, shuffle=True)
    with pytest.warns(bubs.BubsWarning, match="another order"):
        bubs.VectorDataset([np.ones((1, 2))], shuffle=True)


@pytest.mark.parametrize(
    ("rows", "labels", "classes", "message"),
    [
        (TEXTS, VERDICTS, ["good"], "Row 1 has the label 'bad'"),
        (TEXTS, ["good", None, "bad"], ["good", "bad"], "Row 1 has the label None"),
        (TEXTS, [0, 2, 1], ["good", "bad"], "Row 1 has the label 2"),
        (TEXTS, VERDICTS, None, "classes="),
        (TEXTS, VERDICTS, {"good", "bad"}, "must be a list"),
        (TEXTS, VERDICTS, VERDICTS, "'bad' is there twice"),
        (TEXTS, VERDICTS[:2], ["good", "bad"], "3 sentences, but labels has 2"),
        ([["a", "b"]], [["O"]], ["O"], "one entry per token, but sentence 0 has 2"),
        (["a", float("nan")], None, None, "Text 1 must be a string, but is the float nan"),
        (pd.DataFrame({"text": TEXTS}), None, None, "one column"),
        ("One text.", None, None, "many texts"),
    ],
)
def test_bad_input_is_named(encoder, rows, labels, classes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encoder.dataset(rows, labels, classes=classes)


def test_a_missing_label_is_reported(encoder):
    with pytest.warns(bubs.BubsWarning, match="labels has NaN in 1 of its rows, first in row 1"):
        encoder.dataset(TEXTS, [1, np.nan, 0])


ROWS = [["Fly", "to", "Oslo"], ["Stop"], ["Play", "jazz"]]
SLOTS = [["O", "O", "B-city"], ["O"], ["O", "B-genre"]]
INTENTS = ["travel", "stop", "play"]
CLASSES = {"slots": ["O", "B-city", "B-genre"], "intent": ["play", "stop", "travel"]}
SLOT_CODES, IS_TOKEN = [[0, 0, 1, 0], [0] * 4, [0, 2, 0, 0]], np.arange(4) < [[3], [1], [2]]


@pytest.fixture(params=["encoder", "vectors"])
def make_dataset(request, encoder):
    def of_vectors(rows, *arguments, **options):
        return bubs.VectorDataset([np.ones((len(row), 2)) for row in rows], *arguments, **options)

    return encoder.dataset if request.param == "encoder" else of_vectors


@pytest.mark.parametrize("count", [2, 3])  # With two rows, a pair could also be a row for each.
@pytest.mark.parametrize(
    "nest",
    [
        lambda slots, intent: {"slots": slots, "intent": intent},
        lambda slots, intent: (slots, intent),
        lambda slots, intent: [intent, slots],
        lambda slots, intent: {"tokens": (slots,), "text": {"intent": intent}},
    ],
)
def test_labels_weights_and_classes_for_several_outputs(make_dataset, nest, count):
    weights = np.array([2, 3, 4])[:count]
    batch = make_dataset(
        ROWS[:count],
        nest(SLOTS[:count], INTENTS[:count]),
        classes=nest(CLASSES["slots"], CLASSES["intent"]),
        sample_weights=nest(weights, None),
    )[0]
    np.testing.assert_equal(batch[1], nest(SLOT_CODES[:count], [2, 1, 0][:count]))
    np.testing.assert_equal(batch[2], nest(IS_TOKEN[:count] * weights[:, None], [1] * count))


def test_one_argument_holds_for_all_outputs_and_a_dict_may_lack_some(make_dataset):
    labels = {"slots": SLOTS, "price": [0.5, 1.5, 2.5]}
    classes = {"slots": CLASSES["slots"]}
    _, codes, weights = make_dataset(ROWS, labels, classes=classes, sample_weights=[2, 2, 2])[0]
    np.testing.assert_equal(codes, {"slots": SLOT_CODES, "price": labels["price"]})
    np.testing.assert_equal(weights, {"slots": 2 * IS_TOKEN, "price": [2, 2, 2]})
    assert len(make_dataset(ROWS, {"a": [0, 1, 0], "b": [1, 1, 0]})[0]) == 2


def test_rows_are_not_taken_for_outputs(make_dataset):
    one_hot = [np.eye(3)[[0] * len(row)].tolist() for row in [ROWS[2], *ROWS[1:]]]
    assert make_dataset([ROWS[2], *ROWS[1:]], one_hot)[0][1].shape == (3, 4, 3)
    assert make_dataset(ROWS[:2], ([0, 1], [1, 1]))[0][1].tolist() == [[0, 1], [1, 1]]


def test_further_inputs_follow_their_rows(make_dataset):
    ids = np.array([0, 1, 2]) + 2**40
    per_token = [np.full((len(row), 2), index + 0.5) for index, row in enumerate(ROWS)]
    options = {"row_inputs": {"id": ids}, "token_inputs": {"shape": per_token}}
    inputs, order = make_dataset(ROWS, [0, 1, 2], shuffle=True, seed=1, **options)[0]
    assert order.tolist() != [0, 1, 2]
    assert inputs["id"].tolist() == ids[order].tolist()
    np.testing.assert_equal(inputs["shape"][..., 1], (order[:, None] + 0.5) * IS_TOKEN[order])
    assert {"vectors", "forward_input"} & set(inputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"a": [0, 1]}}, r"3 sentences, but labels\['a'\] has 2"),
        ({"labels": {"a": INTENTS}}, r"labels\['a'\] must be numbers.*classes="),
        ({"labels": {"a": INTENTS}, "classes": {"b": INTENTS}}, r"'b', but .* only \['a'\]"),
        ({"labels": {"a": INTENTS}, "classes": {"a": ["x"]}}, r"among the classes\['a'\]"),
        ({"labels": INTENTS, "classes": CLASSES}, "classes is a dict, but labels is for one"),
        ({"labels": (SLOTS, INTENTS), "classes": [INTENTS]}, "2 outputs, but classes has 1"),
        ({"labels": [{"a": 1}] * 3}, r"labels\[0\]\['a'\] must have an entry for each row"),
        ({"token_inputs": {"a": [1, 2, 3]}}, r"token_inputs\['a'\] must have one entry per"),
        ({"row_inputs": {"a": [[1], [1], [1, 2]]}}, "one shape for all rows, but sentence 2"),
        ({"row_inputs": [1, 2, 3]}, "must be a dict"),
        ({"row_inputs": {"vectors": [1] * 3, "forward_input": [1] * 3}}, "a name of its own"),
    ],
)
def test_bad_nests_and_inputs_are_named(make_dataset, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_dataset(ROWS, **options)


def test_shuffling_follows_kerass_seed(make_dataset):
    def order(seed):
        keras.utils.set_random_seed(seed)
        return make_dataset([["a"]] * 20, range(20), shuffle=True)[0][1].tolist()

    assert order(1) == order(1) != order(2)
