"""The example scripts, and the Python blocks of the manual, run as written."""

import re
import runpy
import sys

import keras
import pytest

from tests.support import ROOT, tagged_text


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        keras.utils.set_random_seed(0)
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_demo_tells_two_senses_apart(example):
    rows = [line.split()[2:] for line in example("demo.py").splitlines()[-4:]]
    cosines = [[float(cell) for cell in row] for row in rows]
    across = max(cosines[money][river] for money in (0, 1) for river in (2, 3))
    assert min(cosines[0][1], cosines[2][3]) > across


def test_a_tagger_in_keras(example, tmp_path, pair_file):
    (tmp_path / "train.conll").write_text(tagged_text())
    output = example("tagger_in_keras.py", "train.conll", pair_file, 25)
    assert output.splitlines()[-5:] == ["Anna B-PER", "went O", "to O", "Paris B-LOC", ". O"]


def test_a_text_classifier(example, pair_file):
    frozen, tuned = re.findall(r"loss ([\d.]+)", example("text_classifier.py", pair_file))
    assert float(tuned) < float(frozen) < 0.69


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.conll").write_text(tagged_text())
    (tmp_path / "dev.conll").write_text(tagged_text())
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", page.read_text()))
    names = {}
    exec(compile(code, str(page), "exec"), names)
    assert {"bubs", "layer"} & set(names)
