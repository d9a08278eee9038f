"""Exports give the engine's numbers in a process that cannot import bubs."""

import re

import numpy as np
import pytest

import bubs
from bubs.export import comparison
from bubs.text.sample import sample_sentences
from tests.support import ROOT, assert_close, flair_file, run_python


@pytest.fixture
def convert_and_run(cli, tmp_path):
    """Export a stack of every kind of model, and run the manual's own code on it."""

    def run(kind, output, heading):
        load = bubs.load_language_model
        model = load([
            load(flair_file("lm-gru"), lower=True),
            load(flair_file("lm-2layer-nout-backward"), with_whitespace=False),
            flair_file("lm-delimiter"),
            flair_file("lm-backward"),
        ])  # fmt: skip
        model.save(tmp_path / "model.npz")
        done = cli("convert", tmp_path / "model.npz", "--to", kind, "-o", tmp_path / output)
        assert "Largest difference" in done.stdout
        sentences = [*sample_sentences(5), [], ["Zoë", "IN", "İstanbul", "寿司", "😀"]]
        section = (ROOT / "docs/deployment.md").read_text().split(f"## {heading}")[1]
        code = re.search(r"(?s)```python\n(.*?)```", section)[1]
        prelude = f"import sys, numpy; sys.modules['bubs'] = None; sentences = {sentences!a}\n"
        run_python("-c", prelude + code + "numpy.save('found', vectors)", cwd=tmp_path)
        found = np.load(tmp_path / "found.npy")
        for row, expected in zip(found, bubs.Embedder(model).embed_tokens(sentences), strict=True):
            assert_close(row[: len(expected)], expected)
            assert not row[len(expected) :].any()

    return run


def test_saved_model(convert_and_run):
    convert_and_run("savedmodel", "served/1", "SavedModel")


@pytest.mark.live
def test_onnx(convert_and_run):
    convert_and_run("onnx", "model.onnx", "ONNX")


@pytest.mark.live
def test_int8_reports_its_error_and_refuses_a_gru(cli, tmp_path, pair_file):
    options = "--to", "onnx", "--compute-type", "int8", "-o", tmp_path / "model.onnx"
    assert "has a GRU" in cli("convert", flair_file("lm-gru"), *options, fails=True).stderr
    assert "mean cosine of 0.99" in cli("convert", pair_file, *options).stdout


def test_a_folder_in_use_is_left_alone(cli, tmp_path, pair_file):
    (tmp_path / "mine").write_text("mine")
    done = cli("convert", pair_file, "--to", "savedmodel", "-o", tmp_path, fails=True)
    assert "in use" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.live
def test_an_export_that_differs_is_not_kept(cli, tmp_path, pair_file, monkeypatch):
    monkeypatch.setattr(comparison, "TOLERANCE", -1)
    done = cli("convert", pair_file, "--to", "onnx", "-o", tmp_path / "model.onnx", fails=True)
    assert "nothing was written" in done.stderr
    assert not list(tmp_path.iterdir())
