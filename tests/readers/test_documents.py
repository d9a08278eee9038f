import csv
import gzip
import json

import pytest

import bubs
from bubs.readers.documents import Documents
from tests.support import PAIR, run_python

CLEAN = 'id,text\n007,"Café au lait, s’il vous plaît"\n8,NA\n9,"two\nlines"\n10,\n'
EXPECTED = [("007", "Café au lait, s’il vous plaît"), ("8", "NA"), ("9", "two\nlines"), ("10", "")]


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(record.id, record.text) for record in Documents([tmp_path / name], **options)]


def separated_by(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"lait{delimiter}", "lait,")


FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "unicode-text.txt": separated_by("\t").encode("utf-16"),
    "crlf.CSV": CLEAN.replace("\n", "\r\n").replace("two\r", "two"),
    "cr.csv": CLEAN.replace("\n", "\r").replace("two\r", "two\n"),
    "semicolons.csv": "sep=;\n" + separated_by(";"),
    "tabs.tsv": separated_by("\t"),
    "header.csv": CLEAN.replace("id,text", " ID , Text "),
    "two-boms.csv": "\ufeff\ufeff" + CLEAN,
    "wrapped-name.csv": CLEAN.replace("id,text", 'id,text,"Score\n(1-5)"'),
    "blank-top.csv": ",\n\n" + CLEAN,
    "empty-rows.csv": CLEAN.replace("8,NA\n", "\n,\n8,NA,,\n"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed-without-saying.csv": gzip.compress(CLEAN.encode()),
    "array.json": json.dumps([{"id": n, "text": text} for n, text in EXPECTED], indent=2),
    "lines.jsonl": '{"ID": "007", "text": "Café au lait, s’il vous plaît"}\n\n'
    '{"id": 8, "Text": "NA"}\n{"id": 9, "text": "two\\nlines"}\n{"id": 10, "text": null}',
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_result(tmp_path, name):
    assert read(tmp_path, name, FORMS[name], id_column="id") == EXPECTED


def test_windows_1252_is_read_and_reported_even_far_into_a_file(tmp_path):
    content = ("plain words\n" * 30_000 + "Café – s’il\n").encode("cp1252")
    with pytest.warns(bubs.BubsWarning, match="`encoding=`"):
        assert read(tmp_path, "a.txt", content)[-1] == (None, "Café – s’il")


def test_separate_accents_are_kept_and_reported(tmp_path):
    with pytest.warns(bubs.BubsWarning, match="NFC"):
        assert read(tmp_path, "a.txt", "cafe\u0301") == [(None, "cafe\u0301")]


def test_json_under_another_name_is_reported(tmp_path):
    with pytest.warns(bubs.BubsWarning, match="`format=jsonl`"):
        assert read(tmp_path, "a.txt", '{"text": "a"}') == [(None, '{"text": "a"}')]


def test_an_encoding_can_be_named(tmp_path):
    assert read(tmp_path, "a.txt", "Школа".encode("cp1251"), encoding="cp1251") == [(None, "Школа")]


def test_text_keeps_its_spaces_and_skips_blank_lines(tmp_path):
    assert read(tmp_path, "a.txt", "  a b\r\n \n\nc") == [(None, "  a b"), (None, "c")]


def test_pt_is_portuguese_unless_it_is_torch(tmp_path):
    assert read(tmp_path, "train.pt", "Olá") == [(None, "Olá")]
    with pytest.raises(bubs.BubsError, match="not a text file"):
        read(tmp_path, "model.pt", PAIR[0].read_bytes())


def test_unquoted_tables(tmp_path):
    assert read(tmp_path, "a.tsv", 'n\ttext\n1\t"Go" he said\n2\t"\n') == [
        (None, '"Go" he said'),
        (None, '"'),
    ]
    assert read(tmp_path, "a.csv", "text\nred, green; blue\n") == [(None, "red, green; blue")]


@pytest.mark.parametrize("mark", ",;\t|")
def test_an_index_column_needs_no_name(tmp_path, mark):
    assert read(tmp_path, "a.csv", f"{mark}text\n0{mark}Good\n") == [(None, "Good")]


def test_an_empty_row_does_not_make_quote_marks_text(tmp_path):
    assert read(tmp_path, "a.tsv", '"n"\t"text"\n""\t""\n"1"\t"Good"\n') == [(None, "Good")]


def test_stray_quotes_do_not_join_tab_separated_rows(tmp_path):
    found = read(tmp_path, "a.tsv", 'n\ttext\n1\t"Open\n2\tb\n3\t5 inch"\n')
    assert [text for _, text in found] == ['"Open', "b", '5 inch"']


def test_one_column_keeps_its_empty_texts(tmp_path):
    assert [text for _, text in read(tmp_path, "a.csv", 'text\na\n""\n\nb\n')] == ["a", "", "b"]


@pytest.mark.parametrize(
    ("top", "count"),
    [
        ("Reviews, spring\n", 1),
        ("Reviews,\n,\n\n", 1),
        ("Title,Reviews\nDate,2020-01-01\n\n", 2),
        ("Our reviews\nExported on 1 May 2020\n\n", 2),
    ],
)
def test_lines_above_the_header_are_counted(tmp_path, top, count):
    with pytest.warns(
        bubs.BubsWarning, match=f"taken as the header. Lines skipped above it: {count}"
    ):
        assert read(tmp_path, "a.csv", top + CLEAN, id_column="id") == EXPECTED


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("width", [1, 2])
def test_cells_are_those_of_the_csv_module(tmp_path, delimiter, width):
    cells = ["One\r\ntwo", "a\rb\nc", "  indented ", 'say, "hi", go', "a\u2028b\x0cc", "\ufeffmark"]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["text", "n"], *([cell, "1"] for cell in cells)]
        csv.writer(file, delimiter=delimiter).writerows(row[:width] for row in rows)
    assert [record.text for record in Documents([tmp_path / "a.csv"])] == cells


