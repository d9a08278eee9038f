import csv
import gzip
import random
from dataclasses import replace
from itertools import cycle, islice

import keras
import numpy as np
import pytest
from keras import ops

import bubs
from bubs.engine.verification import plain_vectors
from bubs.errors import TrainingError
from bubs.models.parts import CharacterModel
from bubs.pretraining import backend, optimizer, shuffling
from bubs.pretraining.batches import Batcher
from bubs.pretraining.gradients import loss_and_gradients
from bubs.pretraining.learner import Learner
from bubs.pretraining.lines import Line, Source
from bubs.pretraining.recipe import Schedule
from bubs.pretraining.weights import doubled, zero_linear
from tests.support import PAIR, SENTENCES, assert_close, flair_file, random_part

TINY = bubs.Recipe(hidden_size=16, embedding_size=8, batch_rows=16, batch_steps=8)


@pytest.fixture
def text(tmp_path):
    rng, words = random.Random(0), ["the", "cat", "sat", "on", "a", "mat", "and", "кошка"]
    lines = (" ".join(rng.choices(words, [9] * 7 + [1], k=8)) + " ." for _ in range(600))
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
    return tmp_path / "text.txt"


def train(text, characters=1000, recipe=TINY, **options):
    folder = text.parent / "run"
    return bubs.train_language_model(
        text, folder, max_characters=characters, recipe=recipe, verbose=False, **options
    )


def curve(folder):
    with (folder / "curve.csv").open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def test_a_model_learns_its_text_and_its_alphabet(text):
    packed = text.with_suffix(".txt.gz")
    packed.write_bytes(gzip.compress(text.read_bytes()))
    model = train(packed, 30_000)
    assert model.unknown_share("кошка") == 0 < model.unknown_share("z")
    assert (
        bubs.Embedder(text.parent / "run").bits_per_character(["the cat sat on a mat and a cat ."])
        < 1.6
    ).all()
    points = curve(text.parent / "run")
    assert points[-1]["backward"] < points[0]["backward"] - 1
    assert 30_000 <= points[-1]["characters"] < 30_200


def test_the_command_adapts_a_model_within_its_time(cli, text):
    start = [flair_file("lm-2layer-nout-forward"), PAIR[1]]
    folder = text.parent / "run"
    done = cli(
        "train-lm",
        text,
        "-o",
        folder,
        "--model",
        start[0],
        "--model",
        start[1],
        "--max-minutes",
        0.001,
    )
    assert "held-out bits per character" in done.stderr
    before, after = bubs.load_language_model(start), bubs.load_language_model(folder)
    assert [part.reading for part in after.parts] == [part.reading for part in before.parts]
    assert after.fingerprint != before.fingerprint
    first, _ = curve(folder)
    assert first["characters"] == 0


def test_characters_that_cannot_be_learned_are_named(text):
    text.write_text(text.read_text("utf-8").replace("кошка", "猫 猫"), "utf-8")
    with pytest.warns(bubs.BubsWarning, match="cannot be learned, above all '猫'"):
        train(text, 128, replace(TINY, common_alphabet=True))


def test_a_run_that_fails_keeps_its_checkpoint_and_resumes(text, monkeypatch):
    learn = Learner.learn

    def diverging(self, batch, rate, step):
        return learn(self, batch, np.inf if step == 30 else rate, step)

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="not finite"):
        patch.setattr(Learner, "learn", diverging)
        train(text, 12_800)
    before = curve(text.parent / "run")
    assert np.isfinite(bubs.Embedder(text.parent / "run").embed_texts(["the cat"])).all()
    with pytest.raises(TrainingError, match="Pass `resume=True`"):
        train(text, 12_800)
    with pytest.raises(TrainingError, match="seed was 0 and is now 1"):
        train(text, 12_800, replace(TINY, seed=1), resume=True)
    train(text, 12_800, resume=True)
    after = curve(text.parent / "run")
    assert after[: len(before)] == before
    assert after[len(before)]["forward"] < before[-1]["forward"]
    assert after[-1]["characters"] == 12_800


