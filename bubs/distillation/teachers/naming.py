"""From every way of naming a teacher to the teacher."""

import os
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import TypeAlias

from xxhash import xxh3_64_hexdigest

from bubs.distillation.teachers.base import Teacher
from bubs.distillation.teachers.function import FunctionTeacher, TagFunction
from bubs.files import PathLike, user_path

TeacherSource: TypeAlias = PathLike | TagFunction

_SPACY = "spacy:"


@dataclass(frozen=True)
class TeacherName:
    """A teacher that is named, but not yet loaded. Make it with `of`.

    Attributes:
        kind: `"hugging face"`, `"spacy"` or `"function"`.
        name: What its library calls it: a name, or the path of a folder.
        fingerprint: Changes with a folder's files, and with a function's code.
    """

    kind: str
    name: str
    fingerprint: str
    function: TagFunction | None = None

    @classmethod
    def of(cls, source: TeacherSource) -> "TeacherName":
        if callable(source):
            name = getattr(source, "__qualname__", type(source).__qualname__)
            return cls("function", name, _digest(_code_of(source)), source)
        if not isinstance(source, str | os.PathLike):
            raise TypeError(
                "The teacher must be a Hugging Face model's name or folder, spacy:PIPELINE, or a "
                f"function from token lists to tag lists, but is a {type(source).__name__}."
            )
        name = os.fspath(source)
        kind = "spacy" if name.startswith(_SPACY) else "hugging face"
        name = name.removeprefix(_SPACY).removeprefix("hf://")
        if name and (folder := user_path(name)).is_dir():
            return cls(kind, str(folder.resolve()), _fingerprint_of(folder))
        return cls(kind, name, "")

    def load(self, threads: int) -> Teacher:
        """Open the teacher, and import the library that it needs."""
        if self.function:
            return FunctionTeacher(self.function)
        if self.kind == "spacy":
            from bubs.distillation.teachers.spacy_pipeline import SpacyTeacher

            return SpacyTeacher(self.name, threads)
        from bubs.distillation.teachers.hugging_face import HuggingFaceTeacher

        return HuggingFaceTeacher(self.name, threads)


def _fingerprint_of(folder: Path) -> str:
    files = {file: file.stat() for file in sorted(folder.rglob("*")) if file.is_file()}
    facts = [(file.name, status.st_size, status.st_mtime_ns) for file, status in files.items()]
    return _digest(facts)


def _code_of(value: object) -> object:
    """Return what a function's behaviour rests on, as far as that is the same in every process."""
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, list(map(_code_of, value.co_consts))]
    if isinstance(value, frozenset):
        return sorted(map(ascii, value))
    if isinstance(value, str | int | float | tuple):
        return value
    code = getattr(value, "__code__", None) or getattr(type(value).__call__, "__code__", None)
    return code and _code_of(code)


def _digest(facts: object) -> str:
    return xxh3_64_hexdigest(ascii(facts).encode())
