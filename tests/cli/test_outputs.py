import json
import os
import shutil

import numpy as np
import pytest

import bubs
from tests.support import PAIR, STORED

TAG = ["tag", STORED / "tagger-v1.npz", "--text", "Go", "-o"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files(tmp_path, pair_file):
    """Make models of each kind and some text, and return a function that reads them all."""
    for folder in ("folder", "texts", os.environ["BUBS_CACHE"]):
        os.mkdir(folder)
    shutil.copy(STORED / "tagger-v1.npz", "tagger.npz")
    shutil.copy(PAIR[0], "flair.npz")
    shutil.copy(pair_file, "folder/model.npz")
    shutil.copy(pair_file, os.environ["BUBS_CACHE"] + "/de.npz")
    shapes = {"char_embed_weights": (275, 2)}  # In 0.1.0's layout, with two units.
    for source in ("input", "hidden"):
        shapes |= {f"weight_{source}_to_hidden": (8, 2), f"bias_{source}_to_hidden": 8}
    sides = "forward", "back"
    np.savez(
        "old.npz", **{f"{key}_{side}": np.ones(shapes[key]) for key in shapes for side in sides}
    )
    assert bubs.load_language_model("old.npz").dim == 4
    os.symlink("old.npz", "link.npz")
    for name in ("a.conll", "words.txt", "texts/b.jsonl"):
        (tmp_path / name).write_text("Go O\n")
    return lambda: {path: path.read_bytes() for path in tmp_path.glob("**/*.*")}


@pytest.mark.parametrize(
    "command",
    [
        "tag tagger.npz a.conll -o ./a.conll",
        "tag tagger.npz a.conll --to jsonl -o tagger.npz",
        "plot --model tagger.npz a.conll -o a.conll",
        "train-tagger --model tagger.npz --train a.conll --dev a.conll -o a.conll",
        "convert tagger.npz --to npz -o tagger.npz",
        "convert folder --to npz -o folder/model.npz",
        "convert folder --to flair -o folder",
        "embed --model old.npz --text Hi -o old.npz",
        "embed --model old.npz --text Hi -o old.npz/.",
        "tag tagger.npz a.conll -o absent/../a.conll",
        "convert tagger.npz --to npz -o absent/../tagger.npz",
        "embed --model tagger.npz --model old.npz --text Hi -o link.npz",
        "embed --model folder --text Hi -o folder/model.npz",
        "embed --model de --text Hi -o {cache}/de.npz",
        "embed --text Hi -o old.npz",
        "tag tagger.npz texts -o texts/b.jsonl",
        "train-tagger --model old.npz --train a.conll -o old.npz",
        "train-tagger --start-from tagger.npz --train a.conll -o tagger.npz",
        "train-tagger --model old.npz --train texts -o texts/b.jsonl",
        "train-tagger --model old.npz --train a.conll --word-vectors words.txt -o words.txt",
        "train-lm a.conll --model folder -o folder",
    ],
)
def test_an_input_is_never_the_output(cli, files, monkeypatch, command):
    monkeypatch.setenv("BUBS_MODEL", "old.npz")
    before, arguments = files(), command.format(cache=os.environ["BUBS_CACHE"]).split()
    assert "is also an input" in cli(*arguments, fails=True).stderr
    assert files() == before


@pytest.mark.parametrize("model", ["old.npz", "tagger.npz", "folder/model.npz", "flair.npz"])
def test_no_model_is_replaced_by_other_data(cli, files, pair_file, model):
    before = files()
    for command in (["embed", "--model", pair_file, "--text", "Hi", "-o"], TAG):
        assert "holds a model" in cli(*command, model, fails=True).stderr
    assert files() == before


@pytest.mark.parametrize("content", ["", " \n\n"])
@pytest.mark.parametrize(
    "command",
    [
        "tag tagger.npz empty.txt -o old.jsonl",
        "tag tagger.npz empty.txt --format document -o old.csv",
        "tag tagger.npz - -o old.html",
        "embed --model tagger.npz empty.txt -o old.npz",
        "embed --model tagger.npz empty.txt --format document --pooling mean -o old.npz",
    ],
)
def test_an_input_without_text_is_reported_and_replaces_nothing(cli, tmp_path, command, content):
    shutil.copy(STORED / "tagger-v1.npz", "tagger.npz")
    (tmp_path / "empty.txt").write_text(content)
    output = tmp_path / command.split()[-1]
    assert "holds no text" in cli(*command.split(), stdin=content).stderr
    output.write_text("An earlier result")
    assert "is kept" in cli(*command.split(), stdin=content, fails=True).stderr
    assert output.read_text() == "An earlier result"


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(cli, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    shutil.copy(STORED / "tagger-v1.npz", home / "t.npz")
    (home / "a.conll").write_text("Go O\n")
    cli("tag", "~/t.npz", "~/a.conll", "--output=~/b.jsonl")
    cli("evaluate", "~/t.npz", "~/a.conll", "--output=~/c.json")
    cli("embed", "--model=~/t.npz", "~/a.conll", "--output=~/shards/")
    cli("convert", "~/t.npz", "--to=flair", "--output=~/flair")
    assert {"b.jsonl", "c.json", "shards", "flair"} < set(os.listdir(home))
    assert os.listdir(tmp_path) == ["home"]
    refused = cli("tag", "~/t.npz", home / "a.conll", "--output=~/a.conll", fails=True)
    assert "is also an input" in refused.stderr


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
    assert ".jsonl, .conll, .csv or .html" in cli(*TAG, "a.xml", fails=True).stderr
    assert "not be compressed" in cli(*TAG, "a.gz", "--to", "jsonl", fails=True).stderr
    plot = ["plot", "--model", TAG[1], "--text", "a b c", "-o", "a.png"]
    assert ".html" in cli(*plot, fails=True).stderr
