"""Steering a tagger's training."""

import threading
import tracemalloc
from dataclasses import replace

import keras
import numpy as np
import pytest

import bubs
from bubs.models.parts import Linear
from bubs.models.records import LanguageModel
from bubs.tagging.training import run as training
from bubs.tags.sequences import well_formed
from bubs.text.codes import Alphabet
from tests.support import PAIR, flair_file, random_pair, run_python
from tests.tagging.conftest import SETTINGS

ROWS = [["Anna", "left", "Paris", "."], ["Mia", "likes", "Lego", "."]]


def test_a_tagger_named_as_the_model_gets_a_warning(tagger, data, tmp_path):
    tagger.save(tmp_path / "ner.npz")
    with pytest.warns(bubs.BubsWarning, match="start_from"):
        bubs.Tagger.train(
            data / "train.conll", model=tmp_path / "ner.npz", **SETTINGS | {"epochs": 1}
        )


def test_it_keeps_what_it_knew_and_takes_new_tags(tagger, data):
    old = bubs.read_conll(data / "train.conll")
    new = ROWS * 8, [["B-PER", "O", "B-LOC", "O"], ["B-PER", "O", "B-TOY", "O"]] * 8
    once = bubs.Tagger.train(new, new, start_from=tagger, epochs=1, verbose=False)
    assert once.evaluate(old).f1 == tagger.evaluate(old).f1 == 1
    options = {"epochs": 30, "learning_rate": 0.01, "verbose": False}
    assert bubs.Tagger.train([*new], new, start_from=once, **options).tag_tokens(ROWS) == new[1][:2]


@pytest.mark.parametrize("kind", ["crf-wordemb", "gru-2layer", "single-nornn"])
def test_flairs_tagger_is_where_training_starts(kind):
    start = bubs.Tagger.load(flair_file(f"tagger-{kind}"))
    data = ROWS, [["S-PER", "O", "S-LOC", "O"]] * 2
    options = {"epochs": 1, "learning_rate": 1e-9, "verbose": False}
    found = bubs.Tagger.train(data, data, start_from=flair_file(f"tagger-{kind}"), **options)
    for ours, theirs in zip(found.predict(ROWS), start.predict(ROWS), strict=True):
        assert ours == (theirs[0], pytest.approx(theirs[1], abs=1e-4))


def test_patience_callbacks_history_and_several_files_without_dev(data, tmp_path):
    (tmp_path / "more.jsonl").write_text(
        '{"text": "Ida saw Rome.", "label": [[0, 3, "PER"], [8, 12, "LOC"]]}'
    )
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: seen.append(logs["dev_f1"]))
    options = SETTINGS | {"epochs": 40, "patience": 2, "callbacks": [watch]}
    tagger = bubs.Tagger.train(
        [data / "train.conll", tmp_path / "more.jsonl"], model=PAIR, **options
    )
    assert [epoch["dev_f1"] for epoch in tagger.history] == seen
    assert len(seen) == seen.index(max(seen)) + 3 < 40
    assert tagger.history[0]["loss"] > tagger.history[-1]["loss"]


@pytest.mark.parametrize("has_old_file", [False, True])
def test_an_interrupted_command_keeps_its_best_epoch_and_replaces_nothing(
    cli, tagger, data, tmp_path, monkeypatch, has_old_file
):
    def interrupt(_, message):
        if message.startswith("epoch 1/"):
            raise KeyboardInterrupt

    tagger.save(start := tmp_path / "start.npz")
    output = best = tmp_path / "new.npz"
    if has_old_file:
        output.write_bytes(start.read_bytes())
        best = tmp_path / "new.unfinished.npz"
    train = data / "train.conll"
    with monkeypatch.context() as patch:
        patch.setattr(training.Training, "_say", interrupt)
        stopped = cli(
            "train-tagger", "--train", train, "--start-from", start, "-o", output, fails=True
        )
    assert f"{best} holds the best epoch" in stopped.stderr
    assert bubs.Tagger.load(best).evaluate(train).f1 == 1
    if has_old_file:
        assert output.read_bytes() == start.read_bytes()
        cli("train-tagger", "--train", train, "--start-from", best, "--epochs", 2, "-o", output)
        assert len(bubs.Tagger.load(output).history) == 2
        assert set(tmp_path.iterdir()) == {start, output, best}


def test_the_tagger_to_start_from_and_the_data_are_never_the_output(tagger, data, tmp_path):
    tagger.save(path := tmp_path / "a.npz")
    before, train = path.read_bytes(), data / "train.conll"
    for output in (path, train):
        with pytest.raises(ValueError, match="also an input"):
            bubs.Tagger.train(train, start_from=path, save_to=output)
    assert path.read_bytes() == before


