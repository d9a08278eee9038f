"""`ContextualizedEmbedding`: Flair's character models as a Keras layer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import ops
from typing_extensions import Self

from bubs.arrays import Tensor
from bubs.engine.kernels import check_compute_type, is_native
from bubs.errors import BubsError, require_at_least, require_one_of, warn
from bubs.layers import _compat
from bubs.layers._embedding import packed_loop, sublayers
from bubs.layers._embedding.config import Architecture, ConfigWithVariables, describe, digest
from bubs.layers._embedding.input_spec import (
    DIRECTIONS,
    codes_and_positions,
    same_tokens,
    split_directions,
    token_mask,
    word_rows,
)
from bubs.layers._embedding.word_tables import WordTables
from bubs.layers._native.engine_layer import EngineLayer
from bubs.layers._native.engine_runner import EngineRunner
from bubs.layers._native.numpy_bridge import can_call_back
from bubs.layers._native.vector_cache import DEFAULT_CACHE_BYTES
from bubs.layers._ops import export_loops
from bubs.layers._ops.assertions import refused, required
from bubs.layers._ops.sequences import column
from bubs.layers.encoder import InputEncoder
from bubs.layers.preprocessor import Preprocessor, holds_strings
from bubs.models.legacy import from_legacy_dict
from bubs.models.loading import ModelSource, legacy_readings, load_language_model
from bubs.models.npz import unpack_reading
from bubs.models.records import LanguageModel
from bubs.models.tagger import StaticVectors
from bubs.models.word_sources import WordSource, load_tables
from bubs.text.tokenizers import DEFAULT_TOKENIZER, TOKENIZERS

_PAST_THE_END = (
    "A token is read at a position past the end of its row. Pass the six inputs in the documented "
    "order, or as a dict."
)
_ONLY_A_CONFIG = "they came from no preset or file"
_ROWS_CHECKED = 256


@keras.saving.register_keras_serializable(package="bubs")
class ContextualizedEmbedding(keras.layers.Layer):
    """A Keras layer that gives each token a vector, which depends on the token's context.

    Two character LSTMs read the text, one from each end. Make the layer with `from_preset`. The
    constructor is that of bubs 0.1.0, whose layer is frozen, has a fixed sequence length and gives
    no Keras mask.

    The input is strings, or the arrays that `encoder` makes, as a dict or a list. The output is
    `(batch, tokens, dim)`. Padding tokens are zeros, and are masked. On a CPU the layer runs bubs's
    native kernels. On a GPU and in an export it runs stock operations, with the same result.

    Args:
        max_token_sequence_len: The number of tokens in every row, or `None` for any.
        custom_weights: What `load_weights_from_npz` returns, or a loaded language model.
        merge_mode: `"concat"` joins the forward, the backward and any word vectors. `None` returns
            them as separate tensors.
        word_vectors: A file of GloVe, word2vec or fastText vectors, or a list of such files. Their
            vectors follow the language model's, and are never trained.
        compute_type: `"int16"` or `"int8"` runs a frozen layer faster, and slightly less exactly.
            Any value, `"float32"` too, keeps the layer on the CPU even where there is a GPU.
        threads: How many threads the layer uses on a CPU. By default, one per core.
        cache_bytes: A frozen layer keeps the vectors that it computes during `fit`, and later
            epochs reuse them. This is the most memory for that cache, and 0 turns it off.
        tokenizer: How raw text is split, as in `from_preset`.
        architecture: What a saved layer has in place of `custom_weights`: its alphabets and sizes.
            Keras passes it when it loads a model.
        **kwargs: Keras's own arguments, such as `name` and `dtype`.

    Attributes:
        encoder: The `InputEncoder` that makes this layer's inputs in Python.

    Example:
        ```python
        >>> embedding = bubs.ContextualizedEmbedding.from_preset("bubs-en-small")
        >>> tuple(embedding(["Bubs is a cat.", "It rained."]).shape)
        (2, 5, 768)

        ```
    """

    def __init__(
        self,
        max_token_sequence_len: int | None,
        custom_weights: Mapping[str, Any] | LanguageModel | None,
        *,
        merge_mode: str | None = None,
        compute_type: str | None = None,
        threads: int | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
        tokenizer: str = "segtok",
        word_vectors: WordSource = None,
        architecture: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        require_one_of(("concat", None), merge_mode=merge_mode)
        if isinstance(custom_weights, Mapping):
            if kwargs.pop("trainable", False):
                warn("As in 0.1.0, this constructor's layer is frozen. from_preset can fine-tune.")
            custom_weights = from_legacy_dict(custom_weights, legacy_readings())
        tables = load_tables(word_vectors)
        if isinstance(custom_weights, LanguageModel):
            architecture = describe(custom_weights, tables)
        elif architecture is None:
            raise TypeError(
                "custom_weights must be what load_weights_from_npz returns, but is "
                f"{custom_weights!r}. To name a model, use ContextualizedEmbedding.from_preset."
            )
        # Without autocast, positions that arrive as floats stay exact under mixed precision.
        super().__init__(**{"trainable": False, **kwargs, "autocast": False})
        self.merge_mode = merge_mode
        self._model = Architecture(architecture)
        self.encoder = InputEncoder(
            max_token_sequence_len,
            None,
            readings=[unpack_reading(part["reading"]) for part in self._model.parts],
            padding="right" if max_token_sequence_len is None else "left",
            tokenizer=tokenizer,
            word_vectors=self._model.words,
        )
        self._why_no_weights = _ONLY_A_CONFIG if custom_weights is None else None
        self._runner = EngineRunner(self._model)
        self.compute_type, self.threads, self.cache_bytes = compute_type, threads, cache_bytes

        # The sizes do not depend on the inputs, so the weights can be used at once.
        self.build()
        if custom_weights is not None:
            for direction, part in zip(DIRECTIONS, custom_weights.pair(), strict=True):
                sublayers.assign_weights(self._sublayers_of(direction), part)
            if tables:
                self.word_tables.fill([each.table for each in tables])
            own = [*self._variables_of("forward"), *self._variables_of("backward")]
            self._model.config["digest"] = digest([*own, *(each.table for each in tables)])
            self._model.note_sources(None, word_vectors)

    @classmethod
    def from_preset(
        cls,
        model: ModelSource | None = None,
        *,
        trainable: bool = False,
        merge_mode: str | None = "concat",
        word_vectors: WordSource = None,
        compute_type: str | None = None,
        threads: int | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
        tokenizer: str = DEFAULT_TOKENIZER,
        **kwargs: Any,
    ) -> Self:
        """Make the layer for a language model. It takes texts of any length.

        Args:
            model: The language model: a name such as `"bubs-en"`, a file, a folder, a list of
                these, or a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`.
                It must have one forward and one backward part.
            trainable: Whether `fit` trains the language model too.
            merge_mode: `"concat"` joins the forward, the backward and any word vectors. `None`
                returns them as separate tensors.
            word_vectors: A file of GloVe, word2vec or fastText vectors, or a list of such files.
                Their vectors follow the language model's, and are never trained.
            compute_type: `"int16"` or `"int8"` runs a frozen layer faster, and slightly less
                exactly. Any value, `"float32"` too, keeps the layer on the CPU even where there is
                a GPU.
            threads: How many threads the layer uses on a CPU. By default, one per core.
            cache_bytes: A frozen layer keeps the vectors that it computes during `fit`, and later
                epochs reuse them. This is the most memory for that cache, and 0 turns it off.
            tokenizer: How raw text is split, as in `bubs.tokenize`, by `encoder` and in the layer
                alike. `"segtok"` and `"nltk"` run only in `encoder`: strings that go straight into
                the layer are then split by rules that come close.
            **kwargs: Keras's own arguments, such as `name` and `dtype`.

        Returns:
            The layer, with its weights loaded.

        Raises:
            ModelNotFoundError: The model is not on this machine, and could not be downloaded.
            ModelFileError: Its file is damaged, or holds something that bubs cannot run.
        """
        of_encoder = {"max_token_sequence_len", "max_char_sequence_len", "padding"}
        if name := min(kwargs.keys() & of_encoder, default=None):
            raise TypeError(
                f"This layer takes any lengths. Pass {name} to InputEncoder.from_preset instead."
            )
        loaded = load_language_model(model)
        layer = cls(
            None,
            loaded,
            trainable=trainable,
            merge_mode=merge_mode,
            word_vectors=word_vectors,
            compute_type=compute_type,
            threads=threads,
            cache_bytes=cache_bytes,
            tokenizer=tokenizer,
            **kwargs,
        )
        layer._model.note_sources(loaded.name if model is None else model, None)
        return layer

    @cached_property
    def preprocessor(self) -> Preprocessor:
        """The layer that does `encoder`'s work in TensorFlow: in `tf.data`, or in a model."""
        return Preprocessor(self.encoder, name=f"{self.name}_preprocessor")

    @property
    def max_token_sequence_len(self) -> int | None:
        """The token width of every row, or `None` for any. It cannot be changed."""
        return self.encoder.max_token_sequence_len

    @property
    def tokenizer(self) -> str:
        """How raw text is split."""
        return self.encoder.tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: str) -> None:
        require_one_of(TOKENIZERS, tokenizer=tokenizer)
        self.encoder.tokenizer = tokenizer
        self.encoder._string_tokenizer = None

    @property
    def compute_type(self) -> str | None:
        """The native kernels' number type, or `None` for float32 wherever the layer runs."""
        return self._runner.compute_type

    @compute_type.setter
    def compute_type(self, compute_type: str | None) -> None:
        if compute_type is not None:
            self._require_frozen(compute_type)
            check_compute_type(compute_type, self._model.cells)
        is_jax = keras.backend.backend() == "jax"
        self.supports_jit = is_jax if compute_type else _compat.compiles_loops()
        self._runner.change(compute_type=compute_type)

    @property
    def threads(self) -> int | None:
        """How many threads the native kernels use, or `None` for one per core."""
        return self._runner.threads

    @threads.setter
    def threads(self, threads: int | None) -> None:
        require_at_least(1, threads=1 if threads is None else threads)
        self._runner.change(threads=threads)

    @property
    def cache_bytes(self) -> int:
        """The most memory for vectors that are kept between epochs. Assigning frees them."""
        return self._runner.cache_bytes

    @cache_bytes.setter
    def cache_bytes(self, cache_bytes: int) -> None:
        require_at_least(0, cache_bytes=cache_bytes)
        self._runner.change(cache_bytes=cache_bytes)

    @property
    def output_dim(self) -> int:
        """The width of the first output."""
        return sum(self._dims()) if self.merge_mode else self._model.dims[0]

    def to_language_model(self, name: str | None = None) -> LanguageModel:
        """Take the layer's present weights out, as after fine-tuning.

        Args:
            name: What to call the model.

        Returns:
            A language model, which can be saved or given wherever a model is named. It gives
            vectors, but no perplexity.
        """
        parts = (
            sublayers.from_keras_weights(
                part, (np.array(v.numpy()) for v in self._variables_of(direction))
            )
            for direction, part in zip(DIRECTIONS, self._model.parts, strict=True)
        )
        return LanguageModel(name or f"{self._model.name} (from Keras)", tuple(parts))

    def word_vectors(self) -> list[StaticVectors]:
        """Return the layer's tables of word vectors.

        Returns:
            One for each source that was given as `word_vectors`, in a form that it takes too.
        """
        arrays = self.word_tables.get_weights() if self._model.words else []
        pairs = zip(self._model.words, arrays, strict=True)
        return [replace(each, table=np.asarray(array, np.float32)) for each, array in pairs]

    def build(self, input_shape: Any = None) -> None:
        if self.built:
            return
        forward, backward = (
            sublayers.make_sublayers(part, direction, self.dtype_policy)
            for direction, part in zip(DIRECTIONS, self._model.parts, strict=True)
        )
        # Both embeddings come first, which is the order of the weights in 0.1.0's .h5 files.
        self.forward_embedding, self.backward_embedding = forward[0], backward[0]
        self.forward_layers, self.backward_layers = forward[1:], backward[1:]
        self.gather = sublayers.Gather(name="gather", dtype=self.dtype_policy)
        self.mask_padding = sublayers.Mask(name="mask", dtype=self.dtype_policy)
        self.engine_call = EngineLayer(
            self._runner,
            lambda: [*self._variables_of("forward"), *self._variables_of("backward")],
            name="engine_call",
        )
        if self._model.words:
            self.word_tables = WordTables(self._model.words, name="words", dtype=self.dtype_policy)
        for layer in (*forward, *backward):
            layer.trainable = self.trainable
        for layer in (self.gather, self.mask_padding, self.engine_call):
            layer.build(None)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        _compat.refuse_keras_2(inputs)
        if (
            keras.backend.backend() == "tensorflow"
            and ops.is_tensor(inputs)
            and _compat.is_exporting()
        ):
            import tensorflow as tf

            # Keras also traces a subclassed model on floats, as it remembers only a shape.
            inputs = tf.strings.as_string(inputs) if inputs.dtype.is_floating else inputs
        if holds_strings(inputs):
            inputs = self.preprocessor(inputs)
            self.supports_jit = self.supports_jit and keras.backend.backend() != "tensorflow"
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        forward, backward = codes_and_positions(inputs)
        if self._uses_engine(forward[0]):
            both = self.engine_call([*forward, *backward], training=training)
            both = ops.cast(both, self.compute_dtype)
            sides = [both] if self.merge_mode else ops.split(both, [self._model.dims[0]], axis=-1)
        else:
            sides = [
                self._run_sublayers("forward", *forward),
                self._run_sublayers("backward", *backward),
            ]
        if self._model.words:
            is_token = token_mask(inputs)
            rows = same_tokens(word_rows(inputs), is_token)
            sides = [*sides, self.mask_padding(self.word_tables(rows), is_token)]
        if self._why_no_weights:
            sides = [self._require_weights(side) for side in sides]
        if not self.merge_mode:
            return tuple(sides)
        return ops.concatenate(sides, axis=-1) if len(sides) > 1 else sides[0]

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> Any:
        if self.max_token_sequence_len is not None:
            return None
        mask = token_mask(inputs)
        return mask if self.merge_mode else [mask] * len(self._dims())

    def compute_output_shape(self, input_shape: Any) -> Any:
        leading = tuple(split_directions(input_shape)[0].mask)
        if self.merge_mode:
            return (*leading, self.output_dim)
        return [(*leading, dim) for dim in self._dims()]

    def get_config(self) -> dict[str, Any]:
        names = ("max_token_sequence_len", "merge_mode", "compute_type", "tokenizer")
        config = {name: getattr(self, name) for name in (*names, "threads", "cache_bytes")}
        config["string_tokenizer"] = self.encoder._string_tokenizer
        architecture = ConfigWithVariables(self._model.config)
        architecture.variables = self._all_variables()
        return {**super().get_config(), **config, "architecture": architecture}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if "custom_weights" in config:
            # From 0.1.0, whose config holds the weights, and says "trainable" of a frozen layer.
            weights = from_legacy_dict(config["custom_weights"])
            return cls(**{**config, "custom_weights": weights, "trainable": False})
        arguments = {**config, "architecture": {**config["architecture"]}}
        arguments.pop("string_tokenizer", None)
        layer = cls(custom_weights=None, **arguments)
        layer.encoder._restore_tokenizers(config)
        if _compat.is_loading():
            layer._why_no_weights = None
        else:
            variables = getattr(config["architecture"], "variables", ())
            layer._why_no_weights = layer._find_weights(variables)
        return layer

    def _find_weights(self, variables: Sequence[Any]) -> str | None:
        """Take the weights that the original of a clone began with, or return why they are lost."""
        expected_digest = self._model.config.get("digest")
        if digest(variables) != expected_digest:
            sources = self._model.sources()
            if sources is None:
                return _ONLY_A_CONFIG
            names, word_paths = sources
            try:
                original = self.from_preset(names, word_vectors=word_paths, dtype=self.dtype_policy)
            except (BubsError, OSError) as error:
                return str(error).splitlines()[0].rstrip(".")
            # A config of the first release has no digest, but names only presets.
            if expected_digest not in (None, original._model.config["digest"]):
                return f"{' and '.join(names + word_paths)} has changed"
            variables = original._all_variables()
        for variable, source in zip(self._all_variables(), variables, strict=True):
            variable.assign(source.numpy())
        return None

    def _require_weights(self, vectors: Tensor) -> Tensor:
        """Raise while the weights are zeros. Keras does not tell a layer when it sets them."""
        tables = [self.forward_embedding.embeddings, self.backward_embedding.embeddings]
        if self._model.words:
            tables += self.word_tables.weights

        def has_weights() -> Tensor:
            is_filled = [ops.any(ops.not_equal(table[:_ROWS_CHECKED], 0)) for table in tables]
            return ops.any(ops.stack(is_filled))

        message = (
            f"The weights of {self._model.name} are missing from the layer {self.name!r} "
            f"({self._why_no_weights}). Call `load_weights` or `set_weights` before using it."
        )
        return required(has_weights, message, vectors)

    def _dims(self) -> list[int]:
        return [dim for dim in (*self._model.dims, self._model.word_dim) if dim]

    def _uses_engine(self, codes: Tensor) -> bool:
        if _compat.is_exporting():
            _compat.refuse_export_from_other_backends()
            return False
        if self.compute_type is None:
            if self.trainable_weights and self._runner.cache.size:
                self._runner.change()
            has_kernels = not self.trainable_weights or is_native(self._model.cells)
            return has_kernels and self.variable_dtype == "float32" and can_call_back(codes)
        self._require_frozen(self.compute_type)
        if _compat.is_inside_xla():
            raise ValueError(
                f"compute_type={self.compute_type!r} cannot run under TensorFlow's XLA. "
                "Use jit_compile=False, or leave compute_type out."
            )
        return True

    def _require_frozen(self, compute_type: str) -> None:
        if self.trainable:
            raise ValueError(
                f"compute_type={compute_type!r} has no gradients, and needs trainable=False. "
                "Leave compute_type out to fine-tune."
            )

    def _run_sublayers(self, direction: str, codes: Tensor, positions: Tensor) -> Tensor:
        layers, is_frozen = self._sublayers_of(direction), not self.trainable_weights
        within = ops.minimum(positions, ops.shape(codes)[1] - 1)
        if is_frozen and _compat.is_exporting() and packed_loop.can_run(layers):
            vectors = packed_loop.read_vectors(layers, codes, within)
        else:
            _compat.allow_cudnn(layers, not _compat.is_exporting())
            # No mask is needed here: padding comes after every position that is read.
            states = codes
            for layer in layers:
                if isinstance(layer, keras.layers.RNN) and export_loops.is_for_litert():
                    states = export_loops.run_recurrent(layer, states, ops.ones_like(codes, "bool"))
                else:
                    states = layer(states)
            vectors = self.gather(states, ops.maximum(within, 0))
        vectors = ops.stop_gradient(vectors) if is_frozen else vectors
        is_past_end = column(positions >= ops.shape(codes)[1])
        return self.mask_padding(refused(is_past_end, _PAST_THE_END, vectors), positions >= 0)

    def _sublayers_of(self, direction: str) -> list[Any]:
        return [getattr(self, f"{direction}_embedding"), *getattr(self, f"{direction}_layers")]

    def _variables_of(self, direction: str) -> list[Any]:
        return [variable for layer in self._sublayers_of(direction) for variable in layer.weights]

    def _all_variables(self) -> list[Any]:
        words = self.word_tables.weights if self._model.words else []
        return [*self._variables_of("forward"), *self._variables_of("backward"), *words]


# A 2019 .h5 file names the class without a package.
keras.saving.get_custom_objects().setdefault("ContextualizedEmbedding", ContextualizedEmbedding)
