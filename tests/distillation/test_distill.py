"""Distilling from a function, which needs no other library."""

import json
import pickle
import sys
import tracemalloc
from contextlib import nullcontext

import pytest

import bubs
from bubs.distillation import student
from bubs.errors import InputFileError, MissingExtraError, TrainingError
from tests.distillation.conftest import gazetteer, sentences
from tests.support import random_pair, run_python


class Counting:
    """The gazetteer, which remembers what it was asked and can fail in a later call."""

    def __init__(self, calls=1000):
        self.asked, self.calls = [], calls

    def __call__(self, rows):
        self.calls -= 1
        if self.calls < 0:
            raise KeyboardInterrupt
        self.asked += map(tuple, rows)
        return gazetteer(rows)


def test_a_student_learns_its_teachers_tags_and_the_folder_names_both_models(text, tmp_path):
    start, folder = random_pair(units=32), tmp_path / "mine"
    result = bubs.distill(gazetteer, text, folder, model=start, verbose=False)
    assert result.agreement.f1 == 1 and set(result.agreement.by_type) == {"PER", "LOC"}
    spans = bubs.Tagger.load(folder).tag("Ida Berg saw New York on day 3.")
    assert [(span.text, span.label) for span in spans] == [("Ida Berg", "PER"), ("New York", "LOC")]
    model = bubs.load_language_model(folder)
    assert model.fingerprint == result.model.fingerprint != start.fingerprint
    assert start.fingerprint == random_pair(units=32).fingerprint
    assert all(part.decoder for part in model.parts)  # So `train-lm` can adapt it.
    assert "PER" in str(result) and "tokens a second" in str(result)
    assert pickle.loads(pickle.dumps(result)).agreement == result.agreement
    # The folder may be shared, so it holds none of the text.
    assert {path.name for path in folder.iterdir()} == {"language-model.npz", "tagger.npz"}


@pytest.mark.parametrize(
    "tags",
    [
        "B-PER I-PER O B-LOC B-LOC",
        "I-PER I-PER O I-LOC B-LOC",
        "B-PER E-PER O S-LOC S-LOC",
        "B-PER L-PER O U-LOC U-LOC",
        "I-PER E-PER O E-LOC E-LOC",
    ],
)
def test_every_scheme_teaches_the_same_spans(tags, tmp_path, quickly):
    texts = [f"Tom Reed saw Oslo n{number}" for number in range(40)]
    result = bubs.distill(
        lambda rows: [tags.split()] * len(rows), None, tmp_path / "a", texts=texts, **quickly
    )
    assert result.agreement.gold[0] == ["B-PER", "I-PER", "O", "B-LOC", "B-LOC"]


def test_plain_tags_stay_plain(text, tmp_path, quickly):
    def teacher(rows):
        return [["NUM" if token.isdigit() else "NOUN" for token in row] for row in rows]

    assert bubs.distill(teacher, text, tmp_path / "a", **quickly).tagger.tags == ("NOUN", "NUM")


def test_a_stopped_run_does_not_ask_the_teacher_again(text, tmp_path, quickly):
    first, second, third = Counting(calls=1), Counting(), Counting()
    with pytest.raises(KeyboardInterrupt):
        bubs.distill(first, text, tmp_path / "a", **quickly)
    assert not (tmp_path / "a").exists()
    for teacher in (second, third):
        bubs.distill(teacher, text, tmp_path / "a", **quickly)
    assert first.asked and not third.asked
    assert sorted(first.asked + second.asked) == sorted(tuple(s.split()) for s in sentences(80))


def test_a_run_that_stops_while_learning_keeps_the_old_result_and_goes_on(
    text, tmp_path, quickly, monkeypatch, capsys
):
    old = bubs.distill(gazetteer, text, tmp_path / "a", **quickly).model.fingerprint
    real_train = student.train

    def two_steps(*arguments):
        losses = real_train(*arguments)
        yield from (next(losses), next(losses))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(student, "_SECONDS_PER_CHECKPOINT", 0)
        patch.setattr(student, "train", two_steps)
        bubs.distill(gazetteer, text, tmp_path / "a", seed=1, **quickly)
    assert bubs.load_language_model(tmp_path / "a").fingerprint == old
    bubs.distill(gazetteer, text, tmp_path / "a", seed=1, **quickly | {"verbose": True})
    assert "The student goes on from" in capsys.readouterr().err