def test_the_csv_modules_limit_is_left_alone(tmp_path):
    (tmp_path / "a.csv").write_text("n,text\n1," + "a" * 200_000)
    code = """import csv, pathlib
csv.field_size_limit(1000)
from bubs.readers.documents import Documents
print(*(len(each.text) for each in Documents([pathlib.Path("a.csv")])), csv.field_size_limit())"""
    assert run_python("-c", code, cwd=tmp_path).stdout == "200000 1000\n"


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "Title\nid;body\n1;x\n", {}, "no columns named 'text'.*'id', 'body'"),
        ("a.csv", "id,kind\n1,image\n2,text\n3,video\n", {}, "no columns.*'id', 'kind'"),
        ("a.csv", "note\nfirst\nsecond one\ntext\nlast\n", {}, "no columns.* from: 'note'\\."),
        ("a.csv", "1,hello there.\n2,text\n3,bye.\n", {}, "no columns named 'text'"),
        ("a.csv", "name;kind\nAna;image\nBo;text\nCy;video\n", {}, "no columns.*'name', 'kind'"),
        ("a.csv", "text,TEXT \nx,y\n", {"column": "Text"}, "2 columns named"),
        ("a.csv", "id,text\n1,x\n2,y,z\n", {}, r"a\.csv, line 3: 3 cells"),
        ("a.csv", 'id,text\n1,x\n2,"open\n3,y\n', {}, r"a\.csv, line 3: unexpected end"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', {}, r"a\.jsonl, line 2"),
        ("a.json", '\n["a",\n\n"b" "c"]', {}, "not one JSON array.*line 4"),
        ("a.json", '["a", null]', {}, "item 2: expected an object"),
        ("a.jsonl", '{"text": ["a"]}', {}, "line 1: expected text"),
        ("a.jsonl", '{"text": "a\\ud83d"}', {}, "character 1 is half of an emoji"),
        ("a.txt", b"fine\nbad \xff\n", {"encoding": "utf-8"}, "line 2: not valid utf-8"),
        ("a.txt", b"a", {"encoding": "klingon"}, "not an encoding"),
        ("a.txt.gz", gzip.compress(b"words\n" * 99)[:-9], {}, "cannot be decompressed"),
        ("a.txt", b"a" * 10_000_001, {}, "line 1: over 10,000,000 characters"),
        ("a.xlsx", b"PK", {}, "Save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_place_and_the_cause(tmp_path, name, content, options, message):
    with pytest.raises(bubs.BubsError, match=message):
        read(tmp_path, name, content, **options)
