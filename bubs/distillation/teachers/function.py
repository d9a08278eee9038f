"""A user's function as the teacher."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from bubs.distillation.teachers.base import Teacher, TeacherOutput
from bubs.distillation.text import Sentence
from bubs.errors import TrainingError

TagFunction: TypeAlias = Callable[[list[list[str]]], Iterable[Iterable[str]]]

_RULE = "The teacher must return a list of tags for each sentence, with a string for each token"


class FunctionTeacher(Teacher):
    """Calls a function from token lists to tag lists, and checks what it returns."""

    def __init__(self, function: TagFunction) -> None:
        self._function = function

    def read(self, sentences: Sequence[Sentence]) -> TeacherOutput:
        answer = self._function([list(sentence.tokens) for sentence in sentences])
        rows = _as_list(answer)
        if len(rows) != len(sentences):
            raise TrainingError(f"{_RULE}, but gave {len(rows)} for {len(sentences)} sentences.")
        tags: list[str] = []
        for sentence, row in zip(sentences, map(_as_list, rows), strict=True):
            if len(row) != len(sentence.tokens):
                raise TrainingError(
                    f"{_RULE}, but gave {len(row)} tags for the {len(sentence.tokens)} tokens of "
                    f"{reprlib.repr(sentence.tokens)}."
                )
            if others := [tag for tag in row if not isinstance(tag, str)]:
                raise TrainingError(f"{_RULE}, but one tag is {reprlib.repr(others[0])}.")
            tags += map(str, row)
        return TeacherOutput.of_tags(tags)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TrainingError(f"{_RULE}, but gave {reprlib.repr(value)} in place of a list.")
    return list(value)
