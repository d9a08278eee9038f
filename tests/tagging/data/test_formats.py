"""Each tool's form of the same annotations gives the sentences of their CoNLL twin."""

import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import bubs
from tests.support import PAIR
from tests.tagging.conftest import SETTINGS
from tests.tagging.data.support import as_lines, dumped, sentences_of

TEXTS = ["Tom Reed left, sadly.", "NA is in Zürich."]
SPANS = [[(0, 8, "PER")], [(0, 2, "PER"), (9, 15, "LOC")]]
TOKENS = [["Tom", "Reed", "left", ",", "sadly", "."], ["NA", "is", "in", "Zürich", "."]]
TAGS = [["B-PER", "I-PER", "O", "O", "O", "O"], ["B-PER", "O", "O", "B-LOC", "O"]]
NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
ROWS = [
    {"id": str(at), "tokens": TOKENS[at], "ner_tags": [*map(NAMES.index, TAGS[at])]}
    for at in (0, 1)
]
TUPLES = [(text, {"entities": spans}) for text, spans in zip(TEXTS, SPANS, strict=True)]
TOKEN_ROWS = [
    {"Sentence #": "" if place else f"Sentence: {at + 1}", "Word": token, "Tag": TAGS[at][place]}
    for at in (0, 1)
    for place, token in enumerate(TOKENS[at])
]


def values(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [kind]} for a, b, kind in spans]


def tasks(texts=TEXTS, spans=SPANS, field="text"):
    def result(value):
        return {"value": value, "from_name": "label", "to_name": "text", "type": "labels"}

    return [
        {
            "id": at,
            "data": {"source": "a", field: text},
            "annotations": [
                {"id": at, "result": list(map(result, values(text, own))), "was_cancelled": False}
            ],
            "predictions": [],
        }
        for at, (text, own) in enumerate(zip(texts, spans, strict=True))
    ]


def as_brat(folder, newline="\n"):
    (folder / "a.txt").write_text("\n".join(TEXTS), "utf-8", newline=newline)
    spans = [(0, 8, "PER", "Tom Reed"), (22, 24, "PER", "NA"), (31, 37, "LOC", "Zürich")]
    (folder / "a.ann").write_text(
        "".join(f"T{a}\t{kind} {a} {b}\t{text}\n" for a, b, kind, text in spans), "utf-8"
    )
    return folder


def as_table(path, mark=","):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, TOKEN_ROWS[0], delimiter=mark)
        writer.writeheader()
        writer.writerows(TOKEN_ROWS)
    return path


def arrow_table():
    features = {
        "ner_tags": {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "Sequence"}
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.Table.from_pylist(ROWS, metadata=metadata)


def as_parquet(path):
    parquet.write_table(arrow_table(), path)
    return path.parent


def as_sentence_table(path, write_list, mark=",", **more_columns):
    columns = {"tokens": map(write_list, TOKENS), "tags": map(write_list, TAGS)}
    pd.DataFrame({**more_columns, **columns}).to_csv(path, sep=mark, index=False)
    return path


def docs():
    import spacy
    from spacy.tokens import Doc

    vocab = spacy.blank("en").vocab
    return [
        Doc(vocab, tokens, ents=tags, pos=["X"] * len(tags))
        for tokens, tags in zip(TOKENS, TAGS, strict=True)
    ]


def doc_bin():
    from spacy.tokens import Doc, DocBin

    joined = docs()
    for doc in joined:
        doc[0].is_sent_start = True
        doc[1].is_sent_start = False
    return DocBin(docs=[Doc.from_docs(joined)])


def as_doc_bin(path):
    doc_bin().to_disk(path)
    return path


def dataset():
    import datasets

    plain = datasets.Dataset.from_list(ROWS)
    return plain.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=NAMES)))


