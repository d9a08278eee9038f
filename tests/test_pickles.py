"""What earlier releases pickled opens and behaves as it did, and new pickles name public paths."""

import io
import pickle
from importlib import import_module

import numpy as np
import pytest

import bubs
from tests.support import PAIR, SENTENCES, STORED, assert_close, run_python

ROWS = SENTENCES[:2]
EXPECTED = dict(np.load(STORED / "expected-v1.npz"))
PUBLIC_MODULES = {
    "bubs",
    "bubs.errors",
    "bubs.explore",
    "bubs.pickles",
    "bubs.sklearn",
    "bubs.spacy",
}

pytest.importorskip("numpy._core", reason="NumPy 1.26.0 cannot read NumPy 2's pickles")
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


def stored(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


def private_names_in_pickle(value):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("bubs") and (module not in PUBLIC_MODULES or name[0] == "_"):
                names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(value))).load()
    return names


@pytest.fixture(params=["as stored", "pickled again"])
def third(request):
    """Return the third release's objects, and what that release got from them."""
    content = stored("objects-v3")
    if request.param == "pickled again":
        content = pickle.loads(pickle.dumps(content))
    return content["objects"], content["expected"]


def test_pickled_objects_of_the_first_release():
    old = stored("objects-v1")
    for embedder in (old["embedder"], bubs.Embedder(old["model"])):
        assert_close(np.concatenate(embedder.embed_tokens(ROWS)), EXPECTED["vectors"])
    found = old["tagger"].predict(ROWS)
    assert_close(np.concatenate([scores for _, scores in found]), EXPECTED["confidences"])
    assert_close(old["vectors"].vectors, EXPECTED["vectors"])
    assert old["recipe"] == bubs.Recipe(hidden_size=4, tokenizer="segtok", split="lines")
    assert old["document"].tokens == old["tokenized"].tokens == ["Bubs", "is", "a", "cat", "."]
    assert [span.text for span in old["tagged"]] == ["Bubs is a"]
    assert "precision" in str(old["evaluation"])
    vectorizer = bubs.sklearn.TextVectorizer(old["model"])
    assert_close(old["vectorizer"].transform(["a b"]), vectorizer.transform(["a b"]))
    np.testing.assert_equal(
        old["encoder"].encode_tokens(ROWS),
        bubs.InputEncoder.from_preset(old["model"]).encode_tokens(ROWS),
    )


def test_pickled_objects_of_the_second_release():
    old = stored("objects-v2")
    np.testing.assert_equal(old["dataset"][0], old["encoder"].dataset(ROWS[:1], [[1, 2, 0]])[0])
    assert old["vectors"][0][1].tolist() == [[1, 2, 0, 0]]
    assert_close(np.concatenate(old["embedder"].embed_tokens(ROWS)), EXPECTED["vectors"])
    assert old["tagger"].evaluate((ROWS[:1], [["B-PER", "O", "O"]])) == old["evaluation"]
    assert [each.text for each in old["tagger"].tag("Bubs is a cat.")] == [
        each.text for each in old["spans"]
    ]
    assert old["classifier_from_flair"] is bubs.classifier_from_flair


def test_taggers_and_their_results_of_the_third_release(third):
    old, expected = third
    for name, spans in expected["spans"].items():
        tagged = old[name].tag(expected["text"])
        assert [(s.text, s.start, s.end, s.label) for s in tagged] == [row[:4] for row in spans]
        assert_close([span.score for span in tagged], [row[4] for row in spans])
    assert len(old["tagger with history"].history) == 20
    assert old["spans"] == [bubs.Span(*row) for row in expected["spans"]["tagger"]]


@pytest.mark.parametrize("name", ["evaluation", "unread evaluation"])
def test_evaluations_of_the_third_release(third, name, tmp_path):
    old, expected = third
    result = old[name]
    assert (str(result), result.confusion) == (expected["table"], expected["confusion"])
    for errors in (result.errors, old["errors"]):
        assert [(e.kind, e.sentence, e.gold, e.predicted, e.score) for e in errors] == expected[
            "errors"
        ]
    for report in ("report.html", "report.json", "report.conll"):
        result.save(tmp_path / report)
        assert "Zoë" in (tmp_path / report).read_text("utf-8")


