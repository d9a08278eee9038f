import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubs
from bubs.helpers import InputEncoder
from bubs.text.tokenizers import Segtok
from tests.support import shared_texts


@pytest.mark.parametrize("tokenizer", ["segtok", "nltk", "graph"])
@pytest.mark.parametrize(
    "sentences",
    [
        ["Apple Inc. said so."],
        ["Gov. Brown met Sen. McCain.", "They spoke."],
        ["The U.S. Army left on Jan. 5 at 3 p.m. for Mt. Hood."],
        ["She joined Acme Corp.", "The pay was good."],
        ["He said no.", "Anna left."],
    ],
    ids=lambda sentences: sentences[0],
)
def test_an_abbreviation_ends_no_sentence(tokenizer, sentences):
    found = bubs.tokenize(text := " ".join(sentences), tokenizer)
    assert [
        text[found.offsets[at][0, 0] : found.offsets[at][-1, 1]] for at in found.sentences
    ] == sentences


def test_a_line_break_still_ends_one():
    assert len(bubs.tokenize("Ask Gov.\nBrown.").sentences) == 2


def test_the_calls_of_0_1_0_keep_their_sentences():
    text = "Gov. Brown met Sen. McCain."
    assert len(InputEncoder(9, 99).input_batches_from_raw_text(text)[2][0]) == 3


def assert_same_as_segtok_on_the_whole(sentence, segtok=Segtok()):  # noqa: B008
    whole = 0, len(sentence)
    assert segtok.token_spans(sentence, whole) == super(Segtok, segtok).token_spans(sentence, whole)


@given(st.lists(st.text("aB17é½.,;:_'’\"()-!?st", min_size=1, max_size=6), min_size=1, max_size=6))
def test_going_word_by_word_changes_no_token(words):
    assert_same_as_segtok_on_the_whole(" ".join(words))


def test_nor_does_it_in_real_text():
    for sentence in shared_texts("*/*-test.*"):
        assert_same_as_segtok_on_the_whole(sentence)
