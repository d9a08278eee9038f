"""What a student reads besides the teacher's sentences as they are."""

import re

import pytest

import bubs
from bubs.distillation import student


@pytest.fixture
def learned(tmp_path, quickly, monkeypatch):
    """Distil a text, numbered sixty times. Return each form that was read, without its number."""
    forms, real_learn = set(), student.TagObjective.learn

    def learn(objective, vectors, batch, rate):
        tags = objective.head().tags
        for example in batch:
            assert len(example.teacher_vectors) == len(example)
            text = re.sub(r"# \d+", "#", " ".join(example.tokens))
            forms.add((text, " ".join(tags[index] for index in example.probabilities.argmax(1))))
        return real_learn(objective, vectors, batch, rate)

    def distil(text, tags, **options):
        texts = [f"{text} # {number}" for number in range(60)]
        options |= quickly | {"texts": texts}
        bubs.distill(lambda rows: [tags.split()] * len(rows), None, tmp_path / "a", **options)
        return forms

    monkeypatch.setattr(student.TagObjective, "learn", learn)
    monkeypatch.setattr("bubs.distillation.noise.add_noise", lambda tokens, rng: tokens)
    return distil


def test_a_student_of_fine_tokens_also_reads_whole_words(learned, monkeypatch):
    monkeypatch.setattr("bubs.distillation.targets._MARKUP_SHARE", 0)
    tags = "B-PER I-PER I-PER O O B-LOC O O B-LOC B-LOC B-LOC O O"
    assert learned("Anne-Marie 4th Oslo-based Lima/Peru", tags, tokenizer="graph-fine") == {
        ("Anne - Marie 4 th Oslo - based Lima / Peru #", tags),
        ("Anne-Marie 4th Oslo - based Lima / Peru #", "B-PER O B-LOC O O B-LOC B-LOC B-LOC O O"),
    }


def test_markup_goes_around_spans_and_never_into_them(learned, monkeypatch):
    monkeypatch.setattr("bubs.distillation.targets._MARKUP_SHARE", 1)
    monkeypatch.setattr("bubs.distillation.noise._MARKUP", [("<b>", "</b>")])
    forms = learned("Tom Reed left", "B-PER I-PER O O O")
    assert forms >= {
        ("<b> Tom Reed </b> left #", "O B-PER I-PER O O O O"),
        ("Tom Reed <b> left </b> #", "B-PER I-PER O O O O O"),
        ("<b> Tom Reed left # </b>", "O B-PER I-PER O O O O"),
    }
    assert all("Tom Reed" in text and "B-PER I-PER" in tags for text, tags in forms)


def test_a_student_of_plain_tags_gets_no_markup(learned):
    assert learned("Tom left", "NOUN VERB X X") == {("Tom left #", "NOUN VERB X X")}
