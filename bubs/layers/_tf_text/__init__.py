"""What `bubs.text` does in Python, in stock TensorFlow operations."""

from bubs.errors import needs_full_install

with needs_full_install():
    import tensorflow  # noqa: F401
