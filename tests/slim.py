"""Use the slim install as its users do. `make test-slim` runs this in it, where pytest is not."""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import bubs

ROOT = Path(__file__).resolve().parent.parent
TEXT = "Anna went to Paris."
MODEL = "--model=bubs-en-small"


def command(*arguments, fails=False):
    done = subprocess.run(
        [Path(sys.executable).with_name("bubs"), *arguments], capture_output=True, text=True
    )
    assert (done.returncode != 0) == fails and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def check_the_environment():
    assert Path(bubs.__file__).is_relative_to(sys.prefix), bubs.__file__
    assert [name for name in ("keras", "tensorflow", "nltk", "torch") if find_spec(name)] == []


def check_tagging():
    tagger = bubs.Tagger.load("bubs-ner", compute_type="int8")  # It needs the kernels.
    assert [(span.text, span.label) for span in tagger.tag(TEXT)] == [
        ("Anna", "PER"),
        ("Paris", "LOC"),
    ]


def check_training():
    Path("train.conll").write_text("Add O\nsalt B-FOOD\n. O\n\nCut O\nleeks B-FOOD\n. O\n\n" * 20)
    data = "--train=train.conll", "--dev=train.conll"
    command("train-tagger", MODEL, *data, "--epochs=8", "--batch-size=8", "-o", "food.npz")
    assert bubs.Tagger.load("food.npz").evaluate("train.conll").f1 == 1


def check_embedding():
    command("embed", MODEL, "--text", TEXT, "-o", "vectors.npz")
    assert bubs.read_vectors("vectors.npz").vectors.shape == (5, 768)


def check_the_advice_of_commands():
    keras_file = ROOT / "tests/data/stored/layers-v1.keras"
    for library, *arguments in [
        ("keras", "train-lm", ROOT / "README.md", "-o", "model"),
        ("keras", "convert", "bubs-ner", "--to=savedmodel", "-o", "saved"),
        ("keras", "tag", keras_file, "--text", TEXT),
        ("nltk", "embed", MODEL, "--tokenizer=nltk", "--text", TEXT),
    ]:
        assert f"pip install {library}" in command(*arguments, fails=True), arguments


def check_the_advice_in_python():
    tagger = bubs.Tagger.load("bubs-ner")
    for call in [
        lambda: bubs.ContextualizedEmbedding,
        lambda: bubs.train_language_model,
        lambda: import_module("bubs.helpers"),
        lambda: import_module("bubs.metrics"),
        tagger.to_keras,
    ]:
        try:
            call()
        except bubs.BubsError as error:
            assert "pip install keras" in str(error), error
        else:
            raise AssertionError(f"{call} gave no error")


if __name__ == "__main__":
    os.environ["BUBS_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        check_the_environment()
        check_tagging()
        check_training()
        check_embedding()
        check_the_advice_of_commands()
        check_the_advice_in_python()
    print("The slim install tags, trains and embeds.")