FORMS = {
    "Label Studio": lambda at: dumped(at / "a.json", tasks(), indent=1),
    "Label Studio, another field": lambda at: tasks(field="review"),
    "JSON-MIN": lambda at: dumped(
        at / "a.json",
        [
            {"body": t, "id": t, "ner": values(t, s), "annotator": 1, "annotation_id": 7}
            for t, s in zip(TEXTS, SPANS, strict=True)
        ],
    ),
    "brat": as_brat,
    "brat, from Windows": lambda at: as_brat(at, "\r\n"),
    "tuples": lambda _: TUPLES,
    "tuples as an array": lambda at: dumped(at / "a.json", TUPLES),
    "tuples as lines": lambda at: as_lines(at / "a.jsonl", TUPLES),
    "Kaggle": lambda at: as_table(at / "a.csv"),
    "a row per token, with tabs": lambda at: as_table(at / "a.tsv", "\t"),
    "a frame of tokens": lambda at: pd.read_csv(as_table(at / "a.csv"), keep_default_na=False),
    "Parquet": lambda at: as_parquet(at / "a.parquet"),
    "an Arrow table": lambda _: arrow_table(),
    "the NER Annotator": lambda at: dumped(at / "a.json", {"classes": [], "annotations": TUPLES}),
    "pairs": lambda _: list(zip(TOKENS, TAGS, strict=True)),
    "CSV of Python's lists": lambda at: as_sentence_table(at / "a.csv", str, sentence_id=[1, 2]),
    "CSV of NumPy's lists": lambda at: as_sentence_table(at / "a.csv", np.array),
    "CSV of JSON's lists": lambda at: as_sentence_table(at / "a.csv", json.dumps, ";"),
    "TSV of spaced tokens": lambda at: as_sentence_table(at / "a.tsv", " ".join, "\t"),
    "a frame of printed lists": lambda at: pd.read_csv(as_sentence_table(at / "a.csv", str)),
    "tags by name": lambda at: as_lines(
        at / "a.jsonl", [{"tokens": a, "tags": b} for a, b in zip(TOKENS, TAGS, strict=True)]
    ),
}
FROM_THE_TOOLS = {
    "Docs": lambda _: docs(),
    "to_json": lambda at: as_lines(at / "a.jsonl", [doc.to_json() for doc in docs()]),
    "DocBin": lambda at: as_doc_bin(at / "a.spacy"),
    "DocBin in memory": lambda _: doc_bin(),
    "Dataset": lambda _: dataset(),
    "to_parquet": lambda at: dataset().to_parquet(at / "a.parquet") and at / "a.parquet",
}


@pytest.mark.parametrize(
    "name", [*FORMS, *(pytest.param(each, marks=pytest.mark.live) for each in FROM_THE_TOOLS)]
)
def test_each_form_gives_the_same_sentences(tmp_path, name):
    data = (FORMS | FROM_THE_TOOLS)[name](tmp_path)
    assert sentences_of(data) == (TOKENS, TAGS)


def test_an_export_trains_the_same_tagger_as_its_twin():
    twin, tagger = (
        bubs.Tagger.train(data, data, PAIR, **SETTINGS) for data in ((TOKENS, TAGS), tasks())
    )
    assert tagger.predict(TOKENS) == twin.predict(TOKENS)


TOM, AL = ["Tom", "ran"], ["Al", "sat"]


@pytest.mark.parametrize(
    "tags", [[["B-PER", "O"], ["B-PER", "O"]], [["PROPN", "VERB"], ["NOUN", "VERB"]]], ids=str
)
@pytest.mark.parametrize("outer", [list, tuple])
@pytest.mark.parametrize("inner", [list, tuple])
def test_two_sentences_of_one_length_in_either_form(tags, outer, inner):
    pairs = outer([inner([TOM, tags[0]]), inner([AL, tags[1]])])
    assert sentences_of(pairs) == sentences_of(outer([inner([TOM, AL]), inner(tags)]))
    assert sentences_of(pairs) == ([TOM, AL], tags)


