import sys
from itertools import product

import numpy as np
import pytest

import bubs
from tests.support import PAIR, assert_close

TEXTS = ["Bubs is a cat. Bubs is cute.", None, " ", "Zoë paid €5.", ""]


@pytest.fixture(scope="module")
def spark():
    from benchmarks.speed.spark import local_cluster

    session = local_cluster()
    yield session
    session.stop()


@pytest.mark.slow
def test_a_cluster_gives_the_engines_numbers(spark):
    frame = spark.createDataFrame(list(enumerate(TEXTS)), "row long, text string").repartition(2)
    both = bubs.spark.embed(
        bubs.spark.embed(frame, frame.text, PAIR), "TEXT", PAIR, None, output_column="tokens"
    )
    rows, embedder = sorted(both.collect()), bubs.Embedder(PAIR)

    assert [row.text for row in rows] == TEXTS
    assert [row.embedding is None for row in rows] == [False, True, True, False, True]
    assert (rows[1].tokens, rows[2].tokens) == (None, [])
    for row in (rows[0], rows[3]):
        document = embedder.embed_document(row.text)
        assert_close(row.embedding, document.vectors.mean(0))
        assert_close(np.array([each.vector for each in row.tokens]), document.vectors)
        assert [row.text[each.start : each.end] for each in row.tokens] == document.tokens

    def inspect_worker(batches):
        import sys

        from bubs.spark import _prepared

        assert not {"keras", "tensorflow"} & set(sys.modules)
        assert all(each.threads == 1 for each in _prepared.values())
        yield from batches

    assert len(both.mapInArrow(inspect_worker, both.schema).collect()) == len(TEXTS)
    with pytest.raises(TypeError, match="must hold strings, but is bigint"):
        bubs.spark.embed(frame, "row", PAIR)


@pytest.mark.slow
def test_columns_are_kept_whatever_their_names(spark):
    from pyspark.sql.functions import lit, struct

    wrapped = "Bubs is\na cat."
    left = spark.createDataFrame([(1, wrapped, "l")], ["key", "a.b", "same"])
    joined = left.withMetadata("key", {"unit": "m"}).select(
        "*", lit("r").alias("same"), struct(lit("Hi.").alias("text")).alias("post")
    )
    first = bubs.spark.embed(joined, "a.b", PAIR, output_column="x.y", split="paragraphs")
    both = bubs.spark.embed(first, "post.text", PAIR)
    assert both.schema.fields[:5] == joined.schema.fields
    assert both.columns[5:] == ["x.y", "embedding"]
    assert both.schema[5].metadata["fingerprint"] == bubs.load_language_model(PAIR).fingerprint
    (row,) = both.collect()
    assert row[:5] == (1, wrapped, "l", "r", ("Hi.",))
    assert_close(row[5:], bubs.Embedder(PAIR).embed_texts(["Bubs is a cat.", "Hi."]))


@pytest.mark.live
def test_batches_of_token_vectors_are_bounded_by_size(monkeypatch):
    embedder, texts = bubs.Embedder(PAIR), [None, *["word " * 50] * 9, ""]
    monkeypatch.setattr(bubs.spark, "_BYTES_AT_ONCE", 100 * 4 * embedder.dim)
    batches = [batch.to_pylist() for batch in bubs.spark._tokens(embedder, texts)]
    lengths = [[row and len(row) for row in batch] for batch in batches]
    assert lengths == [[None, 50, 50], [50, 50], [50, 50], [50, 50], [50, []]]
    monkeypatch.setattr(bubs.spark, "_MAX_ROW_BYTES", 40 * 4 * embedder.dim)
    with pytest.raises(ValueError, match="of 40 tokens, but a text has 50"):
        list(bubs.spark._tokens(embedder, texts))


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    monkeypatch.delitem(sys.modules, "bubs.spark", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[spark\]"'):
        __import__("bubs.spark")


@pytest.mark.slow
def test_from_a_label_studio_export_to_every_place_where_tags_are_used(
    spark, cli, tmp_path, monkeypatch
):
    import onnxruntime
    import spacy

    from bubs.export.tagger_onnx import onnx_tagger
    from tests.tagging.data.test_formats import dumped, tasks

    monkeypatch.chdir(tmp_path)
    pairs = list(product(["Anna", "Mia", "Tom Reed", "Ida"], ["Lego", "Barbie", "Playmobil"]))
    texts = [f"{who} likes {toy}." for who, toy in pairs]
    spans = [
        [(0, len(who), "PER"), (len(who) + 7, len(who) + 7 + len(toy), "TOY")] for who, toy in pairs
    ]
    export = dumped(tmp_path / "export.json", tasks(texts, spans))
    data = "--train", export, "--dev", export, "--batch-size", 4
    cli("train-tagger", *data, "--model", "bubs-en-small", "--hidden-size", 16, "-o", "frozen.npz")
    cli("train-tagger", *data, "--start-from", "frozen.npz", "--fine-tune", "-o", "tuned.npz")
    cli("evaluate", "tuned.npz", export, "-o", "report.html")
    assert "F1 100.0 on 12 sentences" in (tmp_path / "report.html").read_text("utf-8")

    nlp = spacy.blank("en")
    nlp.add_pipe("bubs", config={"tagger": "tuned.npz"})
    assert [
        [(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in nlp.pipe(texts)
    ] == spans

    frame = spark.createDataFrame(list(enumerate([*texts, None, ""])), "row long, text string")
    *rows, null, blank = sorted(bubs.spark.tag(frame, "text", "tuned.npz").collect())
    assert [[(each.start, each.end, each.label) for each in row.spans] for row in rows] == spans
    assert (null.spans, blank.spans) == (None, [])

    cli("convert", "tuned.npz", "--to", "onnx", "-o", "tuned.onnx")
    ((tags, _),) = onnx_tagger(onnxruntime.InferenceSession("tuned.onnx"))(
        [["Mia", "likes", "Lego", "."]]
    )
    assert tags == ["B-PER", "O", "B-TOY", "O"]
