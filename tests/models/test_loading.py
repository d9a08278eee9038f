import inspect
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pooch
import pytest

import bubs
from bubs.errors import ModelNotFoundError
from bubs.models import locations
from bubs.models.loading import names_a_tagger
from bubs.models.presets import preset_named
from tests.support import PAIR, STORED, flair_file, run_python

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


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the download. `cache` puts a file where Hugging Face's library keeps it."""

    def cache(root, name, revision="main"):
        folder = Path(root, "models--someone--" + name)
        (folder / "refs" / revision).parent.mkdir(parents=True)
        (folder / "refs" / revision).write_text("a" * 40)
        (folder / "snapshots" / ("a" * 40)).mkdir(parents=True)
        shutil.copy(PAIR[0], folder / "snapshots" / ("a" * 40) / "pytorch_model.bin")

    def fetch(*arguments, **options):
        state.asked.append((*arguments, options))
        if not state.is_up:
            raise ConnectionError("no route")
        return PAIR[1]

    state = SimpleNamespace(cache=cache, asked=[], is_up=True)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", fetch)
    for name in ("BUBS_OFFLINE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    return state


def test_flairs_copy_of_a_hub_file_is_used_and_kept_up_to_date(hub, monkeypatch):
    def direction():
        return bubs.load_language_model("hf://someone/tagger").part_names()

    root = Path(os.environ["FLAIR_CACHE_ROOT"], "models/tagger")
    hub.cache(root, "tagger")
    assert direction() == ["backward"]
    assert hub.asked[0][2]["cache_dir"] == root
    hub.is_up = False
    with pytest.warns(bubs.BubsWarning, match="cached copy is used: no route"):
        assert direction() == ["forward"]
    monkeypatch.setenv("BUBS_OFFLINE", "1")
    assert (direction(), len(hub.asked)) == (["forward"], 2)


@pytest.mark.parametrize(
    ("end", "revision", "file"),
    [
        ("@refs/pr/1", "refs/pr/1", "pytorch_model.bin"),
        ("@refs/pr/12/old/best.pt", "refs/pr/12", "old/best.pt"),
        ("@fix%2Fnames/best.pt", "fix/names", "best.pt"),
    ],
)
def test_a_revision_may_have_slashes(hub, end, revision, file):
    bubs.load_language_model(f"hf://someone/tagger{end}")
    assert hub.asked == [("someone/tagger", file, {"revision": revision})]


def test_the_timeout_can_be_raised(mirror, monkeypatch):
    timeouts, downloader = [], pooch.HTTPDownloader
    monkeypatch.setattr(
        pooch, "HTTPDownloader", lambda **given: timeouts.append(given["timeout"]) or downloader()
    )
    monkeypatch.setenv("BUBS_TIMEOUT", "soon")
    with pytest.raises(ValueError, match="BUBS_TIMEOUT must be a number"):
        bubs.load_language_model("de-forward")
    monkeypatch.setenv("BUBS_TIMEOUT", "45")
    bubs.load_language_model("de-forward")
    assert timeouts == [(45, 45)]


def test_the_impresso_models_are_found_in_their_own_folder():
    name = "de-impresso-hipe-v1-forward"
    folder = Path(os.environ["FLAIR_CACHE_ROOT"], "embeddings", name)
    folder.mkdir(parents=True)
    shutil.copy(PAIR[0], folder / "best-lm.pt")
    assert bubs.load_language_model(name).name == name


@pytest.mark.parametrize(
    ("name", "listed"),
    [("French-Forward", "fr-forward"), ("german", "de"), ("NEWS-fast", "news-fast")],
)
def test_flairs_spellings_name_the_same_preset(mirror, tmp_path, monkeypatch, name, listed):
    assert bubs.load_language_model(name).name == listed
    monkeypatch.chdir(tmp_path)
    bubs.load_language_model(PAIR).save_flair(name)
    assert bubs.load_language_model(name).name == name


@pytest.mark.live
def test_every_language_in_flairs_source_is_understood():
    from flair.embeddings.token import replace_with_language_code

    languages = re.findall(r'replace\("(\w+)-"', inspect.getsource(replace_with_language_code))
    names = [f"{language}-forward" for language in languages]
    assert len(names) == 23
    # Flair loses the dash of this one, and so cannot find it by this name.
    codes = [replace_with_language_code(name).replace("noforward", "no-forward") for name in names]
    assert list(map(preset_named, names)) == codes


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("frnch-forward", "fr-forward"),
        ("de-froward", "de-forward"),
        ("serbian-forward", None),
        ("ru-forward", None),
        ("zh-backward", None),
    ],
)
def test_a_hint_never_names_another_language(name, hint):
    words = f"Did you mean '{hint}'" if hint else "`bubs models` lists"
    with pytest.raises(ModelNotFoundError, match=words):
        bubs.load_language_model(name)


