"""The bridge from Keras to the engine and its native kernels."""
