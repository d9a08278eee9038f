import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import bubs
from bubs.errors import ModelNotFoundError
from bubs.models import locations
from tests.support import PAIR, flair_file, run_python

FAST_FILES = [f"lm-news-english-{side}-1024-v0.2rc.pt" for side in ("forward", "backward")]


@pytest.fixture(autouse=True)
def _no_extracted_weights(tmp_path, monkeypatch):
    """A developer may have extracted news-fast into weights/."""
    monkeypatch.setattr(locations, "weights_folder", lambda: tmp_path / "weights")


@pytest.fixture
def fingerprint():
    return bubs.load_language_model(PAIR).fingerprint


@pytest.fixture
def mirror(monkeypatch):
    """A local server of the tiny pair, whose first answers are the faults in `server.faults`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            fault = server.faults.pop(0) if server.faults else None
            body = b"<html>" if fault == "page" else PAIR["backward" in self.path].read_bytes()
            self.send_response(503 if fault == "busy" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if fault == "cut" else body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.faults = [], []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("BUBS_MIRROR", f"http://127.0.0.1:{server.server_port}/models/")
    for name in ("BUBS_OFFLINE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_is_retried_and_then_cached(mirror, fingerprint):
    mirror.faults += ["busy", "cut"]
    assert bubs.load_language_model().fingerprint == fingerprint
    assert mirror.requests == [f"/models/{FAST_FILES[0]}"] * 3 + [f"/models/{FAST_FILES[1]}"]
    assert bubs.load_language_model("news-backward-fast").part_names() == ["backward"]
    assert len(mirror.requests) == 4


def test_a_failed_download_leaves_nothing(mirror):
    mirror.faults += ["page"] * 3
    with pytest.raises(ModelNotFoundError, match=r"(?s)<html>.*BUBS_MODEL=bubs-en"):
        bubs.load_language_model("news-fast")
    assert {path.name for path in Path(os.environ["BUBS_CACHE"]).iterdir()} <= {".lock"}


def test_parallel_loads_download_once(mirror):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda name: bubs.load_language_model(name).dim, ["de"] * 4))) == 1
    assert len(mirror.requests) == 2


def test_presets_that_need_lower_case_get_it(mirror):
    model = bubs.load_language_model("de-impresso-hipe-v1")
    assert [part.reading.lower for part in model.parts] == [True, True]
    assert model.part_names() == ["forward", "backward"]


def test_flairs_cache_is_reused_unless_the_name_is_ambiguous(fingerprint):
    folder = Path(os.environ["FLAIR_CACHE_ROOT"], "embeddings")
    folder.mkdir(parents=True)
    for source, name in zip([*PAIR, PAIR[0]], [*FAST_FILES, "best-lm.pt"], strict=True):
        shutil.copy(source, folder / name)
    assert bubs.load_language_model().fingerprint == fingerprint
    with pytest.raises(ModelNotFoundError):
        bubs.load_language_model("uk-forward")


def test_a_converted_pair_in_the_cache_serves_each_direction():
    bubs.load_language_model(PAIR).save(Path(os.environ["BUBS_CACHE"], "news-fast.npz"))
    found = bubs.load_language_model("news-backward-fast")
    assert found.fingerprint == bubs.load_language_model(PAIR[1]).fingerprint


def test_no_model_stands_in_for_the_default():
    with pytest.raises(ModelNotFoundError, match=r"(?s)BUBS_OFFLINE.*bubs-en.*chunk-english-fast"):
        bubs.load_weights_from_npz()


def test_another_default_is_announced_once(tmp_path, monkeypatch, capsys, fingerprint):
    bubs.load_language_model(PAIR).save_flair(tmp_path)
    monkeypatch.setenv("BUBS_MODEL", str(tmp_path))
    assert {bubs.load_language_model().fingerprint for _ in range(2)} == {fingerprint}
    assert capsys.readouterr().err.count("in place of news-fast") == 1


def test_hugging_face_addresses(monkeypatch, fingerprint):
    with pytest.raises(ModelNotFoundError, match="BUBS_OFFLINE"):
        bubs.load_language_model("hf://someone/tagger")
    asked = []

    def fetch(*arguments, revision):
        asked.append((*arguments, revision))
        return flair_file("tagger-crf")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fetch)
    for name in ("BUBS_OFFLINE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    assert bubs.load_language_model("hf://someone/tagger").fingerprint == fingerprint
    bubs.load_language_model("hf://someone/tagger@v2/old/best.pt")
    assert asked == [
        ("someone/tagger", "pytorch_model.bin", None),
        ("someone/tagger", "old/best.pt", "v2"),
    ]


def test_lists_keep_their_order():
    assert bubs.load_language_model(PAIR[::-1]).part_names() == ["backward", "forward"]


def test_unknown_names_get_a_hint():
    assert {"bubs-en", "news-fast", "de", "am-forward"} <= set(bubs.list_models())
    with pytest.raises(ModelNotFoundError, match="Did you mean 'news-fast'"):
        bubs.load_language_model("news_fast")
    with pytest.raises(TypeError, match="not 3"):
        bubs.load_language_model(3)


def test_embedding_imports_no_framework(pair_file):
    code = (
        "import sys, bubs.cli.main as cli;"
        f"cli.main(['embed', '--model', r'{pair_file}', '--text', 'Hi.'], standalone_mode=False);"
        "assert not {'keras', 'tensorflow', 'torch', 'flair', 'nltk'} & set(sys.modules)"
    )
    assert "(2, 32)" in run_python("-c", code).stdout
