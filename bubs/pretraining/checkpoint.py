"""What a training run keeps on disk in order to go on after a kill."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bubs.arrays import Array
from bubs.errors import ModelFileError, TrainingError
from bubs.models.archive import prefixed, read_archive, under, write_archive
from bubs.models.limits import reading_model
from bubs.models.npz import pack_reading, unpack_reading
from bubs.text.codes import Reading
from bubs.text.tokenizers import RULES_KEY, RULES_VERSION, upgraded_settings

CHECKPOINT_FILE = "checkpoint.npz"
CURVE_FILE = "curve.csv"
# The names of settings, and so part of the format.
TEXT_HASH = "the text's hash"
TARGET_HASHES = "the targets' hashes"
_CHANGES_IN_WORDS = {  # Hashes would tell a user nothing.
    TEXT_HASH: "the text differs",
    TARGET_HASHES: "the teacher's targets differ",
    "start_from": "the model to start from differs",
}


@dataclass
class Progress:
    """How far a run has come. `characters` counts those of one direction."""

    seconds: float = 0.0
    characters: int = 0
    steps_at_this_width: int = 0
    position: tuple[int, ...] = (0, 0)  # The first line that a direction has yet to finish.
    curve: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Checkpoint:
    """A run's settings and progress, and each direction's `Learner.arrays`."""

    settings: dict[str, Any]
    progress: Progress
    parts: list[tuple[Reading, dict[str, Array]]]

    def save(self, path: Path) -> None:
        header = {
            "settings": self.settings | {RULES_KEY: RULES_VERSION},
            "progress": asdict(self.progress),
            "readings": [pack_reading(reading) for reading, _ in self.parts],
        }
        arrays: dict[str, Array] = {}
        for index, (_, part) in enumerate(self.parts):
            arrays |= prefixed(f"part{index}.", part)
        write_archive(path, "checkpoint", header, arrays)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with reading_model(path, "a checkpoint"):
            header, arrays = read_archive(path)
            if header.get("kind") != "checkpoint":
                raise ModelFileError("it holds something else")
            parts = [
                (unpack_reading(reading), under(f"part{index}.", arrays))
                for index, reading in enumerate(header["readings"])
            ]
            return cls(upgraded_settings(header["settings"]), Progress(**header["progress"]), parts)

    def resumed(self, path: Path, settings: dict[str, Any]) -> "Checkpoint":
        """Return the checkpoint to go on from, which must have been made with these settings."""
        changes = [
            _CHANGES_IN_WORDS.get(name, f"{name} was {before!r} and is now {settings.get(name)!r}")
            for name, before in self.settings.items()
            if before != settings.get(name)
        ]
        if changes:
            raise TrainingError(
                f"{path} is from a run with other settings: {'; '.join(changes)}. "
                "Resume with the same ones, or train into another folder."
            )
        return replace(self, settings=settings)  # An older one lacks some.
