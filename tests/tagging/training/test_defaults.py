"""The defaults fit the amount of data, and explicit arguments keep their meaning."""

import random

import numpy as np
import pytest

import bubs
from bubs.engine.head import HeadRunner
from bubs.tagging.training.augmentation import SpanSwapper, add_noise
from bubs.tagging.training.ensemble import merged
from bubs.tagging.training.heads import random_head
from bubs.tags.schemes import TagScheme
from tests.support import PAIR, assert_close, random_pair

TINY = {"model": PAIR, "hidden_size": 4, "projection_size": 4}


def numbered(count):
    return [["Anna", "left", str(number)] for number in range(count)], [["B-PER", "O", "O"]] * count


@pytest.mark.parametrize(
    ("count", "chosen"),
    [
        (20, "18 sentences: 40 epochs, batches of 8"),
        (100, "90 sentences: 30 epochs, batches of 8"),
        (3000, "2,700 sentences: 10 epochs, batches of 32"),
    ],
)
def test_less_data_gets_more_epochs_and_smaller_batches(count, chosen, capsys, monkeypatch):
    monkeypatch.setattr("bubs.tagging.training.run.Training._epoch", lambda *_: 0.0)
    tagger = bubs.Tagger.train(numbered(count), **TINY)
    printed = capsys.readouterr().err
    assert chosen in printed and f"{len(tagger.history)} epochs" in chosen
    assert ("held-out sentences too" in printed) == (count < 1000)


def test_explicit_arguments_are_followed(capsys):
    tagger = bubs.Tagger.train(numbered(30), epochs=2, batch_size=7, augment=False, **TINY)
    chosen = "27 sentences: 2 epochs, batches of 7, a rate of 0.004, dropout 0.1, 4 units.\n"
    assert chosen in capsys.readouterr().err
    assert [set(epoch) for epoch in tagger.history] == [{"epoch", "loss", "dev_f1"}] * 2


def test_a_few_held_out_sentences_are_learned_in_the_end():
    words = "ant bee cow dog eel fox gnu hen ibis jay".split()
    data = [[word] for word in words], [["A"], ["B"]] * 5
    options = {"model": random_pair(units=32), "hidden_size": 16, "learning_rate": 0.03}
    options |= {"epochs": 60, "dropout": 0, "word_dropout": 0, "verbose": False}
    runs = [bubs.Tagger.train(data, seed=seed, **options) for seed in range(2)]
    assert min(tagger.history[-1]["dev_f1"] for tagger in runs) == 0  # It cannot be guessed.
    assert [tagger.evaluate(data).f1 for tagger in runs] == [1, 1]


def test_swapped_spans_keep_their_types_and_their_surroundings():
    sentences = [["Tom", "Reed", "saw", "Oslo"], ["Mia", "left", "New", "York"]]
    tags = [["B-PER", "I-PER", "O", "B-LOC"], ["B-PER", "O", "B-LOC", "I-LOC"]]
    swapper, rng = SpanSwapper(sentences, tags, TagScheme.of(tags[0] + tags[1])), random.Random(0)
    copies = [swapper.swap(sentences[0], tags[0], 0.5, rng) for _ in range(200)]
    assert {(" ".join(tokens), "".join(tag[0] for tag in row)) for tokens, row in copies} == {
        ("Tom Reed saw Oslo", "BIOB"),
        ("Mia saw Oslo", "BOB"),
        ("Tom Reed saw New York", "BIOBI"),
        ("Mia saw New York", "BOBI"),
    }


def test_noise_keeps_every_token_in_its_place():
    tokens, rng = ["Anna", "is", "n't", "walking", "to", '"', "Paris", '"', "."], random.Random(0)
    noisy = [add_noise(tokens, rng) for _ in range(300)]
    assert all(len(row) in (8, 9) and all(row) and row[6][0] in "Pp" for row in noisy)
    assert {"paris", "PARIS", "Paris"} < {row[6] for row in noisy}


def test_joined_heads_give_the_mean_of_their_scores():
    rng, sizes = np.random.default_rng(0), {"width": 5, "projection_size": 4, "hidden_size": 3}
    heads = [random_head(["O", "B-X", "I-X"], None, seed=seed, **sizes) for seed in range(2)]
    for array in (array for head in heads for array in head.arrays().values()):
        array += rng.normal(size=array.shape).astype("f")
    vectors = rng.normal(size=(7, 5)).astype("f")
    first, second, both = (HeadRunner(h).scores(vectors, [3, 4]) for h in [*heads, merged(heads)])
    assert_close(both, (first + second) / 2)
    assert_close(merged(heads).crf.end, (heads[0].crf.end + heads[1].crf.end) / 2)


def test_the_default_head_is_the_same_on_any_number_of_threads(capsys):
    one, two = (bubs.Tagger.train(numbered(20), model=PAIR, epochs=1, threads=n) for n in (1, 2))
    assert "256 units" in capsys.readouterr().err
    np.testing.assert_array_equal(one.model.head.scores.kernel, two.model.head.scores.kernel)
