"""Numbers that come with each row or with each token: checking them, and padding them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bubs.arrays import Array, Integers
from bubs.errors import warn

_INT32 = np.iinfo(np.int32)


class ExtraInputs:
    """A model's inputs beside its text, by name."""

    def __init__(
        self,
        row_inputs: Mapping[str, Any] | None,
        token_inputs: Mapping[str, Any] | None,
        lengths: Sequence[int],
        taken_names: Sequence[str],
    ) -> None:
        self._per_row = _checked_inputs("row_inputs", row_inputs, lengths, per_token=False)
        self._per_token = _checked_inputs("token_inputs", token_inputs, lengths, per_token=True)
        names = [*taken_names, *self._per_row, *self._per_token]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Each input needs a name of its own, but two are {repeated[0]!r}.")

    def __bool__(self) -> bool:
        return bool(self._per_row or self._per_token)

    def batch(self, rows: Integers, is_token: Array) -> dict[str, Array]:
        """Return the inputs of some rows. Those per token lie where the tokens do."""
        inputs = {name: stack_rows(arrays, rows) for name, arrays in self._per_row.items()}
        for name, arrays in self._per_token.items():
            inputs[name] = pad_rows(arrays, rows, is_token)
        return inputs


def as_rows(name: str, values: Any) -> list[Any]:
    """Return the rows of a list, an array or a table."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must have an entry for each row, but is {values!r:.80}.")
    # Iterating over a table would give the names of its columns.
    return list(values.to_numpy() if hasattr(values, "to_numpy") else values)


def stack_rows(arrays: Sequence[Array], rows: Integers) -> Array:
    """Return some rows' values, which all have one shape."""
    return np.stack([arrays[row] for row in rows])


def pad_rows(arrays: Sequence[Array], rows: Integers, is_token: Array) -> Array:
    """Put some rows' values where their tokens are, and zeros elsewhere."""
    example = next((array for array in arrays if len(array)), np.zeros(0, np.int32))
    padded = np.zeros(is_token.shape + example.shape[1:], example.dtype)
    for index, (row, count) in enumerate(zip(rows, is_token.sum(1), strict=True)):
        # A sentence that was cut to a limit loses the values of its last tokens too.
        if count:
            padded[index, is_token[index]] = arrays[row][:count]
    return padded


def checked_rows(
    name: str, values: Any, lengths: Sequence[int], per_token: bool | None
) -> tuple[list[Array], bool]:
    """Return an array for each row, and whether they hold a value for each token."""
    arrays = [np.asarray(value) for value in as_rows(name, values)]
    if len(arrays) != len(lengths):
        raise ValueError(f"There are {len(lengths)} sentences, but {name} has {len(arrays)} rows.")
    dtype = _common_dtype(name, arrays)
    arrays = [array.astype(dtype) for array in arrays]
    if missing := [row for row, array in enumerate(arrays) if np.isnan(array).any()]:
        warn(f"{name} has NaN in {len(missing)} of its rows, first in row {missing[0]}.")

    misfits = [row for row, array in enumerate(arrays) if array.shape[:1] != (lengths[row],)]
    if not misfits and per_token is not False:
        return arrays, True
    uneven = [row for row, array in enumerate(arrays) if array.shape != arrays[0].shape]
    if not uneven and not per_token:
        return arrays, False
    rules = {
        True: "one entry per token",
        False: "one shape for all rows",
        None: "one entry per token, or one shape for all rows",
    }
    row = uneven[0] if per_token is False else misfits[0]
    raise ValueError(
        f"{name} must have {rules[per_token]}, but sentence {row} "
        f"has {lengths[row]} tokens and {name} of shape {arrays[row].shape}."
    )


def _common_dtype(name: str, arrays: list[Array]) -> type:
    filled = [array for array in arrays if array.size]
    kinds = {array.dtype.kind for array in filled}
    if not kinds <= set("biuf"):
        hint = " For tags or class names, list them all as `classes=`."
        raise TypeError(f"{name} must be numbers.{hint if name.startswith('labels') else ''}")
    if "f" in kinds:
        return np.float32
    numbers = np.concatenate([array.ravel() for array in filled] or [np.zeros(1, int)])
    return np.int32 if _INT32.min <= numbers.min() <= numbers.max() <= _INT32.max else np.int64


def _checked_inputs(
    argument: str, inputs: Mapping[str, Any] | None, lengths: Sequence[int], *, per_token: bool
) -> dict[str, list[Array]]:
    if inputs is None:
        return {}
    if not isinstance(inputs, Mapping):
        raise TypeError(
            f"{argument} must be a dict from each input's name to its values, "
            f"but is a {type(inputs).__name__}."
        )
    return {
        name: checked_rows(f"{argument}[{name!r}]", values, lengths, per_token)[0]
        for name, values in inputs.items()
    }
