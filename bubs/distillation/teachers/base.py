"""What every teacher gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bubs.arrays import Floats
from bubs.distillation.text import Sentence


@dataclass(frozen=True, eq=False)
class TeacherOutput:
    """What a teacher says of all the tokens of some sentences.

    Attributes:
        tags: The names of the columns of `probabilities`. A teacher that does not tag has none.
        probabilities: `(tokens, tags)`. Each row adds up to 1.
        layers: A `(tokens, width)` array for each of the teacher's `components`.
    """

    tags: tuple[str, ...]
    probabilities: Floats
    layers: Sequence[Floats] = ()

    @classmethod
    def of_tags(cls, tags: Sequence[str], layers: Sequence[Floats] = ()) -> "TeacherOutput":
        """The output of a teacher that gives one tag for each token, with no probabilities."""
        columns = {tag: column for column, tag in enumerate(sorted(set(tags)))}
        certain = np.eye(len(columns), dtype=np.float32)[[columns[tag] for tag in tags]]
        return cls(tuple(columns), certain, layers)

    def best_tags(self) -> list[str]:
        """Return each token's most likely tag."""
        return [self.tags[column] for column in self.probabilities.argmax(1)]


class Teacher(ABC):
    """A large model that reads sentences.

    Attributes:
        components: For each layer that it gives vectors of, how many principal components the
            student learns, and their share of the loss on vectors.
        size: The bytes of its weights, if they are known.
    """

    components: Sequence[tuple[int, float]] = ()
    size: int | None = None

    @abstractmethod
    def read(self, sentences: Sequence[Sentence]) -> TeacherOutput:
        """Return the outputs for these sentences, none of which is empty."""
