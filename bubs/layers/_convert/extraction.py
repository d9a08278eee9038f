"""A Keras model's layers as a tagger's weights, for the designs that a `Tagger` can run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bubs.arrays import Floats
from bubs.errors import ModelFileError
from bubs.layers._convert.pieces import TagScores
from bubs.layers._embedding.sublayers import recurrent_from_keras
from bubs.layers.bilstm import BiLSTM
from bubs.layers.crf import CRF, Viterbi
from bubs.layers.embedding import ContextualizedEmbedding
from bubs.layers.preprocessor import Preprocessor
from bubs.layers.restore_mask import RestoreMask
from bubs.models.parts import Linear, Recurrent
from bubs.models.tagger import Head, TaggerModel

# None of these changes a token's numbers outside training.
_IDLE = (
    layers.InputLayer, Preprocessor, layers.Masking, layers.Identity, RestoreMask,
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
    steps = list(_steps(model))
    embedding, *rest = [step for step in steps if not isinstance(step, _IDLE)] or [model]
    if not isinstance(embedding, ContextualizedEmbedding):
        raise _refusal(embedding)
    if rest and not embedding.merge_mode and isinstance(rest[0], layers.Concatenate):
        rest = rest[1:]
    rest, crf = _without_decoder(rest)
    head = _head(rest, crf)

    converted = rest[-1] if isinstance(rest[-1], TagScores) else None
    if tags is None:
        tags = (crf and crf.tags) or (converted and converted.tags) or ()
    if len(tags) != len(head.scores.bias) or not all(isinstance(name, str) for name in tags):
        raise ModelFileError(
            f"The model scores {len(head.scores.bias)} tags, but {len(tags)} are named. List their "
            "names in the order of its outputs, with `tags=`."
        )
    language_model = embedding.to_language_model()
    stack = *language_model.parts, *embedding.word_vectors()
    head = replace(head, tags=tuple(tags))
    tagger = TaggerModel(language_model.name, stack, head, _tokenizer(model, steps, embedding))
    if converted and tuple(converted.tags) == head.tags:
        tagger = replace(tagger, scheme=converted.scheme, name_types=tuple(converted.name_types))
    return tagger, embedding


def _without_decoder(steps: list[Any]) -> tuple[list[Any], CRF | None]:
    """Return the layers that lead to the tags' scores, and the CRF after them if there is one."""
    if steps and isinstance(steps[-1], Viterbi):
        steps = steps[:-1]
    last = steps[-1] if steps else None
    if isinstance(last, CRF):
        return steps[:-1] + ([last.dense] if last.dense else []), last
    if isinstance(last, layers.Softmax) or _is_softmax(last, layers.Activation):
        return steps[:-1], None
    return steps, None


def _head(steps: list[Any], crf: CRF | None) -> Head:
    """Return the weights, without the tags' names. Linear layers in a row become one."""
    reprojection = linear = None
    pairs: list[tuple[Recurrent, Recurrent]] = []
    for layer in steps:
        sides = _recurrent_sides(layer)
        if not sides:
            linear = _after(linear, _linear(layer, may_be_softmax=layer is steps[-1] and not crf))
            continue
        if not pairs:
            reprojection, linear = linear, None
        forward, backward = (replace(side, input=_after(linear, side.input)) for side in sides)
        pairs.append((forward, backward))
        linear = None
    if linear is None:
        raise ModelFileError("A tagger needs a Dense layer or a CRF that gives each tag's score.")
    return Head((), reprojection, tuple(pairs), linear, crf.transitions() if crf else None)


def _tokenizer(model: Any, steps: list[Any], embedding: ContextualizedEmbedding) -> str:
    """Return the tokenizer whose tokens the model has learned from."""
    takes_texts = len(model.inputs) == 1 and len(model.inputs[0].shape) == 1
    if not takes_texts:
        return embedding.tokenizer
    first = next((step for step in steps if isinstance(step, Preprocessor)), embedding)
    return first.encoder.string_tokenizer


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
