"""A folder of `.npz` shards and their manifest, from which an interrupted run goes on."""

import json
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bubs.chunks import chunked
from bubs.corpus.blocks import Job, Position
from bubs.corpus.survey import Survey
from bubs.corpus.vectors import (
    FORMAT_VERSION,
    Vectors,
    check_version,
    concatenate,
    read_npz,
    write_npz,
)
from bubs.engine.embedder import Embedder
from bubs.errors import InputFileError
from bubs.files import contents, replacing
from bubs.text.tokenizers import RULES_KEY, RULES_VERSION, resumed_settings, upgraded_settings

MANIFEST = "manifest.json"
_SETTINGS_IN_WORDS = {"fingerprint": "model", "files": "spelling of the input's paths"}


class ShardWriter:
    """Writes shards into a folder that the caller has locked.

    The manifest is written at the start and at the end only, as it grows with the shards. Between
    them, each shard tells where its rows began and ended, so that none is lost or repeated.
    """

    def __init__(self, folder: Path, job: Job, survey: Survey) -> None:
        self._folder = folder
        has_run = (folder / MANIFEST).exists()
        if has_run:
            # Older manifests lack this, and their shards have no column of files.
            self._manifest: dict[str, Any] = {"files": None} | _read_manifest(folder)
            self._manifest = upgraded_settings(self._manifest)
            job = replace(job, embedder=_resumed(job.embedder, self._manifest))
        settings = {
            "fingerprint": job.embedder.model.fingerprint,
            "input": survey.signature,
            "files": survey.files_signature,
            "compute_type": job.embedder.compute_type,
            "tokenizer": job.embedder.tokenizer,
            "split": job.embedder.split,
            "pooling": job.pooling,
            "dtype": job.dtype,
        }
        if has_run:
            self._check_resumable(settings)
            self._list_finished_shards()
        else:
            self._manifest = {"format_version": FORMAT_VERSION, "model": job.embedder.model.name}
            self._manifest |= settings | {"complete": False, "next": [0, 0], "shards": []}
            self._manifest["knows_abbreviations"] = True
        self._manifest[RULES_KEY] = RULES_VERSION
        # A run that an earlier release began goes on with that release's sentences.
        self.job = replace(job, knows_abbreviations="knows_abbreviations" in self._manifest)
        self._save_manifest()

    @property
    def start(self) -> Position:
        """Where the rows that are still missing begin."""
        document, sentence = self._manifest["next"]
        return document, sentence

    def write(self, blocks: Iterable[tuple[Vectors, Position]], shard_rows: int) -> None:
        """Write the blocks from `start` on, and mark the folder complete."""
        for group in chunked(blocks, lambda block: len(block[0]), shard_rows):
            self._add(concatenate([rows for rows, _ in group]), group[-1][1])
        if not self._manifest["shards"]:
            self._add(self.job.no_rows(), self.start)
        self._manifest["complete"] = True
        self._save_manifest()

    def _add(self, rows: Vectors, following: Position) -> None:
        rows = rows if self._manifest["files"] else replace(rows, files=None)
        write_npz(self._next_path(), rows, positions=[self.start, following])
        self._list(len(rows), following)

    def _next_path(self) -> Path:
        return self._folder / f"shard-{len(self._manifest['shards']):05}.npz"

    def _list(self, rows: int, following: Iterable[int]) -> None:
        path = self._next_path()
        shard = {"file": path.name, "rows": rows, "bytes": path.stat().st_size}
        self._manifest["shards"].append(shard)
        self._manifest["next"] = list(following)

    def _list_finished_shards(self) -> None:
        """List those that follow on without a gap or damage. Any after that are made again."""
        with suppress(FileNotFoundError, KeyError, BadZipFile):
            while True:
                with self._next_path().open("rb") as file, np.lib.npyio.NpzFile(file) as shard:
                    (start, following), rows = shard["positions"].tolist(), len(shard["document"])
                if tuple(start) != self.start:
                    break
                self._list(rows, following)
        listed = {shard["file"] for shard in self._manifest["shards"]}
        for path in self._folder.glob("shard-*.npz"):
            if path.stem.removeprefix("shard-").isdigit() and path.name not in listed:
                path.unlink()

    def _save_manifest(self) -> None:
        with replacing(self._folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps(self._manifest, indent=1))

    def _check_resumable(self, settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            if (before := self._manifest[name]) != value and (before or name != "files"):
                raise InputFileError(
                    f"Cannot resume {self._folder}: the {_SETTINGS_IN_WORDS.get(name, name)} has "
                    f"changed from {before} to {value}. Restore it, or name a new folder."
                )
        _shard_paths(self._folder, self._manifest)


def _resumed(embedder: Embedder, manifest: dict[str, Any]) -> Embedder:
    resumed = copy(embedder)
    vars(resumed).update(resumed_settings(manifest, embedder.tokenizer, embedder.split))
    return resumed


def require_usable(folder: Path, resume: bool) -> None:
    """Refuse a folder that holds anything but a run to resume."""
    has_run = (folder / MANIFEST).exists()
    if contents(folder) and not (resume and has_run):
        way_out = "Pass `resume=True` to finish its run, or name" if has_run else "Name"
        raise FileExistsError(f"{folder} is not empty. {way_out} a new folder.")


def read_shards(folder: Path) -> Vectors:
    """Read all shards of a finished run."""
    manifest = _read_manifest(folder)
    if not manifest["complete"]:
        raise InputFileError(
            f"The run in {folder} is unfinished. Repeat its `bubs embed` command with --resume."
        )
    return concatenate([read_npz(path) for path in _shard_paths(folder, manifest)])


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputFileError(f"{folder / MANIFEST} is not a manifest of bubs's: {error}") from error
    check_version(folder, version)
    return manifest


def _shard_paths(folder: Path, manifest: dict[str, Any]) -> list[Path]:
    paths = [folder / Path(shard["file"]).name for shard in manifest["shards"]]
    for path, shard in zip(paths, manifest["shards"], strict=True):
        if not path.is_file() or path.stat().st_size != shard["bytes"]:
            raise InputFileError(f"{path} is missing or has changed. Embed into a new folder.")
    return paths
