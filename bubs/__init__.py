"""Flair's contextual string embeddings for Keras, without PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

from bubs.errors import BubsError, BubsWarning
from bubs.pickles import keep_names_stable

if TYPE_CHECKING:
    from bubs.corpus.reading import read_vectors
    from bubs.distillation.distiller import distill
    from bubs.distillation.result import Distillation
    from bubs.engine.embedder import Document, Embedder
    from bubs.layers.classifier import classifier_from_flair
    from bubs.layers.datasets import VectorDataset
    from bubs.layers.embedding import ContextualizedEmbedding
    from bubs.layers.encoder import InputEncoder
    from bubs.models.loading import load_language_model, load_weights_from_npz
    from bubs.models.presets import list_models
    from bubs.models.records import LanguageModel
    from bubs.models.word_vectors import read_word_vectors
    from bubs.pretraining.recipe import Recipe
    from bubs.pretraining.trainer import train_language_model
    from bubs.readers.conll import read_conll
    from bubs.tagging.reports.evaluation import Evaluation
    from bubs.tagging.reports.mistakes import Mistake
    from bubs.tagging.tagger import Tagger, tag_together
    from bubs.tagging.texts import Span, to_json, to_spans
    from bubs.tags.scores import span_f1
    from bubs.tags.sequences import tag_names
    from bubs.text.tokens import TokenizedText, tokenize

__version__ = "1.0.0"
__all__ = [
    "BubsError",
    "BubsWarning",
    "ContextualizedEmbedding",
    "Distillation",
    "Document",
    "Embedder",
    "Evaluation",
    "InputEncoder",
    "LanguageModel",
    "Mistake",
    "Recipe",
    "Span",
    "Tagger",
    "TokenizedText",
    "VectorDataset",
    "classifier_from_flair",
    "distill",
    "list_models",
    "load_language_model",
    "load_weights_from_npz",
    "read_conll",
    "read_vectors",
    "read_word_vectors",
    "span_f1",
    "tag_names",
    "tag_together",
    "to_json",
    "to_spans",
    "tokenize",
    "train_language_model",
]

# Names are imported on first use, so that `import bubs` loads no framework.
_HOMES = {
    "ContextualizedEmbedding": "layers.embedding",
    "Distillation": "distillation.result",
    "Document": "engine.embedder",
    "Embedder": "engine.embedder",
    "Evaluation": "tagging.reports.evaluation",
    "InputEncoder": "layers.encoder",
    "LanguageModel": "models.records",
    "Mistake": "tagging.reports.mistakes",
    "Recipe": "pretraining.recipe",
    "Span": "tagging.texts",
    "Tagger": "tagging.tagger",
    "TokenizedText": "text.tokens",
    "VectorDataset": "layers.datasets",
    "classifier_from_flair": "layers.classifier",
    "distill": "distillation.distiller",
    "list_models": "models.presets",
    "load_language_model": "models.loading",
    "load_weights_from_npz": "models.loading",
    "read_conll": "readers.conll",
    "read_vectors": "corpus.reading",
    "read_word_vectors": "models.word_vectors",
    "span_f1": "tags.scores",
    "tag_names": "tags.sequences",
    "tag_together": "tagging.tagger",
    "to_json": "tagging.texts",
    "to_spans": "tagging.texts",
    "tokenize": "text.tokens",
    "train_language_model": "pretraining.trainer",
}
_SUBMODULES = (
    "char_to_int",
    "errors",
    "explore",
    "helpers",
    "layers",
    "metrics",
    "sklearn",
    "spacy",
    "spark",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"bubs.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"bubs.{name}")
    raise AttributeError(f"module 'bubs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]


def _register_layers(keras: Any) -> None:
    """Importing the layers registers them, so that a model loads after a plain `import bubs`."""
    if hasattr(keras, "ops"):  # Beside Keras 2, all but the layers still works.
        import_module("bubs.layers")


keep_names_stable(_HOMES)
wrapt.register_post_import_hook(_register_layers, "keras")
