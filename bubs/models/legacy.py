"""The two shapes in which bubs 0.1.0 held weights: its `.npz` file, and its dict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bubs.arrays import Array
from bubs.errors import ModelFileError
from bubs.models.parts import CharacterModel
from bubs.models.records import LanguageModel
from bubs.text.codes import Reading, common_alphabet

_TORCH_ARRAYS = (
    "weight_input_to_hidden",
    "weight_hidden_to_hidden",
    "bias_input_to_hidden",
    "bias_hidden_to_hidden",
)


def _keras_lstm_weights(
    weight_input_to_hidden: Array,
    weight_hidden_to_hidden: Array,
    bias_input_to_hidden: Array,
    bias_hidden_to_hidden: Array,
) -> list[Array]:
    """Turn a torch LSTM's four arrays into Keras's `[kernel, recurrent_kernel, bias]`."""
    return [
        np.transpose(weight_input_to_hidden),
        np.transpose(weight_hidden_to_hidden),
        np.add(bias_input_to_hidden, bias_hidden_to_hidden),
    ]


def from_legacy_arrays(arrays: Mapping[str, Array]) -> tuple[CharacterModel, ...]:
    """Read the ten arrays of 0.1.0's file."""
    parts = []
    for reading, suffix in zip(common_readings(), ("forward", "back"), strict=True):
        names = [f"{name}_{suffix}" for name in ("char_embed_weights", *_TORCH_ARRAYS)]
        if missing := [name for name in names if name not in arrays]:
            raise ModelFileError(f"it has neither a bubs header nor 0.1.0's array {missing[0]!r}")
        embedding, *lstm = (arrays[name] for name in names)
        parts.append(_part(reading, embedding, _keras_lstm_weights(*lstm)))
    return tuple(parts)


class LegacyWeights(dict[str, Any]):
    """0.1.0's dict of weights. It also keeps the alphabets, for which a dict has no place."""

    def __init__(self, model: LanguageModel) -> None:
        self.name, self.readings = model.name, tuple(part.reading for part in model.pair())
        for part in model.pair():
            layer, direction = part.layers[0], part.reading.direction
            if len(part.layers) > 1 or part.projection or layer.cell != "lstm":
                raise ValueError(
                    f"0.1.0's weights are one LSTM per direction, but {model.name} has more "
                    "layers, a projection or a GRU. Use ContextualizedEmbedding.from_preset."
                )
            self[_lstm_key(direction)] = [
                layer.input.kernel,
                layer.recurrent_kernel,
                layer.input.bias,
            ]
            self[_embedding_key(direction)] = part.embedding


def common_readings() -> tuple[Reading, ...]:
    """Return how 0.1.0 reads text, forward and backward."""
    return Reading(common_alphabet(), True), Reading(common_alphabet(), False)


def from_legacy_dict(
    weights: Mapping[str, Any], readings: tuple[Reading, ...] | None = None
) -> LanguageModel:
    """Read a dict of the form that `load_weights_from_npz` returns, for text encoded as given."""
    own = weights.readings if isinstance(weights, LegacyWeights) else None
    if own and readings and own != readings:
        raise ValueError(
            f"These weights have their own alphabet of {len(own[0].alphabet)} characters, "
            f"but 0.1.0's InputEncoder would use another, of {len(readings[0].alphabet)}. "
            "Use ContextualizedEmbedding.from_preset and its encoder, or set $BUBS_MODEL."
        )
    try:
        parts = [
            _part(each, weights[_embedding_key(each.direction)], weights[_lstm_key(each.direction)])
            for each in readings or own or common_readings()
        ]
    except KeyError as error:
        raise KeyError(f"custom_weights has no {error}. Use load_weights_from_npz.") from error
    except ModelFileError as error:
        raise ValueError(f"Cannot use these custom_weights: {error}.") from error
    return LanguageModel(getattr(weights, "name", "custom_weights"), tuple(parts))


def _lstm_key(direction: str) -> str:
    return f"{direction}_lstm_weights"


def _embedding_key(direction: str) -> str:
    return f"char_embed_weights_{direction}"


def _part(reading: Reading, embedding: Array, lstm: list[Array]) -> CharacterModel:
    names = ("layer0.kernel", "layer0.recurrent_kernel", "layer0.bias")
    arrays = {"embedding": embedding, **dict(zip(names, lstm, strict=False))}
    return CharacterModel.from_arrays(reading, arrays)