@pytest.fixture
def distilled(tmp_path, monkeypatch):
    """A folder as `bubs distill` leaves it, under a name that one of Flair's taggers has too."""
    monkeypatch.chdir(tmp_path)
    bubs.load_language_model(PAIR).save("ner/language-model.npz")
    shutil.copy(STORED / "tagger-v1.npz", "ner/tagger.npz")
    shutil.copytree(STORED / "shards-v1", "ner/teacher")
    return "ner"


def test_a_folder_gives_the_kind_of_model_that_is_wanted(distilled, fingerprint, cli):
    assert bubs.load_language_model(distilled).fingerprint == fingerprint
    tagger = bubs.Tagger.load(distilled)
    assert (tagger.tags, tagger.compute_type) == (
        bubs.Tagger.load("ner/tagger.npz").tags,
        "float32",
    )
    assert not names_a_tagger(distilled)
    assert names_a_tagger("ner/tagger.npz")
    for output in ("ner/tagger.npz", "ner/language-model.npz"):
        assert "also an input" in cli("convert", "ner", "--to=npz", "-o", output, fails=True).stderr


def test_a_folder_without_a_tagger_says_so(distilled):
    os.remove("ner/tagger.npz")
    with pytest.raises(ModelNotFoundError, match="folder ner is a language model, not a tagger"):
        bubs.Tagger.load(distilled)
    with pytest.raises(ModelNotFoundError, match="a folder with no tagger"):
        bubs.Tagger.load("ner/teacher")
    with pytest.raises(ModelNotFoundError, match="holds neither"):
        bubs.load_language_model("ner/teacher")


def test_a_keras_file_is_not_called_damaged():
    with pytest.raises(bubs.BubsError, match=r"is a Keras model.*to_language_model"):
        bubs.load_language_model(STORED / "layers-v1.keras")


def test_lists_keep_their_order():
    assert bubs.load_language_model(PAIR[::-1]).part_names() == ["backward", "forward"]


def test_unknown_names_get_a_hint():
    assert {"bubs-en", "news-fast", "de", "am-forward"} <= set(bubs.list_models())
    with pytest.raises(ModelNotFoundError, match="Did you mean 'news-fast'"):
        bubs.load_language_model("news_fast")
    with pytest.raises(ModelNotFoundError, match="write 'hf://someone/flair-lm'"):
        bubs.load_language_model("someone/flair-lm")
    with pytest.raises(TypeError, match="not 3"):
        bubs.load_language_model(3)


def test_embedding_imports_no_framework(pair_file):
    code = (
        "import sys, bubs.cli.main as cli;"
        f"cli.main(['embed', '--model', r'{pair_file}', '--text', 'Hi.'], standalone_mode=False);"
        "assert not {'keras', 'tensorflow', 'torch', 'flair', 'nltk'} & set(sys.modules)"
    )
    assert "(2, 32)" in run_python("-c", code).stdout
