"""Texts with spans: which field is read, how the offsets count, and what Prodigy adds."""

import pytest

import bubs
from bubs.tagging.data.reader import read_training_data
from tests.tagging.data.support import as_lines, marked, sentences_of, spans_of

TEXT = "Tom Reed left. Oslo slept."
TAGGED = (
    [["Tom", "Reed", "left", "."], ["Oslo", "slept", "."]],
    [["B-PER", "I-PER", "O", "O"], ["B-LOC", "O", "O"]],
)
TRIPLES = [[15, 19, "LOC"], [0, 8, "PER"]]
OBJECTS = [{"start": start, "end": end, "label": label} for start, end, label in TRIPLES]
DOCCANO_OBJECTS = [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in TRIPLES]
STALE = [[0, 3, "ORG"]]


@pytest.mark.parametrize(
    "fields",
    [
        {"label": TRIPLES},
        {"labels": [[0, 9, "PER"], [14, 19, "LOC"]]},
        {"entities": DOCCANO_OBJECTS},
        {"spans": OBJECTS, "answer": "accept"},
        {"label": "positive", "entities": TRIPLES},
        {"spans": TRIPLES, "ents": TRIPLES},
    ],
    ids=["doccano", "with spaces", "doccano's objects", "Prodigy", "beside a class", "twice"],
)
def test_each_form(tmp_path, fields):
    assert sentences_of(as_lines(tmp_path / "a.jsonl", [{"text": TEXT, **fields}])) == TAGGED


def test_what_cannot_be_read_is_refused_by_its_line(tmp_path):
    with pytest.raises(bubs.BubsError, match="line 1: a span needs a start"):
        sentences_of(as_lines(tmp_path / "a.jsonl", [{"text": TEXT, "label": [[8, 0, "PER"]]}]))
    with pytest.raises(bubs.BubsError, match="has no spans, nor has any record"):
        sentences_of([{"text": TEXT}])


def test_what_bubs_tag_writes_can_be_scored_and_trained_on(cli, tagger, tmp_path):
    tagger.save(tmp_path / "tagger.npz")
    for name in ("out.jsonl", "out.conll"):
        cli("tag", tmp_path / "tagger.npz", "--text", "Tom Reed left Oslo.", "-o", tmp_path / name)
        assert sentences_of(tmp_path / name)[1] == [["B-PER", "I-PER", "O", "B-LOC", "O"]]
        assert tagger.evaluate(tmp_path / name).f1 == 1


def test_a_misspelt_field_is_reported():
    with pytest.warns(bubs.BubsWarning, match="Text 1 .*'Spans' is not read"):
        sentences_of([{"text": TEXT, "spans": TRIPLES}, {"text": TEXT, "Spans": TRIPLES}])


@pytest.mark.parametrize(
    "fields",
    [
        {"spans": STALE, "label": TRIPLES, "Comments": []},
        {"label": STALE, "entities": DOCCANO_OBJECTS, "relations": [], "Comments": []},
        {"label": STALE, "spans": OBJECTS, "_input_hash": 1},
        {"spans": [], "label": TRIPLES},
    ],
    ids=["doccano", "doccano with relations", "Prodigy", "no tool, and one is empty"],
)
def test_the_tools_own_field_is_read_and_named(fields):
    with pytest.warns(bubs.BubsWarning, match=r"under '\w+' are read, and not those under '\w+'"):
        assert sentences_of([{"text": TEXT, **fields}]) == TAGGED


def test_spans_that_were_deleted_in_doccano_stay_deleted():
    rows = [
        {"text": TEXT, "spans": STALE, "label": spans, "Comments": []} for spans in ([], TRIPLES)
    ]
    with pytest.warns(bubs.BubsWarning, match="'label' are read"):
        assert spans_of(rows)[0] == (TEXT, [])


def test_rival_fields_are_refused_until_one_is_named():
    record = {"text": TEXT, "spans": STALE, "label": TRIPLES}
    with pytest.raises(bubs.BubsError, match=r"both 'spans' and 'label'.*`tag_column=`"):
        sentences_of([record])
    assert sentences_of([record], tag_column="label") == TAGGED