def test_a_callback_of_ones_own_sets_the_rate(tagger, data):
    class Freeze(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.model.optimizer.learning_rate = 0.0
            kernels.append(self.model.get_weights()[0])

    kernels = []
    options = {"callbacks": [Freeze()], "epochs": 2, "verbose": False}
    bubs.Tagger.train(data / "train.conll", start_from=tagger, **options)
    np.testing.assert_array_equal(*kernels)


def test_a_tagger_that_got_worse_is_reported(tagger, data):
    wrong, stop = (ROWS * 8, [["O", "B-PER", "O", "B-PER"]] * 16), keras.callbacks.TerminateOnNaN()
    options = {"epochs": 1, "learning_rate": 1, "batch_size": 2, "verbose": False}
    with pytest.warns(bubs.BubsWarning, match="began with 100.00"):
        bubs.Tagger.train(wrong, data / "train.conll", start_from=tagger, callbacks=stop, **options)


def test_a_callback_can_set_the_rate_and_stop_the_run(tagger, data):
    frozen = keras.callbacks.LearningRateScheduler(lambda *_: 0.0)
    stop = keras.callbacks.EarlyStopping("dev_f1", mode="max", patience=1)
    found = bubs.Tagger.train(
        data / "train.conll", start_from=tagger, callbacks=[frozen, stop], verbose=False
    )
    assert len(found.history) == 2
    np.testing.assert_array_equal(found.model.head.scores.kernel, tagger.model.head.scores.kernel)


def test_bare_b_i_and_o_score_as_typed_tags_do_and_come_back_as_they_are(data):
    sentences, tags = bubs.read_conll(data / "train.conll")
    histories = []
    for kind in ("-Disease", ""):
        pair = (
            sentences,
            [[tag if tag == "O" else tag[0] + kind for tag in row] for row in well_formed(tags)],
        )
        tagger = bubs.Tagger.train(pair, pair, PAIR, **SETTINGS)
        histories.append(tagger.history)
    assert histories[0] == histories[1] and histories[0][-1]["dev_f1"] > 0.9
    assert tagger.tag_tokens([["Tom", "Reed", "left", "Oslo", "."]]) == [["B", "I", "O", "B", "O"]]


def test_the_column_several_tables_and_the_history(data, tmp_path):
    (tmp_path / "a.conll").write_text("Anna NNP B-PER\nleft VBD O\n")
    options = SETTINGS | {"tag_column": 1, "word_vectors": [data / "words.txt"] * 2}
    tagger = bubs.Tagger.train(tmp_path / "a.conll", tmp_path / "a.conll", PAIR, **options)
    assert (tagger.tags, len(tagger.model.embeddings)) == (("NNP", "VBD"), 4)
    tagger.save(tmp_path / "a.npz")
    assert bubs.Tagger.load(tmp_path / "a.npz").history == tagger.history != []


def test_a_tagger_of_characters_tags_raw_text(tagger):
    pair = [list("李明住在北京。")] * 9, ["B-PER I-PER O O B-LOC I-LOC O".split()] * 9
    model = random_pair(units=16, alphabet=Alphabet(("<unk>", *" \n李明住在北京。")))
    chinese = bubs.Tagger.train(pair, pair, model, **SETTINGS | {"epochs": 20})
    assert [span.text for span in chinese.tag("李明住在北京。")] == ["李明", "北京"]
    with pytest.warns(bubs.BubsWarning, match="needs spaces"):
        tagger.tag("Anna wrote 李明住在北京。")


def test_one_thread_means_one_and_any_number_gives_the_same(data, monkeypatch):
    train = data / "train.conll"
    expected = bubs.Tagger.train(train, train, PAIR, threads=3, fine_tune=True, **SETTINGS).history
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("It started a thread."))
    assert (
        bubs.Tagger.train(train, train, PAIR, threads=1, fine_tune=True, **SETTINGS).history
        == expected
    )


def test_training_imports_no_framework(data, pair_file):
    code = """import sys, bubs
bubs.Tagger.train(sys.argv[1], model=sys.argv[2], epochs=1)
print("keras" in sys.modules)"""
    assert run_python("-c", code, data / "train.conll", pair_file).stdout.strip() == "False"


def test_fine_tuning_changes_only_its_own_copy_of_the_model(data):
    model, train = bubs.load_language_model(PAIR), data / "train.conll"
    tuned = bubs.Tagger.train(
        train, train, model, fine_tune=True, word_vectors=data / "words.txt", **SETTINGS
    )
    assert tuned.evaluate(train).f1 == tuned.history[-1]["dev_f1"] == 1
    for own, given, stored in zip(
        tuned.model.embeddings, model.parts, bubs.load_language_model(PAIR).parts, strict=False
    ):
        assert own.identity != given.identity == stored.identity


def peak_of_training(copies, **options):
    tags = options.pop("tags", ["B-PER", "O", "B-LOC", "O"])
    many = [ROWS[0]] * copies, [tags] * copies
    tracemalloc.start()
    tagger = bubs.Tagger.train(
        many, ([ROWS[0]], [tags]), epochs=1, batch_size=256, verbose=False, **options
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return tagger, peak


@pytest.mark.slow
def test_memory_holds_the_vectors_once_and_not_at_all_when_fine_tuning():
    parts = [
        replace(part, projection=Linear(np.ones((8, 512), "f"), np.zeros(512, "f")), decoder=None)
        for part in random_pair().parts
    ]
    options = {"model": LanguageModel("wide", tuple(parts)), "hidden_size": 4, "projection_size": 4}
    vectors = 6000 * 4 * 1024 * 4
    tagger, new = peak_of_training(6000, **options)
    assert (
        peak_of_training(6000, start_from=tagger, keep_types=False, tags=["B-TOY", "O", "O", "O"])[
            1
        ]
        < 1.1 * new
        < 1.7 * vectors
    )
    small, large = (peak_of_training(each, fine_tune=True, **options)[1] for each in (4200, 6000))
    assert large < 1.05 * small


def test_data_without_spans_replaces_no_tagger(tagger, tmp_path):
    tagger.save(path := tmp_path / "a.npz")
    before = path.read_bytes()
    with pytest.warns(bubs.BubsWarning), pytest.raises(bubs.BubsError, match="kept as it was"):
        bubs.Tagger.train((ROWS, [["O"] * 4] * 2), model=PAIR, save_to=path)
    assert path.read_bytes() == before
