"""All that Keras users touch. Importing it registers the layers with Keras."""

from bubs.layers.embedding import ContextualizedEmbedding

__all__ = ["ContextualizedEmbedding"]
