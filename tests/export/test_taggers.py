"""Exported taggers give Flair's tags in processes that cannot import bubs."""

import json
import random
import re
import subprocess
import textwrap
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import tensorflow as tf

import bubs
from bubs.export import comparison
from bubs.export.graph_names import trim_names
from bubs.export.verified import export_onnx
from bubs.layers._tf_text.tokens import find_tokens
from bubs.models.tagger import write_tagger
from bubs.models.word_vectors import WordVectors
from bubs.tagging.names import NameTrimmer, with_markup_barred
from bubs.tags.schemes import TagScheme
from tests.flair_settings import (
    LIVE_TAGGERS,
    SETTINGS,
    assert_same,
    live,
    load_tagger,
    stored,
)
from tests.support import ROOT, STORED, run_python
from tests.tagging.test_names import WRITTEN_NAMES

NO_BUBS = "import json, sys; sys.modules['bubs'] = None\n"
SAVED_MODEL = """
import tensorflow as tf
texts, sentences = json.load(open("given.json"))
signatures = tf.saved_model.load("served").signatures
padded = tf.ragged.constant(sentences).to_tensor()
results = [signatures["serving_default"](texts=tf.constant(texts))]
results += [signatures["tag_tokens"](tokens=padded)]
assert not len(signatures["serving_default"](texts=tf.constant([], tf.string))["tags"])
lists = [{name: each.numpy().tolist() for name, each in result.items()} for result in results]
json.dump(lists, open("found.json", "w"), default=bytes.decode)
"""


def served(cli, path, texts, sentences, folder):
    """Return the outputs for raw texts, and the predictions for lists of tokens."""
    assert "100.00%" in cli("convert", path, "--to", "savedmodel", "-o", folder / "served").stdout
    (folder / "given.json").write_text(json.dumps([texts, sentences]))
    run_python("-c", NO_BUBS + SAVED_MODEL, cwd=folder)
    raw, found = json.loads((folder / "found.json").read_text())
    rows = zip(found["tags"], found["scores"], map(len, sentences), strict=True)
    return raw, [(tags[:count], scores[:count]) for tags, scores, count in rows]


def test_a_saved_model_goes_from_raw_strings_to_tags(cli, tmp_path):
    path, sentences, expected = stored("flair0.15.1-tagger-unlike")
    texts = ["  Zoë didn't pay €5,\nat the Bank. ", "", "😀 rose"]
    raw, found = served(cli, path, texts, sentences, tmp_path)
    assert_same(found, expected)
    for row, text in enumerate(texts):
        tokens = list(bubs.tokenize(text, "graph").tokens)
        count, padding = len(tokens), [""] * (len(raw["tokens"][row]) - len(tokens))
        assert raw["tokens"][row] == tokens + padding
        assert [text[start:end] for start, end in raw["offsets"][row][:count]] == tokens
        assert raw["tags"][row][count:] == padding
        own = raw["tags"][row][:count], raw["scores"][row][:count]
        rows = bubs.Tagger.load(path).predict(bubs.tokenize(text, "graph").token_lists())
        assert_same([own], [[list(chain(*side)) for side in zip(([], []), *rows, strict=True)]])


def test_a_saved_model_gives_the_sentences_and_spans_of_tag(cli, tmp_path):
    texts = [text for text, _ in WRITTEN_NAMES] + ["Dear Tom\nParis\nThanks, Anna."]
    raw, _ = served(cli, "bubs-ner", texts, [["A"]], tmp_path)
    tagger = bubs.Tagger.load("bubs-ner", compute_type="float32")
    for row, text in enumerate(texts):
        outputs = raw["offsets"][row], raw["tags"][row], raw["scores"][row]
        spans = bubs.to_spans(text, *outputs, sentences=raw["sentences"][row])
        expected = [
            replace(span, score=pytest.approx(span.score, abs=1e-4)) for span in tagger.tag(text)
        ]
        assert spans == expected
    assert raw["sentences"][-1][:7] == [0, 0, 1, 2, 2, 2, 2]


