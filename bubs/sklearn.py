"""A scikit-learn transformer from texts to pooled vectors."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from typing_extensions import Self

from bubs.arrays import Array, Floats
from bubs.engine.embedder import Embedder
from bubs.errors import needs_extra
from bubs.models.loading import ModelSource
from bubs.text.tokenizers import (
    DEFAULT_SPLIT,
    DEFAULT_TOKENIZER,
    RULES_KEY,
    RULES_VERSION,
    upgraded_settings,
)

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, TransformerMixin


class TextVectorizer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that gives each text one vector. It learns nothing.

    Args:
        model: The language model: a name such as `"bubs-en"`, a file, a folder, a list of these, or
            a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`.
        pooling: `"mean"` or `"max"` over the tokens, or `"ends"`: each direction's vector at the
            token that it read last.
        normalize: Whether to scale each vector to length 1.
        compute_type: `"float32"` gives Flair's numbers. `"int16"` and `"int8"` are faster, and
            slightly less exact.
        threads: How many threads to use. By default, one per core.
        tokenizer: How raw text is split into tokens, as in `bubs.tokenize`.
        split: Which line breaks end a sentence, as in `bubs.tokenize`.

    Example:
        ```python
        >>> bubs.sklearn.TextVectorizer("bubs-en-small").fit_transform(["A cat.", "A dog."]).shape
        (2, 768)

        ```
    """

    def __init__(
        self,
        model: ModelSource | None = None,
        *,
        pooling: str = "mean",
        normalize: bool = False,
        compute_type: str = "float32",
        threads: int | None = None,
        tokenizer: str = DEFAULT_TOKENIZER,
        split: str = DEFAULT_SPLIT,
    ) -> None:
        self.model = model
        self.pooling = pooling
        self.normalize = normalize
        self.compute_type = compute_type
        self.threads = threads
        self.tokenizer = tokenizer
        self.split = split

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "model":
            self.__dict__.pop("embedder_", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), RULES_KEY: RULES_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_settings(state))

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Load the model. From here on it is pickled with the vectorizer.

        Args:
            X: Ignored.
            y: Ignored.

        Returns:
            The vectorizer itself.
        """
        self.embedder_ = Embedder(self.model, **self._options())
        return self

    def transform(self, X: Iterable[str]) -> Floats:
        """Embed texts.

        Args:
            X: A list or one column of raw texts.

        Returns:
            A `(texts, dim)` array.

        Raises:
            ValueError: `X` is a whole table.
        """
        # Iterating over a data frame would give its column names.
        if len(shape := getattr(X, "shape", (0,))) != 1:
            raise ValueError(f"Expected one column of texts, but got the shape {shape}.")
        return self._embedder().embed_texts(X, self.pooling, self.normalize)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of the result.

        Args:
            input_features: Ignored.

        Returns:
            `bubs0`, `bubs1` and so on.
        """
        return np.array([f"bubs{index}" for index in range(self._embedder().dim)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _options(self) -> dict[str, Any]:
        names = "compute_type", "threads", "tokenizer", "split"
        return {name: getattr(self, name) for name in names}

    def _embedder(self) -> Embedder:
        if not hasattr(self, "embedder_"):
            self.fit()
        elif any(getattr(self.embedder_, name) != each for name, each in self._options().items()):
            # From the loaded model, whose file an unpickled vectorizer may not have.
            self.embedder_ = Embedder(self.embedder_.model, **self._options())
        return self.embedder_
