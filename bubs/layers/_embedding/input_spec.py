"""The six inputs that join the encoder to the layer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
from keras import ops

from bubs.arrays import Tensor
from bubs.layers import _compat

DIRECTIONS = ("forward", "backward")
WORD_INPUT = "word_input"  # A seventh, for a layer with word vectors: (batch, tokens, look-ups).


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
    values = inputs[:6] if isinstance(inputs, list | tuple) and len(inputs) == 7 else inputs
    if isinstance(inputs, Mapping):
        values = [each for name in INPUT_NAMES if (each := _named(inputs, name)) is not None]
    if not isinstance(values, list | tuple) or len(values) != len(INPUT_NAMES):
        found = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
        raise ValueError(
            f"The layer takes a dict or a list of the six inputs {', '.join(INPUT_NAMES)}, "
            f"but got {found}. `encoder.keras_inputs()` makes them. For strings, start the model "
            'with keras.Input((), dtype="string").'
        )
    return [DirectionInputs(*values[0::2]), DirectionInputs(*values[1::2])]


def word_rows(inputs: Any) -> Any:
    """Return the seventh input."""
    rows = [_named(inputs, WORD_INPUT)] if isinstance(inputs, Mapping) else inputs[6:]
    if not rows or rows[0] is None:
        raise ValueError(
            f"A layer with word vectors also takes {WORD_INPUT}. Use its own `encoder`."
        )
    return rows[0]


def codes_and_positions(inputs: Any) -> list[tuple[Tensor, Tensor]]:
    """Return each direction's codes, and its positions with -1 for padding, as int32."""
    directions, found = split_directions(inputs), []
    for codes, indices, mask in directions:
        indices, mask = (same_tokens(each, directions[0].mask) for each in (indices, mask))
        positions = ops.where(ops.not_equal(mask, 0), ops.cast(indices[..., 1], "int32"), -1)
        found.append((ops.cast(codes, "int32"), positions))
    return found


def token_mask(inputs: Any) -> Tensor:
    """Return where the tokens are."""
    mask = split_directions(inputs)[0].mask
    return ops.not_equal(same_tokens(mask, mask), 0)


def same_tokens(tensor: Tensor, mask: Tensor) -> Tensor:
    """JAX exports each input with a length of its own, and must be shown which are the same."""
    if keras.backend.backend() != "jax" or not _compat.is_exporting():
        return tensor
    return ops.take(tensor, ops.cumsum(ops.ones_like(mask[0], "int32")) - 1, axis=1)


def _named(inputs: Mapping[str, Any], name: str) -> Any:
    """Return the input of this name, which may have the prefix of `keras_inputs(prefix=)`."""
    found = [key for key in inputs if key.endswith(name)]
    return inputs[found[0]] if len(found) == 1 else inputs.get(name)