@pytest.mark.parametrize("places", ["BI", "BIES", "I", "IE"])
def test_a_graph_trims_names_as_python_does(places):
    rng = random.Random(0)
    tags = ["O", *(f"{place}-{kind}" for place in places for kind in ("PER", "ORG", "URL"))]
    trimmer = NameTrimmer(tags, TagScheme.of(tags), ["PER", "ORG"])
    words = ["Anna", "Tom", "(", ")", '"', ",", "a@b.org", "<b>", "&amp;", "東", "\n"]
    words += ['<a title="Go. Tom">', "<td x=Anna", "y='Tom'", ">", "<Tom"]
    text = " ".join(rng.choices(words, k=3000))
    tokenized = bubs.tokenize(text)
    tokens = with_markup_barred(tokenized)
    likely = [4 if tag == "I-PER" else 0.2 for tag in tags]
    codes = rng.choices(range(len(tags)), likely, k=len(tokenized.tokens))
    expected = [
        tag
        for sentence in tokenized.sentences
        for tag in trimmer.trim(tokens[sentence], [tags[code] for code in codes[sentence]])
    ]
    trimmed = trim_names(trimmer, tf.constant(codes), find_tokens(tf.constant([text]), "graph"))
    assert [tags[code] for code in trimmed.numpy()] == expected


@pytest.mark.slow
@pytest.mark.parametrize("case", ["byte-pairs-nfkc", "stable"])
def test_a_saved_model_gives_live_flairs_tags(case, cli, tmp_path):
    path, sentences, expected = live(f"tagger-{case}", tmp_path)
    assert_same(served(cli, path, [""], sentences, tmp_path)[1], expected)


def run_the_manuals_client(sentences, folder):
    """Run the two blocks that docs/deployment.md gives for ONNX."""
    section = (ROOT / "docs/deployment.md").read_text().split("## ONNX")[1]
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", section)[:2])
    code = code.replace("(vectors,) = session.run(None, feed)\n", "")
    (folder / "given.json").write_text(json.dumps(sentences))
    ending = """
        rows = zip(tags, scores.tolist(), map(len, sentences))
        json.dump([(own, row[:count]) for own, row, count in rows], open("found.json", "w"))
    """
    start = NO_BUBS + "sentences = json.load(open('given.json'))\n"
    run_python("-c", start + code + textwrap.dedent(ending), cwd=folder)
    return json.loads((folder / "found.json").read_text())


@pytest.mark.live
@pytest.mark.parametrize("case", LIVE_TAGGERS)
def test_onnx_gives_live_flairs_tags(case, cli, tmp_path):
    import onnx

    path, sentences, expected = live(f"tagger-{case}", tmp_path)
    assert "100.00%" in cli("convert", path, "--to", "onnx", "-o", tmp_path / "model.onnx").stdout
    onnx.checker.check_model(str(tmp_path / "model.onnx"), full_check=True)
    assert_same(run_the_manuals_client([*sentences, []], tmp_path), [*expected, ([], [])])


@pytest.mark.live
def test_int8_reports_its_error(cli, tmp_path):
    import onnxruntime

    from bubs.export.tagger_onnx import onnx_tagger

    path, output = STORED / "tagger-v1.npz", tmp_path / "model.onnx"
    report = cli("convert", path, "--to", "onnx", "--compute-type", "int8", "-o", output).stdout
    tagger = load_tagger(path)
    sentences = comparison.trial_sentences(tagger.model.embeddings, "int8")
    predict = onnx_tagger(onnxruntime.InferenceSession(str(output)))
    found, expected = (
        np.concatenate([tags for tags, _ in each(sentences)]) for each in (predict, tagger.predict)
    )
    assert f"{(found == expected).mean():.2%} of {len(found):,} tags" in report
    assert b"DynamicQuantizeLSTM" in output.read_bytes()
    assert (predict([]), predict([[]])) == ([], [([], [])])


