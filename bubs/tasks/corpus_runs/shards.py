"""A folder of `.npz` shards, with a manifest from which an interrupted run goes on."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bubs.engine.embedder import chunked
from bubs.errors import InputFileError
from bubs.files import replacing
from bubs.tasks.corpus_runs.blocks import Job, Position
from bubs.tasks.corpus_runs.vectors import (
    FORMAT_VERSION,
    Vectors,
    check_version,
    concatenate,
    read_npz,
    write_npz,
)

MANIFEST = "manifest.json"


class ShardWriter:
    """Lists a shard in the manifest only once it is whole, so nothing is lost or repeated."""

    def __init__(self, folder: Path, job: Job, signature: str, resume: bool) -> None:
        self._folder, self._job = folder, job
        settings = {
            "fingerprint": job.embedder.model.fingerprint,
            "input": signature,
            "compute_type": job.embedder.compute_type,
            "tokenizer": job.embedder.tokenizer,
            "pooling": job.pooling,
            "dtype": job.dtype,
        }
        if resume and (folder / MANIFEST).exists():
            self._manifest = _read_manifest(folder)
            self._check_resumable(settings)
        elif any(path.suffix != ".partial" for path in folder.glob("*")):
            raise FileExistsError(
                f"{folder} is not empty. Pass --resume to finish a run in it, or name a new folder."
            )
        else:
            self._manifest = {"format_version": FORMAT_VERSION, "model": job.embedder.model.name}
            self._manifest |= settings | {"complete": False, "next": [0, 0], "shards": []}
            self._save_manifest()
        for pattern in (".shard-*.partial", f".{MANIFEST}.*.partial"):
            for leftover in folder.glob(pattern):
                leftover.unlink()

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
            self._add(self._job.no_rows(), self.start)
        self._manifest["complete"] = True
        self._save_manifest()

    def _add(self, rows: Vectors, following: Position) -> None:
        name = f"shard-{len(self._manifest['shards']):05}.npz"
        write_npz(self._folder / name, rows)
        size = (self._folder / name).stat().st_size
        self._manifest["shards"].append({"file": name, "rows": len(rows), "bytes": size})
        self._manifest["next"] = list(following)
        self._save_manifest()

    def _save_manifest(self) -> None:
        with replacing(self._folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps(self._manifest, indent=1))

    def _check_resumable(self, settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            if self._manifest[name] != value:
                raise InputFileError(
                    f"Cannot resume {self._folder}: the {name.replace('fingerprint', 'model')} has "
                    f"changed from {self._manifest[name]} to {value}. Name a new folder."
                )
        _shard_paths(self._folder, self._manifest)


def read_shards(folder: Path) -> Vectors:
    """Read all shards of a finished run."""
    manifest = _read_manifest(folder)
    if not manifest["complete"]:
        raise InputFileError(
            f"The run in {folder} is unfinished. Repeat its command with --resume."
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
