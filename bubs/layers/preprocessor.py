"""`Preprocessor`: the encoder's work as a Keras layer, in stock TensorFlow operations."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from typing import Any

import keras
from typing_extensions import Self

from bubs.arrays import Tensor
from bubs.errors import needs_full_install
from bubs.layers._columns.nests import Output
from bubs.layers._compat import export_format, refuse_keras_2
from bubs.layers.encoder import InputEncoder
from bubs.models.archive import prefixed

_WAY_OUT = (
    "Build the model on `embedding.encoder.keras_inputs()`, and feed it "
    "`dataset.map(embedding.preprocessor)` or `embedding.encoder.dataset(texts)`."
)


class _StringLayer(keras.layers.Layer):
    """A layer that does an encoder's work in TensorFlow, whatever the backend."""

    def __init__(self, encoder: InputEncoder, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder = encoder
        self.supports_jit = False
        self.built = True

    def __call__(self, x: Any, *labels: Any, **kwargs: Any) -> Any:
        refuse_keras_2(x)
        if isinstance(x, keras.KerasTensor):
            self._check_input(x)
            return super().__call__(x, *labels, **kwargs)
        if isinstance(x, Mapping) and any(map(keras.backend.is_keras_tensor, x.values())):
            raise ValueError("Inside a model, call the preprocessor on each string input alone.")
        # Keras's own `__call__` would convert the strings to the backend's tensors.
        with needs_full_install():
            import tensorflow as tf

        return tf.autograph.experimental.do_not_convert(self._run)(x, *labels, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "encoder": self.encoder.get_config()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**{**config, "encoder": InputEncoder.from_config(config["encoder"])})

    def _run(self, x: Any, *labels: Any, **kwargs: Any) -> Any:
        import tensorflow as tf

        if file_format := export_format():
            raise ValueError(
                f"{file_format} lacks the operations that split strings. Export the model that "
                "starts from `embedding.encoder.keras_inputs()`, or write a SavedModel. For a "
                "tagger or a language model, `bubs convert` writes an ONNX file with all it needs."
            )
        outputs = self.call(x, *labels, **kwargs)
        if keras.backend.backend() == "tensorflow" or not tf.executing_eagerly():
            return outputs
        return tf.nest.map_structure(
            lambda each: each.numpy() if tf.is_tensor(each) else each, outputs
        )

    def _strings(self, x: Any) -> Tensor:
        from bubs.layers._tf_text.inputs import as_strings

        strings = as_strings(x)
        self._check_strings(strings.dtype.name, strings.shape.rank)
        return strings

    def _check_input(self, x: Any) -> None:
        if keras.backend.backend() != "tensorflow":
            raise ValueError(
                "A model takes strings only on TensorFlow, but the backend is "
                f"{keras.backend.backend()}. {_WAY_OUT}"
            )
        self._check_strings(x.dtype, len(x.shape))
        if x.shape[1:] == (1,):
            raise ValueError(
                "An Input of shape (1,) would read each whole text as one token. Use shape () "
                "for raw texts, or (None,) for tokens."
            )

    def _check_strings(self, dtype: str, rank: int | None) -> None:
        if dtype != "string" or rank not in (1, 2):
            raise ValueError(
                "Expected strings of shape (batch,) for raw texts or (batch, tokens) for tokens, "
                f"but got {dtype} with {rank} axes. In tf.data, call `batch` before `map`."
            )


@keras.saving.register_keras_serializable(package="bubs")
class Preprocessor(_StringLayer):
    """Turns strings into the inputs of a `ContextualizedEmbedding`, in TensorFlow.

    Every layer has one as its `preprocessor`. The input is `(batch,)` raw texts, which the
    encoder's tokenizer splits, or `(batch, tokens)` tokens, ragged or padded with `""`. It runs in
    `tf.data` on every backend, and inside a model on TensorFlow.

    In `tf.data` it does what `encoder.dataset` does, and is called as `preprocessor(x, y=None,
    sample_weight=None, *, classes=None, per_token=None)`. All but `x` can be nested as the model's
    outputs are. Labels are per token if they are ragged, or padded as the tokens are, and padding
    then gets a sample weight of 0. `x` can be a dict with the strings as `"text"`, or under
    prefixes that end in `_`. Its other entries are further inputs, and ragged ones are padded.

    Args:
        encoder: The `InputEncoder` whose arrays it makes.
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Example:
        ```python
        >>> preprocessor = bubs.layers.Preprocessor(bubs.InputEncoder.from_preset("bubs-en-small"))
        >>> tuple(preprocessor(["Bubs is a cat."])["forward_mask_input"].shape)
        (1, 5)

        ```
    """

    def call(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        classes: Any = None,
        per_token: Any = None,
    ) -> Any:
        from bubs.layers._tf_text.inputs import encode
        from bubs.layers._tf_text.labels import further_input, labels_and_weights

        texts, others = _texts_by_prefix(x)
        strings = {prefix: self._strings(rows) for prefix, rows in texts.items()}
        inputs: dict[str, Tensor] = {}
        for prefix, rows in strings.items():
            inputs |= prefixed(prefix, encode(self.encoder, self._finders, rows))
        prefix, rows = next(iter(strings.items()))
        is_token = inputs[f"{prefix}forward_mask_input"] > 0
        inputs |= {name: further_input(name, values, is_token) for name, values in others.items()}
        if y is None:
            return keras.utils.pack_x_y_sample_weight(inputs, None, sample_weight)
        given_width = rows.shape[1] if rows.shape.rank == 2 else None
        labels = Output(y, sample_weight, classes, per_token)
        return inputs, *labels_and_weights(labels, is_token, given_width)

    def tokenize(self, texts: Any) -> tuple[Tensor, Tensor]:
        """Give the tokens that the layer sees, so that a served model can return them.

        Args:
            texts: `(batch,)` raw texts.

        Returns:
            `(batch, tokens)` strings, padded with `""`, and their `(batch, tokens, 2)` starts and
            ends, in characters.
        """
        plain = copy(self.encoder)
        plain.word_vectors = ()  # Or a saved model would hold the words once more.
        tokens, offsets = Tokenize(plain)(texts)
        return tokens, offsets

    def compute_output_spec(self, x: Any) -> dict[str, Any]:
        return {
            name: keras.KerasTensor((x.shape[0], *shape), dtype)
            for name, (shape, dtype) in self.encoder._input_specs().items()
        }

    @cached_property
    def _finders(self) -> list[Callable[[Tensor], Tensor]]:
        from bubs.layers._tf_text.words import word_finder

        return list(map(word_finder, self.encoder.word_vectors))


@keras.saving.register_keras_serializable(package="bubs")
class Tokenize(_StringLayer):
    """The layer behind `Preprocessor.tokenize`."""

    def call(self, x: Tensor) -> tuple[Tensor, Tensor]:
        from bubs.layers._tf_text.inputs import padded_tokens

        return padded_tokens(self.encoder, self._strings(x))

    def compute_output_spec(self, x: Any) -> tuple[Any, Any]:
        shape = x.shape[0], self.encoder.max_token_sequence_len
        return keras.KerasTensor(shape, "string"), keras.KerasTensor((*shape, 2), "int32")

    def _check_strings(self, dtype: str, rank: int | None) -> None:
        super()._check_strings(dtype, rank)
        if rank != 1:
            raise ValueError("tokenize takes (batch,) raw texts, but got rows of tokens.")


def _texts_by_prefix(x: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the strings for each prefix of `keras_inputs`, and any further inputs."""
    if not isinstance(x, Mapping):
        return {"": x}, {}
    texts = {"": x["text"]} if "text" in x else {}
    texts |= {name: rows for name, rows in x.items() if name.endswith("_")}
    if not texts:
        raise ValueError(
            'A dict needs its strings as "text", or under prefixes that end in an underscore, '
            f"but this one has {list(x)}."
        )
    return texts, {name: rows for name, rows in x.items() if name != "text" and name not in texts}


def holds_strings(inputs: Any) -> bool:
    """Whether a layer's input is texts or tokens, and not the encoder's arrays."""
    if isinstance(inputs, list | tuple):
        return not inputs or any(map(holds_strings, inputs[:7]))
    dtype = getattr(inputs, "dtype", None)
    is_text = getattr(dtype, "kind", "f") in "OSTU" or getattr(dtype, "name", dtype) == "string"
    return is_text or isinstance(inputs, str | bytes)
