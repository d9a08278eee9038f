"""A corpus run loses nothing, mixes nothing, and costs what its text does."""

import json
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import bubs
from bubs.corpus import shards
from bubs.files import locked, new_folder, replacing

LINES = [f"Line {number} has " + "some more words " * 4 for number in range(777)]


@pytest.fixture
def embed(cli, pair_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("\n".join(LINES))
    return lambda *more, **options: cli("embed", "--model", pair_file, "in.txt", *more, **options)


@pytest.mark.parametrize(
    "changed", [LINES[:132], [], LINES * 2, [*LINES[:-1], LINES[-1].upper()]], ids=len
)
def test_input_that_changes_stops_the_run_and_spoils_no_shard(embed, monkeypatch, changed):
    arguments, write = ("--pooling", "mean", "--shard-size", 500, "-o"), shards.write_npz

    def rewriting(*given, **more):
        write(*given, **more)
        Path("in.txt").write_text("\n".join(changed))

    embed(*arguments, "whole")
    with monkeypatch.context() as patch:
        patch.setattr(shards, "write_npz", rewriting)
        message = embed("--pooling", "mean", "--shard-size", 50, "-o", "out", fails=True).stderr
    assert "The input changed during the run" in message
    assert Path("out/shard-00000.npz").exists()
    Path("in.txt").write_text("\n".join(LINES))
    embed(*arguments, "out", "--resume")
    found, expected = bubs.read_vectors("out"), bubs.read_vectors("whole")
    assert found.document.tolist() == list(range(777))
    np.testing.assert_allclose(found.vectors, expected.vectors, atol=1e-6)


def test_a_folder_in_use_is_refused(embed):
    with locked("out"):
        assert "Another run is writing to out" in embed("-o", "out", "--resume", fails=True).stderr
    embed("-o", "out", "--pooling", "mean")
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "manifest.json",
        "shard-00000.npz",
    ]


def test_the_manifest_is_not_written_for_each_shard(embed, monkeypatch):
    written = []
    monkeypatch.setattr(shards, "replacing", lambda path: written.append(path) or replacing(path))
    Path("in.txt").write_text("\n".join(LINES[:40]))
    embed("-o", "out", "--shard-size", 1)
    assert len(list(Path("out").glob("shard-*"))) == 40
    assert written == [Path("out/manifest.json")] * 2


@pytest.mark.parametrize("output", ["out.npz", "out"])
def test_one_long_token_does_not_widen_the_others(embed, output):
    Path("in.txt").write_text("a cat sat on it\n" * 1600 + "x" * 2500)
    tracemalloc.start()
    embed("-o", output)
    found = bubs.read_vectors(output)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (file,) = Path().glob("**/*.npz")
    assert found.tokens.tolist() == ["a", "cat", "sat", "on", "it"] * 1600 + ["x" * 2500]
    assert np.load(file)["tokens"].tolist() == found.tokens.tolist()
    # At the long token's width, the tokens alone would take 80 MB.
    assert file.stat().st_size < 1.5 * found.vectors.nbytes
    assert peak < 20e6


HALTING = """import sys, time, numpy
from bubs.cli.main import main
def halt(*_, **__):
    print(flush=True)
    time.sleep(60)
numpy.lib.format.write_array = halt
main(sys.argv[1:])"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("output", ["out.npz", "out"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_write_leaves_nothing_for_long(embed, pair_file, output, name):
    def hidden():
        return [path.name for path in Path().glob("**/.*")]

    arguments = "-o", output, "--pooling", "mean"
    command = [sys.executable, "-c", HALTING, "embed", "--model", pair_file, "in.txt", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert any(each.endswith(".partial") for each in hidden())
        process.send_signal(getattr(signal, name))
    assert bool(hidden()) == (name == "SIGKILL")
    embed(*arguments, *["--resume"] * (output == "out"))
    assert (hidden(), len(bubs.read_vectors(output))) == ([], 777)


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize(
    ("output", "blamed"),
    [("out.npz", "out.npz"), ("out.parquet", "out.parquet"), ("out", "out/shard-00000.npz")],
)
def test_a_failed_write_names_the_file(embed, output, blamed, monkeypatch):
    import resource

    # Python would keep the cut-off bytecode of a module that is first imported under the limit.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        message = embed("-o", output, "--pooling", "mean", fails=True).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"File too large: '{blamed}'" in message
    assert not list(Path().glob("**/.*"))


def test_a_npz_that_would_not_fit_in_memory_is_refused_before_the_work(embed, monkeypatch):
    monkeypatch.setattr(bubs.Embedder, "dim", 10**15)
    assert "folder/ or to a .parquet" in embed("--text", "A cat.", "-o", "a.npz", fails=True).stderr


@pytest.mark.parametrize(("stored", "today"), [("segtok", "segtok"), ("graph", "graph-1")])
def test_a_run_of_an_earlier_release_goes_on_with_its_own_sentences(embed, stored, today):
    Path("in.txt").write_text("Apple Inc. said so.")
    arguments = "-o", "out", "--shard-size", 1
    embed(*arguments)
    assert bubs.read_vectors("out").tokens.tolist() == ["Apple", "Inc.", "said", "so", "."]
    manifest = json.loads(Path("out/manifest.json").read_text())
    del manifest["knows_abbreviations"], manifest["tokenizer_rules"], manifest["split"]
    manifest["tokenizer"] = stored
    Path("out/shard-00000.npz").unlink()
    Path("out/manifest.json").write_text(
        json.dumps(manifest | {"shards": [], "next": [0, 1], "complete": False})
    )
    embed(*arguments, "--resume")
    assert bubs.read_vectors("out").tokens.tolist() == ["said", "so", "."]
    assert json.loads(Path("out/manifest.json").read_text())["tokenizer"] == today


def test_an_empty_folder_is_replaced_where_renaming_cannot_do_that(tmp_path, monkeypatch):
    def as_on_windows(path, target, rename=Path.replace):
        assert not target.exists()
        return rename(path, target)

    (tmp_path / "out").mkdir()
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with new_folder(tmp_path / "out") as folder:
        (folder / "a").touch()
    assert (tmp_path / "out/a").exists()