def test_two_sentences_whose_tags_do_not_tell_the_form():
    tags = [["a", "b"], ["c", "d"]]
    assert sentences_of(([TOM, AL], tags)) == ([TOM, AL], tags)
    assert sentences_of([(TOM, tags[0]), (AL, tags[1])]) == ([TOM, AL], tags)
    with pytest.raises(ValueError, match=r"could be \(sentences, tags\), or two pairs"):
        sentences_of([[TOM, AL], tags])


@pytest.mark.live
@pytest.mark.parametrize("is_stored", [False, True])
def test_docs_without_sentence_boundaries_are_split_as_in_tag(is_stored):
    import spacy
    from spacy.tokens import DocBin

    doc = spacy.blank("en").make_doc("Tom left. We saw Oslo\nRegards")
    doc.ents = [doc.char_span(0, 3, "PER"), doc.char_span(17, 21, "LOC")]
    assert sentences_of(DocBin(docs=[doc]) if is_stored else [doc]) == (
        bubs.tokenize(doc.text).token_lists(),
        [["B-PER", "O", "O"], ["O", "O", "B-LOC"], ["O"]],
    )


def test_texts_skipped_in_the_ner_annotator_are_counted(tmp_path):
    path = dumped(tmp_path / "a.json", {"classes": ["PER"], "annotations": [None, *TUPLES]})
    with pytest.warns(bubs.BubsWarning, match="left out 1 text"):
        assert sentences_of(path) == (TOKENS, TAGS)


def test_numbers_need_names(tmp_path):
    numbers = TOKENS, [row["ner_tags"] for row in ROWS]
    columns = {name: [row[name] for row in ROWS] for name in ROWS[0]}
    for data in (ROWS, as_lines(tmp_path / "a.jsonl", ROWS), pd.DataFrame(ROWS), numbers, columns):
        assert sentences_of(data, tag_names=NAMES) == (TOKENS, TAGS)
        with pytest.raises((bubs.BubsError, TypeError), match="`tag_names=`"):
            sentences_of(data)
    with pytest.raises(bubs.BubsError, match="line 2 has the tag 3, but only 0 to 2"):
        sentences_of(tmp_path / "a.jsonl", tag_names=NAMES[:3])


def test_a_choice_among_columns_is_said_and_can_be_made():
    rows = [{**row, "pos_tags": ["X"] * len(row["tokens"])} for row in ROWS]
    with pytest.warns(bubs.BubsWarning, match="'ner_tags' is taken"):
        assert sentences_of(rows, tag_names=NAMES)[1] == TAGS
    assert sentences_of(rows, tag_column="pos_tags")[1][1] == ["X"] * 5


@pytest.mark.live
def test_parts_of_speech_from_spacy():
    assert sentences_of(docs(), tag_column="pos")[1][1] == ["X"] * 5


