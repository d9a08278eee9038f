"""A sentence with all that a model is to learn from it."""

from dataclasses import dataclass

from bubs.arrays import Array, Floats, Integers


@dataclass(eq=False, slots=True)
class Example:
    """The arrays have a row for each token.

    Attributes:
        tags: The right tags, as indices into the head's.
        probabilities: In their place, a probability for each of the head's tags.
        open_tags: Which tags the probabilities say nothing of, as one mask for all tokens.
        teacher_vectors: What the language model's vectors are to predict.
        vectors: A frozen language model's vectors, once they are computed.
    """

    tokens: list[str]
    tags: Integers | None = None
    probabilities: Array | None = None
    open_tags: Array | None = None
    teacher_vectors: Array | None = None
    vectors: Floats | None = None

    def __len__(self) -> int:
        return len(self.tokens)
