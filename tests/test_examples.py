"""The example scripts, and the Python blocks of the manual, run as written."""

import json
import re
import runpy
import subprocess
import sys
from urllib import request

import keras
import pytest

from tests.support import ROOT, run_python, tagged_text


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
    assert "val_span_f1: 1.0" in example("tagger_in_keras.py", "train.conll", pair_file)
    code = """import sys; sys.modules["bubs"] = None
import tensorflow as tf
loaded = tf.saved_model.load("tagger")
found = loaded.serve(tf.constant(["Anna went to  Paris.", ""]))
print(*(found[name][0].numpy().tolist() for name in ("tokens", "tags", "offsets")), sep="\\n")
assert not any(found["tags"][1].numpy()), "Padding has a tag."
"""
    assert run_python("-c", code, cwd=tmp_path).stdout.splitlines() == [
        str(b"Anna went to Paris .".split()),
        str(b"B-PER O O B-LOC O".split()),
        str([[0, 4], [5, 9], [10, 12], [14, 19], [19, 20]]),
    ]


def test_the_service():
    command = [sys.executable, ROOT / "examples/service.py", "bubs-ner", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            opener = request.build_opener(request.ProxyHandler({}))
            spans = json.load(opener.open(address, "Zoë Reed went to Paris.".encode()))
            assert [(span["text"], span["label"]) for span in spans] == [
                ("Zoë Reed", "PER"),
                ("Paris", "LOC"),
            ]
            with pytest.raises(OSError, match="400: Send UTF-8"):
                opener.open(address, b"\xff")
        finally:
            server.kill()


def test_a_text_classifier(example, pair_file):
    frozen, tuned = re.findall(r"loss ([\d.]+)", example("text_classifier.py", pair_file))
    assert float(tuned) < float(frozen) < 0.69


def test_bank(example, tmp_path):
    output = example("bank.py")
    within, across = re.search(r"centred cosines: (\S+) within a sense, (\S+)", output).groups()
    assert float(within) > float(across)
    mostly_money, even = map(int, re.findall(r"river uses: (\d+)% money", output))
    assert mostly_money > even == 50
    assert "[bank]" in (tmp_path / "bank.html").read_text("utf-8")


def test_right(example, tmp_path, pair_file):
    lines = example("right.py", pair_file, 2).splitlines()
    assert all(re.fullmatch(r"\w+, \w+: \d+% of 15 held out", line) for line in lines)
    assert len(lines) == len(list(tmp_path.glob("right-*.html"))) == 6


@pytest.mark.live
def test_vocabulary_reads_bert_without_torch(tmp_path, pair_file):
    code = "import sys, runpy; runpy.run_path(sys.argv.pop(1)); assert 'torch' not in sys.modules"
    done = run_python("-c", code, ROOT / "examples/vocabulary.py", pair_file, 200, cwd=tmp_path)
    assert done.stdout.splitlines()[-1] == "vocabulary-bert-3d-colour.html: (200, 768)"
    assert len(list(tmp_path.glob("*.html"))) == 8
