"""Arithmetic in `keras.ops` that several layers share."""
