"""The guard of outputs, from Python. tests/cli/test_outputs.py has the commands."""

import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import bubs
from bubs.models.flair.language_model import write_character_model
from tests.support import PAIR, STORED, random_pair

CONLL = "Zoë B-PER\nleft O\n\n"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tagger():
    return bubs.Tagger.load(STORED / "tagger-v1.npz")


def test_a_tilde_is_the_home_folder(tagger, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    (home / "a.conll").write_text(CONLL, "utf-8")
    (home / "words.txt").write_text("a 1 2\nb 3 4\n")

    tagger.save("~/t.npz")
    assert bubs.Tagger.load("~/t.npz").tags == tagger.tags
    model = bubs.load_language_model("~/t.npz")
    model.save("~/m.npz")
    model.save_flair("~/flair")
    assert bubs.load_language_model(["~/m.npz", "~/flair"]).dim == 2 * model.dim
    assert bubs.read_conll("~/a.conll")[0] == [["Zoë", "left"]]
    assert bubs.read_word_vectors("~/words.txt").dim == 2
    tagger.evaluate("~/a.conll").save("~/report.json")
    assert (home / "report.json").exists()
    assert os.listdir(tmp_path) == ["home"]


def test_a_name_that_only_starts_with_a_tilde_is_a_name(tagger, tmp_path):
    tagger.save("~$t.npz")
    assert os.listdir(tmp_path) == ["~$t.npz"]
    assert bubs.Tagger.load("~$t.npz").tags == tagger.tags


@pytest.mark.parametrize("name", ["t.keras", "t.H5", "t.onnx"])
def test_a_name_of_another_format_is_refused(tagger, tmp_path, name):
    for model in (tagger, bubs.load_language_model(PAIR)):
        with pytest.raises(ValueError, match=r"name it \.npz"):
            model.save(name)
    assert os.listdir(tmp_path) == []


def test_a_tagger_that_was_saved_under_such_a_name_opens(tagger):
    shutil.copy(STORED / "tagger-v1.npz", "t.keras")
    assert bubs.Tagger.load("t.keras").tags == tagger.tags


def test_a_model_replaces_only_one_of_its_kind(tagger, tmp_path):
    model = bubs.load_language_model(PAIR)
    for _ in range(2):
        tagger.save("tagger.npz")
        model.save("model.npz")
        model.save_flair("flair")
    os.mkdir("taken")
    tagger.save("taken/backward.pt")
    tagger.save("tagger.json")
    (tmp_path / "train.conll").write_text(CONLL, "utf-8")
    report = tagger.evaluate("train.conll")
    before = {path: path.read_bytes() for path in tmp_path.glob("**/*.*")}

    for save, name in [
        (model.save, "tagger.npz"),
        (model.save, "flair/forward.pt"),
        (model.save_flair, "taken"),
        (tagger.save, "model.npz"),
        (tagger.save, "train.conll"),
        (report.save, "tagger.json"),
    ]:
        with pytest.raises(FileExistsError, match="Name another output"):
            save(name)
    assert {path: path.read_bytes() for path in tmp_path.glob("**/*.*")} == before


@pytest.mark.parametrize(
    "write",
    [
        lambda file: np.savez(file, np.eye(2)),
        lambda file: np.savez_compressed(file, vectors=np.eye(2)),
        lambda file: np.savez(file, header=["word", "count"], rows=np.eye(2)),
        lambda file: np.save(file, np.eye(2)),
    ],
    ids=["savez", "compressed", "with a header", "save"],
)
def test_a_model_replaces_no_arrays(tagger, tmp_path, write):
    path = tmp_path / "vec.npz"
    with path.open("wb") as file:
        write(file)
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="holds data, not a model"):
        tagger.save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored.replace(b'{"kind"', b"???????"),
        lambda stored: b"heXder.npy".join(stored.rsplit(b"header.npy", 1)),
    ],
    ids=["empty", "cut short", "in the header", "in the list of members"],
)
def test_a_damaged_model_is_replaced(tagger, tmp_path, damage):
    path = tmp_path / "t.npz"
    tagger.save(path)
    path.write_bytes(damage(path.read_bytes()))
    tagger.save(path)
    assert bubs.Tagger.load(path).tags == tagger.tags


def test_a_write_that_fails_leaves_the_earlier_file(tagger, tmp_path, monkeypatch):
    def fail(file, **_):
        file.write(b"PK")
        raise KeyboardInterrupt

    tagger.save("t.npz")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(KeyboardInterrupt):
        tagger.save("t.npz")
    assert os.listdir(tmp_path) == ["t.npz"]
    assert bubs.Tagger.load("t.npz").tags == tagger.tags


def test_a_folder_of_flairs_files_never_mixes_two_models(monkeypatch):
    def write_only_forward(part, path):
        if not part.reading.is_forward:
            raise KeyboardInterrupt
        write_character_model(part, path)

    earlier = bubs.load_language_model(PAIR)
    earlier.save_flair("flair")
    monkeypatch.setattr("bubs.models.records.write_character_model", write_only_forward)
    with pytest.raises(KeyboardInterrupt):
        random_pair().save_flair("flair")
    assert sorted(os.listdir("flair")) == ["backward.pt", "forward.pt"]
    assert bubs.load_language_model("flair").fingerprint == earlier.fingerprint


def test_a_language_model_is_not_trained_over_its_start(tmp_path):
    bubs.load_language_model(PAIR).save("start/model.npz")
    (tmp_path / "a.txt").write_text("Some text.\n")
    with pytest.raises(ValueError, match="is also an input"):
        bubs.train_language_model("a.txt", "start", start_from="start")


def test_a_map_replaces_no_model(tagger):
    tagger.save("t.npz")
    with pytest.raises(FileExistsError, match="holds a model"):
        bubs.explore.write_page(bubs.explore.plot(np.eye(3)), "t.npz")


def test_the_extraction_script_keeps_its_inputs(tmp_path):
    from extracting_model_weights import main

    forward, backward = (shutil.copy(path, tmp_path) for path in PAIR)
    result = CliRunner().invoke(main, ["--forward", forward, "--backward", backward, "-o", forward])
    assert result.exit_code == 2
    assert "is also an input" in result.output
