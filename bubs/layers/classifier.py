"""Flair's text classifiers as Keras models."""

from typing import Any

from bubs.files import PathLike
from bubs.layers._convert.classifiers import keras_classifier
from bubs.layers._native.vector_cache import DEFAULT_CACHE_BYTES
from bubs.models.flair.classifier import read_flair_classifier
from bubs.models.limits import reading_model
from bubs.models.names import CLASSIFIER, resolve


def classifier_from_flair(
    path: PathLike,
    *,
    trainable: bool = False,
    compute_type: str | None = None,
    threads: int | None = None,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    tokenizer: str = "segtok",
    **kwargs: Any,
) -> tuple[Any, list[str]]:
    """Open one of Flair's text classifiers as a Keras model.

    Args:
        path: One of Flair's names, such as `"sentiment-fast"`; a file; or `"hf://org/repo"`.
        trainable: Whether `fit` trains the language model too. The rest always is.
        compute_type: `"int16"` or `"int8"` runs a frozen layer faster, and slightly less exactly.
            Any value, `"float32"` too, keeps the layer on the CPU even where there is a GPU.
        threads: How many threads the layer uses on a CPU. By default, one per core.
        cache_bytes: A frozen layer keeps the vectors that it computes during `fit`, and later
            epochs reuse them. This is the most memory for that cache, and 0 turns it off.
        tokenizer: How `encoder` splits raw text, as in `bubs.tokenize`. Flair's is `"segtok"`.
        **kwargs: Keras's own arguments for the embedding layer, such as `dtype`.

    Returns:
        The model, and the names of its classes. The model takes the inputs of
        `model.get_layer("embedding").encoder`, and gives each class's probability: from a softmax,
        or from sigmoids if a text can have several.

    Raises:
        ModelNotFoundError: The model is not on this machine, and could not be downloaded.
        ModelFileError: Its file is damaged, or holds something that bubs cannot run.
    """
    file = resolve(path, CLASSIFIER).fetch()
    with reading_model(path, "a classifier"):
        stored = read_flair_classifier(file, str(path))
    model = keras_classifier(
        stored,
        trainable=trainable,
        compute_type=compute_type,
        threads=threads,
        cache_bytes=cache_bytes,
        tokenizer=tokenizer,
        **kwargs,
    )
    return model, list(stored.classes)
