import errno
import json

import numpy as np
import pytest

import bubs
from bubs.corpus import shards
from tests.support import PAIR, assert_close

LINES = ["Bubs is a cat. Bubs is cute.", "  Zoë paid €5.", "One more line. And its end."]


@pytest.fixture
def embed(cli, pair_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("\n\n".join(LINES), "utf-8")
    return lambda *arguments, **options: cli("embed", "--model", pair_file, *arguments, **options)


def assert_holds_the_lines(found, tolerance=1e-6):
    documents = list(bubs.Embedder(PAIR).embed_documents(LINES))
    assert_close(found.vectors, np.concatenate([each.vectors for each in documents]), tolerance)
    assert found.tokens.tolist() == [token for each in documents for token in each.tokens]
    rows = zip(found.document, found.offsets, strict=True)
    assert [LINES[number][start:end] for number, (start, end) in rows] == found.tokens.tolist()
    assert found.fingerprint == bubs.load_language_model(PAIR).fingerprint


@pytest.mark.parametrize("output", ["out.npz", "out.parquet", "shards"])
def test_each_output_reads_back(embed, output):
    assert (
        "3 documents: expect about 22 vectors of 32"
        in embed("in.txt", "-o", output, "--shard-size", 4).stderr
    )
    assert_holds_the_lines(bubs.read_vectors(output))
    embed("in.txt", "-o", "half-" + output, "--dtype", "float16")
    assert bubs.read_vectors("half-" + output).vectors.dtype == np.float16
    assert_holds_the_lines(bubs.read_vectors("half-" + output), 1e-3)
    embed("-o", "none-" + output, stdin=" \n")
    assert bubs.read_vectors("none-" + output).vectors.shape == (0, 32)


@pytest.mark.parametrize("output", ["out.npz", "out.parquet", "shards"])
def test_pooling_keeps_ids_and_blank_rows(embed, tmp_path, output):
    (tmp_path / "in.csv").write_text("key;review\n007;Good cat.\n8;\n")
    embed("in.csv", "--column", "review", "--id-column", "key", "--pooling", "max", "-o", output)
    found = bubs.read_vectors(output)
    assert (found.ids.tolist(), found.document.tolist(), found.tokens) == (
        ["007", "8"],
        [0, 1],
        None,
    )
    assert_close(found.vectors, bubs.Embedder(PAIR).embed_texts(["Good cat.", ""], "max"))


def test_an_error_names_standard_input(cli, pair_file):
    done = cli("embed", "--model", pair_file, "--format", "jsonl", stdin="{", fails=True)
    assert "Error: standard input, line 1" in done.stderr


def test_numpy_alone_reads_standard_inputs_result(embed):
    embed("--format", "conll", "-o", "out.npz", stdin="it's O\nU.S. O\n\nx O\n")
    stored = np.load("out.npz", allow_pickle=False)
    assert stored["tokens"].tolist() == ["it's", "U.S.", "x"]
    assert stored["offsets"].tolist() == [[0, 4], [5, 9], [0, 1]]
    assert (stored["document"].tolist(), stored["vectors"].shape) == ([0, 0, 1], (3, 32))


def test_the_summary_is_short_and_inert(embed):
    output = embed("--text", "a \x1b[2J " + "word " * 100).stdout
    assert "(104, 32) float32" in output
    assert "\\x1b" in output
    assert len(output.splitlines()) < 22


@pytest.mark.parametrize("failing_write", [0, 1, 3])
def test_a_full_disk_is_resumed_with_nothing_lost(embed, tmp_path, monkeypatch, failing_write):
    written, write = [], shards.write_npz

    def until_full(path, rows, **more):
        write(path, rows, **more)  # The shard is there, but the manifest never hears of it.
        if len(written) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(path)

    arguments = "in.txt", "-o", "out", "--shard-size", 3
    with monkeypatch.context() as patch:
        patch.setattr(shards, "write_npz", until_full)
        assert "No space left" in embed(*arguments, fails=True).stderr
    with pytest.raises(bubs.BubsError, match="--resume"):
        bubs.read_vectors("out")
    assert "--resume" in embed(*arguments, fails=True).stderr
    assert (
        "the input has changed" in embed(*arguments, "--text", "x", "--resume", fails=True).stderr
    )
    assert (
        "the model has changed"
        in embed(*arguments, "--model", PAIR[0], "--resume", fails=True).stderr
    )
    for _ in range(2):
        embed(*arguments, "--resume")
        assert_holds_the_lines(bubs.read_vectors("out"))
    assert len(json.loads((tmp_path / "out/manifest.json").read_text())["shards"]) == 5


def test_a_failure_leaves_the_old_output(embed, tmp_path, monkeypatch):
    embed("in.txt", "-o", "out.parquet")

    def fail(*_):
        raise OSError("Broken")

    with monkeypatch.context() as patch:
        patch.setattr(
            bubs.Embedder,
            "embed_tokens",
            lambda _, rows: fail() if rows[0] else [np.zeros((0, 32))],
        )
        embed("--text", "Other.", "-o", "out.parquet", fails=True)
    assert_holds_the_lines(bubs.read_vectors("out.parquet"))
    assert {path.name for path in tmp_path.iterdir()} == {"in.txt", "out.parquet"}


def test_bad_requests_are_named(embed, tmp_path):
    assert "must be a .npz file" in embed("in.txt", "-o", "out.csv", fails=True).stderr
    assert "folder of shards" in embed("in.txt", "-o", "out.npz", "--resume", fails=True).stderr
    with pytest.raises(bubs.BubsError, match="not from `bubs embed`"):
        bubs.read_vectors(tmp_path / "in.txt")
