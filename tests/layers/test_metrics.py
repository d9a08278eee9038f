import keras
import numpy as np
import pytest

import bubs
from bubs.layers import CRF
from bubs.metrics import SpanF1, TagAccuracy

SCHEMES = {
    "BIO": ["B-A", "B-B", "I-A", "I-B", "O"],
    "BIOES": ["S-A", "B-A", "I-A", "E-A", "B-B", "E-B", "O"],
    "plain": ["NOUN", "VERB", "ADJ"],
}


def noisy_tags(names):
    rng = np.random.default_rng(0)
    gold = [rng.choice(names, length).tolist() for length in rng.integers(1, 9, 21)]
    return gold, [[t if rng.random() < 0.8 else str(rng.choice(names)) for t in r] for r in gold]


def scored(names, batch_size, crf=None):
    """Evaluate a model that guesses what it is given. Its last layer loses the mask."""
    gold, guesses = noisy_tags(names)
    vectors = [20 * np.eye(len(names))[list(map(names.index, row))] for row in guesses]
    last = keras.layers.Lambda(lambda scores: scores + 0) if crf is None else crf
    model = keras.Sequential([keras.Input((None, len(names))), keras.layers.Masking(), last])
    loss = crf.loss if crf else keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("sgd", loss, metrics=[SpanF1(names), TagAccuracy(names)])
    dataset = bubs.VectorDataset(vectors, [list(map(names.index, row)) for row in gold], batch_size)
    return model, dataset, model.evaluate(dataset, verbose=0, return_dict=True)


@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize(
    ("scheme", "batch_size", "compact"),
    [
        ("BIO", 1, None),
        ("BIOES", 4, None),
        ("plain", 32, None),
        ("BIO", 4, True),
        ("BIOES", 32, False),
    ],
)
def test_it_equals_span_f1_over_the_epoch(scheme, batch_size, compact):
    names = SCHEMES[scheme]
    gold, guesses = noisy_tags(names)
    found = scored(
        names, batch_size, None if compact is None else CRF(len(names), compact=compact)
    )[2]
    assert found["span_f1"] == pytest.approx(bubs.span_f1(gold, guesses))
    assert found["accuracy"] == pytest.approx(np.mean(np.hstack(gold) == np.hstack(guesses)))


@pytest.mark.live
@pytest.mark.parametrize("batch_size", [1, 4, 32])
def test_it_equals_seqeval(batch_size):
    from seqeval.metrics import f1_score

    found = scored(SCHEMES["BIOES"], batch_size, CRF(7))[2]["span_f1"]
    assert found == pytest.approx(f1_score(*noisy_tags(SCHEMES["BIOES"])))


@pytest.mark.traced
def test_callbacks_watch_it_and_it_survives_saving(tmp_path):
    model, dataset, before = scored(SCHEMES["BIO"], 32, CRF(5, compact=True))
    keep = keras.callbacks.ModelCheckpoint(
        tmp_path / "best.keras", "val_span_f1", save_best_only=True, mode="max"
    )
    stop = keras.callbacks.EarlyStopping("val_span_f1", patience=1)
    history = model.fit(
        dataset, validation_data=dataset, epochs=9, callbacks=[keep, stop], verbose=0
    )
    assert history.history["span_f1"] == pytest.approx([before["span_f1"]] * 2)
    again = keras.models.load_model(tmp_path / "best.keras")
    assert again.evaluate(dataset, verbose=0, return_dict=True)["span_f1"] == before["span_f1"]


def test_each_output_is_scored_with_its_own_weights():
    vectors, names = [np.eye(2)[[0, 1]], np.eye(2)[[1]]], ["A", "B"]
    inputs = keras.Input((None, 2))  # There is no mask, and the padding looks like a right "A".
    model = keras.Model(
        inputs, {name: keras.layers.Identity(name=name)(inputs) for name in ("first", "second")}
    )
    metrics = {name: TagAccuracy(names) for name in model.output}
    model.compile(loss="sparse_categorical_crossentropy", metrics=metrics)
    labels = dict.fromkeys(model.output, ([0, 0], [1]))
    dataset = bubs.VectorDataset(vectors, labels, sample_weights={"second": [[0, 1], [1]]})
    scores = model.evaluate(dataset, verbose=0, return_dict=True)
    assert [scores["first_accuracy"], scores["second_accuracy"]] == pytest.approx([2 / 3, 1 / 2])


def test_a_span_goes_on_across_a_masked_token():
    metric = SpanF1(["O", "B-A", "I-A"])
    assert (
        metric(np.array([[1, 0, 2, -1]]), np.array([[1, 1, 2, 1]]), np.array([[1, 0, 1, 1]])) == 1
    )
    with pytest.raises(ValueError, match="3 tags, but the outputs are 4 wide"):
        metric(np.zeros((1, 2)), np.zeros((1, 2, 4)))
    with pytest.raises(ValueError, match="a label is beyond"):
        metric(np.array([[3]]), np.array([[0]]))


def test_the_score_does_not_depend_on_the_callers_names():
    def test_step(y, p, sample_weight, x=None):
        return float(SpanF1(SCHEMES["BIO"])(y, p))

    def eval_step(y, p, weights):
        return float(SpanF1(SCHEMES["BIO"])(y, p))

    given = np.array([[0, 4, 1, 1]]), np.array([[0, 4, 4, 4]]), np.array([[1, 1, 0, 0]])
    assert test_step(*given) == eval_step(*given) == 0.5


def test_the_scheme_can_be_named():
    gold, guesses = np.array([[1, 1, 0]]), np.array([[1, 0, 0]])
    plain = SpanF1.from_config(SpanF1(["O", "A"], scheme="plain").get_config())
    assert SpanF1(["O", "A"])(gold, guesses) == 0
    assert float(plain(gold, guesses)) == pytest.approx(2 / 3)
