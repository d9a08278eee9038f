import json
import os
import shutil

import pytest

import bubs
from tests.support import STORED

TAG = ["tag", STORED / "tagger-v1.npz", "--text", "Go", "-o"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "tag tagger.npz a.conll -o ./a.conll",
        "tag tagger.npz a.conll --to jsonl -o tagger.npz",
        "plot --model tagger.npz a.conll -o a.conll",
        "train-tagger --model tagger.npz --train a.conll --dev a.conll -o a.conll",
        "convert tagger.npz --to npz -o tagger.npz",
    ],
)
def test_an_input_is_never_the_output(cli, tmp_path, command):
    shutil.copy(STORED / "tagger-v1.npz", "tagger.npz")
    (tmp_path / "a.conll").write_text("Go O\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "is also an input" in cli(*command.split(), fails=True).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_link_is_followed_and_the_mode_is_kept(cli, tmp_path):
    target, link = tmp_path / "private", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    cli(*TAG, link)
    assert json.loads(target.read_text())["text"] == "Go"
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)


def test_a_pipe_is_written_to(cli, tmp_path):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cli(*TAG, "pipe")
    with open(reader) as lines:
        assert json.loads(lines.read())["text"] == "Go"
    assert (tmp_path / "pipe").is_fifo()


def test_the_name_tells_the_format(cli):
    assert json.loads(cli(*TAG, "-").stdout)["text"] == "Go"
    cli(*TAG, "a.iob")
    assert bubs.read_conll("a.iob")[0] == [["Go"]]
    assert ".jsonl or .conll" in cli(*TAG, "a.csv", fails=True).stderr
    assert "not be compressed" in cli(*TAG, "a.gz", "--to", "jsonl", fails=True).stderr
    plot = ["plot", "--model", TAG[1], "--text", "a b c", "-o", "a.png"]
    assert ".html" in cli(*plot, fails=True).stderr