@pytest.mark.live
@pytest.mark.parametrize(
    ("compute_type", "limit", "value"),
    [("float32", "TOLERANCE", -1), ("int8", "MIN_EQUAL_TAGS", 2)],
)
def test_a_tagger_that_differs_is_not_kept(compute_type, limit, value, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, limit, value)
    with pytest.raises(bubs.BubsError, match="nothing was written"):
        export_onnx(load_tagger(STORED / "tagger-v1.npz").model, tmp_path / "a.onnx", compute_type)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["savedmodel", pytest.param("onnx", marks=pytest.mark.live)])
def test_a_pooled_tagger_is_refused_but_gives_its_embedding(kind, cli, tmp_path):
    path, options = (
        SETTINGS / "flair0.8-tagger-pooled-mean.pt",
        ["--to", kind, "-o", tmp_path / "a"],
    )
    assert "PooledFlairEmbeddings" in cli("convert", path, *options, fails=True).stderr
    assert not list(tmp_path.iterdir())
    assert "forward 5 + backward 5" in cli("convert", "--model", path, *options).stdout


def test_other_formats_take_a_taggers_language_model(cli, tmp_path):
    path, output = STORED / "tagger-v1.npz", tmp_path / "a.npz"
    options = "convert", path, "--to", "npz", "-o", output
    assert "only for --to onnx" in cli(*options, "--compute-type", "int8", fails=True).stderr
    assert bubs.load_language_model(path).fingerprint in cli(*options).stdout


@pytest.mark.live
def test_the_node_client(cli, tmp_path):
    folder = ROOT / "examples/node"
    assert (folder / "node_modules").is_dir(), "Run `npm install` in examples/node."
    path, sentences, expected = stored("flair0.15.1-tagger-unlike")
    cli("convert", path, "--to", "onnx", "-o", tmp_path / "model.onnx")
    astral = ["😀", "constructor", "rose"]
    expected = [*expected, *bubs.Tagger.load(path).predict([astral])]
    for tokens, wanted in zip([*sentences, astral], expected, strict=True):
        command = ["node", folder / "tag.js", tmp_path / "model.onnx", *tokens]
        lines = (
            subprocess.run(command, capture_output=True, check=True).stdout.decode().splitlines()
        )
        words, tags, scores = zip(*(line.split("\t") for line in lines), strict=True)
        assert list(words) == tokens
        assert_same([(tags, list(map(float, scores)))], [wanted])


@pytest.mark.live
def test_a_classifier_is_exported_without_its_head_and_says_so(cli, tmp_path):
    path = SETTINGS / "flair0.15.1-classifier-bigru.pt"
    done = cli("convert", path, "--to", "onnx", "-o", tmp_path / "a.onnx")
    assert "Only the embedding is exported" in done.stderr


def test_a_keras_file_of_another_design_is_no_tagger():
    with pytest.raises(bubs.BubsError, match=r"keras\.models\.load_model"):
        bubs.Tagger.load(STORED / "layers-v1.keras")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["onnx", "savedmodel"])
def test_an_export_takes_under_three_times_the_taggers_size(kind, tmp_path):
    model = bubs.Tagger.load(STORED / "tagger-v1.npz").model
    code = """import sys
from bubs.cli.main import main
import onnxruntime, keras
def memory(name): return 1024 * int(open("/proc/self/status").read().split(name)[1].split()[0])
before = memory("VmRSS:")
main(["convert", "large.npz", "--to", sys.argv[1], "-o", "out"], standalone_mode=False)
print(memory("VmHWM:") - before)"""
    words = WordVectors({"Zoë": 0}, np.ones((100_000, 1000), np.float32))
    columns = np.append(np.arange(sum(each.dim for each in model.embeddings)), [-1] * words.dim)
    large = replace(
        model, embeddings=(*model.embeddings, words), head=model.head.for_other_columns(columns)
    )
    write_tagger(large, tmp_path / "large.npz")
    assert (
        int(run_python("-c", code, kind, cwd=tmp_path).stdout.split()[-1]) < 3 * words.table.nbytes
    )
