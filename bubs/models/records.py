"""`LanguageModel`: the character models whose vectors are joined."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bubs.files import PathLike, replacing, user_path
from bubs.models.archive import read_archive
from bubs.models.flair.language_model import part_paths, stored_parts, write_character_model
from bubs.models.limits import reading_model
from bubs.models.locations import FOLDER_LANGUAGE_MODELS
from bubs.models.npz import unpack_parts, write_parts
from bubs.models.parts import CharacterModel
from bubs.outputs import FLAIR_MODEL, check_output


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """The weights of a language model, from `load_language_model`.

    Pass it wherever a model's name is taken.

    Attributes:
        name: What the model is called.
        parts: Its character models, usually a forward and a backward one. Their vectors are joined
            in this order.
    """

    name: str
    parts: tuple[CharacterModel, ...] = field(repr=False)

    @property
    def dim(self) -> int:
        """The width of a token's vector."""
        return sum(part.dim for part in self.parts)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the vectors, whichever file format the model came from."""
        digest = hashlib.sha256()
        for part in self.parts:
            reading = part.reading
            options = reading.is_forward, reading.lower, reading.with_whitespace
            digest.update(ascii((reading.alphabet.items, reading.delimiter, options)).encode())
            for name, array in part.arrays().items():
                if not name.startswith("decoder"):
                    digest.update(f"{name}{array.shape}".encode())
                    digest.update(np.ascontiguousarray(array, "<f4").data)
        return digest.hexdigest()[:16]

    def pair(self) -> tuple[CharacterModel, CharacterModel]:
        """Return the forward part and the backward part, which must be the only two."""
        if sorted(self.part_names()) != ["backward", "forward"]:
            found = ", ".join(part.reading.direction for part in self.parts)
            raise ValueError(
                f"The Keras layer needs one forward and one backward model, but {self.name} has: "
                f"{found}. Name both in a list, or use bubs.Embedder, which takes any number."
            )
        first, second = self.parts
        return (first, second) if first.reading.is_forward else (second, first)

    def part_names(self) -> list[str]:
        """Name the parts by their directions, and by their places too where that is not enough."""
        directions = [part.reading.direction for part in self.parts]
        if len(set(directions)) == len(directions):
            return directions
        return [f"{index}-{direction}" for index, direction in enumerate(directions)]

    def unknown_share(self, text: str) -> float:
        """Measure how much of a text the model's alphabet lacks.

        Args:
            text: Any text. White space is not counted.

        Returns:
            The share of unknown characters, from 0 to 1.
        """
        return max(part.reading.unknown_share(text) for part in self.parts)

    def save(self, path: PathLike, *, dtype: str = "float32") -> None:
        """Write the model as one file in bubs's format.

        Args:
            path: The file, by custom named `.npz`.
            dtype: `"float32"`, or `"float16"`, which rounds the weights and halves the file.
        """
        write_parts(self.name, self.parts, path, dtype)

    def save_flair(self, folder: PathLike) -> list[Path]:
        """Write the model as files that Flair's `FlairEmbeddings` opens.

        Args:
            folder: Where `forward.pt` and `backward.pt` go.

        Returns:
            The files, in the order of the parts.

        Raises:
            FileExistsError: The folder holds another model.
        """
        folder = user_path(folder)
        paths = part_paths(self.parts, folder)
        others = [path for path in stored_parts(folder) if path not in paths]
        for archive in (folder / name for name in FOLDER_LANGUAGE_MODELS):
            if archive.exists() and not self._is_stored_in(archive):
                others.append(archive)
        if others:
            raise FileExistsError(
                f"{folder} already names another model, in {others[0].name}. Choose a new folder."
            )
        for path in paths:
            check_output(path, kinds=[FLAIR_MODEL])
        # No file takes its name until all are written, or the folder could mix two models.
        with ExitStack() as stack:
            for part, path in zip(self.parts, paths, strict=True):
                write_character_model(part, stack.enter_context(replacing(path)))
        return paths

    def _is_stored_in(self, path: Path) -> bool:
        with reading_model(path):
            stored = LanguageModel(self.name, unpack_parts(*read_archive(path)))
        return stored.fingerprint == self.fingerprint