def test_tags_of_tokens_beside_spans():
    record = {"text": "Tom ran", "tokens": ["Tom", "ran"], "ner_tags": ["B-PER", "O"]}
    assert sentences_of([{**record, "spans": []}])[1] == [["B-PER", "O"]]
    with pytest.raises(bubs.BubsError, match="spans under 'spans' and tags under 'ner_tags'"):
        sentences_of([{**record, "spans": STALE}])
    for column, tag in (("spans", "B-ORG"), ("ner_tags", "B-PER")):
        assert sentences_of([{**record, "spans": STALE}], tag_column=column)[1] == [[tag, "O"]]


def test_fields_of_any_name_can_be_chosen():
    record = {"body": TEXT, "names": TRIPLES}
    assert sentences_of([record], token_column="body", tag_column="names") == TAGGED


EMOJI = "😀😀😀😀 Tom met Bob"


@pytest.mark.parametrize(
    ("records", "said", "words"),
    [
        ([{"text": EMOJI, "label": [[9, 12, "PER"]]}], "UTF-16", ["Tom"]),
        (
            [
                {"text": EMOJI, "spans": [[9, 12, "PER"]]},
                {"text": "😀 Al", "spans": [[3, 5, "PER"]]},
            ],
            "UTF-16",
            ["Tom", "Al"],
        ),
        ([{"text": "a\r\n" * 4 + "Tom met Bob", "label": [[8, 11, "PER"]]}], "as one", ["Tom"]),
        ([{"text": "Hi\r\n\r\nTom Reed", "spans": [[4, 12, "PER"]]}], "as one", ["Tom Reed"]),
        ([{"text": "😀😀\r\nAsk Tom", "label": [[9, 12, "PER"]]}], "UTF-16.*as one", ["Tom"]),
        ([{"text": EMOJI, "spans": [[9, 12, "X"]]}], "as Python does", ["met"]),
    ],
    ids=[
        "doccano's way",
        "another text tells",
        "doccano's line ends",
        "line ends",
        "both",
        "a tie",
    ],
)
def test_one_way_of_counting_is_chosen_for_the_file_and_said(records, said, words):
    with pytest.warns(bubs.BubsWarning, match=f"taken to count.*{said}.*`offsets=`") as warned:
        assert [word for _, spans in spans_of(records) for word, _ in spans] == words
    assert len(warned) == 1


def test_characters_need_no_word_where_they_fit_best_or_are_named():
    ambiguous = {"text": EMOJI, "label": [[9, 12, "X"]]}
    clear = {"text": "😀 Anna left", "label": [[2, 6, "PER"]]}
    assert spans_of([ambiguous, clear])[0][1] == [("met", "X")]
    assert spans_of([ambiguous], offsets="characters")[0][1] == [("met", "X")]
    assert spans_of([ambiguous], offsets="utf16")[0][1] == [("Tom", "X")]


def test_many_texts_without_spans_are_counted_and_can_be_left_out(cli, tagger, tmp_path):
    rows = [marked("Anna left.", PER="Anna"), {"text": "Mia left.", "spans": []}] * 2
    with pytest.warns(bubs.BubsWarning, match=r"2 of the 4 texts .* `skip_unannotated=True`"):
        assert len(sentences_of(rows)[0]) == 4
    with pytest.warns(bubs.BubsWarning, match="Left out 2 of the 4 texts"):
        assert sentences_of(rows, skip_unannotated=True)[0] == [["Anna", "left", "."]] * 2
    tagger.save(tmp_path / "ner.npz")
    arguments = "evaluate", tmp_path / "ner.npz", as_lines(tmp_path / "a.jsonl", rows)
    assert "with --skip-unannotated." in cli(*arguments).stderr
    assert "Left out 2 of" in cli(*arguments, "--skip-unannotated").stderr


