"""The datasets that an `InputEncoder` makes."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from typing_extensions import Self

from bubs.arrays import Array, Integers
from bubs.layers.datasets import Batches
from bubs.models.archive import prefixed
from bubs.text.codes import Reading


class Encoder(Protocol):
    """What these datasets need of an `InputEncoder`."""

    readings: tuple[Reading, ...]
    max_token_sequence_len: int | None

    def _fit(self, sentences: list[list[str]]) -> list[list[str]]: ...

    def _encode(
        self, sentences: list[list[str]], tokens: int | None = None, characters: int = 0
    ) -> dict[str, Array]: ...


class EncodedBatches(Batches):
    """Encodes each batch when it is asked for.

    Args:
        sides: For each prefix of `keras_inputs`, the tokens of every row.
        **options: The arguments of `Batches`.
    """

    def __init__(
        self, encoder: Encoder, sides: Mapping[str, list[list[str]]], **options: Any
    ) -> None:
        self._encoder = encoder
        self._sides = {prefix: encoder._fit(rows) for prefix, rows in sides.items()}
        # Lower-casing can lengthen a text, so this holds for every reading.
        markers = 1 + max(len(reading.delimiter) for reading in encoder.readings)
        sizes = [
            [(len(tokens), len(" ".join(tokens).lower()) + markers) for tokens in rows]
            for rows in self._sides.values()
        ]
        largest = np.array(sizes, int).reshape(len(sides), -1, 2).max(0)
        super().__init__(largest, token_width=encoder.max_token_sequence_len, **options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A dataset that the second release pickled has one text per example."""
        if "_sentences" in state:
            state["_sides"] = {"": state.pop("_sentences")}
        self.__dict__.update(state)

    def _inputs(self, rows: Integers, tokens: int, other_widths: Integers) -> tuple[Any, Array]:
        inputs: dict[str, Array] = {}
        for prefix, sentences in self._sides.items():
            batch = [sentences[row] for row in rows]
            inputs |= prefixed(prefix, self._encoder._encode(batch, tokens, other_widths[0]))
        first_prefix = next(iter(self._sides))
        return inputs, inputs[f"{first_prefix}forward_mask_input"] > 0


class RepeatingBatches(EncodedBatches):
    """0.1.0's generator. Keras 3 refuses a plain generator of dicts, so it is a dataset as well."""

    _turn = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Array]:
        if not self._batches:
            raise StopIteration
        rows = self._batches[self._turn % len(self)]
        self._turn += 1
        return self._encoder._encode([self._sides[""][row] for row in rows])