def test_outputs_of_another_text_or_teacher_are_never_used(text, tmp_path, quickly):
    bubs.distill(gazetteer, text, tmp_path / "a", **quickly)
    with pytest.raises(TrainingError, match="another teacher"):
        bubs.distill(Counting(), text, tmp_path / "a", **quickly)
    for number, teacher in enumerate(
        [
            lambda rows: [["X" if word.istitle() else "O" for word in row] for row in rows],
            lambda rows: [["X" if word.isdigit() else "O" for word in row] for row in rows],
        ]
    ):
        with pytest.raises(TrainingError, match="another teacher") if number else nullcontext():
            bubs.distill(teacher, text, tmp_path / "b", **quickly)
    with pytest.raises(TrainingError, match="another text"):
        bubs.distill(gazetteer, text, tmp_path / "a", texts=["More."], **quickly)


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (lambda rows: [["O"]] * len(rows), "gave 1 tags for the"),
        (lambda rows: gazetteer(rows)[1:], "gave 31 for 32 sentences"),
        (lambda rows: [[0] * len(row) for row in rows], "one tag is 0"),
        (lambda rows: None, "None in place of a list"),
        (lambda rows: [["O"] * len(row) for row in rows], "found no span"),
    ],
)
def test_a_faulty_teacher_is_named(teacher, message, text, tmp_path, quickly):
    with pytest.raises(TrainingError, match=message):
        bubs.distill(teacher, text, tmp_path / "a", **quickly)


def test_bad_input_is_refused_before_the_teacher_is_asked(text, tmp_path, quickly):
    never, output = Counting(calls=0), tmp_path / "a"
    with pytest.raises(TrainingError, match="too little text: 1 different"):
        bubs.distill(never, None, output, texts=["Anna left."] * 99, **quickly)
    with pytest.raises(InputFileError, match="texts="):
        bubs.distill(never, ["Anna left."], output, **quickly)
    with pytest.raises(ValueError, match="also an input"):
        bubs.distill(never, tmp_path, tmp_path, **quickly)
    with pytest.raises(FileExistsError, match="in use"):
        bubs.distill(never, text, tmp_path, **quickly)
    with pytest.raises(FileExistsError, match="in use"):
        bubs.distill(never, text, output, work=tmp_path, **quickly)
    assert list(tmp_path.iterdir()) == [text]


def test_a_folder_of_tables_is_read_without_the_runs_own_files(tmp_path, quickly):
    rows = (json.dumps({"body": sentence}) for sentence in sentences(40))
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    for _ in range(2):
        result = bubs.distill(gazetteer, tmp_path, tmp_path / "out", column="body", **quickly)
    assert result.tokens == len(" ".join(sentences(40)).split())


def test_a_tagger_as_the_student_gives_its_head(text, tmp_path, quickly, monkeypatch):
    first = bubs.distill(gazetteer, text, tmp_path / "a", **quickly)
    monkeypatch.setattr(student, "_HEAD_RATE", 0)
    second = bubs.distill(gazetteer, text, tmp_path / "b", **quickly | {"model": first.folder})
    assert (second.tagger.model.head.scores.kernel == first.tagger.model.head.scores.kernel).all()


def test_memory_does_not_grow_with_the_text(tmp_path, quickly, monkeypatch):
    monkeypatch.setattr("bubs.distillation.teaching._MOST_SENTENCES", 32)
    monkeypatch.setattr("bubs.distillation.targets._TOKENS_SHUFFLED_TOGETHER", 500)
    monkeypatch.setattr("bubs.distillation.targets._MOST_HELD_OUT", 10)
    monkeypatch.setattr(student, "_SAMPLE_TOKENS", 500)
    monkeypatch.setattr(student, "_SENTENCES_FOR_NAME_TYPES", 100)
    monkeypatch.setattr(student, "_MOST_PASSES", 0.1)
    monkeypatch.setattr(student, "_HIDDEN_SIZE", 16)
    monkeypatch.setattr(student, "_PROJECTION_SIZE", 16)
    peaks = {200: [], 2000: []}
    # A run may pay for imports, or for a new table of Python's interned strings, whose size
    # follows from the tests before. Neither happens twice running, so the lesser peak counts.
    for number, count in enumerate((200, 200, 2000, 2000)):
        (text := tmp_path / f"{count}.txt").write_text("\n".join(sentences(count)))
        tracemalloc.start()
        result = bubs.distill(gazetteer, text, tmp_path / f"{number}", **quickly)
        peaks[count].append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert result.tokens > 14_000 and min(peaks[2000]) - min(peaks[200]) < 500_000


def test_a_missing_extra_is_named(text, tmp_path, monkeypatch, cli):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "bubs.distillation.teachers.hugging_face", False)
    with pytest.raises(MissingExtraError, match=r"\[distill\]"):
        bubs.distill("some/model", text, tmp_path / "a", model=random_pair())
    assert (
        "[distill]" in cli("distill", "some/model", text, "-o", tmp_path / "a", fails=True).stderr
    )


def test_distilling_imports_no_framework(text, tmp_path, pair_file):
    code = """import sys, bubs.distillation.student
teacher = lambda rows: [["X" if token.istitle() else "O" for token in row] for row in rows]
bubs.distillation.student._MOST_PASSES = 1
bubs.distill(teacher, sys.argv[1], sys.argv[2], model=sys.argv[3])
print({"keras", "torch"} & set(sys.modules))"""
    assert run_python("-c", code, text, tmp_path / "a", pair_file).stdout.strip() == "set()"
