"""Spans become tags in the sentences of `tag`, with a tokenizer that fits them."""

import pytest

import bubs
from bubs.tagging.data.reader import read_training_data
from tests.support import PAIR
from tests.tagging.conftest import SETTINGS
from tests.tagging.data.support import marked, sentences_of

DOSE = marked("Take 500mg now.", DOSE="500")
GENE = marked("It is TGF-beta-mediated.", GENE="TGF")
PLAIN = marked("A well-known man met Tom.", PER="Tom")


def test_spans_inside_words_are_learned_and_found(capsys):
    data = [DOSE, GENE, PLAIN] * 6
    settings = SETTINGS | {"epochs": 25, "verbose": True}
    tagger = bubs.Tagger.train(data, data, PAIR, **settings)
    assert capsys.readouterr().err.count("The tokenizer is 'graph-fine', as 12 of the 18") == 1
    assert [span.text for span in tagger.tag(f"{DOSE['text']} {GENE['text']}")] == ["500", "TGF"]


@pytest.mark.parametrize(
    ("data", "start", "chosen"),
    [
        ([PLAIN], None, "graph"),
        ([PLAIN], "graph-1", "graph-1"),
        ([DOSE], "graph", "graph-fine"),
        ([GENE], "graph-1", "graph-fine"),
        ([PLAIN], "graph-fine", "graph-fine"),
        ([marked("李明住在北京。", PER="李明", LOC="北京")], None, "characters"),
        (([["李", "明", "来"]], [["B-PER", "I-PER", "O"]]), None, "characters"),
        (([["Oslo", "-", "based"]], [["B-LOC", "O", "O"]]), None, "graph-fine"),
        (([["Oslo", "/", "Bergen"]], [["B-LOC", "O", "B-LOC"]]), "graph", "graph-fine"),
        (([["Oslo", "-", "based"]], [["B-LOC", "O", "O"]]), "segtok", "segtok"),
        (([["Oslo", "-", "a", "well-known", "sea-port"]], [["B-LOC", *"OOOO"]]), None, "graph"),
        (([["Jean", "-", "Paul", "ran"]], [["B-PER", "I-PER", "I-PER", "O"]]), None, "graph"),
    ],
)
def test_the_choice_of_tokenizer(data, start, chosen):
    training = read_training_data(data, start_tokenizer=start)
    assert training.tokenizer == chosen
    if chosen == "graph-fine" != start:
        assert len(training.notes) == 1


def test_a_named_tokenizer_stands_and_the_span_is_still_learned():
    with pytest.warns(bubs.BubsWarning, match="1 span.* inside a token.* '500', at Text 0"):
        training = read_training_data([DOSE], tokenizer="graph")
    assert (training.tokenizer, training.notes) == ("graph", [])
    assert training.train == ([["Take", "500", "mg", "now", "."]], [["O", "B-DOSE", "O", "O", "O"]])


def test_one_slip_in_many_spans_changes_no_tokenizer():
    with pytest.warns(bubs.BubsWarning, match="1 span.* inside a token"):
        assert read_training_data([DOSE, *[PLAIN] * 300]).tokenizer == "graph"


@pytest.mark.parametrize("split", ["auto", "lines", "paragraphs", "none"])
def test_the_sentences_are_those_of_tag(split):
    text = "Dear Tom,\n\nwe met. It was\tfine\nRegards,\nAl"
    training = read_training_data([marked(text, PER="Tom")], split=split)
    assert training.train[0] == bubs.tokenize(text, split=split).token_lists()


@pytest.mark.parametrize(
    ("record", "said", "tags"),
    [
        (
            marked("Bank of Oslo won", LOC="Oslo", ORG="Bank of Oslo"),
            "overlap",
            "B-ORG I-ORG I-ORG O",
        ),
        (marked("Ask Tom\nReed", PER="Tom\nReed"), "cross the end", "O B-PER | B-PER"),
        ({"text": "Tom ran", "spans": [[0, 3, "PER"], [3, 4, "X"]]}, "holds no token", "B-PER O"),
        (
            {"text": "Tom ran. Al sat", "spans": [[0, 3, "PER"], [9, 40, "PER"]]},
            "ends after the text",
            "B-PER O O",
        ),
    ],
)
def test_what_tags_cannot_express_is_reported(record, said, tags):
    with pytest.warns(bubs.BubsWarning, match=said):
        assert " | ".join(map(" ".join, sentences_of([record])[1])) == tags


def test_texts_that_are_one_name_each_are_no_parts_of_speech():
    names = [marked("Paris", LOC="Paris"), marked("Anna", PER="Anna")]
    assert sentences_of(names)[1] == [["B-LOC"], ["B-PER"]]
    assert sentences_of([marked("Dogs bark", NOUN="Dogs", VERB="bark")])[1] == [["NOUN", "VERB"]]


def test_held_out_sentences_are_scored_with_all_their_spans(tagger):
    record = marked("Mia left. Tom Reed saw New York.", PER="Tom Reed", LOC="New York")
    record["spans"] += [[0, 3, "PER"], [27, 31, "LOC"]]
    with pytest.warns(bubs.BubsWarning, match="overlap"):
        training = read_training_data([record])
    held_out = training.train[0][1:], training.train[1][1:]
    scores = tagger.evaluate(training.annotations_of(held_out)).by_type
    assert [(score.correct, score.gold) for score in scores.values()] == [(1, 2), (1, 1)]