@pytest.mark.parametrize(
    ("rate", "sign"), [(300, "worse than guessing"), (1e6, "not finite"), (1e38, "not finite")]
)
def test_a_run_that_diverges_is_no_success(text, rate, sign):
    with pytest.raises(TrainingError, match=f"{sign}.* new folder with a lower learning rate"):
        train(text, recipe=replace(TINY, learning_rate=rate))
    assert not (text.parent / "run/model.npz").exists()


def test_a_finished_model_is_replaced_only_by_a_finished_one(text, monkeypatch):
    folder, learn = text.parent / "run", Learner.learn
    train(text, 128)
    finished = bubs.load_language_model(folder).fingerprint

    def interrupted(self, *arguments):
        if (folder / "model.unfinished.npz").exists():
            raise KeyboardInterrupt
        return learn(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "learn", interrupted)
        train(text, 1280, resume=True)
    assert bubs.load_language_model(folder).fingerprint == finished
    assert bubs.load_language_model(folder / "model.unfinished.npz").fingerprint != finished
    train(text, 1280, resume=True)
    assert bubs.load_language_model(folder).fingerprint != finished
    assert not (folder / "model.unfinished.npz").exists()


def test_a_finished_run_says_what_can_be_done_with_it(text, capsys):
    folder, options = text.parent / "run", {"max_characters": 128, "recipe": TINY, "resume": True}
    train(text, 128)
    bubs.train_language_model(text, folder, **options)
    assert "at its limit already" in capsys.readouterr().err
    text.write_text(text.read_text("utf-8") + "\nthe end", "utf-8")
    with pytest.raises(TrainingError, match="the text differs"):
        train(text, resume=True)
    (folder / "checkpoint.npz").unlink()
    with pytest.raises(TrainingError, match=r"no checkpoint.* `start_from="):
        train(text, resume=True)
    with pytest.warns(bubs.BubsWarning, match="Not used: hidden_size, embedding_size"):
        bubs.train_language_model(text, text.parent / "next", folder, **options)


def test_bad_starts_are_named(text):
    with pytest.raises(TrainingError, match="needs a decoder"):
        train(text, start_from=flair_file("lm-no-decoder"))
    with pytest.raises(TrainingError, match="is a GRU"):
        train(text, start_from=flair_file("lm-gru"))
    np.save(text.parent / "targets.npy", np.zeros((5, 3), np.float16))
    with pytest.raises(TrainingError, match=r"5,400 tokens.* 5 rows"):
        train(text, targets={text: text.parent / "targets.npy"})
    for content in ("", "Too little."):
        text.write_text(content)
        with pytest.raises(TrainingError, match="needs 10,000 characters"):
            train(text)


def test_the_stream_covers_all_but_the_held_out_lines_from_any_point(text, monkeypatch):
    monkeypatch.setattr(shuffling, "_SLICE_CHARACTERS", 5000)
    source = shuffling.Corpus([Source(text)], bubs.Recipe(tokenizer=None))
    lines = text.read_text("utf-8").split("\n")
    first_pass = list(islice(source.stream((0, 0)), len(lines) - len(source.held_out)))
    assert sorted([line.text for _, line in first_pass] + source.held_out) == sorted(lines)
    assert list(islice(source.stream(first_pass[200][0]), 9)) == first_pass[201:210]


