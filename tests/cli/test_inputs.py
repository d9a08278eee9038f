"""Folders, whole files, the file of origin and --split, as every command takes them."""

import gzip
import json
import textwrap

import numpy as np
import pytest

import bubs
from tests.support import PAIR, STORED, assert_close

STORY = "Anna went to New York with Tom Reed. The bank was shut, and so they left."
WRAPPED = "\r\n".join(textwrap.wrap(STORY, 17)) + "\r\n"
FILES = {"docs/a.txt": WRAPPED, "docs/sub/b.txt.gz": "A river bank.\n\nZoë’s bank."}


@pytest.fixture(autouse=True)
def _documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs/sub").mkdir(parents=True)
    (tmp_path / "docs/.hidden").write_text("Never read.")
    for name, text in FILES.items():
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)


@pytest.mark.parametrize("output", ["out.npz", "out.parquet", "docs/shards"])
def test_whole_files_keep_their_names_and_offsets(cli, pair_file, output):
    arguments = "embed", "--model", pair_file, "docs", "--format", "document", "-o", output
    cli(*arguments, "--split", "paragraphs")
    found = bubs.read_vectors(output)
    assert list(dict.fromkeys(found.ids)) == ["a.txt", "sub/b.txt.gz"]
    assert list(dict.fromkeys(found.files)) == list(FILES)
    rows = zip(found.files, found.offsets, strict=True)
    assert [FILES[file][start:end] for file, (start, end) in rows] == found.tokens.tolist()
    unwrapped = bubs.Embedder(PAIR).embed_document(STORY).vectors
    assert_close(found.vectors[found.document == 0], unwrapped)
    if output == "docs/shards":  # The output is no input, though it lies in their folder.
        cli(*arguments, "--split", "paragraphs", "--resume")
        refused = cli(*arguments, "--split", "lines", "--resume", fails=True)
        assert "the split has changed" in refused.stderr


def test_lines_say_which_file_they_are_from_if_there_are_several(cli, pair_file):
    arguments = "embed", "--model", pair_file, "--pooling", "mean", "-o", "out.npz"
    cli(*arguments, "docs/sub/b.txt.gz", "-", stdin="Piped.")
    assert np.load("out.npz")["files"].tolist() == ["docs/sub/b.txt.gz"] * 2 + ["standard input"]
    cli(*arguments, "docs/a.txt")
    assert "files" not in np.load("out.npz")


def test_tag_and_senses_give_the_origin(cli, pair_file):
    whole = "docs", "--format", "document", "--split", "paragraphs"
    tagged = cli("tag", STORED / "tagger-v1.npz", *whole).stdout.splitlines()
    assert {row["file"]: row["text"] for row in map(json.loads, tagged)} == FILES
    uses = cli("senses", "bank", "--model", pair_file, *whole, "--json").stdout.splitlines()
    found = [
        (row["id"], FILES[row["file"]][row["document_start"] : row["document_end"]])
        for row in map(json.loads, uses)
    ]
    assert found == [("a.txt", "bank"), ("sub/b.txt.gz", "bank"), ("sub/b.txt.gz", "bank")]


def test_a_folder_names_what_it_leaves_out(cli, pair_file, tmp_path):
    (tmp_path / "docs/sub/scan.pdf").write_bytes(b"%PDF\0")
    (tmp_path / "docs/sub/loop").symlink_to(tmp_path / "docs")
    done = cli("embed", "--model", pair_file, "docs", "--format", "document")
    assert "documents  2\n" in done.stdout
    assert "Left out 1 of the files in docs as not text: docs/sub/scan.pdf" in done.stderr
    (tmp_path / "empty").mkdir()
    assert "holds no text files" in cli("embed", "--model", pair_file, "empty", fails=True).stderr


def test_uses_in_a_long_line_have_a_bounded_context(cli, pair_file, tmp_path):
    line = " ".join(f"The bank {number} " + "was shut and " * 9 + "left." for number in range(200))
    (tmp_path / "line.txt").write_text(f"A bank.\n{line}")
    arguments = "senses", "bank", "--model", pair_file, "line.txt", "--senses", 2, "--json"
    short, *uses = map(json.loads, cli(*arguments).stdout.splitlines())
    assert (short["text"], short["start"], short["document"]) == ("A bank.", 2, 0)
    assert len({use["document_start"] for use in uses}) == 200
    for use in uses:
        assert use["text"][use["start"] : use["end"]] == "bank"
        assert line.startswith(use["text"], use["document_start"] - use["start"])
        assert len(use["text"]) <= 404


def test_a_repeated_line_does_not_hide_the_other_senses():
    others = [f"We sat on the {word} river bank." for word in "abcdefghi"]
    embedder = bubs.Embedder(PAIR)
    first, *rest = bubs.explore.find_uses("bank", ["The bank is shut.", *others], embedder)
    groups = bubs.explore.senses([first] * 20_000 + rest)
    assert len(groups) > 1
    assert sum(map(len, groups)) == 20_009
    assert groups[0].count(first) == 20_000


def test_a_files_name_cannot_drive_the_terminal_from_a_message(cli, pair_file, tmp_path):
    (tmp_path / "docs/\x1b]0;title\x07.png").write_bytes(b"")
    warned = cli("embed", "--model", pair_file, "docs").stderr
    refused = cli("embed", "--model", pair_file, "docs/\x1b]0;title\x07.png", fails=True).stderr
    for message in (warned, refused):
        assert "\\x1b]0;title\\x07.png" in message
        assert "\x1b" not in message
