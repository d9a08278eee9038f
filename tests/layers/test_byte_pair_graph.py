import io
import unicodedata

import numpy as np
import pytest
import tensorflow as tf

import bubs
from bubs.layers._tf_text.byte_pairs import MAX_TOKEN_CHARACTERS, byte_pair_finder
from bubs.models.byte_pairs import BytePairVectors
from tests.support import tagged_text

sentencepiece = pytest.importorskip("sentencepiece")

LINES = [*tagged_text().lower().split("\n"), "café crème in 1990 ﬁne aaaaaaa 한글 é ö ệ οδός"] * 2


def byte_pairs(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=model,
        vocab_size=120,
        hard_vocab_limit=False,
        minloglevel=2,
        **{"model_type": "bpe", **options},
    )
    count = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).get_piece_size()
    return BytePairVectors(model.getvalue(), np.zeros((count + 1, 2), np.float32))


def in_a_graph(table):
    spec = tf.TensorSpec([None], tf.string)
    return tf.function(byte_pair_finder(table), [spec], autograph=False)


@pytest.mark.parametrize(
    "options", [{}, {"normalization_rule_name": "identity", "add_dummy_prefix": False}]
)
def test_the_graph_finds_the_pieces_that_sentencepiece_does(options):
    table, rng = byte_pairs(**options), np.random.default_rng(0)
    tokens = ["", " ", "\u200b", "<unk>", "<s>", "ΟΔΌΣ", "İ", "a" * 41, "Paris\0", "▁", " a  b "]
    tokens += [unicodedata.normalize("NFD", each) for each in ("Café", "한글", "ệ", "éé")]
    pieces = [*"aenorsw19 ▁\t\xa0²ﬁ½Ａ😀\u0301\u0302\u0323\u1112\u1161\u11ab", "new", "york", "ris"]
    tokens += ["".join(rng.choice(pieces, rng.integers(1, 9))) for _ in range(2000)]
    find = in_a_graph(table)
    assert find(tokens).numpy().tolist() == table.rows_of(tokens).tolist()
    assert find(tf.constant([], tf.string)).shape == (0, 2)


def test_what_a_graph_cannot_split_is_refused_by_name():
    with pytest.raises(bubs.BubsError, match="model_type other than bpe"):
        byte_pair_finder(byte_pairs(model_type="unigram"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="tokens of up to"):
        in_a_graph(byte_pairs())(["a" * (MAX_TOKEN_CHARACTERS + 1)])
