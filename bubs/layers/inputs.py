"""The six inputs that join the encoder to the layer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

DIRECTIONS = ("forward", "backward")


class DirectionInputs(NamedTuple):
    """One direction's three inputs: as names, shapes, arrays or tensors."""

    codes: Any  # (batch, characters)
    indices: Any  # (batch, tokens, 2): a row, which is ignored, and a position.
    mask: Any  # (batch, tokens)


def join_directions(forward: DirectionInputs, backward: DirectionInputs) -> dict[str, Any]:
    """Return the six inputs by name, in the order in which the layer takes them as a list."""
    return {
        f"{direction}_{kind}": value
        for kind, *values in zip(
            ("input", "index_input", "mask_input"), forward, backward, strict=True
        )
        for direction, value in zip(DIRECTIONS, values, strict=True)
    }


INPUT_NAMES = tuple(join_directions(*[DirectionInputs(None, None, None)] * 2))


def split_directions(inputs: Any) -> list[DirectionInputs]:
    """Undo `join_directions`, for a dict or for a list in its order."""
    values = inputs
    if isinstance(inputs, Mapping):
        values = [inputs[name] for name in INPUT_NAMES if name in inputs]
    if not isinstance(values, list | tuple) or len(values) != len(INPUT_NAMES):
        found = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
        raise ValueError(
            f"The layer takes a dict or a list of the six inputs {', '.join(INPUT_NAMES)}, "
            f"but got {found}. `encoder.keras_inputs()` makes them."
        )
    return [DirectionInputs(*values[0::2]), DirectionInputs(*values[1::2])]
