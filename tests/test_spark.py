import sys

import numpy as np
import pytest

import bubs
from tests.support import PAIR, assert_close

TEXTS = ["Bubs is a cat. Bubs is cute.", None, " ", "Zoë paid €5.", ""]


@pytest.mark.live
def test_a_cluster_gives_the_engines_numbers(request):
    from benchmark_spark import local_cluster

    spark = local_cluster()
    request.addfinalizer(spark.stop)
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

        from bubs.spark import _embedders

        assert not {"keras", "tensorflow"} & set(sys.modules)
        assert all(each.threads == 1 for each in _embedders.values())
        yield from batches

    assert len(both.mapInArrow(inspect_worker, both.schema).collect()) == len(TEXTS)
    with pytest.raises(TypeError, match="must hold strings, but is bigint"):
        bubs.spark.embed(frame, "row", PAIR)


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    monkeypatch.delitem(sys.modules, "bubs.spark", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[spark\]"'):
        __import__("bubs.spark")
