"""Spans as character offsets, in the forms that labelling tools write."""

import json

import pytest

import bubs
from bubs.tagging.data.reader import TaggedReader

TEXT = "Tom Reed left. Oslo slept."
TAGGED = (
    [["Tom", "Reed", "left", "."], ["Oslo", "slept", "."]],
    [["B-PER", "I-PER", "O", "O"], ["B-LOC", "O", "O"]],
)
TRIPLES = [[15, 19, "LOC"], [0, 8, "PER"]]


def read(tmp_path, *records):
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    return TaggedReader().read(tmp_path / "a.jsonl", "training")


@pytest.mark.parametrize(
    "spans",
    [
        {"label": TRIPLES},
        {"labels": [[0, 9, "PER"], [14, 19, "LOC"]]},
        {"entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in TRIPLES]},
        {"spans": [{"start": a, "end": b, "label": c} for a, b, c in TRIPLES], "answer": "accept"},
    ],
    ids=["doccano", "with spaces", "doccano's objects", "Prodigy"],
)
def test_each_form(tmp_path, spans):
    assert read(tmp_path, {"text": TEXT, **spans}) == TAGGED


@pytest.mark.parametrize(
    ("span", "fault"),
    [
        ([0, 6, "PER"], "token borders"),
        ([4, 13, "ORG"], "overlaps"),
        ([3, 4, "X"], "holds no token"),
    ],
)
def test_a_faulty_span_is_reported_by_its_line(tmp_path, span, fault):
    spans = [span, TRIPLES[0], *[TRIPLES[1]] * (fault == "overlaps")]
    with pytest.warns(bubs.BubsWarning, match=f"line 2: .*{fault}"):
        found = read(tmp_path, {"text": TEXT, "label": TRIPLES}, {"text": TEXT, "label": spans})
    assert found == tuple([*each, each[1]] for each in TAGGED)


def test_what_cannot_be_read_is_refused_by_its_line(tmp_path):
    with pytest.raises(bubs.BubsError, match="line 1: a span needs a start"):
        read(tmp_path, {"text": TEXT, "label": [[8, 0, "PER"]]})
    with pytest.raises(bubs.BubsError, match="has no spans, nor has any record"):
        read(tmp_path, {"text": TEXT})


def test_what_bubs_tag_writes_can_be_scored_and_trained_on(cli, tagger, tmp_path):
    tagger.save(tmp_path / "tagger.npz")
    for name in ("out.jsonl", "out.conll"):
        cli("tag", tmp_path / "tagger.npz", "--text", "Tom Reed left Oslo.", "-o", tmp_path / name)
        assert TaggedReader().read(tmp_path / name, "training")[1] == [
            ["B-PER", "I-PER", "O", "B-LOC", "O"]
        ]
        assert tagger.evaluate(tmp_path / name).f1 == 1


def test_a_misspelt_field_is_reported(tmp_path):
    with pytest.warns(bubs.BubsWarning, match="line 2: 'Spans' is not read"):
        read(tmp_path, {"text": TEXT, "spans": TRIPLES}, {"text": TEXT, "Spans": TRIPLES})
