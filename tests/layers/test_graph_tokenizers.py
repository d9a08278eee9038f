"""TensorFlow finds the tokens and sentences that Python finds."""

import random
import textwrap

import numpy as np
import pytest
import tensorflow as tf

import bubs
from bubs.layers._tf_text.tokens import find_tokens

PIECES = [
    *"aSI7 .,;:'’\"-_/&|*#!?()[]<>@$%\n\r\t\f\u2029\u200b\u200d\u00ad\u00a0é東。…”😀\0\x01\x10",
    *"Mr. Inc. No. Mass. U.S. F. 3. e.g. The and Mai n't 's l' <p> </b> [3] &amp; :) ...".split(),
    *["http://a.org/x", "www.a.de", "jo@a.org", "a.com", "Anna", "<td x>", "   ", "\r\n"],
    *[" "] * 25,
]
WORDS = "the Bank of England paid Anna - 2. Note: rather considerable sums, today. é".split()


def random_texts():
    rng = random.Random(0)
    texts = ["".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(600)]
    for _ in range(150):
        lines = []
        for _ in range(3):
            words = " ".join(rng.choices(WORDS, k=rng.randrange(50)))
            lines += textwrap.wrap(words, rng.randrange(20, 150)) or [""]
        texts.append(rng.choice(["\n", "\r\n", " \n    ", "\r", "\n\t"]).join(lines))
    return texts


@pytest.mark.parametrize("tokenizer", ["graph", "graph-fine", "characters"])
def test_tokens_offsets_and_sentences_are_those_of_python(tokenizer):
    texts = random_texts() + ([] if tokenizer == "characters" else ["so it went on " * 500])
    tokens = find_tokens(tf.constant(texts), tokenizer)
    rows, offsets, strings = tokens.texts.numpy(), tokens.offsets.numpy(), tokens.strings.numpy()
    starts_sentence = np.diff(tokens.sentences.numpy(), prepend=-1) > 0
    for row, text in enumerate(texts):
        expected = bubs.tokenize(text, tokenizer, split="auto")
        assert [token.decode() for token in strings[rows == row]] == expected.tokens, text
        assert offsets[rows == row].tolist() == expected.offsets.tolist(), text
        starts = np.flatnonzero(starts_sentence[rows == row]).tolist()
        assert starts == [sentence.start for sentence in expected.sentences], text
        assert bubs.tokenize(text, tokenizer, split="none").tokens == expected.tokens, text


@pytest.mark.parametrize("texts", [[], [""], [" ", "\u200b"]])
def test_a_batch_may_have_no_token(texts):
    assert find_tokens(tf.constant(texts, tf.string), "graph").sentences.shape == (0,)