def test_embedders_and_their_results_of_the_third_release(third):
    old, expected = third
    for name, vectors in expected["vectors"].items():
        assert_close(old[name].embed_document(expected["text"]).vectors, vectors)
    for name, vectors in expected["transformed"].items():
        assert_close(old[name].transform([expected["text"]]), vectors)
    assert old["document"].tokens == old["tokenized"].tokens == expected["tokens"]
    assert_close(old["document"].vectors, expected["vectors"]["embedder"])
    assert_close(old["vectors"].vectors, EXPECTED["vectors"])
    assert old["word vectors"].look_up(["paid", "unknown"]).tolist() == [[3, 4], [0, 0]]
    assert_close(
        np.concatenate(bubs.Embedder(old["weights"]).embed_tokens(ROWS)), EXPECTED["vectors"]
    )
    assert [use.in_context() for use in old["uses"]] == expected["contexts"]
    assert old["recipe"].hidden_size == 4


def test_encoders_and_datasets_of_the_third_release(third):
    old, expected = third
    for name, inputs in expected["encoded"].items():
        np.testing.assert_equal(old[name].encode_texts([expected["text"][:20]]), inputs)
    for name, batches in expected["batches"].items():
        np.testing.assert_equal([old[name][index] for index in range(len(old[name]))], batches)
        old[name].on_epoch_end()
        assert len(old[name]) == len(batches)
    np.testing.assert_equal(next(old["generator"]), expected["next batch"])


def test_classes_and_functions_of_the_third_release():
    public = [import_module(f"bubs{name}") for name in ("", ".explore", ".layers", ".metrics")]
    for name, value in stored("objects-v3")["objects"]["functions"].items():
        assert any(getattr(module, name, None) is value for module in public), name


def test_old_modules_answer_in_a_process_that_has_not_imported_bubs():
    names = ["tasks.tagging.data\nEvaluation", "text.spans\nScore", "models.records\nLinear"]
    code = f"""import pickle, sys
for name in {names}:
    print(pickle.loads(f"cbubs.{{name}}\\n.".encode()).__name__)
print("keras" in sys.modules)"""
    assert run_python("-c", code).stdout.split() == ["Evaluation", "Score", "Linear", "False"]


def test_new_pickles_name_only_public_paths(tmp_path):
    objects = stored("objects-v3")["objects"]
    del objects["functions"]
    assert private_names_in_pickle(objects) == set()

    tagger, encoder = objects["tagger"], bubs.InputEncoder.from_preset(PAIR)
    (tmp_path / "a.conll").write_text("Anna B-PER\nleft O\n")
    results = [
        tagger.evaluate(tmp_path / "a.conll"),
        tagger.evaluate([{"text": "Anna left", "spans": [[0, 4, "PER"]]}]),
    ]
    made_now = [
        *results,
        [result.errors for result in results],
        tagger.tag("Bubs is a cat."),
        tagger.predict(ROWS),
        bubs.Tagger.load("bubs-ner"),
        bubs.tokenize("A cat."),
        objects["embedder"].embed_document("A cat."),
        encoder,
        encoder.dataset(ROWS, ["a", "b"], classes=["a", "b"]),
        encoder.dataset(ROWS, {"kind": ["a", "b"]}, classes={"kind": ["a", "b"]}),
        encoder.input_batch_generator(ROWS, 1),
        bubs.VectorDataset([np.ones((2, 3))], [[0, 1]]),
        [getattr(bubs, name) for name in bubs.__all__ if name != "ContextualizedEmbedding"],
        [getattr(bubs.explore, name) for name in bubs.explore.__all__],
    ]
    assert private_names_in_pickle(made_now) == set()


@pytest.mark.live
def test_spacys_pipeline_and_components_of_the_third_release():
    import spacy

    def entities(doc):
        return [(span.start_char, span.end_char, span.label_) for span in doc.ents]

    old, nlp = stored("objects-v3-spacy"), spacy.load(STORED / "spacy-v3")
    assert entities(nlp(old["text"])) == old["entities"]
    assert entities(old["component"](nlp.make_doc(old["text"]))) == old["entities"]
    assert entities(old["unused component"](nlp.make_doc("Anna left."))) == [(0, 4, "PER")]
    assert private_names_in_pickle([nlp.get_pipe("bubs"), old["component"]]) == set()
