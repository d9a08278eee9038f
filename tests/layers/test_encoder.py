import numpy as np
import pytest

import bubs
from bubs import helpers
from bubs.char_to_int import CHAR_TO_INT
from tests.support import PAIR, STORED


@pytest.fixture
def encoder():
    return bubs.InputEncoder.from_preset(PAIR)


def test_arrays_equal_those_of_0_1_0():
    expected = np.load(STORED / "bubs-0.1.0.npz")
    text = "Bubs is a cat. Zoë's cat isn't as cute as Bubs is."
    found = next(helpers.InputEncoder(6, 40).input_batches_from_raw_text(text)[0])
    assert list(found) == expected.files[1:]
    for name, array in found.items():
        np.testing.assert_array_equal(array, expected[name], strict=True)


def test_long_sentences_are_broken_and_the_generator_repeats():
    text = "a b c d e f g h. Abcdefghijklmnopqrstuvwxyzabcdefghijklmnopq k"
    generator, count, spans = helpers.InputEncoder(5, 20).input_batches_from_raw_text(text, 2)
    assert count == 3
    assert spans[1:] == [[[[17, 35]], [[35, 53]]], [[[53, 60], [61, 62]]]]
    assert [len(next(generator)["forward_input"]) for _ in range(5)] == [2, 2, 1, 2, 2]


@pytest.mark.parametrize("text", ["", " \t\r\n\u00a0 \n"])
def test_blank_text(text):
    generator, count, spans = helpers.InputEncoder(5, 20).input_batches_from_raw_text(text)
    assert (list(generator), count, spans) == ([], 0, [])


def test_wrapped_raw_text():
    encoder, text = helpers.InputEncoder(5, 20), "New\nYork\n\nwon"
    spans = encoder.input_batches_from_raw_text(text, split="paragraphs")[2]
    assert spans == [[[[0, 3], [4, 8]], [[10, 13]]]]


def test_cutting_a_token_list_warns():
    with pytest.warns(bubs.BubsWarning, match="2 sentence.*sentence 0 keeps 5 of 7"):
        found = helpers.InputEncoder(5, 20).prepare_inputs_from_pretokenized(
            [list("abcdefg"), ["a" * 9] * 2]
        )
    assert found["forward_mask_input"].sum(1).tolist() == [5, 1]


def test_the_alphabet_of_0_1_0():
    codes = helpers.InputEncoder(5, 20).prepare_inputs_from_pretokenized([["a"]])["forward_input"]
    assert codes.tolist() == [[CHAR_TO_INT[character] for character in "\na "]]


def test_raw_texts_take_a_row_each(encoder):
    found = encoder.encode_texts(["One. Two.", ""])
    assert found["forward_mask_input"].tolist() == [[1, 1, 1, 1], [0, 0, 0, 0]]
    assert found["forward_index_input"][0, :, 1].tolist() == [4, 6, 10, 12]
    assert encoder.unknown_share("Школа 東京") > 0.25


def test_shuffled_batches_are_seeded_bucketed_and_aligned(encoder):
    sentences = [["w"] * (1 + 20 * (row % 2)) for row in range(40)]
    labels = [[row + 1] * len(tokens) for row, tokens in enumerate(sentences)]

    def epochs(seed):
        dataset = encoder.dataset(
            sentences, labels, 4, True, sample_weights=np.arange(1, 41), seed=seed
        )
        for _ in range(2):
            order = []
            for inputs, tags, weights in (dataset[index] for index in range(len(dataset))):
                assert len(set(inputs["forward_mask_input"].sum(1))) == 1
                np.testing.assert_array_equal(tags, tags[:, :1] * inputs["forward_mask_input"])
                np.testing.assert_array_equal(weights, tags)
                order += tags[:, 0].tolist()
            assert sorted(order) == list(range(1, 41))
            yield order
            dataset.on_epoch_end()

    first, second = epochs(0)
    assert first != second
    assert [first, second] == list(epochs(0)) != list(epochs(1))


def test_labels_per_row_and_with_left_padding(encoder):
    sentences = [["a"], ["b", "c"]]
    assert encoder.dataset(sentences, [1, 0])[0][1].tolist() == [1, 0]
    assert encoder.dataset([["a", "b"]] * 2, np.eye(2), per_token=False)[0][1].shape == (2, 2)
    assert encoder.dataset(sentences, np.eye(2, 3))[0][1].shape == (2, 3)
    assert helpers.InputEncoder(3, 20).dataset(sentences, [[7], [8, 9]])[0][1].tolist() == [
        [0, 0, 7],
        [0, 8, 9],
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: helpers.InputEncoder(0, 20), "max_token_sequence_len must be at least 1"),
        (lambda _: helpers.InputEncoder(5, 2), "max_char_sequence_len must be at least 3"),
        (lambda _: bubs.InputEncoder.from_preset(PAIR[0]), "one forward and one backward"),
        (lambda each: each.encode_tokens(["a b"]), "not a token list"),
        (lambda each: each.encode_tokens([[None]]), "Token 0 of sentence 0"),
        (lambda each: each.encode_texts("a b"), "Expected many texts"),
        (lambda each: each.dataset([["a"]], batch_size=0), "batch_size must be at least 1"),
        (lambda each: each.dataset([["a"]], [1, 2]), "1 sentences, but labels has 2"),
        (lambda each: each.dataset([["a"]], [["O"]]), "must be numbers"),
        (lambda each: each.dataset([["a"], ["b"]], [[1], [1, 2]]), "sentence 1 has 1 tokens"),
    ],
)
def test_bad_input_is_named(encoder, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(encoder)
