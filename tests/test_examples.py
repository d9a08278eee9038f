"""The example scripts, and the Python blocks of the manual, run as written."""

import json
import re
import runpy
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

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


@pytest.mark.slow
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


@pytest.fixture(scope="module")
def service():
    """Start the service, and return a function that opens a connection to it."""
    command = [sys.executable, ROOT / "examples/service.py", "bubs-ner", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            port = int(server.stdout.readline().split(b":")[-1])
            yield lambda: closing(HTTPConnection("127.0.0.1", port, timeout=60))
        finally:
            server.kill()


def test_the_service_answers_simultaneous_requests(service):
    together = threading.Barrier(200)

    def ask(number):
        together.wait()
        with service() as connection:
            connection.request("POST", "/", (" " * number + "Zoë Reed went to Paris.").encode())
            spans = json.load(connection.getresponse())
        return [(span["text"], span["label"], span["start"] - number) for span in spans]

    with ThreadPoolExecutor(200) as pool:
        answers = list(pool.map(ask, range(200)))
    assert answers == [[("Zoë Reed", "PER", 0), ("Paris", "LOC", 17)]] * 200


@pytest.mark.parametrize(
    ("body", "length", "status"),
    [
        (b"\xff", "1", 400),
        (b"Anna went to Par", "19", 400),
        (b"", "-1", 411),
        (b"", "1000001", 413),
    ],
)
def test_the_service_refuses_a_bad_body(service, body, length, status):
    with service() as connection:
        connection.request("POST", "/", body, {"Content-Length": length})
        connection.sock.shutdown(socket.SHUT_WR)
        assert connection.getresponse().status == status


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
