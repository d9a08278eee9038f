"""`InputEncoder`: from text to the layer's six inputs."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, TypeAlias

import keras
import numpy as np
from typing_extensions import Self

from bubs.arrays import Array
from bubs.errors import require_at_least, require_one_of, warn
from bubs.layers._columns.nests import Output
from bubs.layers._columns.rows import ExtraInputs
from bubs.layers._compat import warn_if_keras_2_is_chosen
from bubs.layers._embedding.input_spec import WORD_INPUT, join_directions
from bubs.layers._encoding import arrays
from bubs.layers._encoding.arrays import MARKERS
from bubs.layers._encoding.batches import EncodedBatches, RepeatingBatches
from bubs.layers.datasets import Batches
from bubs.layers.labels import make_labels
from bubs.models.archive import prefixed
from bubs.models.loading import ModelSource, legacy_readings, load_language_model
from bubs.models.npz import pack_reading, unpack_reading
from bubs.models.tagger import table_from_config
from bubs.models.word_sources import WordSource, load_tables
from bubs.text.codes import Reading, warn_if_mostly_unknown
from bubs.text.fitting import Limits
from bubs.text.tokenizers import (
    DEFAULT_SPLIT,
    DEFAULT_TOKENIZER,
    FIRST_GRAPH_TOKENIZER,
    TOKENIZERS,
    WORD_RULES,
    tokenizer_of_first_releases,
)
from bubs.text.tokens import check_sentences, check_text, check_texts, tokenize

Sentences: TypeAlias = Iterable[Iterable[str]]
Rows: TypeAlias = Iterable[str | Iterable[str]]  # Raw texts, or lists of tokens.


class InputEncoder:
    """Turns text into the arrays that `ContextualizedEmbedding` takes, on any Keras backend.

    Every layer has a fitting one as its `encoder`. Called with just its two limits, this is the
    encoder of bubs 0.1.0.

    Args:
        max_token_sequence_len: The number of tokens in every row. With `None`, a batch is as long
            as its longest row.
        max_char_sequence_len: The most characters in a row, counting a line break before it and a
            space after. A row over a limit is cut, with a warning.
        readings: The forward and the backward model's alphabets and rules. By default, those of
            0.1.0.
        padding: Whether padding goes on the `"left"` or the `"right"`.
        tokenizer: How raw text is split into tokens, as in `bubs.tokenize`.
        word_vectors: The layer's word vectors, if it has any. They need a seventh input.

    Example:
        ```python
        >>> encoder = bubs.InputEncoder.from_preset("bubs-en-small")
        >>> encoder.encode_texts(["Bubs is a cat.", "Yes."])["forward_mask_input"]
        array([[1., 1., 1., 1., 1.],
               [1., 1., 0., 0., 0.]], dtype=float32)

        ```
    """

    word_vectors: tuple[Any, ...] = ()  # Older pickles have none.
    _character_width: int | None = None  # `with_fixed_shapes` sets it.

    def __init__(
        self,
        max_token_sequence_len: int | None,
        max_char_sequence_len: int | None,
        *,
        readings: Sequence[Reading] | None = None,
        padding: str = "left",
        tokenizer: str = "segtok",
        word_vectors: WordSource = None,
    ) -> None:
        if max_token_sequence_len is not None:
            require_at_least(1, max_token_sequence_len=max_token_sequence_len)
        if max_char_sequence_len is not None:
            require_at_least(1 + MARKERS, max_char_sequence_len=max_char_sequence_len)
        require_one_of(("left", "right"), padding=padding)
        require_one_of(TOKENIZERS, tokenizer=tokenizer)
        self.max_token_sequence_len = max_token_sequence_len
        self.max_char_sequence_len = max_char_sequence_len
        self.readings = tuple(readings or legacy_readings())
        self.padding = padding
        self.tokenizer = tokenizer
        self.word_vectors = tuple(load_tables(word_vectors))
        self._mask_dtype = np.float32 if readings else np.float64
        self._has_warned = False
        # Set in an encoder of the first releases, which split all strings by one set of rules.
        self._string_tokenizer: str | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_string_tokenizer" not in state:
            self._restore_tokenizers(state)

    @classmethod
    def from_preset(
        cls,
        model: ModelSource | None = None,
        *,
        max_token_sequence_len: int | None = None,
        max_char_sequence_len: int | None = None,
        padding: str = "right",
        tokenizer: str = DEFAULT_TOKENIZER,
        word_vectors: WordSource = None,
    ) -> Self:
        """Make the encoder for a language model, without a layer.

        Args:
            model: The language model: a name such as `"bubs-en"`, a file, a folder, a list of
                these, or a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`.
            max_token_sequence_len: The number of tokens in every row. With `None`, a batch is as
                long as its longest row.
            max_char_sequence_len: The most characters in a row, counting a line break before it and
                a space after. A row over a limit is cut, with a warning.
            padding: Whether padding goes on the `"left"` or the `"right"`.
            tokenizer: How raw text is split into tokens, as in `bubs.tokenize`.
            word_vectors: The layer's word vectors, if it has any. They need a seventh input.

        Returns:
            The encoder.

        Raises:
            ModelNotFoundError: The model is not on this machine, and could not be downloaded.
            ModelFileError: Its file is damaged, or holds something that bubs cannot run.
        """
        readings = [part.reading for part in load_language_model(model).pair()]
        return cls(
            max_token_sequence_len,
            max_char_sequence_len,
            readings=readings,
            padding=padding,
            tokenizer=tokenizer,
            word_vectors=word_vectors,
        )

    def get_config(self) -> dict[str, Any]:
        """Return the arguments as plain JSON, with the words but not their vectors."""
        names = ("max_token_sequence_len", "max_char_sequence_len", "padding", "tokenizer")
        return {name: getattr(self, name) for name in names} | {
            "character_width": self._character_width,
            "string_tokenizer": self._string_tokenizer,
            "readings": list(map(pack_reading, self.readings)),
            "word_vectors": [table.to_config() for table in self.word_vectors],
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Undo `get_config`."""
        readings = list(map(unpack_reading, config["readings"]))
        words = list(map(table_from_config, config["word_vectors"]))
        arguments = {**config, "readings": readings, "word_vectors": words}
        arguments.pop("string_tokenizer", None)
        character_width = arguments.pop("character_width", None)
        encoder = cls(**arguments)
        encoder._character_width = character_width
        encoder._restore_tokenizers(config)
        return encoder

    @property
    def string_tokenizer(self) -> str:
        """How strings are split inside TensorFlow: by `tokenizer`, if that can run there."""
        if self.tokenizer in ("segtok", "nltk"):
            return FIRST_GRAPH_TOKENIZER  # Of our rules, these are closest to theirs.
        return self._string_tokenizer or self.tokenizer

    def keras_inputs(self, prefix: str = "") -> dict[str, Any]:
        """Make the inputs to start a model with.

        Args:
            prefix: Put before each name, so that a model can have two texts. End it in an
                underscore, as in `"left_"`.

        Returns:
            A dict of `keras.Input`s, to pass to the layer and to `keras.Model`.
        """
        warn_if_keras_2_is_chosen()
        return {
            prefix + name: keras.Input(shape, dtype=dtype, name=prefix + name)
            for name, (shape, dtype) in self._input_specs().items()
        }

    def with_fixed_shapes(self, *, tokens: int, characters: int) -> Self:
        """Make an encoder whose rows all have one shape, for a runtime that needs that.

        Its arrays fit the same models. A row over a limit is cut, with a warning.

        Args:
            tokens: The number of tokens in every row.
            characters: The number of characters, counting a line break before the text and a space
                after it.

        Returns:
            The new encoder.
        """
        require_at_least(1, tokens=tokens)
        require_at_least(1 + MARKERS, characters=characters)
        fixed = copy(self)
        fixed.max_token_sequence_len = tokens
        fixed.max_char_sequence_len = fixed._character_width = characters
        return fixed

    def input_signature(self, batch_size: int | None = None) -> list[dict[str, Any]]:
        """Describe the encoder's arrays to `model.export`, which by itself fixes no batch size.

        Args:
            batch_size: The rows in every batch, or `None` for any number.

        Returns:
            A list with one dict of `keras.InputSpec`s, to pass as `input_signature=`.
        """
        specs = {
            name: keras.InputSpec(dtype=dtype, shape=(batch_size, *shape), name=name)
            for name, (shape, dtype) in self._input_specs().items()
        }
        return [specs]

    def encode_tokens(self, sentences: Sentences, prefix: str = "") -> dict[str, Array]:
        """Encode one batch of sentences that are already split into tokens.

        Args:
            sentences: A list of tokens for each sentence.
            prefix: The prefix that `keras_inputs` was given.

        Returns:
            A dict of arrays, named as `keras_inputs` names them.

        Raises:
            TypeError: A sentence is not a list of strings.
        """
        return prefixed(prefix, self._encode(self._fit(check_sentences(sentences))))

    def encode_texts(self, texts: Iterable[str], prefix: str = "") -> dict[str, Array]:
        """Encode one batch of raw texts. Each is read as one sequence.

        Args:
            texts: The texts.
            prefix: The prefix that `keras_inputs` was given.

        Returns:
            A dict of arrays, named as `keras_inputs` names them.

        Raises:
            TypeError: `texts` is one string, or holds something else.
        """
        rows = map(self._tokenize, check_texts(texts))
        return self.encode_tokens(rows, prefix)

    def dataset(
        self,
        sentences: Rows | Mapping[str, Rows],
        labels: Any = None,
        batch_size: int = 32,
        shuffle: bool = False,
        *,
        sample_weights: Any = None,
        per_token: Any = None,
        seed: int | None = None,
        classes: Any = None,
        row_inputs: Mapping[str, Any] | None = None,
        token_inputs: Mapping[str, Any] | None = None,
        same_width: bool = True,
    ) -> Batches:
        """Make batches for `fit`, `evaluate` or `predict`.

        Args:
            sentences: Raw texts or lists of tokens. For two texts per example, a dict from each
                prefix of `keras_inputs` to its texts. What is per token is then for the first.
            labels: A label for each row, or a list with a label for each of its tokens. Padding
                gets a sample weight of 0. For several outputs, a dict or a tuple of those, nested
                as the model's outputs are. `sample_weights`, `per_token` and `classes` can be
                nested alike.
            batch_size: The rows in each batch.
            shuffle: Mix the rows anew for each epoch, keeping those of like length together. Leave
                it off for `predict`.
            sample_weights: A weight for each row, or for each token.
            per_token: Whether the labels are for tokens. By default they are if every row has as
                many labels as tokens. Pass `False` if they are vectors for whole rows, which could
                have just that length by chance.
            seed: Decides the shuffling. By default `keras.utils.set_random_seed` does.
            classes: If the labels are names, all the names in the order of the model's outputs. For
                tags, use `bubs.tag_names(tags)`.
            row_inputs: Further inputs of the model by name, each with a number or an array for
                each row.
            token_inputs: Likewise, with a number or an array for each token. They are padded
                with 0.
            same_width: Without labels, pad all batches to one length, which `predict` needs in
                order to join outputs per token. Turn it off for a model that pools, to save memory.

        Returns:
            A `keras.utils.PyDataset`.

        Raises:
            ValueError: The labels do not fit the rows, or one is not among `classes`.
            TypeError: The labels are names, and there are no `classes`.
        """
        sides = self._tokens_by_prefix(sentences)
        lengths = [len(tokens) for tokens in next(iter(sides.values()))]
        input_names = [prefix + name for prefix in sides for name in self._input_specs()]
        return EncodedBatches(
            self,
            sides,
            batch_size=batch_size,
            labels=make_labels(Output(labels, sample_weights, classes, per_token), lengths),
            extra_inputs=ExtraInputs(row_inputs, token_inputs, lengths, input_names),
            shuffle=shuffle,
            seed=seed,
            same_width=same_width,
        )

    def unknown_share(self, text: str) -> float:
        """Measure how much of a text the model's alphabet lacks.

        Args:
            text: Any text. White space is not counted.

        Returns:
            The share of unknown characters, from 0 to 1.
        """
        return max(reading.unknown_share(text) for reading in self.readings)

    # The calls of bubs 0.1.0.

    def prepare_inputs_from_pretokenized(self, tokenized_sentences: Sentences) -> dict[str, Array]:
        """bubs 0.1.0's name for `encode_tokens`.

        Args:
            tokenized_sentences: A list of tokens for each sentence.

        Returns:
            A dict of arrays, named as `keras_inputs` names them.
        """
        return self.encode_tokens(tokenized_sentences)

    def input_batch_generator(
        self, tokenized_sentences: Sentences, batch_size: int
    ) -> RepeatingBatches:
        """Encode sentences batch by batch, as bubs 0.1.0 did.

        Args:
            tokenized_sentences: A list of tokens for each sentence.
            batch_size: The rows in each batch.

        Returns:
            An iterator that repeats its batches for ever. `predict` takes it too.
        """
        sides = {"": check_sentences(tokenized_sentences)}
        return RepeatingBatches(self, sides, batch_size=batch_size)

    def input_batches_from_raw_text(
        self, raw_text: str, batch_size: int = 32, *, split: str = "lines"
    ) -> tuple[RepeatingBatches, int, list[list[list[list[int]]]]]:
        """Split a text into sentences and encode them, as bubs 0.1.0 did.

        Args:
            raw_text: The text. A sentence that is over a limit takes several rows.
            batch_size: The rows in each batch.
            split: What must end a sentence in raw text: every line break (`"lines"`), a blank line
                (`"paragraphs"`), or nothing (`"none"`), which reads a text as one sequence.

        Returns:
            What `input_batch_generator` gives, the number of batches, and each token's `[start,
            end]` in the text, by batch and row.
        """
        rows = self._limits().split_text(check_text(raw_text), self.tokenizer, split)
        sentences = ([raw_text[start:end] for start, end in row] for row in rows)
        batches = self.input_batch_generator(sentences, batch_size)
        spans = [[list(span) for span in row] for row in rows]
        starts = range(0, len(rows), batch_size)
        return batches, len(batches), [spans[start : start + batch_size] for start in starts]

    @property
    def char_to_int(self) -> dict[str, int]:
        return self.readings[0].alphabet.as_dict()

    def _input_specs(self) -> arrays.InputSpecs:
        width = self.max_token_sequence_len
        return arrays.input_specs(self.readings, self.word_vectors, width, self._character_width)

    def _restore_tokenizers(self, stored: Mapping[str, Any]) -> None:
        """Split text as a stored encoder or layer did."""
        if "string_tokenizer" in stored:
            self._string_tokenizer = stored["string_tokenizer"]
        else:
            self.tokenizer = tokenizer_of_first_releases(self.tokenizer)
            self._string_tokenizer = FIRST_GRAPH_TOKENIZER

    def _tokenize(self, text: str) -> list[str]:
        # The libraries cut a full stop off only at a sentence's end, and models learned on lines.
        split = DEFAULT_SPLIT if self.tokenizer in WORD_RULES else "lines"
        return tokenize(text, self.tokenizer, split=split).tokens

    def _tokens_by_prefix(self, sentences: Any) -> dict[str, list[list[str]]]:
        keys = list(sentences) if isinstance(sentences, Mapping) else []
        if not keys or not all(str(key).endswith("_") for key in keys):
            return {"": self._token_lists(sentences)}
        sides = {prefix: self._token_lists(rows) for prefix, rows in sentences.items()}
        if len({len(rows) for rows in sides.values()}) > 1:
            counts = " and ".join(f"{len(rows)} for {prefix!r}" for prefix, rows in sides.items())
            raise ValueError(f"Each prefix needs a text for each example, but there are {counts}.")
        return sides

    def _token_lists(self, rows: Rows) -> list[list[str]]:
        if isinstance(rows, str | bytes | Mapping) or hasattr(rows, "columns"):
            raise TypeError(
                "Expected many texts or token lists, such as a list or one column of a table, "
                f"but got a {type(rows).__name__}. Prefixes for several texts end in an "
                "underscore, and other inputs go in `row_inputs` or `token_inputs`."
            )
        return check_sentences(
            row
            if isinstance(row, Iterable) and not isinstance(row, str | bytes)
            else self._tokenize(check_text(row, f"Text {index}"))
            for index, row in enumerate(rows)
        )

    def _limits(self) -> Limits:
        characters = self.max_char_sequence_len
        return Limits(self.max_token_sequence_len, characters and characters - MARKERS)

    def _fit(self, sentences: list[list[str]]) -> list[list[str]]:
        """Cut sentences to the limits, and give the warnings that they call for."""
        self._has_warned = self._has_warned or warn_if_mostly_unknown(self.readings, sentences)
        limits = self._limits()
        fitted = [tokens[: limits.count_fitting(map(len, tokens))] for tokens in sentences]
        if cut := [row for row, tokens in enumerate(fitted) if len(tokens) < len(sentences[row])]:
            warn(
                f"{len(cut)} sentence(s) were cut to max_token_sequence_len={limits.tokens} or "
                f"max_char_sequence_len={self.max_char_sequence_len}: sentence {cut[0]} keeps "
                f"{len(fitted[cut[0]])} of {len(sentences[cut[0]])} tokens. "
                "Set the limits to None to keep every token."
            )
        return fitted

    def _encode(
        self, sentences: list[list[str]], tokens: int | None = None, characters: int = 0
    ) -> dict[str, Array]:
        """Encode sentences that fit, padded to this many tokens and at least as many characters."""
        width = tokens or self.max_token_sequence_len
        is_token = arrays.token_places(sentences, width, self.padding)
        mask = is_token.astype(self._mask_dtype)
        forward, backward = (
            arrays.encode_direction(reading, sentences, mask, self._character_width or characters)
            for reading in self.readings
        )
        longest = max(forward.codes.shape[1], backward.codes.shape[1])
        if self._character_width and longest > self._character_width:
            # Lower-casing, or a delimiter of several characters, has lengthened a text that fitted.
            raise ValueError(
                f"This model reads {longest} characters for a row, but the encoder's shapes have "
                f"{self._character_width}. Raise `characters` in with_fixed_shapes."
            )
        inputs = join_directions(forward, backward)
        if self.word_vectors:
            inputs[WORD_INPUT] = arrays.encode_words(self.word_vectors, sentences, is_token)
        return inputs
