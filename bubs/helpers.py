"""bubs 0.1.0's import path for the encoder."""

from bubs.layers.encoder import InputEncoder

__all__ = ["InputEncoder"]
