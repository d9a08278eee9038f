"""`Embedder`: text in, NumPy vectors out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.chunks import chunked, chunked_until_error, split_rows
from bubs.engine.engine import Engine, Row
from bubs.engine.kernels import multiply
from bubs.errors import require_one_of
from bubs.models.loading import ModelSource, load_language_model
from bubs.text.codes import warn_if_mostly_unknown
from bubs.text.tokenizers import DEFAULT_SPLIT, DEFAULT_TOKENIZER, SPLITS, TOKENIZERS, get_tokenizer
from bubs.text.tokens import TokenizedText, check_sentences, check_texts, tokenize

POOLINGS = ("mean", "max", "ends")
Known: TypeAlias = dict[Any, Floats]


@dataclass(frozen=True, eq=False)
class Document(TokenizedText):
    """A text with a vector for each token, from `Embedder.embed_document`.

    Attributes:
        tokens: The tokens.
        offsets: Each token's start and end in the text, as `(tokens, 2)`.
        sentences: A slice for each sentence, into the tokens, the offsets and the vectors.
        vectors: A `(tokens, dim)` float32 array.
    """

    vectors: Floats


class Embedder:
    """Computes a language model's vectors as NumPy arrays, without Keras.

    It is safe to share among threads, to pickle and to fork.

    Args:
        model: The language model: a name such as `"bubs-en"`, a file, a folder, a list of these, or
            a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`.
        compute_type: `"float32"` gives Flair's numbers. `"int16"` and `"int8"` are faster, and
            slightly less exact.
        threads: How many threads to use. By default, one per core.
        tokenizer: How raw text is split into tokens, as in `bubs.tokenize`.
        split: Which line breaks end a sentence, as in `bubs.tokenize`. By default `"auto"`,
            but `"lines"` with segtok or NLTK.

    Example:
        ```python
        >>> document = bubs.Embedder("bubs-en-small").embed_document("Bubs is a cat.")
        >>> document.tokens, document.vectors.shape
        (['Bubs', 'is', 'a', 'cat', '.'], (5, 768))

        ```
    """

    def __init__(
        self,
        model: ModelSource | None = None,
        *,
        compute_type: str = "float32",
        threads: int | None = None,
        tokenizer: str = DEFAULT_TOKENIZER,
        split: str | None = None,
    ) -> None:
        require_one_of(TOKENIZERS, tokenizer=tokenizer)
        if split is None:  # The oldest pickles name one of these two, and no split.
            split = "lines" if tokenizer in ("segtok", "nltk") else DEFAULT_SPLIT
        require_one_of(SPLITS, split=split)
        self.model = load_language_model(model)
        self.compute_type = compute_type
        self.threads = threads
        self.tokenizer = tokenizer
        self.split = split
        self._engine = Engine(self.model.parts, compute_type, threads)
        self.thread_count = self._engine.threads
        bounds = np.cumsum([0, *(part.dim for part in self.model.parts)])
        self._columns = [slice(*pair) for pair in pairwise(bounds)]
        self._has_warned = False
        # A first call must not import or fill a cached property. Both take a lock, which a fork by
        # another thread would leave locked in the child.
        get_tokenizer(tokenizer)
        self._identity()
        for part in self.model.parts:
            part.reading.alphabet.encode(" ")

    def __reduce__(self) -> tuple[Any, ...]:
        # Packed weights suit one processor, so they are made again where they are unpickled.
        names = "compute_type", "threads", "tokenizer", "split"
        options = {name: getattr(self, name) for name in names}
        return partial(Embedder, **options), (self.model,)

    @property
    def dim(self) -> int:
        """The width of a token's vector."""
        return self.model.dim

    def embed_tokens(self, sentences: Iterable[Iterable[str]]) -> list[Floats]:
        """Embed sentences that are already split into tokens.

        Args:
            sentences: A list of tokens for each sentence.

        Returns:
            A `(tokens, dim)` float32 array for each sentence.

        Raises:
            TypeError: A sentence is not a list of strings.
        """
        checked = check_sentences(sentences)
        return split_rows(self.embed_flat(checked), map(len, checked))

    def embed_document(self, text: str) -> Document:
        """Split one raw text into sentences and tokens, and embed each sentence.

        Args:
            text: The text.

        Returns:
            Its tokens, offsets, sentences and vectors.
        """
        return next(self.embed_tokenized([tokenize(text, self.tokenizer, split=self.split)]))

    def embed_documents(self, texts: Iterable[str]) -> Iterator[Document]:
        """Do the same for many texts, which is much faster than one at a time.

        Args:
            texts: A list or a stream of raw texts. It is read only a little ahead.

        Returns:
            An iterator with a `Document` for each text, in order.

        Raises:
            TypeError: `texts` is one string, or holds something else.
        """
        return self.embed_tokenized(self._tokenize(texts))

    def embed_texts(
        self, texts: Iterable[str], pooling: str = "mean", normalize: bool = False
    ) -> Floats:
        """Give each text one vector.

        Args:
            texts: Raw texts.
            pooling: `"mean"` or `"max"` over the tokens, or `"ends"`: each direction's vector at
                the token that it read last.
            normalize: Whether to scale each vector to length 1.

        Returns:
            A `(texts, dim)` array, with zeros for a blank text.

        Raises:
            TypeError: `texts` is one string, or holds something else.
        """
        return self.pool_tokenized(self._tokenize(texts), pooling, normalize)

    def embed_tokenized(self, texts: Iterable[TokenizedText]) -> Iterator[Document]:
        """Like `embed_documents`, for texts that have been tokenized.

        Args:
            texts: Results of `bubs.tokenize`.

        Returns:
            An iterator with a `Document` for each text, in order.
        """
        for chunk in chunked_until_error(texts, lambda text: len(text.tokens)):
            vectors = self.embed_flat([tokens for text in chunk for tokens in text.token_lists()])
            pieces = split_rows(vectors, (len(text.tokens) for text in chunk))
            for text, piece in zip(chunk, pieces, strict=True):
                # A copy, so that keeping one document does not keep its whole chunk.
                own = piece.copy() if len(chunk) > 1 else piece
                yield Document(text.tokens, text.offsets, text.sentences, own)

    def pool_tokenized(
        self, texts: Iterable[TokenizedText], pooling: str = "mean", normalize: bool = False
    ) -> Floats:
        """Like `embed_texts`, for texts that have been tokenized.

        Args:
            texts: Results of `bubs.tokenize`.
            pooling: `"mean"` or `"max"` over the tokens, or `"ends"`: each direction's vector at
                the token that it read last.
            normalize: Whether to scale each vector to length 1.

        Returns:
            A `(texts, dim)` array.
        """
        require_one_of(POOLINGS, pooling=pooling)
        pooled: list[Floats] = []

        def sentences() -> Iterator[tuple[Floats, TokenizedText, slice]]:
            for text in texts:
                pooled.append(np.zeros(self.dim, np.float32))
                yield from ((pooled[-1], text, sentence) for sentence in text.sentences)

        # Pooling sentence by sentence keeps a long text's token vectors out of memory.
        for chunk in chunked(sentences(), lambda item: item[2].stop - item[2].start):
            arrays = self.embed_tokens(text.tokens[sentence] for _, text, sentence in chunk)
            for (total, text, sentence), vectors in zip(chunk, arrays, strict=True):
                self._pool(total, vectors, pooling, sentence.start == 0, len(text.tokens))
        result = np.array(pooled, np.float32).reshape(-1, self.dim)
        if normalize:
            result /= np.maximum(np.linalg.norm(result, axis=1, keepdims=True), 1e-30)
        return result

    def perplexity(self, texts: Iterable[str]) -> Floats:
        """Measure how surprising each text is to the model, as Flair does.

        Args:
            texts: Raw texts. Each is read as it stands, and its first character is not predicted.

        Returns:
            The perplexity per character, as `(texts, directions)`. Lower is less surprising.

        Raises:
            ValueError: A text has fewer than two characters, or the model has no decoder.
        """
        parts = self.model.parts
        decoders = [part.decoder for part in parts if part.decoder]
        if len(decoders) < len(parts):
            raise ValueError(
                f"Perplexity needs a decoder, and {self.model.name} was saved without."
            )
        checked = list(check_texts(texts))
        for index, text in enumerate(checked):
            if len(text) < 2:
                raise ValueError(f"Perplexity needs two characters, but text {index} is {text!r}.")
        if not checked:
            return np.zeros((0, len(parts)), np.float32)
        codes = [[part.reading.encode(text) for text in checked] for part in parts]
        targets = [np.concatenate([row[1:] for row in rows]) for rows in codes]
        losses = [np.empty(len(part_targets)) for part_targets in targets]

        def score(part: int, places: Integers, vectors: Floats) -> None:
            logits = multiply(vectors, decoders[part].kernel, 1, decoders[part].bias)
            logits -= logits.max(1, keepdims=True)
            wanted = logits[np.arange(len(places)), targets[part][places]]
            losses[part][places] = np.log(np.exp(logits).sum(1)) - wanted

        rows = [[(row[:-1], np.arange(len(row) - 1)) for row in rows] for rows in codes]
        self._engine.run(rows, score)
        means = [
            [piece.mean() for piece in split_rows(loss, (len(row) - 1 for row in part_codes))]
            for loss, part_codes in zip(losses, codes, strict=True)
        ]
        return np.asarray(np.exp(means).T, np.float32)

    def bits_per_character(self, texts: Iterable[str]) -> Floats:
        """Measure how well the model predicts some texts, over all of them.

        Args:
            texts: Raw texts. Each is read alone.

        Returns:
            The bits per character of each direction. Lower is better.

        Raises:
            ValueError: A text has fewer than two characters, or the model has no decoder.
        """
        checked = list(check_texts(texts))
        if not checked:
            raise ValueError("Bits per character need at least one text, but there is none.")
        predicted = [len(text) - 1 for text in checked]
        bits: Floats = np.average(np.log2(self.perplexity(checked)), axis=0, weights=predicted)
        return bits

    def _tokenize(self, texts: Iterable[str]) -> Iterator[TokenizedText]:
        return (tokenize(text, self.tokenizer, split=self.split) for text in check_texts(texts))

    def embed_flat(self, sentences: list[list[str]], known: Known | None = None) -> Floats:
        """Like `embed_tokens`, with one array as its result and no checks of its input.

        Args:
            sentences: A list of tokens for each sentence.
            known: For `tag_together`: the vectors that other embedders have computed for the same
                sentences. It is added to.

        Returns:
            A `(tokens, dim)` array for all the sentences.
        """
        readings = [part.reading for part in self.model.parts]
        self._has_warned = self._has_warned or warn_if_mostly_unknown(readings, sentences)
        if known and self._identity() in known:
            return known[self._identity()]
        result = np.empty((sum(map(len, sentences)), self.dim), np.float32)
        rows: list[list[Row]] = []
        for part, columns in zip(self.model.parts, self._columns, strict=True):
            if known and (part.identity, self.compute_type) in known:
                result[:, columns] = known[part.identity, self.compute_type]
                rows.append([])
            else:
                rows.append(part.reading.frame_all(sentences))

        def store(part: int, places: Integers, vectors: Floats) -> None:
            result[places, self._columns[part]] = vectors

        self._engine.run(rows, store)
        if known is not None:
            known[self._identity()] = result
            for part, columns in zip(self.model.parts, self._columns, strict=True):
                known[part.identity, self.compute_type] = result[:, columns]
        return result

    def _identity(self) -> tuple[Any, ...]:
        return self.compute_type, *(part.identity for part in self.model.parts)

    def _pool(self, total: Floats, vectors: Floats, how: str, is_first: bool, count: int) -> None:
        if how == "mean":
            total += vectors.sum(0) / count
        elif how == "max":
            total[:] = vectors.max(0) if is_first else np.maximum(total, vectors.max(0))
        else:
            for part, columns in zip(self.model.parts, self._columns, strict=True):
                if part.reading.is_forward or is_first:
                    total[columns] = vectors[-1 if part.reading.is_forward else 0, columns]


def check_embedder(embedder: object) -> None:
    """Refuse a model's name, or anything else, where an `Embedder` belongs."""
    if not isinstance(embedder, Embedder):
        raise TypeError(f"Expected bubs.Embedder(model), but got {embedder!r}.")