def test_prodigys_passes_over_one_input_are_merged():
    rows = [
        {"text": TEXT, "spans": spans, "_input_hash": 7, "_view_id": "ner_manual", "answer": answer}
        for spans, answer in [(OBJECTS[:1], "accept"), (STALE, "reject"), (OBJECTS[1:], "accept")]
    ]
    rows.append({"text": "Good.", "label": "POSITIVE", "_view_id": "classification"})
    with pytest.warns(bubs.BubsWarning, match="Left out 1 (rejected|answer)") as warned:
        assert sentences_of(rows) == TAGGED
    assert len(warned) == 2


def answer(spans, task=1, **fields):
    return {"text": TEXT, "spans": spans, "_input_hash": 7, "_task_hash": task, **fields}


@pytest.mark.parametrize(
    "rows",
    [
        [answer(STALE, _timestamp=9), answer(OBJECTS, _timestamp=10)],
        [answer(OBJECTS, _timestamp=10), answer(STALE, _timestamp=9)],
        [answer(OBJECTS, _timestamp=10), answer(STALE, _timestamp=float("nan"))],
        [answer(STALE), answer(OBJECTS)],
        [answer(STALE), answer(OBJECTS[:1], task=2), answer(OBJECTS[1:])],
        [answer(STALE), answer(OBJECTS, task=2), answer(STALE, answer="reject")],
        [answer(STALE), answer(OBJECTS), answer([], answer="ignore")],
    ],
    ids=["in order", "reversed", "one time", "no times", "two tasks", "withdrawn", "skipped"],
)
def test_the_newest_answer_to_a_prodigy_task_wins(rows):
    with pytest.warns(bubs.BubsWarning, match="Left out 1") as warned:
        assert sentences_of(rows) == TAGGED
        [(_, spans)] = spans_of(rows)
    assert sorted(spans) == [("Oslo", "LOC"), ("Tom Reed", "PER")]
    assert "1 earlier answer" in str(warned[0].message)


def test_a_timestamp_that_cannot_order_answers_is_refused():
    with pytest.raises(bubs.BubsError, match="must be a number of seconds"):
        spans_of([answer(STALE, _timestamp="noon"), answer(OBJECTS)])


@pytest.mark.parametrize("keys", [{"_view_id": "ner"}, {"_input_hash": 1, "_is_binary": True}])
def test_prodigys_binary_answers_are_refused_by_name(keys):
    with pytest.raises(bubs.BubsError, match=r"binary answers, as from ner\.teach"):
        sentences_of([{"text": TEXT, "spans": OBJECTS[:1], "answer": "accept", **keys}])


def with_tokens(record, words):
    tokens, end = [], 0
    for word in words:
        start = record["text"].index(word, end)
        end = start + len(word)
        tokens.append({"text": word, "start": start, "end": end, "id": len(tokens)})
    return {**record, "tokens": tokens, "_input_hash": 1}


def test_prodigys_tokens_are_used_in_the_sentences_of_tag():
    words = ["Tom", "can", "not", "go", ".", "We", "can", "."]
    record = with_tokens(marked("Tom cannot go. We can.", PER="Tom"), words)
    assert sentences_of([record])[0] == [words[:5], words[5:]]


def test_single_characters_are_not_taken_for_prodigys_tokens():
    data = read_training_data([with_tokens(marked("Tom ran", PER="Tom"), "Tomran")])
    assert (data.train[0], data.tokenizer) == ([["Tom", "ran"]], "graph")


def test_a_label_never_drives_the_terminal(tagger):
    label = "\x1b[2JPER"
    record = {"text": "Anna left.", "spans": [[0, 4, label], [2, 3, label], [5, 99, label]]}
    with pytest.warns(bubs.BubsWarning) as warned:
        printed = [str(tagger.evaluate([record]))]
        printed.append(str(tagger.evaluate(([["Anna"]], [[f"B-{label}"]]))))
        printed += read_training_data([record, {**record, "spans": record["spans"][:2]}]).notes
    printed += [str(warning.message) for warning in warned]
    assert sum("\\x1b[2JPER" in text for text in printed) >= 5
    assert not any("\x1b" in text for text in printed)
