"""Paths, tiny models and small tools that tests share."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from bubs.models.parts import CharacterModel
from bubs.models.records import LanguageModel
from bubs.text.codes import Reading, common_alphabet

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
FLAIR = ROOT / "tests/data/flair"
STORED = ROOT / "tests/data/stored"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared folder")

SENTENCES = [
    ["Tolls", "rose", "."],
    ["After", "a", "long", "and", "rather", "bitter", "debate", ",", "tolls", "rose", "again", "."],
    ["Zoë", "paid", "€5", "for", "寿司"],
    ["Tolls", "rose", "."],
    ["Tolls", "fell"],
    ["a"],
]


def flair_file(name):
    return FLAIR / f"flair0.15.1-torch2.13.0-{name}.pt"


PAIR = [flair_file("lm-forward"), flair_file("lm-backward")]


def flair_cases(kind):
    """List `(file, what Flair was given, what it returned)` for language models or taggers."""
    cases = {}
    for folder in (SHARED / "flair-files/made", FLAIR):
        index = folder / "index.json"
        for entry in json.loads(index.read_text()) if index.exists() else []:
            arrays, facts = (folder / name for name in entry["expected"])
            if f"-{kind}-" in entry["file"] and "untokenized" not in facts.name:
                label = entry["file"] + "".join(facts.suffixes[-2:-1])
                cases[label] = folder / entry["file"], facts, arrays
    real = SHARED / "flair-files/real/gpu-save-2019.pt"
    if kind == "lm" and real.exists():
        cases[real.name] = real, real.with_suffix(".json"), real.with_suffix(".npz")
    return [
        pytest.param(file, json.loads(facts.read_text()), dict(np.load(arrays)), id=label)
        for label, (file, facts, arrays) in cases.items()
    ]


def random_part(is_forward=True, units=8, layers=1, seed=0, alphabet=None):
    rng = np.random.default_rng([seed, is_forward])
    alphabet = alphabet or common_alphabet()
    shapes = {"embedding": (len(alphabet), 6)}
    for index in range(layers):
        shapes[f"layer{index}.kernel"] = (units if index else 6, 4 * units)
        shapes[f"layer{index}.recurrent_kernel"] = (units, 4 * units)
        shapes[f"layer{index}.bias"] = (4 * units,)
    shapes |= {"decoder.kernel": (units, len(alphabet)), "decoder.bias": (len(alphabet),)}
    arrays = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    arrays["embedding"] = rng.normal(size=shapes["embedding"])
    return CharacterModel.from_arrays(Reading(alphabet, is_forward), arrays)


def random_pair(**options):
    return LanguageModel("random", (random_part(True, **options), random_part(False, **options)))


def as_on_a_gpu(is_wanted=True):
    """Make the layers take their portable path, of stock Keras layers."""
    patch = mock.patch("bubs.layers._native.numpy_bridge._is_on_cpu", return_value=False)
    return patch if is_wanted else nullcontext()


def assert_close(found, expected, tolerance=1e-5):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def run_python(*arguments, cwd=None, **environment):
    """Run Python in a fresh process, and return it once it has ended well."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def tagged_text():
    """A small CoNLL file in IOB1."""
    people, places = ["Anna", "Tom Reed", "Mia"], ["Paris", "New York", "Oslo"]
    sentences = (
        [(person, "I-PER"), (verb, "O"), (place, "I-LOC"), (".", "O")]
        for person, verb, place in product(people, ["went to", "left", "saw", "likes"], places)
    )
    lines = (
        [f"{word} {tag}\n" for words, tag in each for word in words.split()] for each in sentences
    )
    return "\n".join(map("".join, lines))


def shared_texts(pattern):
    """Return the raw sentences of some shared corpora, or skip the test without them."""
    paths = sorted(SHARED.glob(f"corpora/eval/{pattern}")) or pytest.skip("needs the shared folder")
    lines = (line for path in paths for line in path.read_text("utf-8").split("\n"))
    return [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
