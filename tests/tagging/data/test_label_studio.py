"""Which annotation of a task is read, and on which of its fields."""

import pytest

import bubs
from tests.tagging.data.support import dumped, spans_of

OLD, NEW = "2024-01-01T10:00:00Z", "2024-01-01T10:00:00.5Z"
URL = "https://example.org/" + "long/" * 20


def value(text, word, *labels):
    start = text.index(word)
    return {"start": start, "end": start + len(word), "text": word, "labels": list(labels)}


def annotation(*values, to_name="text", **keys):
    return {"result": [{"value": v, "to_name": to_name, "type": "labels"} for v in values], **keys}


def task(data, *annotations):
    return {"data": data, "annotations": list(annotations)}


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_annotation_is_taken(order):
    versions = [(OLD, value("Tom ran", "Tom", "ORG")), (NEW, value("Tom ran", "Tom", "PER"))][
        ::order
    ]
    rows = [
        {"id": 1, "text": "Tom ran", "label": [span], "annotation_id": 9, "created_at": time}
        for time, span in versions
    ]
    tasks = [task({"text": "Tom ran"}, *(annotation(s, created_at=time) for time, s in versions))]
    for data in (rows, tasks):
        with pytest.warns(bubs.BubsWarning, match="earlier annotations of a task: 1"):
            assert spans_of(data) == [("Tom ran", [("Tom", "PER")])]


def test_the_ground_truth_comes_before_the_newest():
    truth = annotation(value("Tom", "Tom", "PER"), created_at=OLD, ground_truth=True)
    with pytest.warns(bubs.BubsWarning, match="earlier"):
        texts = spans_of([task({"text": "Tom"}, truth, annotation(created_at=NEW))])
    assert texts == [("Tom", [("Tom", "PER")])]


@pytest.mark.parametrize("to_name", ["body", "text"])
@pytest.mark.parametrize("other", ["url", "text"])
def test_one_field_is_the_text_of_every_task(to_name, other):
    span = value("Tom ran", "Tom", "PER")
    data = [{other: URL, "body": "Nothing."}, {other: URL, "body": "Tom ran"}]
    tasks = [task(data[0], annotation()), task(data[1], annotation(span, to_name=to_name))]
    rows = [{**data[0], "annotation_id": 1}, {**data[1], "annotation_id": 2, "ner": [span]}]
    assert spans_of(tasks) == spans_of(rows) == [("Nothing.", []), ("Tom ran", [("Tom", "PER")])]


def test_spans_on_two_fields_stay_on_their_own():
    data = {"title": "Tom ran", "body": "Tom Inc. sold it"}
    both = annotation(value(data["title"], "Tom", "PER"), to_name="title")
    both["result"] += annotation(value(data["body"], "Tom", "ORG"), to_name="body")["result"]
    texts = [(data["title"], [("Tom", "PER")]), (data["body"], [("Tom", "ORG")])]
    assert spans_of([task(data, both)]) == texts
    with pytest.warns(bubs.BubsWarning, match="spans on other fields: 1"):
        assert spans_of([task(data, both)], token_column="body") == texts[1:]


def test_a_field_that_nothing_tells_is_asked_for():
    tasks = [task({"a": "Tom ran", "b": "Tom sat"}, annotation(value("Tom", "Tom", "PER")))]
    with pytest.raises(bubs.BubsError, match=r"\['a', 'b'\] .*`token_column=`"):
        spans_of(tasks)
    assert spans_of(tasks, token_column="b") == [("Tom sat", [("Tom", "PER")])]


def test_every_label_of_a_span_is_gold():
    tasks = [task({"text": "Oslo"}, annotation(value("Oslo", "Oslo", "LOC", "ORG")))]
    assert spans_of(tasks) == [("Oslo", [("Oslo", "LOC"), ("Oslo", "ORG")])]


def test_texts_that_are_only_addresses_are_refused():
    tasks = [task({"text": URL}, annotation({"start": 0, "end": 3, "labels": ["PER"]}))]
    with pytest.raises(bubs.BubsError, match="only the addresses of its texts"):
        spans_of(tasks)


def test_the_keys_of_a_file_that_was_imported_do_not_mislead():
    imported = {"text": "Tom", "spans": [{"start": 0, "end": 3, "label": "ORG"}], "_input_hash": 1}
    with pytest.warns(bubs.BubsWarning, match="results that are not spans: 1"):
        texts = spans_of([{**imported, "annotation_id": 1, "label": [value("Tom", "Tom", "PER")]}])
    assert texts == [("Tom", [("Tom", "PER")])]


@pytest.mark.parametrize("key", ["hypertextlabels", "htmllabels", "paragraphlabels", "labels"])
@pytest.mark.parametrize("is_json_min", [False, True])
def test_spans_that_are_not_on_plain_text_are_refused(tmp_path, key, is_json_min):
    node = "/p[1]/text()[1]"
    value = {"start": node, "end": node, "startOffset": 0, "endOffset": 4, key: ["PER"]}
    data = {"html": "<p>Anna left.</p>"}
    if is_json_min:
        record = {"id": 1, "annotation_id": 1, "label": [value], **data}
    else:
        record = {"id": 1, "data": data, "annotations": [{"result": [{"value": value}]}]}
    with pytest.raises(bubs.BubsError, match=rf"pages\.json.* has '{key}' on HTML"):
        spans_of(dumped(tmp_path / "pages.json", [record]))
