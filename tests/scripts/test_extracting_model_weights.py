import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import bubs
from bubs.models.presets import presets
from tests.support import PAIR, ROOT, SHARED, run_python

pytestmark = pytest.mark.live


def test_with_no_arguments_it_fills_the_package_and_the_cache(tmp_path):
    """Another pair stands in for Flair's here, inside this test's own caches."""
    stand_in = [SHARED / f"reference-model/{side}.pt" for side in ("forward", "backward")]
    stand_in = stand_in if SHARED.is_dir() else PAIR
    flair_cache = Path(os.environ["FLAIR_CACHE_ROOT"], "embeddings")
    flair_cache.mkdir(parents=True)
    for source, file in zip(stand_in, presets()["news-fast"], strict=True):
        shutil.copy(source, flair_cache / file.file_name)
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)

    assert (
        "Largest difference" in run_python("scripts/extracting_model_weights.py", cwd=clone).stdout
    )
    shutil.rmtree(flair_cache)
    expected = bubs.load_language_model(stand_in).fingerprint
    assert (
        bubs.load_language_model(Path(os.environ["BUBS_CACHE"], "news-fast.npz")).fingerprint
        == expected
    )
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=clone)

    run_python("-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, clone)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = (
        "import bubs, bubs.engine._native; print(bubs.__file__);"
        "print(bubs.load_language_model(bubs.load_weights_from_npz()).fingerprint)"
    )
    output = run_python(
        "-c", code, cwd=tmp_path / "site", BUBS_CACHE=str(tmp_path / "empty")
    ).stdout
    assert output.split() == [str(tmp_path / "site/bubs/__init__.py"), expected]


def test_other_models_need_an_output_and_must_agree(tmp_path, monkeypatch):
    import extracting_model_weights as script

    def run(*arguments):
        return CliRunner().invoke(script.main, list(map(str, arguments)), catch_exceptions=False)

    pair, output = ["--forward", PAIR[0], "--backward", PAIR[1]], tmp_path / "pair.npz"
    assert "Give --output" in run(*pair).output
    assert (
        "backward and forward"
        in run("--forward", PAIR[1], "--backward", PAIR[0], "-o", output).output
    )
    with monkeypatch.context() as patch:
        right = script.layer_vectors
        patch.setattr(script, "layer_vectors", lambda *given: right(*given) + 2e-4)
        assert run(*pair, "-o", output).exit_code == 1
    assert not output.exists()
    assert run(*pair, "-o", output).exit_code == 0
    assert (
        bubs.load_language_model(output).fingerprint == bubs.load_language_model(PAIR).fingerprint
    )


def test_offline_it_downloads_nothing(tmp_path, monkeypatch):
    import extracting_model_weights as script
    import flair

    monkeypatch.setattr(flair, "cache_root", tmp_path)
    monkeypatch.setattr(flair.file_utils, "get_from_cache", lambda *_: pytest.fail("It downloads."))
    result = CliRunner().invoke(script.main, [], catch_exceptions=False)
    assert result.exit_code == 1
    assert "$BUBS_OFFLINE forbids" in result.output
