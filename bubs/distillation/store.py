"""The teacher's outputs on disk: a shard for each call of the teacher, and a manifest."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Array
from bubs.distillation.components import principal_components, project
from bubs.distillation.teachers.base import TeacherOutput
from bubs.distillation.text import Sentence
from bubs.errors import TrainingError
from bubs.files import contents, replacing
from bubs.models.archive import read_archive, write_archive
from bubs.models.parts import Linear

_KIND = "teacher outputs"
_MANIFEST = "manifest.json"
_PROJECTIONS = "components.npz"


@dataclass(frozen=True, eq=False)
class Shard:
    """Some sentences, and arrays with a row for each of their tokens.

    Attributes:
        vectors: The principal components of the teacher's.
        word_starts: As in `Sentence`.
    """

    sentences: list[list[str]]
    tags: tuple[str, ...]
    probabilities: Array
    vectors: Array
    word_starts: Array


@dataclass
class Manifest:
    """What the shards are of, and how much they hold.

    Attributes:
        source: The teacher, the text and the way that it was split. A run must have the same.
        seconds: The time that the teacher took over all shards.
        tokens_per_second: The teacher's speed in its quickest call.
        is_complete: Whether the teacher has read the whole text.
        planned_seconds: The length of the longest run whose teaching has ended.
        first_student: The fingerprint of the language model that the last run started from.
        progress: The share of its learning that is saved, while it is unfinished.
        is_finished: Whether a run has learned from the shards to its end.
    """

    source: dict[str, str]
    shards: int = 0
    sentences: int = 0
    tokens: int = 0
    tags: list[str] = field(default_factory=list)
    seconds: float = 0.0
    tokens_per_second: float = 0.0
    teacher_size: int | None = None
    is_complete: bool = False
    planned_seconds: float = 0.0
    first_student: str = ""
    progress: float = 0.0
    is_finished: bool = False
    version: int = 1


class TeacherStore:
    """A folder of a teacher's outputs, which is new or was left by a run on the same source."""

    def __init__(self, folder: Path, source: dict[str, str]) -> None:
        self.folder, self.manifest = folder, Manifest(source)
        if (folder / _MANIFEST).exists():
            stored = self._stored_manifest()
            if stored.shards:
                _check_same_source(stored, source, folder)
                self.manifest = stored
        elif contents(folder):
            raise FileExistsError(f"{folder} is in use. Name another folder as `work=`.")

    def add(
        self,
        sentences: Sequence[Sentence],
        output: TeacherOutput,
        components: Sequence[tuple[int, float]],
        seconds: float,
    ) -> None:
        """Store one call's outputs. The first one's vectors decide the principal components."""
        manifest, tokens = self.manifest, len(output.probabilities)
        if not manifest.shards:
            self.save_manifest()  # So that the folder is known as ours, whenever the run is killed.
        vectors = np.zeros((tokens, 0), np.float32)
        if components:
            vectors = project(output.layers, self._projections(output, components))
        header = {"sentences": [sentence.tokens for sentence in sentences], "tags": output.tags}
        arrays = {
            "probabilities": output.probabilities.astype(np.float16),
            "vectors": vectors.astype(np.float16),
            "word_starts": np.concatenate([sentence.word_starts() for sentence in sentences]),
        }
        write_archive(self._path_of(manifest.shards), _KIND, header, arrays)
        manifest.shards += 1
        manifest.sentences += len(sentences)
        manifest.tokens += tokens
        manifest.tags = sorted({*manifest.tags, *output.tags})
        manifest.seconds += seconds
        manifest.tokens_per_second = max(manifest.tokens_per_second, tokens / max(seconds, 1e-6))
        self.save_manifest()

    def shard(self, number: int) -> Shard:
        header, arrays = read_archive(self._path_of(number))
        return Shard(header["sentences"], tuple(header["tags"]), **arrays)

    def save_manifest(self) -> None:
        with replacing(self.folder / _MANIFEST) as temporary:
            temporary.write_text(json.dumps(asdict(self.manifest), indent=1))

    def _stored_manifest(self) -> Manifest:
        try:
            return Manifest(**json.loads((self.folder / _MANIFEST).read_text()))
        except (ValueError, TypeError) as error:
            raise FileExistsError(
                f"{self.folder} holds no teacher's outputs that this bubs can read. Name another "
                "folder as `work=`."
            ) from error

    def _projections(
        self, output: TeacherOutput, components: Sequence[tuple[int, float]]
    ) -> list[Linear]:
        path = self.folder / _PROJECTIONS
        if not self.manifest.shards:
            arrays: dict[str, Any] = {}
            for index, linear in enumerate(principal_components(output.layers, components)):
                arrays |= {f"kernel{index}": linear.kernel, f"bias{index}": linear.bias}
            write_archive(path, _KIND, {}, arrays)
        arrays = read_archive(path)[1]
        return [Linear(arrays[f"kernel{i}"], arrays[f"bias{i}"]) for i in range(len(components))]

    def _path_of(self, number: int) -> Path:
        return self.folder / f"shard-{number:06}.npz"


def _check_same_source(stored: Manifest, source: dict[str, str], folder: Path) -> None:
    different = [name for name in source if stored.source.get(name) != source[name]]
    # A function that stopped a run has usually been mended before the run goes on.
    are_functions = stored.source["kind of teacher"] == source["kind of teacher"] == "function"
    if are_functions and not stored.is_finished:
        different = [name for name in different if name != "teacher"]
    if different:
        raise TrainingError(
            f"{folder} holds a teacher's outputs from a run with another {different[0]}. Delete "
            "that folder, or name another as `work=`."
        )
