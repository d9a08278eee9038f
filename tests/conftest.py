import gc
import inspect
import os

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tests.support import PAIR

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# TensorFlow makes so many objects that the usual rate of collection costs a tenth of the time.
gc.set_threshold(50_000, 20, 20)

for name in [name for name in os.environ if name.startswith("BUBS_")]:
    del os.environ[name]
os.environ.setdefault("KERAS_BACKEND", "tensorflow")


@pytest.fixture(autouse=True)
def _own_caches(tmp_path_factory, monkeypatch):
    """No test sees the user's models, or downloads unless it starts a server of its own."""
    caches = tmp_path_factory.mktemp("caches")
    monkeypatch.setenv("BUBS_CACHE", str(caches / "bubs"))
    monkeypatch.setenv("FLAIR_CACHE_ROOT", str(caches / "flair"))
    monkeypatch.setenv("BUBS_OFFLINE", "1")


@pytest.fixture
def eagerly(request):
    """Run TensorFlow's functions without tracing them, which takes most of a tiny model's time.

    Tests that are marked `traced`, at least one for each layer, run as users' models do.
    """
    if os.environ["KERAS_BACKEND"] != "tensorflow" or request.node.get_closest_marker("traced"):
        yield
        return
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture(scope="session")
def pair_file(tmp_path_factory):
    import bubs

    path = tmp_path_factory.mktemp("model") / "tiny.npz"
    bubs.load_language_model(PAIR).save(path)
    return path


@pytest.fixture(params=["kernels", "portable"])
def either_path(request):
    from tests.support import as_on_a_gpu

    with as_on_a_gpu(request.param == "portable"):
        yield


@pytest.fixture
def cli():
    """Run a command that should end well or, with `fails=True`, with a message and no traceback."""
    from bubs.cli.main import main

    def run(*arguments, fails=False, stdin=None):
        # Before 8.2, click keeps the two streams apart only if asked.
        apart = "mix_stderr" in inspect.signature(CliRunner).parameters
        runner = CliRunner(**{"mix_stderr": False} if apart else {})
        result = runner.invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run


@pytest.fixture(scope="module")
def browser():
    from docs.pictures.take import chromium

    with chromium() as started:
        yield started