def test_all_that_label_studio_has_and_bubs_leaves_out_is_counted():
    found = tasks(TEXTS * 2, SPANS * 2)
    found[0]["annotations"].insert(0, {"result": []})
    found[1]["annotations"][0]["result"].append({"type": "relation", "from_id": "a", "to_id": "b"})
    found[2]["annotations"][0]["was_cancelled"], found[3]["annotations"] = True, []
    with pytest.warns(
        bubs.BubsWarning,
        match="not annotated: 2; earlier annotations of a task: 1; results that are not spans: 1",
    ):
        assert sentences_of(found) == (TOKENS, TAGS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "annotation_id,annotator,id,label,text\n1,1,1,[],Hi\n", "Choose its JSON export"),
        ("a.xmi", "<xmi/>", "export as CoNLL 2002"),
        ("a.json", '[{"id": 0, "paragraphs": []}]', "spacy convert"),
        ("a.ann", "T1\tPER 0 3\tTom\n", r"needs its text in a\.txt"),
        ("a.parquet", "text", "cannot be read as Parquet"),
        (
            "a.jsonl",
            '{"tokens": ["a", "b"], "ner_tags": ["O"]}',
            "line 1: each token.* 2 tokens and 1 ",
        ),
        ("a.csv", "sentence_id,word,tag\n1,Tom,\n", "line 2: a token under 'word' .* is blank"),
        ("a.csv", "sentence,labels\nTom ran off,B-PER O\n", "line 2: .* 3 tokens and 2 tags"),
        ("a.csv", "tokens,tags\n['a'],['O']\n['b',['O']\n", "line 3: expected a list of tokens"),
        ("a.jsonl", '{"text": "a", "tokens": [{"start": 0, "end": 9}]}', "not as spaCy's Doc"),
        ("a.json", "[]", "has no records"),
        ("a.jsonl", '{"text": "a"}\n{a}', "line 2, column 2"),
        ("a.json", '[{"id": 7, "data": {}, "annotations": "x"}]', r"item 1 \(task 7\)"),
        (
            "a.json",
            '[{"data": {"text": "Hi"}, "annotations": [{}]}]',
            "item 1 is not as Label Studio",
        ),
    ],
)
def test_what_is_not_read_names_the_file_and_the_way_out(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(bubs.BubsError, match=f"{name}.*{message}"):
        sentences_of(tmp_path / name)


def test_a_span_labelled_o_is_no_span():
    record = {"text": "Anna Tom left", "spans": [[0, 4, "PER"], [5, 8, "PER"], [9, 13, "O"]]}
    assert sentences_of([record])[1] == [["B-PER", "B-PER", "O"]]


def test_offsets_may_be_whole_numbers_with_a_point():
    record = {"text": "Anna ran", "spans": [[0.0, 4.0, "PER"]]}
    assert sentences_of([record])[1] == [["B-PER", "O"]]


def test_labels_that_are_numbers_take_their_names():
    record = {"text": "Anna ran", "spans": [[0, 4, 1]]}
    assert sentences_of([record], tag_names=["LOC", "PER"])[1] == [["B-PER", "O"]]


@pytest.mark.parametrize("names", ["O,B-PER", {"O": 0, "B-PER": 1}])
def test_names_must_be_in_order(names):
    with pytest.raises(TypeError, match="list the names in order"):
        bubs.Tagger.train(ROWS, tag_names=names)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([*TUPLES, ("Bob ran", {"entites": [(0, 3, "PER")]})], "'entites' is not read"),
        ([{"text": "In New York", "spans": [[3, 6, "B-LOC"], [7, 11, "I-LOC"]]}], "has a prefix"),
        ([{"text": "Fine.", "sentiment": "good", "annotation_id": 1}], "has no spans"),
        ("Anna 1\nleft 0\n\nTom 1\nran 0\n", "has numbers as its tags"),
    ],
)
def test_what_would_train_the_wrong_thing_gets_a_warning(tmp_path, data, message):
    if isinstance(data, str):
        (path := tmp_path / "data.conll").write_text(data)
        data = path
    with pytest.warns(bubs.BubsWarning, match=message):
        sentences_of(data)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "word,tag\nAnna,B-PER\nran,O\n", "'word,tag'. A table needs .* sentence_id"),
        ("a.jsonl", '{"text": "A", "spans": {"ner": []}}', "--also"),
        ("a.csv", "sentence_id,word,tag\n,Anna,B-PER\n,ran,O\n", "first sentence has no mark"),
        ("a.ANN", "T1\tPER 0 4\tAnna\n", "in lower case"),
    ],
)
def test_a_near_miss_is_told_what_it_lacks(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(bubs.BubsError, match=message):
        sentences_of(tmp_path / name)


def test_the_tokens_are_not_their_own_tags():
    with pytest.raises(bubs.BubsError, match="has its tokens under 'Word'"):
        sentences_of(TOKEN_ROWS, tag_column="Word")
