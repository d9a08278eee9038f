"""A Keras model's layers as a tagger's weights, for the designs that a `Tagger` can run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bubs.arrays import Floats
from bubs.errors import ModelFileError
from bubs.layers._embedding.sublayers import recurrent_from_keras
from bubs.layers.bilstm import BiLSTM
from bubs.layers.crf import CRF, Viterbi
from bubs.layers.embedding import ContextualizedEmbedding
from bubs.layers.preprocessor import Preprocessor
from bubs.models.parts import Linear, Recurrent
from bubs.models.tagger import Head, TaggerModel

# None of these changes a token's numbers outside training.
_IDLE = (
    layers.InputLayer, Preprocessor, layers.Masking, layers.Identity,
    layers.Dropout, layers.SpatialDropout1D, layers.GaussianDropout, layers.GaussianNoise,
)  # fmt: skip
_PLAIN_CELL = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "use_bias": True,
    "reset_after": True,
    "return_sequences": True,
}


def extract_tagger(model: Any, tags: Sequence[str] | None) -> tuple[TaggerModel, Any]:
    """Return the tagger and the model's embedding layer, or name a layer that does not fit."""
    if not isinstance(model, keras.Model) or len(getattr(model, "outputs", None) or ()) != 1:
        raise ModelFileError(
            "A tagger is made from a functional or sequential model with one output. Open any "
            "other with keras.models.load_model, and use bubs.to_spans."
        )
    embedding, *rest = [each for each in _steps(model) if not isinstance(each, _IDLE)] or [model]
    if not isinstance(embedding, ContextualizedEmbedding):
        raise _refusal(embedding)
    rest = rest[
        bool(rest) and not embedding.merge_mode and isinstance(rest[0], layers.Concatenate) :
    ]
    rest = rest[:-1] if rest and isinstance(rest[-1], Viterbi) else rest
    crf = rest.pop() if rest and isinstance(rest[-1], CRF) else None
    if crf:
        rest += [crf.dense] if crf.dense else []
    elif rest and (
        isinstance(rest[-1], layers.Softmax) or _is_softmax(rest[-1], layers.Activation)
    ):
        rest.pop()

    reprojection = linear = None
    pairs: list[tuple[Recurrent, ...]] = []
    for layer in rest:
        if sides := _recurrent_sides(layer):
            reprojection, linear = (reprojection, linear) if pairs else (linear, None)
            pairs.append(tuple(replace(side, input=_after(linear, side.input)) for side in sides))
            linear = None
        else:
            linear = _after(linear, _linear(layer, may_be_softmax=layer is rest[-1] and not crf))
    if linear is None:
        raise ModelFileError("A tagger needs a Dense layer or a CRF that gives each tag's score.")

    names = tuple(tags if tags is not None else (crf and crf.tags) or ())
    if len(names) != len(linear.bias) or not all(isinstance(name, str) for name in names):
        raise ModelFileError(
            f"The model scores {len(linear.bias)} tags, but {len(names)} are named. List their "
            "names in the order of its outputs, with `tags=`."
        )
    head = Head(
        names, reprojection, tuple((a, b) for a, b in pairs), linear, crf and crf.transitions()
    )
    takes_texts = len(model.inputs) == len(model.inputs[0].shape) == 1
    language_model = embedding.to_language_model()
    stack = *language_model.parts, *embedding.word_vectors()
    tokenizer = "graph" if takes_texts else embedding.tokenizer
    return TaggerModel(language_model.name, stack, head, tokenizer), embedding


def _steps(model: Any) -> Iterator[Any]:
    """Yield the layers, and operations such as `x + y`, with those of nested models."""
    for each in getattr(model, "operations", model.layers):
        is_nested = isinstance(each, keras.Sequential) or hasattr(each, "operations")
        # Older releases of Keras list the operations that compute a mask too.
        if isinstance(each, layers.Layer) or getattr(each.output, "dtype", None) != "bool":
            yield from _steps(each) if is_nested else [each]


def _recurrent_sides(layer: Any) -> list[Recurrent]:
    stock = layer.stock if isinstance(layer, BiLSTM) else layer
    if not isinstance(stock, layers.Bidirectional):
        return []
    sides = stock.forward_layer, stock.backward_layer
    for side in sides:
        config = _PLAIN_CELL | side.get_config()
        is_plain = all(config[name] == value for name, value in _PLAIN_CELL.items())
        if not (
            is_plain and isinstance(side, layers.LSTM | layers.GRU) and stock.merge_mode == "concat"
        ):
            raise _refusal(layer)
    return [recurrent_from_keras(*map(_floats, side.weights[:3])) for side in sides]


def _linear(layer: Any, *, may_be_softmax: bool) -> Linear:
    dense = layer.layer if isinstance(layer, layers.TimeDistributed) else layer
    is_linear = isinstance(dense, layers.Dense) and dense.activation is keras.activations.linear
    if (
        not (is_linear or (may_be_softmax and _is_softmax(dense, layers.Dense)))
        or dense.quantization_mode
    ):
        raise _refusal(layer)
    return Linear(
        _floats(dense.kernel), _floats(dense.bias if dense.use_bias else np.zeros(dense.units))
    )


def _is_softmax(layer: Any, kind: type) -> bool:
    return isinstance(layer, kind) and layer.activation is keras.activations.softmax  # type: ignore[attr-defined]


def _after(first: Linear | None, second: Linear) -> Linear:
    return Linear(first.kernel @ second.kernel, second(first.bias)) if first else second


def _floats(variable: Any) -> Floats:
    return np.array(ops.convert_to_numpy(variable), np.float32)


def _refusal(layer: Any) -> ModelFileError:
    return ModelFileError(
        f"A Tagger cannot run the layer {layer.name!r} ({type(layer).__name__}) as it stands. It "
        "takes one ContextualizedEmbedding; then dropout, Dense without an activation, and BiLSTM "
        "or Bidirectional with Keras's defaults; then a CRF or a softmax. For any other design, "
        "use bubs.to_spans."
    )
