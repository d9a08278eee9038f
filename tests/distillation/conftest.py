import random

import pytest

from tests.support import random_pair

PEOPLE = ["Anna", "Tom Reed", "Mia", "Omar", "Ida Berg"]
PLACES = ["Paris", "New York", "Oslo", "Lima"]
TYPES = {word: "PER" for name in PEOPLE for word in name.split()}
TYPES |= {word: "LOC" for name in PLACES for word in name.split()}


def sentences(count):
    rng = random.Random(0)
    verbs = ["went to", "left", "saw", "likes"]
    return [
        f"{rng.choice(PEOPLE)} {rng.choice(verbs)} {rng.choice(PLACES)} on day {number} ."
        for number in range(count)
    ]


def gazetteer(rows):
    """A teacher whose tags are bare types."""
    return [[TYPES.get(token, "O") for token in tokens] for tokens in rows]


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("\n".join(sentences(80)))
    return path


@pytest.fixture
def quickly(monkeypatch):
    """Settings for a run of a few steps, with a tiny student."""
    monkeypatch.setattr("bubs.distillation.student._MOST_PASSES", 1)
    return {"model": random_pair(units=16), "verbose": False, "threads": 1}