@pytest.mark.parametrize("is_forward", [True, False])
def test_targets_sit_where_their_tokens_are_read(is_forward):
    reading = random_part(is_forward).reading
    line = Line("aaaaaaa bbbbbbbbb ccccccc", reading.alphabet.encode("abc")[:, None])
    batcher = Batcher(reading, replace(TINY, batch_rows=3, batch_steps=31), 1, 0)
    for _ in range(3):
        batch = batcher.next_batch(cycle([line]))
        used = batch["target_shares"][:, 0] > 0
        places, codes = batch["target_places"][used], batch["codes"].ravel()
        assert (codes[places] == reading.alphabet.encode(" ")).all()
        np.testing.assert_array_equal(
            codes[places[places > 2] - 3], batch["targets"][used, 0][places > 2]
        )


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0.005), ("bfloat16", 0.05)])
def test_gradients_equal_finite_differences(dtype, tolerance, monkeypatch):
    rng, part = np.random.default_rng(0), random_part(units=6, layers=2)
    shapes = part.arrays() | zero_linear("projection", 6, 6) | zero_linear("head", 6, 2)
    weights = {name: rng.normal(0, 0.5, array.shape) for name, array in shapes.items()}
    lines = cycle([Line("ab c", rng.normal(size=(2, 2)))])
    batch = Batcher(part.reading, replace(TINY, batch_rows=3), 2, 0).next_batch(lines)

    def run(function, weights):
        given = {name: np.float32(array) for name, array in weights.items()}
        states = [(np.full((3, 6), 0.3, np.float32),) * 2] * 2
        tensors = keras.tree.map_structure(ops.convert_to_tensor, (given, states, batch))
        losses, gradients, _ = function(*tensors)
        return float(losses["characters"] + 3 * losses["teacher"]), gradients

    def compiled():
        return backend.compiled(lambda *given: loss_and_gradients(*given, 3.0))

    monkeypatch.setattr(backend, "product_dtype", lambda: dtype)
    gradients = run(compiled(), weights)[1]
    monkeypatch.setattr(backend, "product_dtype", lambda: "float32")
    exact = compiled()
    for name in weights:
        gradient = ops.convert_to_numpy(gradients[name])
        nudge = 0.02 * gradient / np.linalg.norm(gradient)
        above, below = (
            run(exact, weights | {name: weights[name] + each})[0] for each in (nudge, -nudge)
        )
        assert (above - below) / 0.04 == pytest.approx(np.linalg.norm(gradient), rel=tolerance), (
            name
        )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_gradient_of_low_rank_gives_a_bounded_step(dtype, monkeypatch):
    monkeypatch.setattr(backend, "product_dtype", lambda: dtype)
    rng, name = np.random.default_rng(0), "layer0.recurrent_kernel"
    gradient = np.float32(rng.normal(size=(32, 2)) @ rng.normal(size=(2, 128)))
    given = ({name: 0 * gradient}, {f"{name}.mean": 0 * gradient}, {name: gradient})
    weights = optimizer.update(*keras.tree.map_structure(ops.convert_to_tensor, given), 1, 1, 0)[0]
    # Muon's singular values lie within 0.3 of 1, times the root of the matrix's aspect.
    assert 1.4 < np.linalg.norm(ops.convert_to_numpy(weights[name]), 2) < 2.6


@pytest.mark.slow
@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="It tests TensorFlow's graphs.")
def test_both_directions_train_at_once_at_full_size(text):
    text.write_text(text.read_text("utf-8").replace("кошка", "dog"), "utf-8")
    train(text, 12_000, bubs.Recipe(), start_from="bubs-en")
    first, *_, last = curve(text.parent / "run")
    assert last["forward"] < first["forward"]
    assert last["backward"] < first["backward"]


def test_doubling_the_width_keeps_the_predictions():
    part = random_part(layers=2)
    wide = CharacterModel.from_arrays(
        part.reading, doubled(part.arrays(), np.random.default_rng(0))
    )
    assert wide.dim == 2 * part.dim
    assert_close(
        wide.decoder(plain_vectors(wide, SENTENCES)), part.decoder(plain_vectors(part, SENTENCES))
    )


def test_a_new_model_grows_to_its_width(text):
    schedule = Schedule(bubs.Recipe(), True, 60, None)
    assert [schedule.units(schedule.progress(seconds, 0)) for seconds in (0, 20, 50)] == [
        256,
        512,
        1024,
    ]
    assert train(text, 256, replace(TINY, hidden_size=256)).dim == 512
