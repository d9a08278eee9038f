"""A build backend that builds the project above this folder, less three of its dependencies.

An extra can only add dependencies, so the slim install needs a build of its own. It is that of the
whole project, run on a copy whose pyproject.toml lacks those three.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import tomlkit

ROOT = Path(__file__).resolve().parent.parent
LEFT_OUT = re.compile(r"(keras|nltk|tensorflow)(?![\w.-])")
FILES = ("setup.py", "MANIFEST.in", "README.md", "LICENSE", "NOTICE")
FOLDERS = ("bubs", "weights")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return list(map(str, _settings()["build-system"]["requires"]))


get_requires_for_build_sdist = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    output = os.path.abspath(wheel_directory)
    with _in_slim_copy() as backend:
        return str(backend.build_wheel(output, config_settings))


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    output = os.path.abspath(sdist_directory)
    with _in_slim_copy() as backend:
        return str(backend.build_sdist(output, config_settings))


def _settings() -> Any:
    return tomlkit.parse((ROOT / "pyproject.toml").read_text("utf-8"))


@contextmanager
def _in_slim_copy() -> Iterator[Any]:
    """Work in a slim copy of the project, and yield the project's own backend."""
    settings = _settings()
    project = settings["project"]
    project["dependencies"] = [line for line in project["dependencies"] if not LEFT_OUT.match(line)]
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as copy:
        Path(copy, "pyproject.toml").write_text(tomlkit.dumps(settings), "utf-8")
        for name in FILES:
            shutil.copy(ROOT / name, copy)
        for name in FOLDERS:
            built = shutil.ignore_patterns("__pycache__", "*.so")
            shutil.copytree(ROOT / name, Path(copy, name), ignore=built)
        os.chdir(copy)
        try:
            yield import_module(settings["build-system"]["build-backend"])
        finally:
            os.chdir(start)
