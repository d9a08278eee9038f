"""Folders as people keep them, and brat's files."""

import json

import pytest

import bubs
from tests.tagging.data.support import sentences_of, spans_of

README = "Annotated in 2020.\nSee the paper.\nCite it too.\n"
CONLL = "Tom B-PER\nran O\n"
TOM = [["Tom", "ran"]], [["B-PER", "O"]]
BRAT = {"a.txt": "Tom ran", "a.ann": "T1\tPER 0 3\tTom\n"}


def filled(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder


@pytest.mark.parametrize(
    "data",
    [{"a.conll": CONLL}, {"eng.train": CONLL}, {"train.txt": CONLL}, {"authors.iob": CONLL}, BRAT],
    ids=lambda files: min(files),
)
@pytest.mark.parametrize("place", ["", "corpus/"])
def test_what_lies_around_the_data_is_skipped_and_named_once(tmp_path, data, place):
    around = {
        "README.md": README,
        "annotation.conf": "[entities]\nPER\n",
        f"{place}LICENSE": README,
        "raw/b.txt": README,
        "picture.png": "\0",
    }
    filled(tmp_path, around | {place + name: content for name, content in data.items()})
    with pytest.warns(bubs.BubsWarning, match=r"Left out 5 file.*README\.md") as warned:
        assert sentences_of(tmp_path) == TOM
    assert len(warned) == 1


def test_a_readme_is_no_data_even_if_a_shell_names_it(tmp_path):
    filled(tmp_path, {"README.md": README, "a.conll": CONLL})
    with pytest.warns(bubs.BubsWarning, match="README"):
        assert sentences_of(sorted(tmp_path.iterdir())) == TOM
    with pytest.raises(bubs.BubsError, match=r"no tagged data, but only .*README\.md"):
        sentences_of(tmp_path / "README.md")


def test_all_that_brat_has_and_bubs_leaves_out_is_counted(tmp_path):
    others = "R1\tIn Arg1:T1 Arg2:T2\n*\tEquiv T1 T2\n#1\tAnnotatorNotes T1\tSure\n"
    filled(tmp_path, {**BRAT, "a.ann": BRAT["a.ann"] + others, "b.txt": "Not annotated."})
    with pytest.warns(bubs.BubsWarning, match=r"1 text.* no \.ann|3 of brat's relations") as warned:
        assert sentences_of(tmp_path) == TOM
    assert len(warned) == 2


def test_empty_ann_files_are_counted(tmp_path):
    filled(tmp_path, {**BRAT, "b.txt": "Al sat", "b.ann": "", "c.txt": "Bo sat", "c.ann": ""})
    with pytest.warns(bubs.BubsWarning, match=r"2 of the 3 texts .*b\.ann"):
        assert len(spans_of(tmp_path)) == 3


def test_fragments_out_of_order_are_a_span_with_a_gap(tmp_path):
    filled(tmp_path, {"a.txt": "left or a right", "a.ann": "T1\tX 10 15;0 4\tright left\n"})
    assert spans_of(tmp_path) == [("left or a right", [("left or a right", "X")])]
    with pytest.warns(bubs.BubsWarning, match="1 span.* have a gap"):
        assert sentences_of(tmp_path)[1] == [["B-X", "O", "O", "B-X"]]


def test_a_byte_order_mark_may_count(tmp_path):
    filled(
        tmp_path, {"a.txt": "\ufeffTom ran", "a.ann": "T1\tPER 0 4\t\ufeffTom\nT2\tX 5 8\tran\n"}
    )
    assert spans_of(tmp_path)[0][1] == [("Tom", "PER"), ("ran", "X")]


def test_tagging_a_brat_folder_tags_only_its_texts(cli, tagger, tmp_path):
    tagger.save(tmp_path / "ner.npz")
    folder = filled(tmp_path / "brat", {**BRAT, "annotation.conf": "[entities]\nPER\n"})
    for inputs in ([folder], sorted(folder.iterdir())):
        result = cli("tag", tmp_path / "ner.npz", *inputs)
        assert [json.loads(line)["text"] for line in result.stdout.splitlines()] == ["Tom ran"]
        assert result.stderr.count("Left out 2 file(s) of brat's") == 1
